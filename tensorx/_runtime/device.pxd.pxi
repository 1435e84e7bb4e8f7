cdef class Device:
    cdef Backend backend
    cdef readonly str type
    cdef readonly object index
    cdef bint is_host


cdef Device host_device()
cdef Device parse_device(object device, str operation)
