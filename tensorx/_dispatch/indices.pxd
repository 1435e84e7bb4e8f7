from libc.stdint cimport int64_t

from .._runtime.array cimport Array, Storage
from .._runtime.device cimport Device
from .._runtime.layout cimport View


cdef Array read_index(object value, Device device, str operation, type error)
cdef Array as_int64(Array index, str operation, type error)
cdef int check_range(Array index, int64_t size, int axis, str operation) except -1
cdef Array compact(Array mask, const View* source, Storage storage, str operation)
cpdef list coordinates(Array positions, tuple shape)
