from .array cimport Array
from .layout cimport View


cdef int select(View* out, const View* source, object key) except -1
cdef bint find_strides(View* target, const View* source) noexcept
cdef Array reshape(Array array, object shape, object copy, str operation)
cpdef Array permute(Array array, object axes, str operation)
cpdef Array swap_axes(Array array, object first, object second, str operation)
