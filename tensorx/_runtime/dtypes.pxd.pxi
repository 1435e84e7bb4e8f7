cdef enum:  # in the order of Elements in _backends/scalar/dtypes.h
    BOOL, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64
    FLOAT16, BFLOAT16, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128
    DTYPE_COUNT
    NO_DTYPE = -1

cdef enum:  # categories, in the order of promotion
    BOOLEAN, INTEGER, FLOATING, COMPLEX


cdef class DType:
    cdef int code
    cdef readonly str name
    cdef readonly str kind
    cdef readonly int itemsize


cdef DType dtype_of(int code)
cdef int parse_dtype(object dtype, str operation) except -1
cdef int code_of_numpy(object descriptor) except -2
cdef int promote(int a, int b, str operation) except -1


cdef inline int itemsize(int code) noexcept nogil:
    return (<const char*>b"\x01\x01\x02\x04\x08\x01\x02\x04\x08\x02\x02\x04\x08\x08\x10")[code]


cdef inline int category(int code) noexcept nogil:
    return (code > BOOL) + (code > UINT64) + (code > FLOAT64)


cdef inline bint is_signed(int code) noexcept nogil:
    return INT8 <= code <= INT64


cdef inline int real_part(int code) noexcept nogil:
    return code - 2 if code >= COMPLEX64 else code


cdef inline int complex_of(int code) noexcept nogil:
    return COMPLEX128 if real_part(code) == FLOAT64 else COMPLEX64
