from .._runtime.layout cimport View


cdef int run_products(int semiring, int dtype, const View* views) except -1
