"""The ufuncs of `tensorx.numpy`. A call with no keyword but `out` needs no Python."""

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject

cdef enum:  # the kinds of operand are the dtypes, and then Python's numbers, which are weak
    WEAK_INT = DTYPE_COUNT
    WEAK_FLOAT, WEAK_COMPLEX, KIND_COUNT
    OTHER_KIND = -1

cdef tuple KINDS = (*dtypes, int, float, complex)


@cython.final
@cython.auto_pickle(False)
cdef class Loop:
    """How a ufunc runs on operands of certain kinds: an operation, and the dtype it computes in.

    `check` says how errors are found: None if there can be none, "flags" if the processor's are
    exact, or "result" to look for elements that are not finite. `shortcuts` has a unary loop for
    some values of a second operand that is a Python number. A `swapped` one takes the operands in
    reverse order.
    """

    cdef readonly Elementwise operation
    cdef readonly DType dtype
    cdef int check
    cdef dict shortcuts
    cdef bint swapped

    def __cinit__(
        self, Elementwise operation not None, DType dtype not None, check=None, dict shortcuts=None,
        bint swapped=False,
    ):
        self.operation, self.dtype, self.shortcuts = operation, dtype, shortcuts
        self.check, self.swapped = CHECKS.index(check), swapped


cdef inline int kind_of(object value) except -2:
    if Py_TYPE(value) == <PyTypeObject*>ndarray_class or type(value) is tensor_class:
        return <int>(<Array>value).code if (<Array>value).labels is None else OTHER_KIND
    if type(value) is float:
        return WEAK_FLOAT
    if type(value) is int:
        return WEAK_INT
    cdef int code = numpy_scalar_dtype(value)
    if code != NO_DTYPE:
        return code
    if cnp.PyArray_CheckExact(value):
        return code_of_numpy((<cnp.ndarray>value).descr) if is_numeric(value) else OTHER_KIND
    if type(value) is complex:
        return WEAK_COMPLEX
    return BOOL if type(value) is bool else WEAK_FLOAT if is_float_symbol(value) else OTHER_KIND


cdef inline bint is_number(object value) except -1:
    return scalar_category(value) != NOT_A_SCALAR or numpy_scalar_dtype(value) != NO_DTYPE


@cython.final
@cython.auto_pickle(False)
cdef class Ufunc(Routine):
    """`choose` takes a dtype, or int, float or complex, for each input. It gives a Loop or None."""

    cdef public object choose
    cdef list loops  # by the kinds of the operands; False for those not yet seen
    cdef int arity  # or 0 if it never has a loop
    cdef bytes label

    def __cinit__(self, theirs, str _path):
        self.entry, self.label = <void*>enter_ufunc, theirs.__name__.encode()
        self.arity = theirs.nin if theirs.nin < 3 and theirs.nout == 1 else 0

    def compute(self, a, b=None, out=None):
        """Return the result as a Tensor, for use inside another function of `tensorx.numpy`."""
        if not (isinstance(a, Array) or isinstance(b, Array)):
            a = numpy_hooks().as_array(a)
        result = self.apply(a, b, out, numpy_mode() == WARNING_MODE)
        if result is not None:
            return result
        if self.theirs.nin == 1:
            return self.ours(a) if out is None else self.ours(a, out=out)
        return self.ours(a, b) if out is None else self.ours(a, b, out=out)

    def run_loop(self, Loop loop not None, a, b=None, out=None):
        """Return the result of a given loop, or raise the error for which it declines."""
        if not self.arity:
            raise TypeError(f"{self.name}: has no loops")
        result = self.apply_loop(loop, a, b, out, numpy_mode() == WARNING_MODE)
        if result is not None:
            return result
        return loop.operation.apply_to_views(a, b, None, self.arity, out, loop.dtype.code)

    cdef inline Loop find_loop(self, object a, object b):
        cdef int first = kind_of(a), second = kind_of(b) if self.arity == 2 else 0
        if first < 0 or second < 0 or self.choose is None:
            return None
        if self.loops is None:
            self.loops = [False] * (KIND_COUNT * KIND_COUNT)
        loop = self.loops[first * KIND_COUNT + second]
        if loop is False:
            loop = self.choose(*(KINDS[first], KINDS[second])[:self.arity])
            if loop is not None and type(loop) is not Loop:
                raise TypeError(f"{self.name}: expected a Loop, not {type(loop).__name__}")
            self.loops[first * KIND_COUNT + second] = loop
        return <Loop>loop

    cdef inline object apply(self, object a, object b, object out, bint warns):
        """A new Tensor, or `out`; or None if the call must take the general path."""
        cdef Loop loop = self.find_loop(a, b) if self.arity else None
        return None if loop is None else self.apply_loop(loop, a, b, out, warns)

    cdef inline object apply_loop(self, Loop loop, object a, object b, object out, bint warns):
        cdef int arity = self.arity
        if out is not None and not takes_result(out, loop):
            return None
        if loop.shortcuts is not None and (type(b) is int or type(b) is float):
            if b in loop.shortcuts and isinstance(a, Array):
                loop, arity = <Loop?>loop.shortcuts[b], 1
        elif loop.swapped:
            a, b = b, a
        cdef int check = loop.check if warns or loop.check and is_strict() else NEVER_FAILS
        if code_of(a if isinstance(a, Array) else b) == loop.dtype.code:
            if check != BY_RESULT or out is None:
                if check != NEVER_FAILS:
                    take_float_errors()
                result = apply_to_rows(loop.operation, a, b, arity, out)
                if result is not None:
                    return result if check == NEVER_FAILS else self.report(check, result, a, b)
        return self.apply_to_views(loop, check, a, b, arity, out)

    cdef object apply_to_views(
        self, Loop loop, int check, object a, object b, int arity, object out
    ):
        cdef bint simple = is_simple(a) and is_simple(b) and (out is None or is_plain(out))
        if not simple:
            a, b = tensor_operand(a, b, self.name), tensor_operand(b, a, self.name)
        cdef bint is_eager = runs_now(a, b, loop.dtype.code, simple) and on_this_host(out)
        if out is not None and overlaps_itself(<Array>out):  # so that each operand is read once
            return self.apply_strictly(loop, a, b, arity, out)
        if check != NEVER_FAILS and not is_eager:
            if is_strict():
                return self.apply_strictly(loop, a, b, arity, out)
            check = NEVER_FAILS
        if out is not None and (shares(out, a) or shares(out, b)):
            if check == BY_RESULT or simple and not capturing and has_overlap(<Array>out):
                return self.apply_strictly(loop, a, b, arity, out)
        if check != NEVER_FAILS:
            take_float_errors()
        try:
            result = loop.operation.apply_to_views(a, b, None, arity, out, loop.dtype.code)
        except REFUSALS:
            return None
        return result if check == NEVER_FAILS else self.report(check, result, a, b)

    cdef inline object report(self, int check, object result, object a, object b):
        """Return the result, after any warning or error that `errstate` asks for."""
        cdef int errors = take_float_errors()
        if check == BY_RESULT:
            errors = self.errors_in(result, a, b)
        if errors:
            PyUFunc_GiveFloatingpointErrors(self.label, errors)
        return result

    cdef int errors_in(self, Array result, object a, object b) except -1:
        cdef int watched = watched_errors()
        if not watched or not (watched & UNDERFLOW or may_have_failed(result, a, b)):
            return 0
        return numpy_hooks().find_errors(self.theirs, plain(result), plain(a), plain(b), watched)

    cdef object apply_strictly(self, Loop loop, object a, object b, int arity, object out):
        """Keep the operands until the result has been checked, whenever that comes to be."""
        try:
            result = loop.operation.apply_to_views(a, b, None, arity, None, loop.dtype.code)
        except REFUSALS:
            return None
        cdef int errors = 0
        if loop.check != NEVER_FAILS and is_lossless(<Array>result):
            errors = self.errors_in(result, a, b)
        elif loop.check != NEVER_FAILS:
            numpy_hooks().check_later(self.theirs, result, plain(a), plain(b))
        if out is not None:
            result = write_result(out, result, self.name)
        if errors:
            PyUFunc_GiveFloatingpointErrors(self.label, errors)
        return result

    cdef object apply_to_lists(self, object a, object b, object out, bint warns):
        """A list takes the loop that its array would, and so is rounded in the same way."""
        other = a if isinstance(a, Array) else b
        device = (<Array>other).storage.device if isinstance(other, Array) else None
        cdef int outer = enter_numpy_mode(warns)
        try:
            a = list_operand(a, device) if is_sequence(a) else a
            b = list_operand(b, device) if is_sequence(b) else b
        except Unsupported:
            return None
        except REFUSALS:
            return None
        finally:
            leave_numpy_mode(outer)
        return self.apply(a, b, out, warns)

    cdef inline object call(self, object a, object b, object out, bint as_ndarrays):
        """The same as `run`."""
        result = self.apply(a, b, out, as_ndarrays)
        if result is None and self.choose is not None and (is_sequence(a) or is_sequence(b)):
            result = self.apply_to_lists(a, b, out, as_ndarrays)
        if result is None:
            arguments = (a, b) if self.arity == 2 else (a,)
            return self.run(arguments, None if out is None else {"out": (out,)}, as_ndarrays)
        return numpy_result(result) if as_ndarrays and out is None else result


cdef object list_operand(object items, Device device):
    cdef PyObject* value = <PyObject*>items
    tensor = quick_array(&value, 1, None) if device is None or device is host else None
    return numpy_hooks().as_array(items, device) if tensor is None else tensor


cdef inline int code_of(object value) noexcept:
    return <int>(<Array>value).code if isinstance(value, Array) else NO_DTYPE


cdef inline bint is_simple(object value) noexcept:
    """Whether the launch can read it as it is, with no Python code to see it."""
    return is_plain(value) or not isinstance(value, (Array, cnp.ndarray, Symbolic))


cdef inline bint on_this_host(object value) noexcept:
    if not isinstance(value, Array):
        return True
    return (<Array>value).storage.device.is_host and not is_batched((<Array>value).storage)


cdef bint runs_now(object a, object b, int dtype, bint simple) noexcept:
    """Whether a launch on these operands runs at once on the host, and nothing else with it."""
    cdef View shape, other
    if not simple:
        return not (capturing or open_duals) and on_this_host(a) and on_this_host(b)
    shape.ndim, shape.dtype = 0, dtype
    for value in (a, b) if capturing else ():
        if isinstance(value, Array):
            get_view(<Array>value, &other)
            merge_shapes(&shape, &other)
    return is_left_alone(&shape) or not is_capturing()


cdef object tensor_operand(object value, object other, str name):
    """A tensor for NumPy's own array, and for its scalar if a gradient's rule will get that."""
    if isinstance(value, cnp.ndarray) or isinstance(value, cnp.generic) and is_tracked(other):
        device = (<Array>other).storage.device if isinstance(other, Array) else None
        return operand(value, name, device)
    return value


cdef bint overlaps_itself(Array x) except -1:
    cdef View view
    get_view(x, &view)
    return overlapping_axis(&view) >= 0


cdef inline bint shares(object out, object value) noexcept:
    return isinstance(value, Array) and (
        memory_of((<Array>value).storage) is memory_of((<Array>out).storage)
    )


cdef inline bint has_overlap(Array out) except -1:
    """Whether two positions may be one element, as in windows. `+=` must change that only once."""
    cdef View view
    if out.rank < 2:
        return False
    get_view(out, &view)
    return overlapping_axis(&view) >= 0


cdef inline bint takes_result(object out, Loop loop) noexcept:
    """Beyond our own rule, NumPy does not write a signed integer to an unsigned one."""
    if not isinstance(out, Array) or (<Array>out).labels is not None:
        return False
    if COMPARES <= loop.operation.rule <= LOGICAL:
        return True
    return not (is_signed(loop.dtype.code) and UINT8 <= (<Array>out).code <= UINT64)


cdef object enter_ufunc(Ufunc ufunc, PyObject** values, size_t flagged, PyObject* keywords):
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    cdef int arity = ufunc.arity
    if keywords != NULL and 0 < count == arity and names_only(keywords, "out"):
        count += 1
    elif keywords != NULL or not 0 < arity <= count <= arity + 1:
        return enter_routine(ufunc, values, flagged, keywords)
    a, b = <object>values[0], <object>values[1] if arity == 2 else None
    out = <object>values[arity] if count > arity else None
    if type(out) is tuple or out is Ellipsis:
        return enter_routine(ufunc, values, flagged, keywords)
    if out is None and not isinstance(a, Array) and not isinstance(b, Array):
        if is_number(a) and (arity == 1 or is_number(b)):
            return checked(unchecked_call(ufunc.theirs, values, arity, NULL))
    return ufunc.call(a, b, out, True)

use_vectorcall(<PyTypeObject*>Ufunc, entry_offset, False)


cdef object array_ufunc(object ufunc, object method, tuple inputs, dict options):
    """`__array_ufunc__`. Its results are ndarrays if any of the arrays is one."""
    found = routines.get(ufunc) if method == "__call__" else None
    if type(found) is Ufunc and 0 < (<Ufunc>found).arity == len(inputs):
        a, b, out = inputs[0], inputs[1] if len(inputs) == 2 else None, None
        if len(options) == 1 and type(options.get("out")) is tuple and options["out"]:
            out = options["out"][0]
        if isinstance(out, Array) or not options:
            as_ndarrays = is_ndarray(a) or is_ndarray(b) or is_ndarray(out)
            result = (<Ufunc>found).apply(a, b, out, as_ndarrays)
            if result is not None:
                return numpy_result(result) if as_ndarrays and out is None else result
    return numpy_hooks().call_ufunc(ufunc, method, inputs, options)
