cdef int listeners  # threads that have one; with none, nothing looks further

cdef object listener()


cdef inline bint is_tracing() except -1:
    return listeners != 0 and listener() is not None


cdef int refuse_tracing() except -1
cdef int refuse_value() except -1


cdef inline int check_untraced() except -1:
    return refuse_tracing() if is_tracing() else 0
