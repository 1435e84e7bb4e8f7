from .backend cimport Backend


cdef class Device:
    cdef Backend backend
    cdef readonly str type
    cdef readonly object index


cdef Device host_device()
cdef Device parse_device(object device, str operation)
