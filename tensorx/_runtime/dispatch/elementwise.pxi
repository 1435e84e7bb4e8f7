"""Elementwise operations: promotion, broadcasting and the output."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.stdint cimport int64_t


ctypedef void (*ScalarKernel)(char* out, const char* a, const char* b) noexcept


cdef extern from "_runtime/dispatch/scalar_kernels.h" namespace "tx":
    ScalarKernel find_scalar_kernel(const char* name, int dtype)

cdef enum:
    PROMOTES, TO_FLOATING, TO_REAL, COMPARES, TESTS, LOGICAL, CHOOSES

cdef enum:
    NO_GUARD, NONZERO, NOT_NEGATIVE
    OTHER_DATA = NOT_A_SCALAR - 1  # neither a tensor nor a number

cdef enum:  # as in OPERATORS
    ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, REMAINDER, AND, OR, XOR, LEFT_SHIFT, RIGHT_SHIFT
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL
    NEGATIVE, POSITIVE, ABS, INVERT, SQUARE

CATEGORIES = ("bool", "integer", "real", "complex")
RULES = ("promoted", "to_floating", "to_real", "compares", "tests", "logical", "chooses")
GUARDS = (None, "nonzero", "not_negative")
ROUNDINGS = {"less": 1, "greater_equal": 1, "greater": -1, "less_equal": -1}
OPERATORS = "+ - * / // % & | ^ << >> == != < <= > >= -x +x abs ~ x**2".split()
cdef list operators = [None] * len(OPERATORS)
cdef int ALL = kernel_id("all"), MIN = kernel_id("min")


@cython.auto_pickle(False)
cdef class Elementwise(Primitive):
    """An elementwise operation.

    `takes` lists the categories of dtype that it is defined for. It runs the functor of its name
    in _backends/scalar/ops, unless `functor` names another, for all categories or in a dict for
    some. `guard` is what an integer second operand must be. `rule` is one of:

    promoted     operands and result have the promoted dtype
    to_floating  the same, but integers and bools become the default float
    to_real      a complex operand gives a real result
    compares     gives bool, compares integers with floats in float64, and Python's data by value
    tests        gives bool
    logical      operands and result are bool
    chooses      the first operand is a condition, and the others are promoted

    One that `selects` one of its operands, or steps from one, rounds a Python number to their
    dtype. The others compute in a wider float where that dtype would lose the number.

    `vjp` has a function for each operand, as `Primitive` describes: they are named x, or a, b and
    c. It serves as the JVP too. By default it is holomorphic, and widens if the operation gives
    floats for integers. `operator` is the Python operator that runs this, as in "+" or "+x".
    """

    cdef int functors[4]  # by category; -1 where the operation is not defined
    cdef int row_functors[DTYPE_COUNT]  # -1 unless the operands and the kernel can have that dtype
    cdef ScalarKernel scalar_kernels[DTYPE_COUNT]  # null where there is none
    cdef int rule, guard
    cdef int rounding  # of a comparison's second operand: up, down, or 0 for equality
    cdef bint selects

    def __init__(
        self, str name not None, str rule="promoted", *, takes=CATEGORIES, functor=None, guard=None,
        bint selects=False, vjp=None, bint holomorphic=True, widens=None, str operator=None,
    ):
        Primitive.__init__(
            self, name, "x" if len(vjp or ()) == 1 else "abc"[:len(vjp or ())], vjp=vjp,
            jvp=DIAGONAL, holomorphic=holomorphic,
            widens=rule == "to_floating" if widens is None else widens,
        )
        if operator is not None:
            operators[OPERATORS.index(operator)] = self
        self.rule, self.guard = RULES.index(rule), GUARDS.index(guard)
        self.selects, self.rounding = selects or self.rule == CHOOSES, ROUNDINGS.get(name, 0)
        cdef int dtype, number
        for number, kind in enumerate(CATEGORIES):
            chosen = (functor.get(kind) if isinstance(functor, dict) else functor) or name
            self.functors[number] = kernel_id(chosen) if kind in takes else -1
            if kind in takes and self.rule != LOGICAL:
                encoded = chosen.encode()
                for dtype in range(DTYPE_COUNT):
                    if category(dtype) == number and (number >= FLOATING or rule != "to_floating"):
                        self.scalar_kernels[dtype] = find_scalar_kernel(encoded, dtype)
        for dtype in range(DTYPE_COUNT):
            keeps = (
                category(dtype) >= FLOATING if self.rule == TO_FLOATING
                else category(dtype) != COMPLEX if self.rule == TO_REAL
                else dtype == BOOL if self.rule == LOGICAL
                else self.rule != CHOOSES
            )
            self.row_functors[dtype] = self.functors[category(dtype)] if keeps else -1

    cpdef unary(self, x, out):
        return self.apply(x, None, None, 1, out)

    cpdef binary(self, a, b, out):
        return self.apply(a, b, None, 2, out)

    cpdef ternary(self, a, b, c, out):
        return self.apply(a, b, c, 3, out)

    cdef object apply(self, object a, object b, object c, int arity, object out):
        if out is None and arity < 3 and not has_axes(a):
            scalar = self.apply_to_scalars(a, b if arity == 2 else a)
            if scalar is not None:
                return scalar
        row = apply_to_rows(self, a, b, arity, out) if arity < 3 else None
        return self.apply_to_views(a, b, c, arity, out) if row is None else row

    cdef Array apply_to_scalars(self, object a, object b):
        """None unless they are plain 0-d tensors, or one such and a Python number."""
        cdef Element number, widened
        cdef bint swapped = not is_plain(a)
        cdef PyObject* tensor = <PyObject*>(b if swapped else a)
        cdef PyObject* other = <PyObject*>(a if swapped else b)
        if swapped and not is_plain(b) or (<Array>tensor).rank:
            return None
        cdef int dtype = (<Array>tensor).code
        cdef const char* first = (<Array>tensor).data
        cdef const char* second = <char*>&number
        cdef int own = dtype, theirs
        if is_plain(<object>other) and (<Array>other).rank == 0:
            second, theirs = (<Array>other).data, (<Array>other).code
            if theirs != own:
                dtype = max(own, theirs)
                if dtype != FLOAT64 and (dtype != FLOAT32 or self.rule == COMPARES):
                    return None
                first = as_float(&widened, dtype, first, own)
                second = as_float(&number, dtype, second, theirs)
        elif self.rule == COMPARES and dtype == FLOAT32 and type(<object>other) is float:
            number.parts[0] = PyFloat_AS_DOUBLE(<object>other)
            widened.parts[0], first, dtype = (<const float*>first)[0], <char*>&widened, FLOAT64
        elif not store_number(<char*>&number, dtype, <object>other):
            return None
        if swapped:
            first, second = second, first
        cdef ScalarKernel kernel = self.scalar_kernels[dtype]
        if not kernel or self.guard and get_real(second, dtype) <= 0:
            return None
        cdef Array result = new_scalar(BOOL if self.rule == COMPARES else dtype, RESULT)
        kernel(result.data, first, second)
        return result

    cdef object apply_to_views(
        self, object a, object b, object c, int arity, object out, int chosen=NO_DTYPE
    ):
        """With a `chosen` dtype it computes in that, and rounds Python's numbers to it."""
        cdef View views[4]
        cdef Element scalars[4]
        cdef int weak[4]
        cdef int order[RANK_ROOM]
        cdef Storage first, second = None, third = None, target
        cdef int i, dtype = NO_DTYPE, top = NOT_A_SCALAR, result
        cdef int start = 1 + (self.rule == CHOOSES)
        cdef int constants = 0
        cdef int integers = 0  # the bytes of the widest integer operand

        first = read_tensor(a, &views[1], &weak[1])
        if arity > 1:
            second = read_tensor(b, &views[2], &weak[2])
        if arity > 2:
            third = read_tensor(c, &views[3], &weak[3])
        cdef bint tracked = has_history(first) or has_history(second) or has_history(third)
        for i in range(1, arity + 1):
            if weak[i] == OTHER_DATA:
                if tracked or not read_numpy_scalar(a if i == 1 else b if i == 2 else c, &views[i]):
                    return self.apply_to_data([a, b, c][:arity], out)
                weak[i], constants = NOT_A_SCALAR, constants | 1 << i
        if out is not None and isinstance(out, Array):
            if (tracked or has_history((<Array>out).storage)) and recording():
                apart = self.apply_to_views(a, b, c, arity, None, chosen)
                return write_result(out, apart, self.name)
        for i in range(start, arity + 1 if self.rule != LOGICAL and chosen == NO_DTYPE else 0):
            if weak[i] != NOT_A_SCALAR:
                top = max(top, weak[i])
            elif views[i].dtype != dtype:
                if category(views[i].dtype) == INTEGER:
                    integers = max(integers, itemsize(views[i].dtype))
                if dtype == NO_DTYPE:
                    dtype = views[i].dtype
                else:
                    dtype = promote(dtype, views[i].dtype, self.name)
        cdef int strong = dtype
        if chosen != NO_DTYPE:
            dtype = chosen
        if top != NOT_A_SCALAR:
            dtype = promote_weak(dtype, top)
        if self.rule == LOGICAL:
            dtype = BOOL
        cdef int functor = self.functors[category(dtype)]
        if functor < 0:
            raise TypeError(f"{self.name}: not defined for {dtype_of(dtype)}")
        if self.rule == TO_FLOATING and category(dtype) < FLOATING:
            dtype = default_dtype(FLOATING)
        result = BOOL if COMPARES <= self.rule <= TESTS else dtype
        if self.rule == TO_REAL:
            result = real_part(dtype)
        if self.rule == COMPARES and category(dtype) >= FLOATING and chosen == NO_DTYPE:
            if top == FLOATING and strong != NO_DTYPE and category(strong) <= INTEGER:
                dtype = UINT8 if strong == BOOL else strong  # the float becomes a whole bound
            elif integers or strong == NO_DTYPE:
                dtype = in_double(dtype)
        elif top >= FLOATING > category(strong) and not self.selects:
            if integers >= itemsize(real_part(dtype)):  # which the result's dtype would round
                dtype = in_double(dtype)

        views[0].ndim, strong = 0, dtype
        for i in range(1, arity + 1):
            if weak[i] != NOT_A_SCALAR:
                views[i].data, views[i].dtype, views[i].ndim = <char*>&scalars[i], strong, 0
                constants |= 1 << i
                if i < start:
                    views[i].dtype = BOOL
                number = a if i == 1 else b if i == 2 else c
                if chosen == NO_DTYPE or category(views[i].dtype) < FLOATING:
                    self.store_weak(&views[i], number, weak[i], i)
                else:
                    if is_symbol(number):
                        number = note_symbol(<Symbolic>number, views[i].data, None)
                    store_rounded(&views[i], number, weak[i], False, self.name)
                dtype = max(dtype, views[i].dtype)
            elif not merge_shapes(&views[0], &views[i]):
                shapes = [shape_of(&views[i]) for i in range(1, arity + 1) if weak[i] < 0]
                listed = " and ".join(map(str, shapes))
                raise ValueError(f"{self.name}: the shapes {listed} do not broadcast")
        cdef Device device = device_of(first, second, third, out, self.name)
        if self.guard and category(dtype) <= INTEGER and size_of(&views[0]):
            self.check_second(&views[2], second)

        views[0].dtype = result
        if out is None and are_dense(views, arity) and is_left_alone(views):
            target = allocate(&views[0], device, self.name)
            if views[0].ndim == 0:
                target.holds = RESULT
            out = wrap(&views[0], target)
            flatten(views, arity)
        elif out is None:
            for i in range(1, arity + 1):
                broadcast(&views[i], &views[0])
            ordered = views[0].ndim > 1 and find_order(order, &views[1], arity)
            target = allocate(
                &views[0], device, self.name, <int*>order if ordered else NULL, False, True
            )
            if views[0].ndim == 0:
                target.holds = RESULT
            out = wrap(&views[0], target)
        else:
            target = open_output(out, &views[0], result, self.name)
            check_device(target, device, self.name)
            note_write(target, self.name)
            first = separate(&views[1], &views[0], first, self.name)
            if arity > 1:
                second = separate(&views[2], &views[0], second, self.name)
            if arity > 2:
                third = separate(&views[3], &views[0], third, self.name)
        launch_map(
            self.name, functor, dtype, views, arity + 1, constants, target, first, second, third
        )
        if levels_made and is_batched(target):
            self.transformed = True
        if not tracked or category(result) < FLOATING or not recording():
            return out
        operands = [plain(a), plain(b), plain(c)][:arity]
        for i in range(start, arity + 1 if self.selects else 0):
            if weak[i] != NOT_A_SCALAR:  # the rule compares with it as it was rounded
                if is_symbol(operands[i - 1]):
                    float(operands[i - 1])  # which pins it
                operands[i - 1] = load_scalar(views[i].data, views[i].dtype)
        return self.record(out, tuple(operands))

    cdef object apply_to_data(self, list given, object out):
        """Make tensors of the operands that are lists or other libraries' arrays."""
        cdef int i, arity = len(given), narrow = NO_DTYPE
        cdef list operands = [*given, out] if isinstance(out, Array) else list(given)
        read_together(operands, self.name, False, FLOAT64 if self.rule == COMPARES else NO_DTYPE)
        lists = [i for i in range(arity) if is_sequence(given[i])]
        kinds = {category((<Array>x).code) for x in operands[:arity] if isinstance(x, Array)}
        if lists and INTEGER in kinds and max(kinds) >= FLOATING and not self.selects:
            if self.rule != COMPARES:
                narrow = widen_lists(operands, given, lists, self.name)
            elif max(kinds) == FLOATING and any([is_beyond_double(operands[i]) for i in lists]):
                return self.binary(exact_difference(operands[0], operands[1]), 0, out)
        if lists and self.rule == COMPARES and kinds == {INTEGER} and clashes(operands):
            return self.binary(exact_difference(operands[0], operands[1]), 0, out)
        operands += [None, None]
        cdef Array result = self.apply(operands[0], operands[1], operands[2], arity, out)
        if out is not None or narrow == NO_DTYPE or category(result.code) != category(narrow):
            return result
        return result.astype(dtype_of(narrow), copy=False)

    cdef int store_weak(self, View* view, object value, int of_category, int position) except -1:
        """Write a Python number. The view may get a wider dtype, which is then computed in."""
        if is_symbol(value):
            value = note_symbol(<Symbolic>value, view.data, (self, view.dtype, position))
        if view.dtype == BOOL:
            put_real(view.data, BOOL, bool(value))
            return 0
        if self.rule == COMPARES:
            rounding = self.rounding if position == 2 else -self.rounding
            return store_bound(view, value, of_category, rounding, self.name)
        if self.selects:
            return store_rounded(view, value, of_category, self.rule != CHOOSES, self.name)
        return store_operand(view, value, of_category, self.name)

    cdef int check_second(self, const View* view, Storage storage) except -1:
        """Look before computing, so that a refused call has written nothing."""
        cdef double worst
        if self.guard == NOT_NEGATIVE and not is_signed(view.dtype):
            return 0
        if storage is None:
            worst = get_real(view.data, view.dtype)
        elif is_traced(storage):
            second = wrap(view, storage)
            refuse_if(second == 0 if self.guard == NONZERO else second < 0, self.refuse_second)
            return 0
        elif self.guard == NONZERO:
            worst = reduce_to_number(ALL, BOOL, view, storage)
        else:
            worst = reduce_to_number(MIN, view.dtype, view, storage)
        if worst == 0 if self.guard == NONZERO else worst < 0:
            self.refuse_second()
        return 0

    def refuse_second(self):
        if self.guard == NONZERO:
            raise ZeroDivisionError(f"{self.name}: integer division by zero")
        raise ValueError(f"{self.name}: an integer to a negative power; cast it to a float")


cdef bint store_like(View* view, object rule, object value) except -1:
    """Store a symbol's new number by the rule for its first. False if that takes another dtype."""
    cdef int traced = view.dtype
    if type(value) is not float:
        return False
    if rule is None:
        return store_scalar(view.data, traced, value, FLOATING) == STORED
    operation, view.dtype, position = <tuple>rule
    (<Elementwise>operation).store_weak(view, value, FLOATING, position)
    return view.dtype == traced


cdef inline Storage read_tensor(object value, View* view, int* weak):
    """Describe an operand if it is a tensor. If not, `weak` gets a category or OTHER_DATA."""
    weak[0] = NOT_A_SCALAR
    if isinstance(value, Array):
        return get_view(<Array>value, view)
    weak[0] = scalar_category(value)
    if weak[0] == NOT_A_SCALAR:
        weak[0] = FLOATING if is_float_symbol(value) else OTHER_DATA
    return None


cdef inline bint read_numpy_scalar(object value, View* view) except -1:
    """Describe it if it is one. It then serves as a constant that has a dtype."""
    view.dtype, view.ndim, view.data = numpy_scalar_dtype(value), 0, <char*>(<PyObject*>value + 1)
    return view.dtype != NO_DTYPE


cdef inline bint is_sequence(object value) noexcept:
    return isinstance(value, (list, tuple, range))


cdef bint clashes(list operands) except -1:
    """Whether no integer dtype holds both of the first two."""
    codes = [(<Array>x).code for x in operands[:2] if isinstance(x, Array)]
    return UINT64 in codes and is_signed(min(codes))


cdef int widen_lists(list operands, list given, list lists, str operation) except -2:
    """Keep integers from being rounded where they meet floats. Returns the result's dtype."""
    cdef int i, code, narrow = NO_DTYPE
    cdef bint all_listed = True
    for i in range(len(given)):
        code = (<Array>operands[i]).code if isinstance(operands[i], Array) else BOOL
        if category(code) >= FLOATING:
            narrow = code if narrow == NO_DTYPE else promote(narrow, code, operation)
            all_listed &= i in lists
    if all_listed or itemsize(narrow) == 2:
        for i in lists:
            device = (<Array>operands[i]).storage.device
            code = in_double((<Array>operands[i]).code) if all_listed else FLOAT32
            operands[i] = operand(given[i], operation, device, code)
    return narrow


cdef inline const char* as_float(Element* room, int dtype, const char* source, int own) noexcept:
    if own == dtype:
        return source
    if is_signed(own):
        put_signed(<char*>room, dtype, get_signed(source, own))
    elif own == UINT64:
        put_unsigned(<char*>room, dtype, get_signed(source, own))
    else:
        put_real(<char*>room, dtype, get_real(source, own))
    return <char*>room


cdef inline int in_double(int dtype) noexcept:
    return COMPLEX128 if category(dtype) == COMPLEX else FLOAT64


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
    """See dense operands as vectors, to spare a plan. A capture needs the shape."""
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
