from .array cimport Array
from .device cimport Device


cdef Array to_array(object data, int dtype, object copy, str operation, Device device=*)
cdef bint is_operand(object value) noexcept
cdef Array operand(object value, str operation, Device device=*, int dtype=*, int floats=*)
cdef int read_together(list values, str operation, bint numbers, int floats=*) except -1
