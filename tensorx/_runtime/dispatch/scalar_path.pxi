from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject, PyTypeObject, Py_TYPE
from libc.float cimport FLT_MAX, FLT_MIN
from libc.math cimport fabs
from libc.stdint cimport int64_t

# Reading, writing and combining single elements on the host, without views or a back end.
# Each function declines what is at all unusual, and the general path then gives the same result.


cdef extern from "Python.h":
    PyObject** tuple_items "PySequence_Fast_ITEMS"(PyObject*)


cdef inline bint has_axes(object value) noexcept:
    return (type(value) is tensor_class or is_ndarray(value)) and (<Array>value).rank > 0


cdef inline bint is_plain(object value) noexcept:
    """Whether it is an open tensor on the host, with no names, history, batch or capture."""
    return is_ordinary(value) and not is_captured((<Array>value).storage)


cdef inline bint is_ordinary(object value) noexcept:
    """The same, except that its elements may not have been computed yet."""
    if Py_TYPE(value) != <PyTypeObject*>tensor_class and not is_ndarray(value):
        return False
    if (<Array>value).closed or (<Array>value).labels is not None:
        return False
    if levels_made and is_batched((<Array>value).storage):
        return False
    return (<Array>value).storage.node is None and (<Array>value).storage.device.is_host


cdef inline bint read_position(object item, int64_t* position) noexcept:
    if type(item) is int:
        return small_int(<PyObject*>item, position)
    return read_typed_position(item, position)


cdef bint read_typed_position(object item, int64_t* position) noexcept:
    """Of one of NumPy's integers, whose value follows the object's header, or of a 0-d tensor."""
    cdef int dtype = INT64
    cdef const char* value = <const char*>(<PyObject*>item + 1)
    if Py_TYPE(item) == &PyInt32ArrType_Type or Py_TYPE(item) == &PyUInt32ArrType_Type:
        dtype = INT32 if Py_TYPE(item) == &PyInt32ArrType_Type else UINT32
    elif Py_TYPE(item) != &PyInt64ArrType_Type:
        if not is_plain(item) or (<Array>item).rank or not INT8 <= (<Array>item).code < UINT64:
            return False
        dtype, value = (<Array>item).code, (<Array>item).data
    position[0] = get_signed(value, dtype)
    return True


cdef inline bint store_number(char* to, int dtype, object value) noexcept:
    """Write a Python float or int, if the dtype holds it with no more than the usual rounding."""
    cdef int64_t whole
    cdef double real
    if type(value) is float:
        real = PyFloat_AS_DOUBLE(value)
        if dtype == FLOAT64 or dtype == FLOAT32 and (FLT_MIN <= fabs(real) <= FLT_MAX or real == 0):
            put_real(to, dtype, real)
            return True
    elif dtype == FLOAT64 and Py_TYPE(value) == &PyDoubleArrType_Type:
        put_real(to, dtype, PyFloat_AS_DOUBLE(value))
        return True
    elif type(value) is int and small_int(<PyObject*>value, &whole):
        if category(dtype) == INTEGER:
            if not least_integer(dtype) <= whole <= greatest_integer(dtype):
                return False
        elif dtype < FLOAT32 or fabs(<double>whole) >= 1LL << (53 if dtype == FLOAT64 else 24):
            return False
        put_signed(to, dtype, whole)
        return True
    return False


cdef inline bint store_element(char* to, int dtype, object value) except -1:
    """`store_number`, or copy a plain 0-d tensor or a scalar of NumPy's that has this dtype."""
    if store_number(to, dtype, value):
        return True
    if is_plain(value) and (<Array>value).rank == 0 and (<Array>value).code == dtype:
        copy_element(to, (<Array>value).data, dtype)
    elif numpy_scalar_dtype(value) == dtype:
        copy_element(to, <const char*>(<PyObject*>value + 1), dtype)
    else:
        return False
    return True
