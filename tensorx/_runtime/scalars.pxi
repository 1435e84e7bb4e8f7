"""Python numbers to and from single elements."""

cimport numpy as cnp
from cpython.complex cimport PyComplex_FromDoubles, PyComplex_ImagAsDouble, PyComplex_RealAsDouble
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport isfinite, isnan, ldexp, trunc
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint64_t


cdef extern from "_runtime/element.h" namespace "tx" nogil:
    void put_real(char* to, int dtype, double value)
    void put_signed(char* to, int dtype, int64_t value)
    void put_unsigned(char* to, int dtype, uint64_t value)
    void put_complex(char* to, int dtype, double real, double imag)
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

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    PyTypeObject PyDoubleArrType_Type, PyInt64ArrType_Type, PyInt32ArrType_Type
    PyTypeObject PyUInt32ArrType_Type
    cnp.dtype PyArray_DescrFromScalar(object)
    object PyArray_Scalar(void* data, cnp.dtype descriptor, void* base)

cdef extern from *:
    "#define new_instance(type) (type)->tp_alloc(type, 0)"
    object new_instance(PyTypeObject*)


cdef int numpy_scalar_dtype(object value) except -2:
    """NO_DTYPE unless it is one of NumPy's own numbers, whose value follows the object's header."""
    if (<PyObject*>value).ob_type == &PyDoubleArrType_Type:
        return FLOAT64
    if not isinstance(value, cnp.generic):
        return NO_DTYPE
    cdef cnp.dtype descriptor = PyArray_DescrFromScalar(value)
    return code_of_numpy(descriptor) if descriptor.type_num <= cnp.NPY_FLOAT16 else NO_DTYPE


cdef inline object numpy_scalar(const char* element, int dtype):
    """Of any dtype but bfloat16."""
    if dtype == BOOL:
        return PyArray_Scalar(<void*>element, descriptor_of(dtype), NULL)  # one of two constants
    scalar = new_instance(descriptor_of(dtype).typeobj)
    copy_element(<char*>(<PyObject*>scalar + 1), element, dtype)
    return scalar


cdef int subclass_category(object value) noexcept:
    if isinstance(value, int):
        return BOOLEAN if isinstance(value, bool) else INTEGER
    if isinstance(value, (float, complex)) and not isinstance(value, cnp.generic):
        return FLOATING if isinstance(value, float) else COMPLEX
    return NOT_A_SCALAR


cdef inline int store_float(char* to, int dtype, double value) noexcept:
    cdef double limit
    put_real(to, dtype, value)
    if category(dtype) == INTEGER:
        limit = ldexp(1, 8 * itemsize(dtype) - is_signed(dtype))
        if isnan(value):
            return NAN_INTO_INTEGER
        return STORED if least_integer(dtype) <= trunc(value) < limit else OUT_OF_RANGE
    if dtype != BOOL and isfinite(value) and not isfinite(get_real(to, real_part(dtype))):
        return BECAME_INFINITE
    return STORED


cdef int store_huge_integer(char* to, int dtype, object value) except -1:
    cdef int dropped
    value = int.__index__(value)  # a subclass may have changed the operators
    if dtype == BOOL:
        put_signed(to, dtype, 1)
    elif category(dtype) == INTEGER:
        if dtype != UINT64 or not 0 <= value < 1 << 64:
            return OUT_OF_RANGE
        put_unsigned(to, dtype, value)
    elif value.bit_length() > 1024:
        return OUT_OF_RANGE
    else:
        # An odd last bit stands for those dropped, so that the value is rounded only once.
        dropped = value.bit_length() - (62 if real_part(dtype) == FLOAT64 else 52)
        kept = value >> dropped
        kept |= kept << dropped != value
        put_real(to, dtype, ldexp(<double><int64_t>kept, dropped))
    return STORED


cdef int store_scalar(char* to, int dtype, object value, int of_category) except -1:
    """Write a Python number of that category as `dtype`, and return the Outcome."""
    cdef int64_t whole
    cdef int outcome = STORED
    if of_category == FLOATING:
        return store_float(to, dtype, PyFloat_AS_DOUBLE(value))
    if of_category == COMPLEX:
        if category(dtype) != COMPLEX:
            return COMPLEX_INTO_REAL
        dtype = real_part(dtype)
        return max(
            store_float(to, dtype, PyComplex_RealAsDouble(value)),
            store_float(to + itemsize(dtype), dtype, PyComplex_ImagAsDouble(value)),
        )
    if not small_int(<PyObject*>value, &whole):
        outcome = store_huge_integer(to, dtype, value)
    elif least_integer(dtype) <= whole <= greatest_integer(dtype):
        put_signed(to, dtype, whole)
    else:
        outcome = OUT_OF_RANGE
    if outcome == STORED and category(dtype) > INTEGER:
        return STORED if isfinite(get_real(to, real_part(dtype))) else OUT_OF_RANGE
    return outcome


cdef object refusal(int outcome, object value, int dtype, str operation, str place=""):
    """The error for an Outcome other than STORED."""
    huge = isinstance(value, int) and value.bit_length() > 128
    shown = f"an integer of {value.bit_length()} bits" if huge else repr(value)
    problem = f"{operation}: {shown}{place} does not fit {dtype_of(dtype)}"
    if outcome == COMPLEX_INTO_REAL:
        return TypeError(f"{problem}, which is real")
    if outcome == NAN_INTO_INTEGER:
        return ValueError(problem)
    if outcome == BECAME_INFINITE:
        wider = "complex128" if category(dtype) == COMPLEX else "float64"
        return OverflowError(f"{problem}; pass dtype=tx.{wider}")
    return OverflowError(problem)


cdef object load_scalar(const char* source, int dtype):
    if category(dtype) == FLOATING:
        return get_real(source, dtype)
    if dtype == BOOL:
        return source[0] != 0
    if dtype == UINT64:
        return <uint64_t>get_signed(source, dtype)
    if category(dtype) == INTEGER:
        return get_signed(source, dtype)
    dtype = real_part(dtype)
    return PyComplex_FromDoubles(get_real(source, dtype), get_real(source + itemsize(dtype), dtype))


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
