from .array cimport Array


cdef object to_list(Array array)
cdef int export_buffer(Array array, Py_buffer* buffer, int flags) except -1
cdef void release_buffer(Py_buffer* buffer) noexcept
