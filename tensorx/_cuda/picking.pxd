from .._runtime.backend cimport Lookup
from .._runtime.layout cimport View
from .launch cimport Launcher


cdef int run_gather(Launcher launcher, const View* views, Lookup lookup) except -1
cdef int run_scatter(
    Launcher launcher, int functor, const View* views, int axis, Lookup lookup
) except -1
cdef int run_compact(Launcher launcher, const View* views, int count) except -1
