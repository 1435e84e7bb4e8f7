"""The native part of Tensor: properties, operators, basic indexing and the ways out."""

cimport cython
from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT
from libc.stdint cimport int64_t

import math
import warnings

import numpy as np

cdef tuple DTYPE_LIKE = (DType, str, type, np.dtype)
cdef str NOT_A_LEAF = (
    "grad: it is None because the tensor is not a leaf: it is a result or a view of another that "
    "requires a gradient, and backward fills only the grad of leaves. Call requires_grad_() after "
    "the last step that makes a parameter, or call retain_grad() on this tensor before backward"
)


cdef object with_sparse(Elementwise operation, object dense, object sparse):
    """An operator in place, which Python would otherwise turn into one that makes a new tensor."""
    if operation is not operators[ADD] and operation is not operators[SUBTRACT]:
        raise TypeError(f"{operation.name}: cannot take a {type(sparse).__name__} in place")
    return dense.add_(sparse) if operation is operators[ADD] else dense.sub_(sparse)


cdef object with_foreign(str name, object a, object b, object out):
    """An operand that we do not take. If its own operators know no tensors, `==` is False."""
    other = b if isinstance(a, Array) else a
    if hasattr(type(other), "tocsr"):
        return numpy_hooks().operate_with_scipy(name, a, b, out)
    if hasattr(type(other), "__dlpack__") and not hasattr(other, "__array_ufunc__"):
        library = type(other).__module__.partition(".")[0]
        raise TypeError(
            f"{name}: cannot mix a tensor with an array of {library}; "
            "convert that with tensorx.asarray(array)"
        )
    return NotImplemented


cdef inline bint is_picked(Storage storage) noexcept:
    """Whether it holds x[i] for a batched or traced i, which is a copy where a view is expected."""
    return storage.holds == ELEMENT and (is_batched(storage) or is_tracing())


cdef inline object in_place(Array x):
    """Where `x += y` writes. A scalar is a value, so the name gets a new one."""
    return None if is_scalar(x) or is_picked(x.storage) else x


cdef inline object updated(Array x, object result):
    """`total += 0.5` may turn an element into a float, but `x[i] += 0.5` must not lose it again."""
    if x.storage.holds == ELEMENT and x.rank and is_tracing():
        own_capture().unstored[id(result)] = result
    if x.storage.holds == ELEMENT and isinstance(result, Array) and is_scalar(<Array>result):
        if category((<Array>result).code) > category(x.code):
            (<Array>result).storage.holds = PROMOTED
    return result


cdef inline bint repeats(object count, object sequence) noexcept:
    if not isinstance(sequence, (list, tuple)) or not isinstance(count, Array):
        return False
    return is_scalar(<Array>count) and category((<Array>count).code) == INTEGER


cdef inline object operate(int operator, object a, object b, object out):
    cdef Elementwise operation = <Elementwise>operators[operator]
    if out is None and not has_axes(a):
        scalar = operation.apply_to_scalars(a, b)
        if scalar is not None:
            return scalar
    row = apply_to_rows(operation, a, b, 2, out)
    if row is not None:
        return row
    if not (is_operand(a) and is_operand(b)):
        if out is not None and isinstance(b, Intercepting):
            return with_sparse(operation, a, b)
        return with_foreign(operation.name, a, b, out)
    if is_named(a) or is_named(b):
        return tensor_class._operate_with_names(None, operation, a, b, out)
    return operation.apply_to_views(a, b, None, 2, out)


cdef inline object update(int operator, Array x, object other):
    """x += other, and its kin."""
    return updated(x, operate(operator, x, other, in_place(x)))


cdef inline object operate_on(int operator, Array x):
    result = (<Elementwise>operators[operator]).apply(x, None, None, 1, None)
    (<Array>result).labels = x.labels
    return result


cdef object exponentiate(object a, object b, object modulus, object out):
    if type(b) is int and b == 2 and modulus is None and (<Array>a).code != BOOL and out is None:
        return operate_on(SQUARE, <Array>a)
    if modulus is None and is_operand(a) and is_operand(b):
        return tensor_class.pow(a, b, out=out)
    return NotImplemented if modulus is not None else with_foreign("pow", a, b, out)


cdef inline object multiply_matrices(object a, object b, object out):
    if not (is_operand(a) and is_operand(b)):
        return with_foreign("matmul", a, b, out)
    if is_named(a) or is_named(b):
        return tensor_class.matmul(a, b, out=out)
    return matmul(a, b, out)


cdef object transposed(Array x, str operation):
    cdef Array result = swap_axes(x, -2, -1, operation)
    if x.labels is not None:
        result.labels = (*x.labels[:x.rank - 2], x.labels[x.rank - 1], x.labels[x.rank - 2])
    return result


cdef inline object only_element(Array array, str operation, type error):
    if array.rank == 0 and is_plain(array):
        return load_scalar(array.data, array.code)
    return fetch_element(array, operation, error)


cdef object fetch_element(Array array, str operation, type error):
    cdef View view
    cdef Storage storage = get_view(array, &view)
    if size_of(&view) != 1:
        raise error(f"{operation}: expected one element, not the shape {shape_of(&view)}")
    storage = on_host(&view, storage, operation)
    return load_scalar(view.data, view.dtype)


cdef inline object real_element(Array array, str operation):
    check_open(array)
    if category(array.code) == COMPLEX:
        raise TypeError(f"{operation}: the tensor is {dtype_of(array.code)}; take real() or abs()")
    return only_element(array, operation, TypeError)


cdef object number_of(Array array, str operation):
    """The value of a 0-d tensor, for one of Python's functions of numbers."""
    check_open(array)
    if array.rank:
        raise TypeError(f"{operation}: the tensor has dimensions; use tensorx.{operation}(x)")
    return real_element(array, operation)


cdef int set_gradient(Array x, object value) except -1:
    check_open(x)
    note_leaf(x)
    if value is not None:
        if not isinstance(value, Array) or (<Array>value).code != x.code:
            found = value.dtype if isinstance(value, Array) else type(value).__name__
            raise TypeError(f"grad: expected a tensor of {x.dtype} or None, not {found}")
        if value.shape != x.shape or value.device is not x.device:
            raise ValueError(
                f"grad: expected the shape {x.shape} on {x.device}, "
                f"not {value.shape} on {value.device}"
            )
        if (<Array>value).storage.holds != TENSOR:  # gradients are added to it in place
            value = copied(value, value.dtype, False, "grad")
        if value is x or (<Array>value).gradient is not None:  # nothing collects a cycle
            value = value.reshape(value.shape)
        if (<Array>value).labels != x.labels:
            value = x._named_gradient(value)
    x.gradient = value
    return 0


cdef inline object index(Array array, object key):
    result = get_item(array, key) if array.labels is None else None
    return array._index(key) if result is None else result


@cython.final
@cython.no_gc
@cython.auto_pickle(False)
cdef class TensorIterator:
    cdef Array tensor
    cdef int64_t position, length

    def __iter__(self):
        return self

    def __next__(self):
        if self.position == self.length:
            raise StopIteration
        self.position += 1
        return index(self.tensor, self.position - 1)

    def __length_hint__(self):
        return self.length - self.position


# One function serves each operator and its reflection, with the operands in their written order.
@cython.c_api_binop_methods(True)
@cython.embedsignature(True)
@cython.binding(False)  # only built-in methods check `self`, as in Tensor.item(None)
@cython.no_gc
@cython.auto_pickle(False)
cdef class TensorBase(Array):
    @property
    def shape(self):
        """The size of each axis."""
        check_open(self)
        return as_tuple(self.dims, self.rank)

    @property
    def names(self):
        """The name of each axis, or None for one that has none."""
        check_open(self)
        return self.labels or (None,) * self.rank

    @property
    def strides(self):
        """The bytes from one element to the next along each axis."""
        check_open(self)
        return as_tuple(self.dims + self.rank, self.rank)

    @property
    def ndim(self):
        """The number of axes."""
        check_open(self)
        return self.rank

    @property
    def size(self):
        """The number of elements."""
        cdef View view
        get_view(self, &view)
        return size_of(&view)

    @property
    def dtype(self):
        """The type of the elements."""
        check_open(self)
        return dtype_of(self.code)

    @property
    def device(self):
        """Where the elements are."""
        check_open(self)
        return self.storage.device

    @property
    def itemsize(self):
        """The bytes of one element."""
        check_open(self)
        return itemsize(self.code)

    @property
    def nbytes(self):
        """The bytes that the elements would take in a contiguous copy."""
        return self.size * itemsize(self.code)

    @property
    def base(self):
        """None if the tensor fills memory of its own, or else what holds the memory it views."""
        cdef Storage block = block_of(self.storage)
        if block.batch is not None:
            return None if self.nbytes == block.nbytes and block.data else block
        if self.nbytes == block.nbytes and block.owner is None:
            return None
        if block.owner is None:
            return block
        check_known(self.storage)
        export_for_good(self.storage, False)
        return block_of(self.storage).owner

    @property
    def T(self):
        """The transpose of a matrix, as a view."""
        check_open(self)
        if self.rank != 2:
            raise ValueError(f"T: expected a matrix, not the shape {self.shape}; see mT")
        return transposed(self, "T")

    @property
    def mT(self):
        """A view with the last two axes swapped."""
        return transposed(self, "mT")

    def is_contiguous(self):
        """Return whether the elements lie in row-major order with no gaps."""
        cdef View view
        get_view(self, &view)
        return is_contiguous(&view)

    def reshape(self, *shape, copy=None):
        """Return the elements in another shape: a view if the strides allow, or else a copy."""
        if self.labels is not None:
            return self._reshape(shape, copy)
        return reshape(self, shape[0] if len(shape) == 1 else shape, copy, "reshape")

    def view(self, *shape):
        """Return a view in another shape, or of the same bytes as a dtype. It never copies."""
        if self.labels is not None:
            return self._view(shape)
        if len(shape) == 1 and isinstance(shape[0], DTYPE_LIKE):
            return retyped_view(self, dtype_of(parse_dtype(shape[0], "view")), "view")
        return reshape(self, shape[0] if len(shape) == 1 else shape, False, "view")

    def tolist(self):
        """Return nested lists of Python numbers, or one number if there are no dimensions."""
        return to_list(self)

    def item(self):
        """Return the only element as a Python number."""
        return only_element(self, "item", ValueError)

    def numpy(self):
        """Return a NumPy array that shares this tensor's memory."""
        cdef View view
        cdef Storage storage = get_view(self, &view)
        require_host(storage, "numpy", TypeError)
        check_exportable(self, "numpy")
        return export_ndarray(&view, storage, self.readonly)

    def close(self):
        """Release the tensor. Its memory is freed once no view or exported array uses it."""
        close_array(<void*>self)

    @property
    def _closed(self):
        return self.closed

    @property
    def _readonly(self):
        return self.readonly

    @property
    def _traced(self):
        return is_traced(self.storage)

    @property
    def _overlaps(self):
        cdef View view
        get_view(self, &view)
        return overlapping_axis(&view) >= 0

    @property
    def _batched(self):
        return is_batched(self.storage)

    def _become(self, Array other not None, str operation):
        cdef View view
        cdef bint learns = wants_gradient(self) and is_leaf(self)
        check_changeable(self.storage, operation)
        check_own_write(self.storage, operation)
        if self.storage.holds == ELEMENT:
            check_writable(self, operation)
        if self.gradient is not None and self.shape != other.shape:
            self.gradient = None
        if not is_scalar(self):
            other.storage.holds = TENSOR
        assign_view(self, &view, get_view(other, &view), other.readonly)
        self.labels = other.labels
        if learns:
            set_requires_grad(self, True, operation)
        return self

    @property
    def requires_grad(self):
        """Whether operations on this tensor are recorded for `backward`."""
        check_open(self)
        return wants_gradient(self)

    @requires_grad.setter
    def requires_grad(self, bint wanted):
        set_requires_grad(self, wanted, "requires_grad")

    def requires_grad_(self, bint requires_grad=True):  # no-cython-lint
        """Make this tensor a leaf, whose `grad` `backward` adds to, or stop that. Return it."""
        set_requires_grad(self, requires_grad, "requires_grad_")
        return self

    @property
    def grad(self):
        """The sum of the gradients that `backward` has found for this leaf, or None."""
        check_open(self)
        note_leaf(self)
        if self.gradient is None and not is_leaf(self):
            warnings.warn(NOT_A_LEAF, stacklevel=1)
        return self.gradient

    @grad.setter
    def grad(self, value):
        set_gradient(self, plain(value))

    def __array_ufunc__(self, ufunc, method, /, *inputs, **options):
        return array_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function, types, tuple arguments not None, dict options, /):
        return array_function(self, function, types, arguments, options)

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        export_buffer(self, buffer, flags)
        buffer.obj = self

    def __releasebuffer__(self, Py_buffer* buffer):
        release_buffer(buffer)

    def __len__(self):
        check_open(self)
        if self.rank == 0:
            raise TypeError("len: the tensor has no dimensions")
        return self.dims[0]

    def __iter__(self):
        check_open(self)
        if self.rank == 0:
            raise TypeError("iter: the tensor has no dimensions")
        cdef TensorIterator items = TensorIterator.__new__(TensorIterator)
        items.tensor, items.length = self, self.dims[0]
        return items

    def __getitem__(self, key):
        return index(self, key)

    def __setitem__(self, key, value):
        if self.labels is not None or is_named(value):
            self._assign(key, value)
        else:
            set_item(self, key, value)

    def __delitem__(self, _key):
        raise TypeError("a tensor's elements cannot be deleted")

    def __hash__(self):
        if not is_scalar(self):
            check_open(self)
            raise TypeError("unhashable: only a scalar is a value; use id(x), or x.tolist()")
        value = only_element(self, "hash", TypeError)
        return hash(value if value == value else <size_t><void*>self >> 4)  # as for Python's NaN

    def __round__(self, ndigits=None):
        return round(number_of(self, "round"), ndigits)

    def __trunc__(self):
        return math.trunc(number_of(self, "trunc"))

    def __floor__(self):
        return math.floor(number_of(self, "floor"))

    def __ceil__(self):
        return math.ceil(number_of(self, "ceil"))

    def __bool__(self):
        if self.rank == 0 and self.code == BOOL and is_plain(self):
            return self.data[0] != 0
        return bool(only_element(self, "bool", ValueError))

    def __int__(self):
        return int(real_element(self, "int"))

    def __float__(self):
        return float(real_element(self, "float"))

    def __complex__(self):
        return complex(only_element(self, "complex", TypeError))

    def __index__(self):
        check_open(self)
        if self.rank or self.code == BOOL or category(self.code) != INTEGER:
            raise TypeError(
                f"index: expected a 0-d integer tensor, not {self.dtype} of the shape {self.shape}"
            )
        return only_element(self, "index", TypeError)

    def __richcmp__(self, other, int comparison):
        if comparison == Py_LT or comparison == Py_LE:
            return operate(LESS if comparison == Py_LT else LESS_EQUAL, self, other, None)
        if comparison == Py_GT or comparison == Py_GE:
            return operate(GREATER if comparison == Py_GT else GREATER_EQUAL, self, other, None)
        return operate(EQUAL if comparison == Py_EQ else NOT_EQUAL, self, other, None)

    def __neg__(self):
        return operate_on(NEGATIVE, self)

    def __pos__(self):
        return operate_on(POSITIVE, self)

    def __abs__(self):
        return operate_on(ABS, self)

    def __invert__(self):
        return operate_on(INVERT, self)

    def __add__(a, b):
        return operate(ADD, a, b, None)

    def __iadd__(self, other):
        return update(ADD, self, other)

    def __sub__(a, b):
        return operate(SUBTRACT, a, b, None)

    def __isub__(self, other):
        return update(SUBTRACT, self, other)

    def __mul__(a, b):
        if repeats(a, b) or repeats(b, a):
            return NotImplemented
        return operate(MULTIPLY, a, b, None)

    def __imul__(self, other):
        return update(MULTIPLY, self, other)

    def __truediv__(a, b):
        return operate(DIVIDE, a, b, None)

    def __itruediv__(self, other):
        return update(DIVIDE, self, other)

    def __floordiv__(a, b):
        return operate(FLOOR_DIVIDE, a, b, None)

    def __ifloordiv__(self, other):
        return update(FLOOR_DIVIDE, self, other)

    def __mod__(a, b):
        return operate(REMAINDER, a, b, None)

    def __imod__(self, other):
        return update(REMAINDER, self, other)

    def __divmod__(a, b):
        quotient = operate(FLOOR_DIVIDE, a, b, None)
        if quotient is NotImplemented:
            return quotient
        return quotient, operate(REMAINDER, a, b, None)

    def __and__(a, b):
        return operate(AND, a, b, None)

    def __iand__(self, other):
        return update(AND, self, other)

    def __or__(a, b):
        return operate(OR, a, b, None)

    def __ior__(self, other):
        return update(OR, self, other)

    def __xor__(a, b):
        return operate(XOR, a, b, None)

    def __ixor__(self, other):
        return update(XOR, self, other)

    def __lshift__(a, b):
        return operate(LEFT_SHIFT, a, b, None)

    def __ilshift__(self, other):
        return update(LEFT_SHIFT, self, other)

    def __rshift__(a, b):
        return operate(RIGHT_SHIFT, a, b, None)

    def __irshift__(self, other):
        return update(RIGHT_SHIFT, self, other)

    def __pow__(a, b, modulus=None):
        return exponentiate(a, b, modulus, None)

    def __ipow__(self, other):
        return updated(self, exponentiate(self, other, None, in_place(self)))

    def __matmul__(a, b):
        return multiply_matrices(a, b, None)

    def __imatmul__(self, other):
        return multiply_matrices(self, other, self)


class Tensor(TensorBase):
    """An n-dimensional array of numbers. Make one with `tensorx.tensor` or `tensorx.asarray`.

    A method does what the function of its name does. A trailing underscore means in place.
    """

    __slots__ = ()
    __module__ = "tensorx"
    __array_priority__ = 1000  # Dask and others join mixed arrays as the type that ranks highest


explain_attributes(Tensor)  # first, since a change of bases resets the class's operators
tensor_class = Tensor
use_native_instances(<PyTypeObject*>tensor_class, recycle)
