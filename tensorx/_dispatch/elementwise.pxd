from .._runtime.array cimport Array, Storage
from .._runtime.dtypes cimport DTYPE_COUNT
from .._runtime.layout cimport View
from .._runtime.rules cimport Rule

ctypedef void (*ScalarKernel)(char* out, const char* a, const char* b) noexcept


cdef class Elementwise:
    cdef readonly str name
    cdef int functors[4]  # by category; -1 where the operation is not defined
    cdef ScalarKernel scalar_kernels[DTYPE_COUNT]  # null where there is none
    cdef int rule, guard
    cdef int rounding  # of a comparison's second operand: up, down, or 0 for equality
    cdef bint selects
    cdef Rule gradient

    cdef object apply(self, object a, object b, object c, int arity, object out)
    cdef Array apply_to_scalars(self, object a, object b)
    cdef object apply_to_views(self, object a, object b, object c, int arity, object out)
    cdef object apply_to_data(self, list operands, object out)
    cdef int store_weak(self, View* view, object value, int of_category, int position) except -1
    cdef int check_second(self, const View* view, Storage storage) except -1
    cpdef unary(self, x, out)
    cpdef binary(self, a, b, out)
    cpdef ternary(self, a, b, c, out)
