"""The native part of `tensorx.numpy.ndarray`: its operators, indexing and quickest attributes."""

cimport cython
cimport numpy as cnp
from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, PyTypeObject
from libc.math cimport INFINITY

import operator


cdef extern from "_runtime/instances.h":
    int pass_for_numpy_array(PyTypeObject*) except -1

cdef enum:  # after those of OPERATORS
    POWER = SQUARE + 1
    MATMUL

# The ufunc of each operator, and its name in the module `operator`.
cdef list operator_ufuncs = [None] * (MATMUL + 1)
cdef tuple OPERATOR_NAMES = tuple(
    "add sub mul truediv floordiv mod and or xor lshift rshift eq ne lt le gt ge neg pos abs "
    "invert - pow matmul".split()
)


def register_ndarray(kind, list ufuncs not None):
    """`ufuncs` has one for each of OPERATORS, and then `power` and `matmul`."""
    global ndarray_class
    if ndarray_class is not None or not issubclass(kind, NdarrayBase):
        raise TypeError("there is one class of ndarray")
    operator_ufuncs[:] = [<Ufunc?>ufuncs[i] for i in range(MATMUL + 1)]
    ndarray_class = <type>kind
    use_native_instances(<PyTypeObject*>kind, recycle)
    pass_for_numpy_array(<PyTypeObject*>kind)


cdef object numpy_operate(int which, object a, object b, object out):
    cdef Ufunc ufunc = <Ufunc>operator_ufuncs[which]
    if which == MATMUL:
        if out is None and is_long_complex_dot(a, b):
            return call_numpy(ufunc.theirs, ufunc.name, (a, b), None, NDARRAYS)
        result = multiply_as_numpy(a, b, True) if out is None else None
    else:
        result = ufunc.apply(a, b, out, True)
    if result is not None:
        return numpy_result(result) if out is None else result
    if is_operand(a) and is_operand(b) and not (is_exotic(a) or is_exotic(b)):
        if which == MATMUL and out is not None and routines[np.ndim](b) < 2:
            # The ufunc would broadcast the product into its output.
            raise ValueError("matmul: the second operand of @= needs at least two dimensions")
        return ufunc.run((a, b), None if out is None else {"out": (out,)}, True)
    function = getattr(operator, f"__{'' if out is None else 'i'}{OPERATOR_NAMES[which]}__")
    return numpy_hooks().operate(function, a, b)


cdef inline bint is_exotic(object value) except -1:
    """Whether it is an array with operators of its own, or one that `==` may call unequal."""
    return isinstance(value, cnp.ndarray) and not is_numeric(value)


cdef inline object numpy_update(int which, Array x, object other):
    return updated(x, numpy_operate(which, x, other, in_place(x)))


cdef inline object numpy_operate_on(int which, Array x):
    return (<Ufunc>operator_ufuncs[which]).call(x, None, None, True)


cdef inline object get_numpy_item(Array x, object key):
    cdef View part
    if not select_basic(&part, x, key) or x.code == BFLOAT16:
        return numpy_item(x, key)
    if not part.ndim:
        return numpy_scalar(part.data, x.code)
    if holds_integer_array(key):
        return numpy_item(x, key)
    cdef Array view = basic_view(x, &part, ndarray_class)
    view.parent = x if x.parent is None else x.parent
    return view


cdef object numpy_item(Array x, object key):
    try:
        result = index(x if is_plain(x) else plain(x), key)
    except REFUSALS:
        if not is_lossless(x) or not numpy_hooks().is_lossless(key):
            raise
        result = None
    if result is None:
        return call_numpy(operator.getitem, "index", (x, key), None, NDARRAYS)
    if (<Array>result).storage is x.storage and x.labels is None and holds_integer_array(key):
        result = copied(<Array>result, dtype_of(x.code), True, "index")
    return viewing(numpy_result(result), x)


cdef inline bint is_integer_array(object item) noexcept:
    if type(item) is int or type(item) is slice:
        return False
    return not is_scalar(<Array>item) if is_ndarray(item) else cnp.PyArray_CheckExact(item)


cdef inline bint holds_integer_array(object key) noexcept:
    """In a basic key. NumPy copies for a 0-d array, where it makes a view for a scalar."""
    if type(key) is not tuple:
        return is_integer_array(key)
    for item in <tuple>key:
        if is_integer_array(item):
            return True
    return False


cdef inline bint picks_element(Array x, object key) noexcept:
    cdef View part
    return select_basic(&part, x, key) and not part.ndim


cdef inline bint narrows(int source, int target) noexcept:
    """Whether NumPy's cast is not ours: it wraps floats, and drops imaginary parts."""
    return category(source) > category(target) and target != BOOL and target != BFLOAT16


cdef inline int set_checked_item(Array x, object key, object value) except -1:
    """Assign, and report a value that is too large for a narrow floating dtype."""
    if not is_plain(x):
        return set_item(plain(x), key, value)
    if not FLOAT16 <= real_part(x.code) <= FLOAT32 or code_of(value) == x.code or capturing:
        return set_item(x, key, value)
    take_float_errors()
    set_item(x, key, value)
    cdef bint overflows = take_float_errors() & OVERFLOW
    if x.code == FLOAT16 and (type(value) is float or type(value) is int):
        overflows = 65520 <= abs(value) < INFINITY  # it is rounded in software, with no flag
    return PyUFunc_GiveFloatingpointErrors("cast", OVERFLOW) if overflows else 0


cdef int set_numpy_item(Array x, object key, object value) except -1:
    cdef int code = NO_DTYPE
    given = value
    if isinstance(value, Array):
        if (<Array>value).rank and picks_element(x, key) and is_lossless(<Array>value):
            value = None  # which NumPy refuses, or has deprecated
        elif narrows((<Array>value).code, x.code):
            value = as_ndarray(value).astype(descriptor_of(x.code))
    elif type(value) is not float and type(value) is not int:
        code = numpy_scalar_dtype(value)
        if code != NO_DTYPE and code != x.code and category(code) <= category(x.code):
            value = load_scalar(<char*>(<PyObject*>value + 1), code)
        elif code != x.code and not is_plain_data(x, key, value) and is_lossless(x):
            value = None
        elif code != NO_DTYPE or is_numeric(value):
            if code != x.code and narrows(code_of_numpy(value.dtype), x.code):
                value = value.astype(descriptor_of(x.code))
    try:
        if value is not None and (x.labels is not None or is_named(value)):
            x._assign(key, value)
            return 0
        if value is not None:
            return set_checked_item(x, key, value)
    except REFUSALS:
        if not numpy_hooks().is_lossless((x, key, given)):
            raise
    call_numpy(operator.setitem, "assignment", (x, key, given), None, AS_THEY_ARE, True)
    return 0


cdef inline bint set_basic_item(Array x, object key, object value) except -1:
    """Write one element, or end `x[key] += y`. Returns False for anything else."""
    cdef View part
    if x.readonly or open_levels.open_blocks or block_of(x.storage).last_saved:
        return False
    if not select_basic(&part, x, key):
        return False
    if part.ndim:
        return is_that_view(&part, value)
    return store_element(part.data, x.code, value) and note_write(x.storage, "assignment") == 0


cdef inline bint is_plain_data(Array x, object key, object value) except -1:
    """Whether we write it as NumPy would. That takes no sequence for one element."""
    if isinstance(value, cnp.ndarray):
        if not is_numeric(value) or cnp.PyArray_TYPE(<cnp.ndarray>value) == cnp.NPY_FLOAT16:
            return False
    elif not isinstance(value, (list, tuple)):
        return isinstance(value, (bool, Symbolic)) or type(value) is complex
    return not picks_element(x, key)


@cython.final
@cython.no_gc
@cython.auto_pickle(False)
cdef class NdarrayIterator:
    cdef Array array
    cdef int64_t position

    def __cinit__(self, Array array not None):
        self.array = array

    def __iter__(self):
        return self

    def __next__(self):
        if self.array.rank == 0 or self.position >= self.array.dims[0]:
            raise StopIteration
        self.position += 1
        return get_numpy_item(self.array, self.position - 1)

    def __length_hint__(self):
        return max(self.array.dims[0] - self.position, 0) if self.array.rank else 0


@cython.c_api_binop_methods(True)
@cython.embedsignature(True)
@cython.binding(False)
@cython.no_gc
@cython.auto_pickle(False)
cdef class NdarrayBase(TensorBase):
    @property
    def shape(self):
        """The size of each axis. Assigning to it reshapes the array in place."""
        check_open(self)
        return as_tuple(self.dims, self.rank)

    @shape.setter
    def shape(self, shape):
        self._set_shape(shape)

    @property
    def dtype(self):
        """The type of the elements, as a `numpy.dtype`."""
        check_open(self)
        return descriptor_of(self.code)

    @dtype.setter
    def dtype(self, dtype):
        self._take_view(self.view(dtype))

    @property
    def __class__(self):
        """`isinstance` believes this, and pandas or SciPy know an array by nothing else."""
        return np.ndarray if is_lossless(self) else type(self)

    @property
    def base(self):
        """The array that this one is a view of, or None."""
        return self.parent

    @property
    def T(self):
        """A view with the axes in reverse order."""
        cdef View view
        cdef Storage storage = get_view(self, &view)
        cdef int axis
        for axis in range(view.ndim // 2):
            swap_in_view(&view, axis, view.ndim - 1 - axis)
        result = wrap(&view, storage, self.readonly)
        result.labels = None if self.labels is None else self.labels[::-1]
        return viewing(numpy_result(result), self)

    @property
    def mT(self):
        """A view with the last two axes swapped."""
        return viewing(numpy_result(transposed(self, "mT")), self)

    @property
    def grad(self):
        """The sum of the gradients that `backward` has found for this leaf, or None."""
        return as_ndarray(TensorBase.grad.__get__(self))

    @grad.setter
    def grad(self, value):
        set_gradient(self, plain(value))

    def _take_view(self, Array other not None):
        """Become that view of the same memory."""
        cdef View view
        if memory_of(other.storage) is not memory_of(self.storage):
            raise ValueError("expected a view of the same memory")
        if wants_gradient(self) and is_leaf(self):  # whose `grad` would keep the old shape
            raise RuntimeError(
                "cannot change the shape, strides or dtype of an array whose gradient is wanted; "
                "use reshape(), or do this before requires_grad_()"
            )
        self.gradient = None
        assign_view(self, &view, get_view(other, &view), other.readonly)
        self.labels = None

    def _set_readonly(self, bint readonly):
        """The caller has checked that the memory may be written."""
        check_open(self)
        self.readonly = readonly

    def __iter__(self):
        check_open(self)
        if self.rank == 0:
            raise TypeError("iteration over a 0-d array")
        return NdarrayIterator.__new__(NdarrayIterator, self)

    def __getitem__(self, key):
        return get_numpy_item(self, key)

    def __setitem__(self, key, value):
        if not set_basic_item(self, key, value):
            set_numpy_item(self, key, value)

    def __delitem__(self, _key):
        raise ValueError("cannot delete array elements")

    def __hash__(self):
        return TensorBase.__hash__(self)

    def __richcmp__(self, other, int comparison):
        if comparison == Py_LT or comparison == Py_LE:
            return numpy_operate(LESS if comparison == Py_LT else LESS_EQUAL, self, other, None)
        if comparison == Py_GT or comparison == Py_GE:
            which = GREATER if comparison == Py_GT else GREATER_EQUAL
            return numpy_operate(which, self, other, None)
        return numpy_operate(EQUAL if comparison == Py_EQ else NOT_EQUAL, self, other, None)

    def __neg__(self):
        return numpy_operate_on(NEGATIVE, self)

    def __pos__(self):
        return numpy_operate_on(POSITIVE, self)

    def __abs__(self):
        return numpy_operate_on(ABS, self)

    def __invert__(self):
        return numpy_operate_on(INVERT, self)

    def __mul__(a, b):
        if repeats(a, b) or repeats(b, a):
            return NotImplemented
        return numpy_operate(MULTIPLY, a, b, None)

    def __imul__(self, other):
        return numpy_update(MULTIPLY, self, other)

    def __divmod__(a, b):
        return numpy_hooks().divide_with_remainder(a, b)

    def __pow__(a, b, modulus=None):
        if type(b) is int and b == 2 and modulus is None:  # which for bools gives int8
            return numpy_operate_on(SQUARE, <Array?>a)
        return numpy_operate(POWER, a, b, None) if modulus is None else NotImplemented

    def __ipow__(self, other):
        return numpy_update(POWER, self, other)

    def __add__(a, b):
        return numpy_operate(ADD, a, b, None)

    def __iadd__(self, other):
        return numpy_update(ADD, self, other)

    def __sub__(a, b):
        return numpy_operate(SUBTRACT, a, b, None)

    def __isub__(self, other):
        return numpy_update(SUBTRACT, self, other)

    def __truediv__(a, b):
        return numpy_operate(DIVIDE, a, b, None)

    def __itruediv__(self, other):
        return numpy_update(DIVIDE, self, other)

    def __floordiv__(a, b):
        return numpy_operate(FLOOR_DIVIDE, a, b, None)

    def __ifloordiv__(self, other):
        return numpy_update(FLOOR_DIVIDE, self, other)

    def __mod__(a, b):
        return numpy_operate(REMAINDER, a, b, None)

    def __imod__(self, other):
        return numpy_update(REMAINDER, self, other)

    def __and__(a, b):
        return numpy_operate(AND, a, b, None)

    def __iand__(self, other):
        return numpy_update(AND, self, other)

    def __or__(a, b):
        return numpy_operate(OR, a, b, None)

    def __ior__(self, other):
        return numpy_update(OR, self, other)

    def __xor__(a, b):
        return numpy_operate(XOR, a, b, None)

    def __ixor__(self, other):
        return numpy_update(XOR, self, other)

    def __lshift__(a, b):
        return numpy_operate(LEFT_SHIFT, a, b, None)

    def __ilshift__(self, other):
        return numpy_update(LEFT_SHIFT, self, other)

    def __rshift__(a, b):
        return numpy_operate(RIGHT_SHIFT, a, b, None)

    def __irshift__(self, other):
        return numpy_update(RIGHT_SHIFT, self, other)

    def __matmul__(a, b):
        return numpy_operate(MATMUL, a, b, None)

    def __imatmul__(self, other):
        return numpy_update(MATMUL, self, other)
