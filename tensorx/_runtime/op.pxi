"""`Op`, the callable that each public function is. It turns aside the calls that are not plain.

Those have a tensor with names, an ndarray or an `Intercepting` argument, or make a tensor while
`layout=` or `requires_grad=` has another default. Plain calls pass straight through, with no tuple
or dict made.
"""

cimport cython
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM


cdef extern from *:
    """
    static void use_vectorcall(PyTypeObject* type, Py_ssize_t offset, bool binds) {
      type->tp_vectorcall_offset = offset;
      type->tp_call = PyVectorcall_Call;
      type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | (binds ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
    }
    #define unchecked_call PyObject_Vectorcall
    #define checked(result) (result)
    """
    void use_vectorcall(PyTypeObject*, Py_ssize_t offset, bint binds)
    object PyMethod_New(object function, object instance)
    object PyVectorcall_Call(object, object arguments, object options)
    Py_ssize_t PyVectorcall_NARGS(size_t)
    PyObject* unchecked_call(object, PyObject**, size_t, PyObject* keywords)
    object checked(PyObject* result)  # takes the reference, or for null raises what is pending


@cython.auto_pickle(False)
cdef class Intercepting:
    """A base for values that take over a call, through `_intercept(op, arguments, options)`."""


@cython.auto_pickle(False)
cdef class Symbolic(Intercepting):
    """The base of `Symbol` in symbol.py, for the native code that takes one for a constant."""

    cdef public object value


cdef inline bint is_symbol(object value) noexcept:
    return capturing and isinstance(value, Symbolic)


cdef inline bint is_float_symbol(object value) noexcept:
    return is_symbol(value) and type((<Symbolic>value).value) is float


cdef object note_symbol(Symbolic symbol, const void* address, object rule):
    """Return the number to store at the address. Replays store theirs by the rule."""
    if not is_tracing():
        return float(symbol)
    own_capture().symbols[<size_t>address] = symbol, rule
    return symbol.value


cdef inline int forget_symbols() except -1:
    """Their addresses are on the stack, where a later constant must not be taken for one."""
    if is_tracing():
        own_capture().symbols.clear()
    return 0


@cython.final
@cython.auto_pickle(False)
cdef class Op:
    """A public function, as `op` declares it.

    `with_names`, `with_defaults` and `explain` take it, its arguments and its options. The second
    also takes the defaults to apply, and the third the error of a failed call. With no `with_names`
    it turns nothing aside.
    """

    cdef void* entry
    cdef object function, with_names, with_defaults, explain
    cdef readonly str path  # by which the public name is found
    cdef bint opens_lists
    cdef bint computes  # so that a 0-d result is a scalar
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(
        self, function, str path not None, with_names, with_defaults, explain, bint opens_lists,
        bint computes,
    ):
        self.entry, self.function, self.path = <void*>enter, function, path
        self.with_names, self.opens_lists = with_names, opens_lists
        self.with_defaults, self.explain, self.computes = with_defaults, explain, computes
        self.__wrapped__, self.__module__ = function, path.partition(":")[0]
        self.__name__, self.__qualname__ = function.__name__, function.__qualname__
        self.__doc__ = function.__doc__
        self.__annotations__ = getattr(function, "__annotations__", {})

    def __call__(self, *arguments, **options):
        """Only a call of this method by its name comes here: `enter` takes its place."""
        return PyVectorcall_Call(self, arguments, options)

    def __get__(self, instance, _owner):
        return self if instance is None else PyMethod_New(self, instance)

    def __repr__(self):
        return f"<function {self.path.replace(':', '.')}>"

    def __reduce__(self):
        from pkgutil import resolve_name

        return resolve_name, (self.path,)


cdef inline bint is_unusual(object value) noexcept:
    if type(value) is tensor_class:
        return (<Array>value).labels is not None
    if type(value) is tuple or type(value) is int or type(value) is DType:  # spares two searches
        return False
    return is_ndarray(value) or is_named(value) or isinstance(value, Intercepting)


cdef void mark_scalar(object result, PyObject** values, Py_ssize_t count) noexcept:
    """Make a 0-d result a scalar, unless it is an argument or a view of one."""
    cdef Py_ssize_t i
    if type(result) is not tensor_class:
        return
    if (<Array>result).rank or (<Array>result).storage.holds != TENSOR:
        return
    for i in range(count):
        if isinstance(<object>values[i], Array):
            if memory_of((<Array>values[i]).storage) is memory_of((<Array>result).storage):
                return
    (<Array>result).storage.holds = RESULT


cdef inline tuple packed(PyObject** values, Py_ssize_t count):
    cdef tuple result = PyTuple_New(count)
    cdef Py_ssize_t i
    for i in range(count):
        Py_INCREF(<object>values[i])
        PyTuple_SET_ITEM(result, i, <object>values[i])
    return result


cdef tuple unpacked(PyObject** values, Py_ssize_t count, PyObject* keywords):
    cdef Py_ssize_t i
    options = {}
    for i in range(len(<tuple>keywords) if keywords else 0):
        options[(<tuple>keywords)[i]] = <object>values[count + i]
    return packed(values, count), options


cdef object failed(Op op, PyObject** values, Py_ssize_t count, PyObject* keywords):
    """Raise the pending error. The `try` lies here, where only failed calls pay for it."""
    try:
        checked(NULL)
    except (TypeError, ValueError) as error:
        arguments, options = unpacked(values, count, keywords)
        op.explain(op, arguments, options, error)
        raise


cdef object turned_aside(Op op, object unusual, tuple arguments, dict options, dict defaults):
    try:
        if defaults is not None:
            result = op.with_defaults(op, arguments, options, defaults)
            if result is not NotImplemented:
                return result
        if unusual is None:
            return op.function(*arguments, **options)
        if is_named(unusual):
            return op.with_names(op, arguments, options)
        return unusual._intercept(op, arguments, options)
    except (TypeError, ValueError) as error:
        op.explain(op, arguments, options, error)
        raise


cdef object with_ndarrays(Op op, PyObject** values, Py_ssize_t count, PyObject* keywords):
    """Run it on Tensors. The results are ndarrays again, unless it converts or creates."""
    cdef tuple given = packed(values, count + (len(<tuple>keywords) if keywords else 0))
    cdef tuple passed = tuple([plain_items(value, op.opens_lists) for value in given])
    result = enter(op, PySequence_Fast_ITEMS(passed), count, keywords)
    if op.with_defaults is not None or op.path == "tensorx:asarray":
        return result
    original = given_back(result, given, passed)
    return viewing(numpy_result(result), given[0]) if original is None else original


cdef inline PyObject* foremost(PyObject* found, PyObject* other) noexcept:
    """Of two unusual arguments, the one that is dealt with first."""
    if not found or is_ndarray(<object>other):
        return other
    return other if is_named(<object>found) and not is_ndarray(<object>found) else found


cdef object enter(Op op, PyObject** values, size_t flagged_count, PyObject* keywords):
    result = route(op, values, flagged_count, keywords)
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged_count)
    if op.computes:
        count += len(<tuple>keywords) if keywords else 0
        if isinstance(result, tuple):
            for item in <tuple>result:
                mark_scalar(item, values, count)
        else:
            mark_scalar(result, values, count)
    return result


cdef inline object route(Op op, PyObject** values, size_t flagged_count, PyObject* keywords):
    cdef Py_ssize_t i, j, count = PyVectorcall_NARGS(flagged_count)
    cdef PyObject* found = NULL
    cdef PyObject** items
    for i in range(count + (len(<tuple>keywords) if keywords else 0)):
        if is_unusual(<object>values[i]):
            found = foremost(found, values[i])
        elif op.opens_lists and isinstance(<object>values[i], (list, tuple)):
            items = PySequence_Fast_ITEMS(<object>values[i])
            for j in range(PySequence_Fast_GET_SIZE(<object>values[i])):
                if is_unusual(<object>items[j]):
                    found = foremost(found, items[j])
    if found and is_ndarray(<object>found) and op.with_names is not None:
        return with_ndarrays(op, values, count, keywords)
    cdef dict defaults = creation_defaults() if op.with_defaults is not None else None
    if (found or defaults is not None) and op.with_names is not None:
        arguments, options = unpacked(values, count, keywords)
        return turned_aside(op, <object>found if found else None, arguments, options, defaults)
    cdef PyObject* result = unchecked_call(op.function, values, flagged_count, keywords)
    return checked(result) if result else failed(op, values, count, keywords)

cdef Op sample = Op(len, ":", None, None, None, False, False)
use_vectorcall(<PyTypeObject*>Op, <char*>&sample.entry - <char*><void*>sample, True)
