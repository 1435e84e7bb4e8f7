from .._runtime.backend cimport Lookup
from .._runtime.layout cimport View


cdef int run_gather(const View* views, Lookup lookup) except -1
cdef int run_scatter(int functor, const View* views, int axis, Lookup lookup) except -1
cdef int run_compact(const View* views, int count) except -1
cdef int run_masked_copy(const View* views) except -1
