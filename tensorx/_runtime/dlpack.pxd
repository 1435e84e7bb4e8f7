from .array cimport Array


cdef bint needs_dlpack(object data) except -1
cdef bint is_on_host(object producer) except -1
cdef Array read_dlpack(object producer, object copy, str operation, bint to_host=*)
