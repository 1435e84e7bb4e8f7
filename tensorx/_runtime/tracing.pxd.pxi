cdef int tracers  # threads that have one; with none, nothing looks further

cdef object current_tracer()


cdef inline bint is_tracing() except -1:
    return tracers != 0 and current_tracer() is not None


cdef int refuse_tracing() except -1
cdef int refuse_value() except -1


cdef inline int check_untraced() except -1:
    return refuse_tracing() if is_tracing() else 0
