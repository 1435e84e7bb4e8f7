from .array cimport Array


cdef Array read_interface(object owner, object interface, str operation)
