cdef int default_dtype(int of_category) except -1
cdef Device choose_device(object device, str operation)
cdef int promote_weak(int dtype, int weak_category) except -1
cdef dict creation_defaults()
