from .._runtime.array cimport Array


cdef Array get_item(Array array, object key)
cdef int set_item(Array array, object key, object value) except -1
