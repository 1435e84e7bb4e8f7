"""`Primitive`: one object for an operation, with its implementation and all of its rules."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

cdef enum:  # what a rule may ask for besides the arguments and the result
    NEEDS = -1
    SUMMED = -2

PRIMITIVES = []
LINEAR = "linear in each input"
DIAGONAL = "elementwise, so that the VJP is the JVP too"


cdef Array unshared(Array result, tuple arguments, bint exclusive):
    """The result on a storage that no other tensor has, so that it can be that one's root."""
    cdef View view
    for value in arguments:
        exclusive &= value is not result
    if exclusive and (<PyObject*>result.storage).ob_refcnt == 1 and result.storage.data:
        return result
    cdef Storage storage = get_view(result, &view)
    # The gaps of an example hold the other examples, and each one's gradient would have them too.
    cdef bint copies = overlapping_axis(&view) >= 0 or is_batched(storage) and is_spread_out(&view)
    for value in arguments:  # a change to one could not be followed in the other's history
        if isinstance(value, Array):
            copies |= memory_of((<Array>value).storage) is memory_of(storage)
    if copies:
        storage = copy_to_new(&view, storage, view.dtype, "gradient")
        storage.holds = result.storage.holds
    else:
        storage = alias(storage, &view)
    cdef Array own = wrap(&view, storage, result.readonly and not copies)
    own.labels = result.labels
    return own


@cython.final
@cython.auto_pickle(False)
cdef class SparseGradient:
    """A gradient that is mostly zeros. `add_to(total)` adds it to a dense one in place.

    A VJP may return one, so that many lookups in one tensor cost no more than what they read.
    """

    cdef object add_to

    def __cinit__(self, add_to):
        self.add_to = add_to


@cython.final
@cython.auto_pickle(False)
cdef class Rule:
    """A VJP or a JVP, and which of an operation's values its parameters name."""

    cdef object function
    cdef tuple slots
    cdef uint64_t used
    cdef bint sums  # over the examples of a vmap itself

    def __cinit__(self, function, tuple names not None):
        code, special = function.__code__, {"needs": NEEDS, "summed": SUMMED}
        wanted = code.co_varnames[1:code.co_argcount]
        self.function, self.sums = function, "summed" in wanted
        self.slots = tuple([special.get(name) or names.index(name) for name in wanted])
        self.used = sum([1 << slot for slot in self.slots if slot >= 0])

    cdef object call(self, object vector, list values, list needs, tuple summed=()):
        cdef int slot
        cdef list given = [vector]
        for slot in self.slots:
            given.append(values[slot] if slot >= 0 else needs if slot == NEEDS else summed)
        return self.function(*given)


cdef object read_rules(object given, tuple names):
    """One Rule for all the inputs, or a tuple with a Rule or None for each."""
    if callable(given):
        return Rule(given, names)
    return tuple([None if each is None else Rule(each, names) for each in given])


@cython.auto_pickle(False)
cdef class Primitive:
    """An operation that autograd sees as one step. Calling it is `bind`.

    `impl` takes positional arguments, its inputs first, and returns a tensor or a list of them.
    With `residuals` it returns a tuple: that, and then these values, which are only for the rules.
    The items of the list argument that `variadic` names are inputs too, and come last.

    `vjp` has a function or None for each input; or it is one function that returns all the
    gradients, and may ask which are wanted through a parameter `needs`. The first parameter takes
    the result's gradient, or a list of them. The others name arguments, residuals, or `out` for
    the result, and only those are saved. The engine undoes broadcasting and promotion, and sums
    the gradient of an input that the examples of a vmap share. A function can make that sum itself,
    by `fold_batch`, if it takes those levels as `summed`; one for all inputs gets them for each. A
    `holomorphic` VJP is written as if for real numbers. With `widens`, it gets tensors of the
    result's dtype, or of float32 for 16 bits.

    `jvp` has the same form, with tangents for gradients; the terms of a list are added. It may also
    be LINEAR or DIAGONAL. By default it is the transpose of the VJP.

    `batch(primitive, level, *arguments)` returns the results for a level of vmap, along a first
    axis. By default `impl` runs as it is, and each launch in it is batched.

    `decomposition` gives the result from other primitives. It then serves for higher derivatives,
    so that the VJP can be a kernel that has no derivative of its own.
    """

    cdef readonly str name
    cdef readonly object impl, decomposition
    cdef public bint transformed  # whether it has run under vmap or jvp, which the tests ask
    cdef tuple names
    cdef object vjp, jvp, batch
    cdef int name_slot, variadic, residuals
    cdef bint holomorphic, widens

    def __init__(self, str name not None, arguments, impl=None, *, residuals=(), **rules):
        self.name, self.impl, self.residuals = name, impl, len(residuals)
        self.names = (*arguments, *residuals, "out")
        self.name_slot = self.names.index("name") if "name" in self.names else -1
        self.define(**rules)
        PRIMITIVES.append(self)

    def define(
        self, *, vjp=None, jvp=None, batch=None, decomposition=None, variadic=None,
        bint holomorphic=False, bint widens=False,
    ):
        """State the rules. The primitives whose implementation is native get theirs this way."""
        self.vjp = None if vjp is None else read_rules(vjp, self.names)
        self.jvp = jvp if jvp is None or type(jvp) is str else read_rules(jvp, self.names)
        self.batch, self.decomposition = batch, decomposition
        self.variadic = -1 if variadic is None else self.names.index(variadic)
        self.holomorphic, self.widens = holomorphic, widens

    def __repr__(self):
        return f"<primitive {self.name}>"

    def __call__(self, *arguments):
        return self.bind(arguments)

    cdef object bind(self, tuple arguments):
        cdef tuple inputs = None
        cdef bint tracked = False, mapped = False
        if self.variadic >= 0:
            inputs = (*arguments[:self.variadic], *arguments[self.variadic])
        for value in arguments if inputs is None else inputs:
            if isinstance(value, Array):
                tracked |= is_tracked(value)
                mapped |= is_batched((<Array>value).storage)
        cdef int64_t before = force_recording(False) if tracked else 0
        try:
            result = self.run_batched(arguments) if mapped else self.impl(*arguments)
        finally:
            if tracked:
                restore_recording(before)
        if self.residuals:
            result, arguments = result[0], arguments + result[1:]
        return self.record(result, arguments, inputs) if tracked else result

    cdef object run_batched(self, tuple arguments):
        cdef tuple levels = batch_levels(*arguments)
        self.transformed = True
        if not levels or self.batch is None:
            return self.impl(*arguments)
        cdef Level level = levels[len(levels) - 1]
        found = self.batch(self, level, *arguments)
        return self.impl(*arguments) if found is NotImplemented else each_batched(found, level)

    def unrecorded(self, *arguments):
        """Return what `impl` would, with any residuals. This is how a batching rule goes on."""
        return self.run_batched(arguments)

    cpdef record(self, object result, tuple arguments, inputs=None):
        """Return the result, or list of them, as coming from `inputs`: by default the arguments.

        This is the half of `bind` that differentiates. Forward mode finds its tangents here.
        """
        cdef uint64_t used = 0
        cdef bint tracked = False, several = type(result) is list
        cdef bint joint = type(self.vjp) is not tuple
        cdef list edges = []
        cdef Py_ssize_t i
        cdef tuple sources = arguments if inputs is None else tuple(inputs)
        for i in range(len(sources) if joint else len(<tuple>self.vjp)):
            rule = self.vjp if joint else (<tuple>self.vjp)[i]
            edge = None if rule is None and not joint else edge_of(sources[i])
            edges.append(edge)
            if edge is not None and rule is None:
                raise RuntimeError(f"{self.name}: there is no gradient; detach() the operands")
            if edge is not None:
                used, tracked = used | (<Rule>rule).used, True
        if not tracked:
            return result

        cdef list given = result if several else [result], results = []
        for each in given:
            floats = is_floating(each)
            results.append(unshared(<Array>each, sources, inputs is None) if floats else each)
        cdef Node node = new_node(OPERATION, NULL, None, tuple(edges))
        node.detail, node.index = self, len(results) if several else 0
        result = results if several else results[0]
        if node.oldest_root != NO_ROOT:
            node.values = self.keep(arguments, used, given)
            if used >> len(arguments) & 1:
                node.values.append(saved(result, results))
                node.preserved = True  # `protect_saved` could not find the node to say so

        cdef View view
        cdef Storage storage
        for each in results:
            if is_floating(each) and is_batched((<Array>each).storage):
                node.levels = union(node.levels, levels_in((<Array>each).storage))
        for i in range(len(results)):
            if is_floating(results[i]):
                storage = get_view(<Array>results[i], &view)
                node.device = storage.device
                storage.node = result_node(node, i, &view)
                if not several:
                    node.frame = new_frame(&view)
        self.transformed |= node.levels is not None
        if node.duals is not None:
            push_forward(node, [*arguments, result])
        return result

    def record_write(self, write, Array target not None, source, tuple arguments not None):
        """Call `write()`, which puts the source into some elements of the target, as one step.

        The VJP gets the target's gradient, turns that in place into the gradient of the old
        contents, and returns a list with the source's. The JVP gets the tangents of both, and makes
        the same write. So no pass costs more than the elements that are written.
        """
        cdef View view
        cdef Storage storage = get_view(target, &view)
        name = arguments[self.name_slot]
        cdef Node node = plan_overwrite(&view, storage, edge_of(source), name, True)
        cdef list values = self.keep(arguments, (<Rule?>self.vjp).used, [])
        cdef int64_t before = force_recording(False)
        try:
            write()
        finally:
            restore_recording(before)
        if node is not storage.node:
            node.detail, node.values = self, values
            attach(node, storage, list(arguments))

    cdef list keep(self, tuple arguments, uint64_t used, list results):
        cdef Py_ssize_t i
        if self.decomposition is not None:
            used = ~<uint64_t>0
        return [
            saved(arguments[i], results) if used >> i & 1 or i == self.name_slot else None
            for i in range(len(arguments))
        ]

    cdef int check(self, Node node) except -1:
        if node.values is None:
            raise RuntimeError(
                f"backward: the graph was freed at {self.name} by an earlier backward; pass "
                "retain_graph=True to that one, or compute the result again"
            )
        if is_stale(node.values):
            name = self.name if self.name_slot < 0 else node.values[self.name_slot]
            raise RuntimeError(
                f"backward: a tensor that {name} saved for its gradient was then changed in "
                "place; change a copy(), or use the form that returns a new tensor"
            )
        return 0

    cdef list saved_values(self, Node node):
        self.check(node)
        return [restored(value, node) for value in node.values]

    cdef bint sums_itself(self, Py_ssize_t position) except -1:
        return (<Rule>((<tuple>self.vjp)[position] if type(self.vjp) is tuple else self.vjp)).sums

    cdef list pull_back(self, Node node, list values, object gradient, list needs, list summed):
        """The inputs' gradients. `summed` has the levels to sum for each, or is None."""
        cdef list found
        cdef bint conjugates = self.holomorphic and category(node.frame.code) == COMPLEX
        cdef Py_ssize_t i
        if self.decomposition is not None and recording():
            arguments = values[:len(self.names) - 1 - self.residuals]
            return vjp_by_decomposition(self.decomposition, gradient, arguments, needs)
        if self.widens:
            gradient = widen(values, gradient)
        if conjugates:
            gradient = gradient.conj()
        if type(self.vjp) is Rule:
            levels = ((),) * len(needs) if summed is None else tuple(summed)
            found = list((<Rule>self.vjp).call(gradient, values, needs, levels))
        else:
            found = [None] * len(needs)
            for i in range(len(needs)):
                if needs[i]:
                    levels = () if summed is None else summed[i]
                    found[i] = (<Rule>(<tuple>self.vjp)[i]).call(gradient, values, needs, levels)
        if conjugates:
            return [None if each is None else each.conj() for each in found]
        return found


cdef inline bint is_floating(object value) noexcept:
    return isinstance(value, Array) and category((<Array>value).code) >= FLOATING


cdef object each_batched(object value, Level level):
    if type(value) is list or type(value) is tuple:
        return type(value)([each_batched(item, level) for item in value])
    return batched(<Array>value, level) if isinstance(value, Array) else value


cdef object widen(list values, Array gradient):
    cdef int code = FLOAT32 if gradient.code in (FLOAT16, BFLOAT16) else gradient.code
    cdef Py_ssize_t i
    for i in range(len(values)):
        if isinstance(values[i], Array):
            if (<Array>values[i]).code != code:
                values[i] = values[i].astype(dtype_of(code))
        elif scalar_category(values[i]) != NOT_A_SCALAR or is_symbol(values[i]):
            values[i] = gradient.new_zeros((), dtype=dtype_of(code)).fill_(values[i])
    return gradient if code == gradient.code else gradient.astype(dtype_of(code))


def primitive(**rules):
    """Return a decorator that makes a function the `impl` of a `Primitive` with these rules."""
    def decorate(impl):
        code = impl.__code__
        arguments = code.co_varnames[:code.co_argcount]
        return Primitive(impl.__name__.strip("_"), arguments, impl, **rules)

    return decorate
