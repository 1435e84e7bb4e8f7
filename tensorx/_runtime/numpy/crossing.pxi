"""Between `Tensor` and `tensorx.numpy.ndarray`, which differ only in their class.

An ndarray's methods and operators have NumPy's meanings, so the library's own code must never see
one. Whatever takes a tensor from a user passes it through `plain`.
"""

from cpython.object cimport PyObject, PyTypeObject, Py_TYPE
from cpython.ref cimport Py_DECREF, Py_INCREF


cdef extern from "Python.h":
    void Py_SET_TYPE(object, PyTypeObject*)


cdef inline bint is_ndarray(object value) noexcept:
    return Py_TYPE(value) == <PyTypeObject*>ndarray_class


cdef Array recast(Array x, type kind):
    """A second tensor, of that class, with the same storage, history and scope."""
    cdef View view
    cdef Storage storage = get_view(x, &view)
    cdef Array other = <Array>(<PyTypeObject*>Array).tp_new(kind, <PyObject*>(), NULL)
    assign_view(other, &view, storage, x.readonly)
    other.labels, memory_of(storage).has_ndarray = x.labels, True
    if x.region:
        enrol(other, <Region>x.region)
    return other


cpdef inline object plain(object value):
    """Return a Tensor on the memory and history of an ndarray, and anything else as it is."""
    return recast(<Array>value, tensor_class) if is_ndarray(value) else value


cpdef object as_ndarray(object value):
    """Return an ndarray on the memory and history of a Tensor, and anything else as it is."""
    return recast(<Array>value, ndarray_class) if type(value) is tensor_class else value


def is_numpy_array(value):
    """Return whether it is a `tensorx.numpy.ndarray`, and not one of NumPy's own."""
    return is_ndarray(value)


cdef bint is_lossless(Array x) except -1:
    """Whether NumPy can have its elements now, with no gradient, batch or names left behind."""
    if x.closed or not x.storage.device.is_host or x.code == BFLOAT16 or x.labels is not None:
        return False
    return not (is_tracked(x) or is_batched(x.storage) or is_traced(x.storage))


def numpy_can_take(Array x not None):
    """Return whether NumPy can have its elements now, with nothing lost."""
    return is_lossless(x)


cdef inline object numpy_result(object result):
    """What NumPy would return for a result of ours. One that nobody else has changes its class."""
    if type(result) is not tensor_class or (<PyObject*>result).ob_refcnt > 1:
        return other_numpy_result(result)
    if is_scalar(<Array>result) and is_lossless(<Array>result):
        return other_numpy_result(result)
    memory_of((<Array>result).storage).has_ndarray = True
    Py_INCREF(ndarray_class)
    Py_SET_TYPE(result, <PyTypeObject*>ndarray_class)
    Py_DECREF(tensor_class)
    return result


def as_numpy_result(Array x not None):
    """Return a tensor as an ndarray, or as NumPy's scalar if it is one and nothing is lost."""
    return other_numpy_result(plain(x) if is_scalar(x) else x)


cdef object other_numpy_result(object result):
    if type(result) is tensor_class:
        if not (is_scalar(<Array>result) and is_lossless(<Array>result)):
            return recast(<Array>result, ndarray_class)
        check_known((<Array>result).storage)
        return numpy_scalar((<Array>result).data, (<Array>result).code)
    for item in result if isinstance(result, (tuple, list)) else ():
        if type(item) is tensor_class or isinstance(item, (tuple, list)):
            return rebuilt(result, [numpy_result(each) for each in result])
    return result


cdef object rebuilt(object sequence, list items):
    if isinstance(sequence, list):
        return items
    is_named_tuple = type(sequence) is not tuple and hasattr(sequence, "_make")
    return sequence._make(items) if is_named_tuple else tuple(items)


cdef inline object viewing(object result, object source):
    """Give a new ndarray its `base`, if it is a view of `source`."""
    if is_ndarray(result) and is_ndarray(source) and result is not source:
        if (<Array>result).storage is (<Array>source).storage:
            parent = (<Array>source).parent
            if parent is not result:  # nothing collects a cycle
                (<Array>result).parent = source if parent is None else parent
    return result


cdef object plain_items(object value, bint opens_lists):
    """`plain`, also of the items of a list or a tuple."""
    if opens_lists and isinstance(value, (list, tuple)):
        for item in value:
            if is_ndarray(item):
                return rebuilt(value, [plain(each) for each in value])
    return plain(value)


cdef object given_back(object result, tuple given, tuple passed):
    """The ndarray that a returned argument stood for, with any change of its storage; or None."""
    cdef View view
    cdef Py_ssize_t i
    for i in range(len(passed)):
        if passed[i] is result and is_ndarray(given[i]):
            if (<Array>result).storage is not (<Array>given[i]).storage:
                storage = get_view(<Array>result, &view)
                assign_view(<Array>given[i], &view, storage, (<Array>result).readonly)
                (<Array>given[i]).parent = None
            return given[i]
    return None
