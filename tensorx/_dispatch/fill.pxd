from .._runtime.array cimport Array


cdef int assign(Array target, object key, object value) except -1
