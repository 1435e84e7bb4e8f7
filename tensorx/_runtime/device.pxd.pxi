cdef class Device:
    cdef Backend backend
    cdef readonly str type
    cdef readonly object index
    cdef bint is_host
    cdef Device stands_for  # if its tensors are fake in a trace, and have no elements


cdef Device host_device()
cdef Device parse_device(object device, str operation)
