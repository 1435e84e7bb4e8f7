from .._runtime.backend cimport Reduction
from .._runtime.layout cimport View


cdef int run_reduce(const Reduction* reduction, const View* views, int count) except -1
