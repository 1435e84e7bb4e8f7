from libc.stdint cimport int64_t


cdef char* allocate(int64_t nbytes, bint* zeroed=*) except NULL
cdef void release(char* block, int64_t nbytes) noexcept
