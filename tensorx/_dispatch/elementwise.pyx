"""Elementwise operations: promotion, broadcasting and the output."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t

from operator import attrgetter

from .._runtime.array cimport Array, allocate, find_order, look, note_write, recording, wrap
from .._runtime.backend cimport kernel_id
from .._runtime.convert cimport operand_beside
from .._runtime.defaults cimport choose_device, default_dtype, promote_weak
from .._runtime.device cimport Device
from .._runtime.dtypes cimport (
    BOOL, FLOAT64, FLOATING, INTEGER, NO_DTYPE, category, dtype_of, is_signed, itemsize, promote,
    real_part,
)
from .._runtime.graph cimport has_history
from .._runtime.layout cimport RANK_ROOM, broadcast, merge_shapes, shape_of, size_of
from .._runtime.scalars cimport (
    BECAME_INFINITE, NOT_A_SCALAR, OUT_OF_RANGE, STORED, Element, get_real, put_real, refusal,
    scalar_category, store_scalar,
)
from .._runtime.transfer cimport check_device
from .fill cimport write_result
from .output cimport open_output, separate
from .reduction cimport reduce_to_number

cdef enum:
    PROMOTED, TO_FLOATING, TO_REAL, COMPARES, TESTS, LOGICAL, CHOOSES

cdef enum:
    NO_GUARD, NONZERO, NOT_NEGATIVE
    OTHER_DATA = NOT_A_SCALAR - 1  # neither a tensor nor a Python scalar

CATEGORIES = ("bool", "integer", "real", "complex")
RULES = ("promoted", "to_floating", "to_real", "compares", "tests", "logical", "chooses")
GUARDS = (None, "nonzero", "not_negative")
cdef object ITEMSIZE = attrgetter("itemsize")
cdef int ALL = kernel_id("all"), MIN = kernel_id("min")


@cython.auto_pickle(False)
cdef class Elementwise:
    """An elementwise operation.

    `takes` lists the categories of dtype that it is defined for. It runs the functor of its name
    in _scalar/ops, unless `functor` names another, for all categories or in a dict for some.
    `guard` is what an integer second operand must be. `rule` is one of:

    promoted     operands and result have the promoted dtype
    to_floating  the same, but integers and bools become the default float
    to_real      a complex operand gives a real result
    compares     gives bool, and compares integers with floats and Python integers by value
    tests        gives bool
    logical      operands and result are bool
    chooses      the first operand is a condition, and the others are promoted

    `grads` has a function for each operand, as `Rule` describes: they are named x, or a, b and c.
    By default a rule is holomorphic, and widens if the operation gives floats for integers.
    """

    def __cinit__(
        self, str name not None, str rule="promoted", *, takes=CATEGORIES, functor=None, guard=None,
        grads=None, bint holomorphic=True, widens=None,
    ):
        if grads is not None:
            self.gradient = Rule(
                name, "x" if len(grads) == 1 else "abc"[:len(grads)], grads,
                holomorphic=holomorphic, widens=rule == "to_floating" if widens is None else widens,
            )
        self.name, self.rule, self.guard = name, RULES.index(rule), GUARDS.index(guard)
        for number, kind in enumerate(CATEGORIES):
            chosen = functor.get(kind) if isinstance(functor, dict) else functor
            self.functors[<int>number] = kernel_id(chosen or name) if kind in takes else -1

    cpdef unary(self, x, out):
        return self.apply(x, None, None, 1, out)

    cpdef binary(self, a, b, out):
        return self.apply(a, b, None, 2, out)

    cpdef ternary(self, a, b, c, out):
        return self.apply(a, b, c, 3, out)

    cdef object apply(self, object a, object b, object c, int arity, object out):
        cdef View views[4]
        cdef Element scalars[4]
        cdef int weak[4]
        cdef int order[RANK_ROOM]
        cdef Storage first, second = None, third = None, target
        cdef int i, dtype = NO_DTYPE, top = NOT_A_SCALAR, result
        cdef int start = 1 + (self.rule == CHOOSES)
        cdef int constants = 0
        cdef bint mixed = False

        first = read_tensor(a, &views[1], &weak[1])
        if arity > 1:
            second = read_tensor(b, &views[2], &weak[2])
        if arity > 2:
            third = read_tensor(c, &views[3], &weak[3])
        for i in range(1, arity + 1):
            if weak[i] == OTHER_DATA:
                return self.apply_to_data([a, b, c][:arity], out)
        cdef bint tracked = has_history(first) or has_history(second) or has_history(third)
        if out is not None and isinstance(out, Array):
            if (tracked or has_history((<Array>out).storage)) and recording():
                return write_result(out, self.apply(a, b, c, arity, None), self.name)
        for i in range(start, arity + 1 if self.rule != LOGICAL else 0):
            if weak[i] != NOT_A_SCALAR:
                top = max(top, weak[i])
            elif views[i].dtype != dtype:
                mixed |= category(views[i].dtype) == INTEGER
                if dtype == NO_DTYPE:
                    dtype = views[i].dtype
                else:
                    dtype = promote(dtype, views[i].dtype, self.name)
        if top != NOT_A_SCALAR:
            dtype = promote_weak(dtype, top)
        if self.rule == LOGICAL:
            dtype = BOOL
        cdef int functor = self.functors[category(dtype)]
        if functor < 0:
            raise TypeError(f"{self.name}: not defined for {dtype_of(dtype)}")
        if self.rule == TO_FLOATING and category(dtype) < FLOATING:
            dtype = default_dtype(FLOATING)
        elif self.rule == COMPARES and mixed and category(dtype) == FLOATING:
            dtype = FLOAT64
        result = BOOL if COMPARES <= self.rule <= TESTS else dtype
        if self.rule == TO_REAL:
            result = real_part(dtype)

        views[0].ndim = 0
        for i in range(1, arity + 1):
            if weak[i] != NOT_A_SCALAR:
                views[i].data, views[i].dtype, views[i].ndim = <char*>&scalars[i], dtype, 0
                constants |= 1 << i
                if i < start:
                    views[i].dtype = BOOL
                if self.store_weak(&views[i], a if i == 1 else b if i == 2 else c, weak[i], i):
                    dtype = FLOAT64
            elif not merge_shapes(&views[0], &views[i]):
                shapes = [shape_of(&views[i]) for i in range(1, arity + 1) if weak[i] < 0]
                listed = " and ".join(map(str, shapes))
                raise ValueError(f"{self.name}: the shapes {listed} do not broadcast")
        cdef Device device = device_of(first, second, third, out, self.name)
        if self.guard and category(dtype) <= INTEGER and size_of(&views[0]):
            self.check_second(&views[2], second)

        if out is None and are_dense(views, arity) and device.stands_for is None:
            views[0].dtype = result
            target = allocate(&views[0], device, self.name)
            out = wrap(&views[0], target)
            flatten(views, arity)
        elif out is None:
            for i in range(1, arity + 1):
                broadcast(&views[i], &views[0])
            views[0].dtype = result
            ordered = views[0].ndim > 1 and find_order(order, &views[1], arity)
            target = allocate(&views[0], device, self.name, <int*>order if ordered else NULL)
            out = wrap(&views[0], target)
        else:
            target = open_output(out, &views[0], result, self.name)
            check_device(target, device, self.name)
            first = separate(&views[1], &views[0], first, self.name)
            if arity > 1:
                second = separate(&views[2], &views[0], second, self.name)
            if arity > 2:
                third = separate(&views[3], &views[0], third, self.name)
        note_write(target)
        device.backend.map(functor, dtype, views, arity + 1, constants)
        if not tracked or category(result) < FLOATING or not recording():
            return out
        if self.gradient is None:
            raise RuntimeError(f"{self.name}: there is no gradient; detach() the operands")
        return self.gradient.record(out, (a, b, c)[:arity])

    cdef object apply_to_data(self, list operands, object out):
        """Make tensors of the operands that are lists or other libraries' arrays."""
        cdef int i, arity = len(operands)
        tensors = [each for each in operands if isinstance(each, Array)]
        sibling = max(tensors, key=ITEMSIZE) if tensors else out
        for i in range(arity):
            if scalar_category(operands[i]) == NOT_A_SCALAR:
                operands[i] = operand_beside(operands[i], sibling, self.name)
                sibling = operands[i] if sibling is None else sibling
        operands += [None, None]
        return self.apply(operands[0], operands[1], operands[2], arity, out)

    cdef bint store_weak(self, View* view, object value, int of_category, int position) except -1:
        """Write a Python scalar. True if it does not fit, and must be compared as a float64."""
        if view.dtype == BOOL:
            put_real(view.data, BOOL, bool(value))
            return False
        cdef int outcome = store_scalar(view.data, view.dtype, value, of_category)
        if outcome == STORED or outcome == BECAME_INFINITE:
            return False
        if outcome != OUT_OF_RANGE or self.rule != COMPARES or category(view.dtype) > FLOATING:
            raise refusal(outcome, value, view.dtype, self.name)
        cdef bint integral = category(view.dtype) == INTEGER
        view.dtype = FLOAT64
        if integral or store_scalar(view.data, FLOAT64, value, of_category) != STORED:
            # No double lies between the largest and infinity: take the one that compares alike.
            outer = (self.name in ("less", "greater_equal")) ^ (value < 0) ^ (position == 1)
            beyond = NAN if self.name in ("equal", "not_equal") else INFINITY if outer else DBL_MAX
            put_real(view.data, FLOAT64, beyond if value > 0 else -beyond)
        return True

    cdef int check_second(self, const View* view, Storage storage) except -1:
        """Look before computing, so that a refused call has written nothing."""
        cdef double worst
        if self.guard == NOT_NEGATIVE and not is_signed(view.dtype):
            return 0
        if storage is None:
            worst = get_real(view.data, view.dtype)
        elif self.guard == NONZERO:
            worst = reduce_to_number(ALL, BOOL, view, storage.device)
        else:
            worst = reduce_to_number(MIN, view.dtype, view, storage.device)
        if self.guard == NONZERO and worst == 0:
            raise ZeroDivisionError(f"{self.name}: integer division by zero")
        if self.guard == NOT_NEGATIVE and worst < 0:
            raise ValueError(f"{self.name}: an integer to a negative power; cast it to a float")
        return 0


cdef inline Storage read_tensor(object value, View* view, int* weak):
    """Describe an operand if it is a tensor. If not, `weak` gets a category or OTHER_DATA."""
    weak[0] = NOT_A_SCALAR
    if isinstance(value, Array):
        return look(<Array>value, view)
    weak[0] = scalar_category(value)
    if weak[0] == NOT_A_SCALAR:
        weak[0] = OTHER_DATA
    return None


cdef inline bint are_dense(const View* views, int arity) noexcept:
    """Whether each input is 0-d, or has the shape of views[0] and is contiguous."""
    cdef int i, axis
    cdef int64_t stride
    for i in range(1, arity + 1):
        if views[i].ndim and views[i].ndim != views[0].ndim:
            return False
        stride = itemsize(views[i].dtype)
        for axis in range(views[i].ndim - 1, -1, -1):
            if views[i].shape[axis] != views[0].shape[axis] or views[i].strides[axis] != stride:
                return False
            stride *= views[i].shape[axis]
    return True


cdef inline void flatten(View* views, int arity) noexcept:
    """See dense operands as vectors, which spares the back end a plan."""
    cdef int64_t size = size_of(&views[0])
    cdef int i
    for i in range(arity + 1):
        views[i].strides[0] = itemsize(views[i].dtype) if views[i].ndim or i == 0 else 0
        views[i].shape[0], views[i].ndim = size, 1


cdef inline Device device_of(Storage first, Storage second, Storage third, out, str operation):
    cdef Storage any_one = first if first is not None else second if second is not None else third
    if any_one is None:
        return choose_device(out.device if isinstance(out, Array) else None, operation)
    check_device(second, any_one.device, operation)
    check_device(third, any_one.device, operation)
    return any_one.device
