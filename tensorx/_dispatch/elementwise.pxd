from .._runtime.array cimport Storage
from .._runtime.layout cimport View
from .._runtime.rules cimport Rule


cdef class Elementwise:
    cdef readonly str name
    cdef int functors[4]  # by category; -1 where the operation is not defined
    cdef int rule, guard
    cdef Rule gradient

    cdef object apply(self, object a, object b, object c, int arity, object out)
    cdef object apply_to_data(self, list operands, object out)
    cdef bint store_weak(self, View* view, object value, int of_category, int position) except -1
    cdef int check_second(self, const View* view, Storage storage) except -1
    cpdef unary(self, x, out)
    cpdef binary(self, a, b, out)
    cpdef ternary(self, a, b, c, out)
