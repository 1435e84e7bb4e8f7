from .._runtime.backend cimport Number
from .._runtime.layout cimport View


cdef int run_map(int functor, int dtype, const View* views, int count) except -1
cdef int run_iota(const View* out, Number start, Number step, bint whole) except -1
