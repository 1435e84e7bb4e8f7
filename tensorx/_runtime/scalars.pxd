from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint64_t

from .dtypes cimport FLOATING, INTEGER, category, is_signed, itemsize


cdef extern from "_runtime/element.h" namespace "tx" nogil:
    void put_real(char* to, int dtype, double value)
    void put_signed(char* to, int dtype, int64_t value)
    void put_unsigned(char* to, int dtype, uint64_t value)
    void put_complex(char* to, int dtype, double re, double im)
    double get_real(const char* source, int dtype)
    int64_t get_signed(const char* source, int dtype)
    void copy_element(char* to, const char* source, int dtype)
    bint small_int(PyObject* number, int64_t* value)

cdef enum:
    NOT_A_SCALAR = -1

cdef enum Outcome:
    STORED
    BECAME_INFINITE  # stored, but the finite value is beyond the floating dtype
    OUT_OF_RANGE
    NAN_INTO_INTEGER
    COMPLEX_INTO_REAL


cdef struct Element:
    double parts[2]


cdef int subclass_category(object value) noexcept
cdef int store_scalar(char* to, int dtype, object value, int of_category) except -1
cdef object refusal(int outcome, object value, int dtype, str operation, str place=*)
cdef object load_scalar(const char* source, int dtype)
cdef PyTypeObject* numpy_int64() noexcept
cdef int numpy_scalar_dtype(object value) except -2


cdef inline int scalar_category(object value) noexcept:
    """The category of a Python scalar. NumPy's scalars are not among them."""
    if type(value) is float:
        return FLOATING
    if type(value) is int:
        return INTEGER
    return subclass_category(value)


cdef inline int64_t least_integer(int dtype) noexcept nogil:
    if category(dtype) != INTEGER:
        return INT64_MIN
    return INT64_MIN >> (64 - 8 * itemsize(dtype)) if is_signed(dtype) else 0


cdef inline int64_t greatest_integer(int dtype) noexcept nogil:
    """Capped at what int64 holds."""
    if category(dtype) != INTEGER or itemsize(dtype) == 8:
        return INT64_MAX
    return INT64_MAX >> (63 - 8 * itemsize(dtype) + is_signed(dtype))
