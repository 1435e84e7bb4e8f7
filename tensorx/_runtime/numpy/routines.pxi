"""The functions of `tensorx.numpy`: ours where that takes the call, and otherwise NumPy's."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject, PyObject_Call, PyTypeObject
from libc.stdint cimport int64_t

from types import FunctionType

cdef dict routines = {}  # by NumPy's function
ROUTINES = routines
cdef tuple REFUSALS = (TypeError, ValueError, IndexError, OverflowError, ZeroDivisionError)
cdef tuple HARMLESS = (str, slice, range, type, np.dtype, DType, Device, FunctionType, Routine)


class Unsupported(Exception):
    """This use of one of NumPy's functions is left to NumPy."""


cdef struct Survey:
    bint foreign  # an argument is another library's object, or an array that no tensor could be
    bint lossless  # NumPy could take every tensor
    bint has_ndarray
    int64_t size  # the elements of all arguments


cdef int take_stock(object value, Survey* survey, int depth) except -1:
    """Add an argument to the survey."""
    cdef Py_ssize_t i
    cdef int64_t size = 1
    if isinstance(value, Array):
        for i in range((<Array>value).rank):
            size *= (<Array>value).dims[i]
        survey.size += min(size, <int64_t>1 << 40)
        survey.lossless = survey.lossless and is_lossless(<Array>value)
        survey.has_ndarray |= is_ndarray(value)
        return 0
    if value is None or scalar_category(value) != NOT_A_SCALAR:
        return 0
    if isinstance(value, (list, tuple)):
        if depth == MAX_NESTING:
            raise ValueError(f"lists are nested more than {MAX_NESTING} deep")
        if depth > 1:
            PyErr_CheckSignals()
        survey.size += len(value)
        for item in value:
            if type(item) is not float and type(item) is not int:
                take_stock(item, survey, depth + 1)
    elif isinstance(value, cnp.ndarray):
        survey.foreign |= not is_numeric(value)
        survey.size += min(cnp.PyArray_SIZE(<cnp.ndarray>value), <int64_t>1 << 40)
    elif is_symbol(value):
        survey.lossless = False
    elif numpy_scalar_dtype(value) == NO_DTYPE and value is not Ellipsis:
        survey.foreign |= not isinstance(value, HARMLESS)
    return 0


@cython.boundscheck(True)  # another thread may lengthen a list
cdef object inward(object value, int depth):
    """The value with a Tensor in place of each ndarray."""
    cdef list items = None
    cdef Py_ssize_t i = 0
    if not isinstance(value, (list, tuple)) or depth == MAX_NESTING:
        return plain(value)
    if depth > 1:
        PyErr_CheckSignals()
    for item in value:
        if type(item) is not float and type(item) is not int:
            tensor = inward(item, depth + 1)
            if tensor is not item:
                items = list(value) if items is None else items
                items[i] = tensor
        i += 1
    return value if items is None else rebuilt(value, items)


cdef inline tuple inward_arguments(tuple arguments):
    cdef tuple inner = PyTuple_New(len(arguments))
    cdef Py_ssize_t i
    for i in range(len(arguments)):
        value = inward(arguments[i], 1)
        Py_INCREF(value)
        PyTuple_SET_ITEM(inner, i, value)
    return inner


cpdef check_effect(str name):
    """Refuse an effect that `jit` would not repeat, or a draw that all examples would share."""
    check_untraced(name)
    if open_levels.open_blocks and name.startswith("numpy.random."):
        for level in <tuple>value_of(open_levels):
            if not (<Level>level).shares_effects:
                raise RuntimeError(
                    f"vmap: {name} would give every example the same numbers; draw them outside "
                    "and map over them, or use tensorx.random"
                )


@cython.auto_pickle(False)
cdef class Routine:
    """One of NumPy's functions. `tensorx/numpy/_dispatch/registry.py` says what the fields mean."""

    cdef void* entry
    cdef readonly object theirs
    cdef readonly str path  # below `numpy`, as in "linalg.solve"
    cdef str name
    cdef object direct  # `theirs` without the search for `__array_function__`
    cdef Shortcut shortcut
    cdef str keyword  # the only one that the shortcut takes
    cdef public object ours
    cdef public int64_t small
    cdef public int query
    cdef public bint checks, writes
    cdef readonly bint has_effect
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, theirs, str path not None):
        self.entry, self.small, self.query = <void*>enter_routine, -1, -1
        self.theirs, self.path, self.name = theirs, path, f"numpy.{path}"
        self.direct = getattr(theirs, "_implementation", theirs)
        address, self.keyword = shortcuts.get(path, (0, None))
        self.shortcut = <Shortcut><size_t>address

    def __call__(self, *arguments, **options):
        """Only a call of this method by its name comes here: `entry` takes its place."""
        return self.run(arguments, options, True)

    def __repr__(self):
        return repr(self.theirs)

    def __eq__(self, other):
        """Libraries look NumPy's functions up in tables, and must find ours there too."""
        return self is other or self.theirs is other

    def __hash__(self):
        return hash(self.theirs)

    def __reduce__(self):
        from pkgutil import resolve_name

        return resolve_name, (f"tensorx.numpy:{self.path}",)

    def mark_effect(self):
        """It draws numbers or uses a file, which no replay would repeat. So `jit` refuses it."""
        self.has_effect, self.entry = True, <void*>enter_effect

    def on_tensors(self, *arguments, **options):
        """Return what NumPy's own function gives for tensors."""
        return self.run(arguments, options, False)

    cdef object run(self, tuple arguments, dict options, bint as_ndarrays):
        """`options` may be None."""
        cdef Survey survey = Survey(False, True, False, 0)
        cdef dict keywords = options or None
        cdef tuple inner = arguments
        for value in arguments:
            take_stock(value, &survey, 1)
        if options:
            for value in options.values():
                take_stock(value, &survey, 1)
        if 0 <= self.query < len(arguments) and is_number(arguments[self.query]):
            survey.size = 0
        if self.has_effect:
            check_effect(self.name)
        if is_tracing() and (self.writes or options and options.get("out") is not None):
            survey.lossless = False  # even a constant's writes must be recorded
        cdef Results results = NDARRAYS if as_ndarrays else TENSORS
        if self.ours is None or survey.foreign and survey.lossless:
            results = NDARRAYS if as_ndarrays else AS_THEY_ARE
        elif survey.size > self.small or not survey.lossless or value_of(place) is not None:
            if survey.has_ndarray:
                inner = inward_arguments(arguments)
                if options:
                    keywords = {key: inward(value, 1) for key, value in options.items()}
            result = self.run_ours(inner, keywords, &survey, as_ndarrays)
            if result is not Unsupported:
                return result if not as_ndarrays else outward(result, arguments, inner, options)
        function = self.theirs if survey.foreign else self.direct
        return call_numpy(function, self.name, arguments, options, results, self.writes)

    cdef object run_ours(self, tuple arguments, dict options, const Survey* survey, bint warns):
        """Returns the class `Unsupported` if NumPy is to take the call, and raise its own error."""
        cdef bint checks = self.checks and survey.lossless and (warns or is_strict())
        if survey.foreign and options:  # wrappers pass on NumPy's mark for a missing keyword
            options = {key: value for key, value in options.items() if value is not np._NoValue}
        cdef int outer = enter_numpy_mode(warns)
        try:
            if checks:
                take_float_errors()
            if options is None:
                result = self.ours(*arguments)
            else:
                result = PyObject_Call(self.ours, arguments, options)
        except Unsupported:
            return Unsupported
        except REFUSALS:
            if survey.lossless or not numpy_hooks().accepts(self.ours, arguments, options or {}):
                return Unsupported
            raise
        finally:
            leave_numpy_mode(outer)
        if checks and take_float_errors() & ~UNDERFLOW:
            # The processor's flags are only a hint, since our kernels are not NumPy's.
            if numpy_hooks().is_suspect(result, arguments, options or {}):
                call_numpy(self.direct, self.name, arguments, options, AS_THEY_ARE)
        return result


cdef inline object outward(object result, tuple given, tuple passed, dict options):
    if type(result) is tensor_class and (<PyObject*>result).ob_refcnt > 1:
        original = given_back(result, given, passed)
        if original is None and options:
            original = options.get("out")
            if type(original) is tuple and len(original) == 1:
                original = original[0]
        if is_ndarray(original) and (<Array>original).storage is (<Array>result).storage:
            if not is_scalar(<Array>original) or not is_lossless(<Array>original):
                return original
    result = numpy_result(result)
    if isinstance(result, (list, tuple)):
        for piece in result if given else ():
            viewing(piece, given[0])
    else:
        for source in given:
            viewing(result, source)
    return result


cdef inline bint names_only(PyObject* keywords, str name) except -1:
    return len(<tuple>keywords) == 1 and (<tuple>keywords)[0] == name


cdef object enter_routine(Routine routine, PyObject** values, size_t flagged, PyObject* keywords):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    if routine.shortcut and (
        not keywords or names_only(keywords, routine.keyword) and <object>values[count] is not None
    ):
        result = routine.shortcut(values, count, <object>values[count] if keywords else None)
        if result is not None:
            return None if routine.writes else viewing(numpy_result(result), <object>values[0])
    if keywords:
        arguments, options = unpacked(values, count, keywords)
        return routine.run(arguments, options, True)
    return routine.run(packed(values, count), None, True)


cdef object enter_effect(Routine routine, PyObject** values, size_t flagged, PyObject* keywords):
    """Most draws are given only Python's numbers, and so have nothing to lend."""
    cdef Py_ssize_t i, count = PyVectorcall_NARGS(flagged)
    cdef bint is_simple = not (is_tracing() or open_levels.open_blocks)
    for i in range(count + (len(<tuple>keywords) if keywords else 0)):
        is_simple &= type(<object>values[i]) is int or type(<object>values[i]) is float
    if not is_simple:
        return enter_routine(routine, values, flagged, keywords)
    result = checked(unchecked_call(routine.theirs, values, count, keywords))
    if type(result) is float or type(result) is int:
        return result
    cdef Lending lending = Lending.__new__(Lending)
    lending.name, lending.lent = routine.name, []
    return lending.take(result, NDARRAYS, True)


@cython.final
@cython.auto_pickle(False)
cdef class NumpyFunction(Routine):
    """A routine that becomes a method in a class, as a Python function does."""

    def __get__(self, instance, _owner):
        return self if instance is None else PyMethod_New(self, instance)


cdef Routine sample_routine = Routine(len, "")
cdef Py_ssize_t entry_offset = <char*>&sample_routine.entry - <char*><void*>sample_routine
use_vectorcall(<PyTypeObject*>Routine, entry_offset, False)
use_vectorcall(<PyTypeObject*>NumpyFunction, entry_offset, True)


cdef object array_function(Array x, object function, object types, tuple arguments, dict options):
    """`__array_function__`. Its results are ndarrays if any of the arrays is one."""
    cdef bint as_ndarrays = False, is_usual = True
    numpy_hooks()  # so that every routine has its implementation
    for kind in tuple(types):
        as_ndarrays |= kind is ndarray_class
        is_usual &= kind is tensor_class or kind is ndarray_class or kind is cnp.ndarray
    routine = routines.get(function)
    if routine is None or not is_usual or (<Routine>routine).direct is function:  # as for `like=`
        return numpy_hooks().call_function(x, function, types, arguments, options)
    if (<Routine>routine).shortcut and not options:
        values = PySequence_Fast_ITEMS(arguments)
        result = (<Routine>routine).shortcut(values, len(arguments), None)
        if result is not None and (<Routine>routine).writes:
            return None
        if result is not None:
            return viewing(numpy_result(result), arguments[0]) if as_ndarrays else result
    return (<Routine>routine).run(arguments, options, as_ndarrays)
