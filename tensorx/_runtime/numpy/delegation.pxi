"""Runs NumPy's own code on the memory of tensors, and takes the arrays that it returns."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject, PyObject_Call

from importlib import import_module

cdef enum:
    MAX_NESTING = 2 * MAX_RANK  # of lists, which NumPy refuses beyond this

cdef enum Results:  # what becomes of the arrays that a function returns
    AS_THEY_ARE
    TENSORS  # and NumPy's scalars become ours
    NDARRAYS

cdef object hooks = None


cdef object numpy_hooks():
    """The rare cases, in Python. They need the whole namespace, so they load on first use."""
    global hooks
    if hooks is None:
        import_module("tensorx.numpy")  # which waits for another thread that has begun to load it
        hooks = import_module("tensorx.numpy._dispatch.protocols")
    return hooks


cdef inline bint is_numeric(object array) except -1:
    """Whether a tensor can stand for this array of NumPy's in every way."""
    if not cnp.PyArray_CheckExact(array) or cnp.PyArray_NDIM(<cnp.ndarray>array) > MAX_RANK:
        return False
    cdef cnp.dtype descriptor = (<cnp.ndarray>array).descr
    cdef int code = code_of_numpy(descriptor) if descriptor.type_num <= cnp.NPY_FLOAT16 else -1
    if code < 0 or not cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray>array):
        return False
    return descriptor is descriptors[code] or descriptor.metadata is None


@cython.final
@cython.no_gc
@cython.freelist(4)
@cython.auto_pickle(False)
cdef class Lending:
    """The tensors whose memory one call of NumPy's has been given."""

    cdef str name
    cdef list lent  # each array, and then its tensor
    cdef bint on_gpu

    @cython.boundscheck(True)  # another thread may lengthen a list
    cdef object lend(self, object value, int depth):
        """The value with an array in place of each tensor."""
        cdef View view
        cdef Storage storage
        cdef list items = None
        cdef Py_ssize_t i = 0
        if isinstance(value, Array):
            storage = get_view(<Array>value, &view)
            check_exportable(<Array>value, self.name)
            if not storage.device.is_host:
                self.on_gpu = True
                return value
            array = export_ndarray(&view, storage, (<Array>value).readonly)
            self.lent.append(array)
            self.lent.append(value)
            return array
        if not isinstance(value, (list, tuple)):
            if is_symbol(value):
                return float(value) if is_float_symbol(value) else int(value)
            return "cpu" if value is host else value
        if depth == MAX_NESTING:
            raise ValueError(f"{self.name}: lists are nested more than {MAX_NESTING} deep")
        if depth > 1:
            PyErr_CheckSignals()
        for item in value:
            if type(item) is not float and type(item) is not int:
                array = self.lend(item, depth + 1)
                if array is not item:
                    items = list(value) if items is None else items
                    items[i] = array
            i += 1
        return value if items is None else rebuilt(value, items)

    cdef inline tuple lend_arguments(self, tuple arguments):
        cdef tuple arrays = PyTuple_New(len(arguments))
        cdef Py_ssize_t i
        for i in range(len(arguments)):
            value = self.lend(arguments[i], 1)
            Py_INCREF(value)
            PyTuple_SET_ITEM(arrays, i, value)
        return arrays

    cdef int note_written(self, Py_ssize_t position) except -1:
        check_untraced(self.name)  # which would change a constant that earlier launches read
        return note_write((<Array>self.lent[position]).storage, self.name)

    cdef object take(self, object result, Results results, bint is_first, int depth=0):
        """Our form of a result. One of the lent arrays, other than the first, was an `out`."""
        cdef Py_ssize_t i
        if isinstance(result, cnp.ndarray):
            for i in range(0, len(self.lent), 2):
                if self.lent[i] is result:
                    if i or not is_first:
                        self.note_written(i + 1)
                    return as_ndarray(self.lent[i + 1]) if results == NDARRAYS else self.lent[i + 1]
            if results != AS_THEY_ARE and is_numeric(result):
                return self.adopt(result, results)
        elif isinstance(result, (list, tuple)) and depth < 2:
            for item in result:
                if isinstance(item, (cnp.ndarray, list, tuple)) or results == TENSORS:
                    items = [self.take(each, results, is_first, depth + 1) for each in result]
                    return rebuilt(result, items)
        elif results == TENSORS and numpy_scalar_dtype(result) != NO_DTYPE:
            scalar = to_array(result, NO_DTYPE, True, self.name, host)
            scalar.storage.holds = RESULT
            return scalar
        return result

    cdef object adopt(self, object array, Results results):
        cdef View view
        cdef Storage storage
        cdef Array source
        cdef Device device
        cdef Py_ssize_t i
        cdef PyObject* owner = <PyObject*>array
        describe(array, &view, self.name)
        while next_owner(owner):
            owner = next_owner(owner)
        for i in range(0, len(self.lent), 2):
            source = <Array>self.lent[i + 1]
            # A view gets the same storage, so that it sees a later write that has a gradient.
            if owner == base_of(<cnp.PyArrayObject*>self.lent[i]) and not is_scalar(source):
                result = wrap(&view, source.storage, not is_writable(array))
                return viewing(numpy_result(result), source) if results == NDARRAYS else result
        storage = imported(array, &view)
        device = host if self.lent or results != NDARRAYS else choose_device(None, self.name)
        if device is not host:
            storage = move(&view, storage, device, view.dtype, self.name)
        result = wrap(&view, storage, device is host and not is_writable(array))
        return numpy_result(result) if results == NDARRAYS else result


cdef object call_numpy(
    object function, str name, tuple arguments, dict options, Results results, bint writes=False
):
    """With `writes`, the function changes its first argument. `options` may be None."""
    cdef Lending lending = Lending.__new__(Lending)
    cdef dict keywords = None
    lending.name, lending.lent = name, []
    cdef tuple arrays = lending.lend_arguments(arguments)
    if options:
        keywords = {key: lending.lend(value, 1) for key, value in options.items()}
    if lending.on_gpu:
        found = numpy_hooks().call_cupy(function, name, arguments, options or {}, writes)
        return numpy_result(found) if results == NDARRAYS else found
    if writes and lending.lent:
        lending.note_written(1)
    try:
        if keywords is None:
            result = function(*arrays)
        else:
            result = PyObject_Call(function, arrays, keywords)
    except ValueError as error:
        opened = numpy_hooks().open_wrappers(error, arguments, options or {})
        if opened is None:
            raise
        return call_numpy(function, name, opened[0], opened[1], results, writes)
    out = None if keywords is None else options.get("out")
    if results != AS_THEY_ARE and isinstance(result, cnp.ndarray):
        if result is out or type(out) is tuple and len(out) == 1 and result is out[0]:
            return result  # NumPy's own array stays its own
    return lending.take(result, results, out is None)


def delegate(function, str name not None, tuple arguments not None, dict options=None, *,
             bint as_ndarrays=True, bint writes=False):
    """Call a function of NumPy's arrays on the memory of the tensors among the arguments.

    The arrays that it returns become ndarrays, or else stay as they are.
    """
    return call_numpy(
        function, name, arguments, options, NDARRAYS if as_ndarrays else AS_THEY_ARE, writes
    )
