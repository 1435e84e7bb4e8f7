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
    return Py_TYPE(value) == <PyTypeObject*>tensor_class and (<Array>value).rank > 0


cdef inline bint is_plain(object value) noexcept:
    """Whether it is an open tensor on the host, with no names, history, batch or capture."""
    if Py_TYPE(value) != <PyTypeObject*>tensor_class and not is_ndarray(value):
        return False
    if (<Array>value).closed or (<Array>value).labels is not None:
        return False
    if capturing and is_captured((<Array>value).storage):
        return False
    if levels_made and is_batched((<Array>value).storage):
        return False
    return (<Array>value).storage.node is None and (<Array>value).storage.device.is_host


cdef inline bint read_position(object item, int64_t* position) noexcept:
    if type(item) is int:
        return small_int(<PyObject*>item, position)
    if is_plain(item) and (<Array>item).rank == 0 and (<Array>item).code == INT64:
        position[0] = (<const int64_t*>(<Array>item).data)[0]
        return True
    if Py_TYPE(item) == numpy_int64():
        position[0] = (<const int64_t*>(<PyObject*>item + 1))[0]  # it follows the object's header
        return True
    return False


cdef inline char* find_element(Array array, object key) noexcept:
    """The address that an integer for each axis names, or null."""
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = &lone
    cdef Py_ssize_t axis, count = 1
    cdef int64_t position
    cdef char* address = array.data
    if type(key) is tuple:
        items, count = tuple_items(<PyObject*>key), len(<tuple>key)
    if count != array.rank or count == 0:
        return NULL
    for axis in range(count):
        if not read_position(<object>items[axis], &position):
            return NULL
        if position < 0:
            position += array.dims[axis]
        if not 0 <= position < array.dims[axis]:
            return NULL
        address += position * array.dims[count + axis]
    return address if is_plain(array) else NULL


cdef inline bint store_number(char* to, int dtype, object value) noexcept:
    """Write a Python float or int, if the dtype holds it with no more than the usual rounding."""
    cdef int64_t whole
    cdef double real
    if type(value) is float:
        real = PyFloat_AS_DOUBLE(value)
        if dtype == FLOAT64 or dtype == FLOAT32 and (FLT_MIN <= fabs(real) <= FLT_MAX or real == 0):
            put_real(to, dtype, real)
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
