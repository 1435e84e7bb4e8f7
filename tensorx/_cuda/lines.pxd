from .._runtime.backend cimport Reduction
from .._runtime.layout cimport View
from .launch cimport Launcher


cdef int run_reduce(
    Launcher launcher, const Reduction* reduction, const View* views, int count
) except -1
cdef int run_scan(Launcher launcher, int scanner, const View* views, int axis) except -1
