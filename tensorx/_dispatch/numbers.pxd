from .._runtime.layout cimport View


cdef int store_operand(View* view, object value, int of_category, str operation) except -1
cdef int store_rounded(
    View* view, object value, int of_category, bint saturates, str operation
) except -1
cdef int store_bound(
    View* view, object value, int of_category, int rounding, str operation
) except -1
