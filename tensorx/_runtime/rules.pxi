"""How an operation's gradients are stated, and what is saved for them."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    NEEDS = -1  # the slot of a joint rule's `needs`

cdef dict named_rules = {}


cdef Array unshared(Array result, tuple arguments, bint exclusive):
    """The result on a storage that no other tensor has, so that it can be that one's root."""
    cdef View view
    for value in arguments:
        exclusive &= value is not result
    if exclusive and (<PyObject*>result.storage).ob_refcnt == 1 and result.storage.data:
        return result
    cdef Storage storage = get_view(result, &view)
    cdef bint copies = overlapping_axis(&view) >= 0
    for value in arguments:  # a change to one could not be followed in the other's history
        copies |= isinstance(value, Array) and block_of((<Array>value).storage) is block_of(storage)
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

    A rule may return one, so that many lookups in one tensor cost no more than what they read.
    """

    cdef object add_to

    def __cinit__(self, add_to):
        self.add_to = add_to


@cython.final
@cython.auto_pickle(False)
cdef class Part:
    cdef object function
    cdef tuple slots  # of the values that it is called with, after the gradient
    cdef uint64_t used

    def __cinit__(self, function, tuple names not None):
        code = function.__code__
        wanted = code.co_varnames[1:code.co_argcount]
        self.function = function
        self.slots = tuple([NEEDS if name == "needs" else names.index(name) for name in wanted])
        self.used = sum([1 << slot for slot in self.slots if slot != NEEDS])


@cython.auto_pickle(False)
cdef class Rule:
    """The gradients of an operation whose arguments have these names, with its inputs first.

    `grads` is a function or None for each input; or one function that returns all the gradients,
    and may ask which are wanted through a parameter `needs`. The first parameter takes the
    result's gradient, or a list if there are several results. The others name arguments, or `out`
    for the result, and only those are saved. The engine undoes broadcasting and promotion.

    A `holomorphic` rule is written as if for real numbers. With `widens`, it gets its values as
    tensors of the result's dtype, and 16-bit floats as float32. With `key`, the dispatch layer
    finds the rule by that.
    """

    cdef readonly str name
    cdef tuple parts  # a Part or None for each input
    cdef Part joint
    cdef int name_slot
    cdef bint holomorphic, widens

    def __cinit__(
        self, str name not None, arguments, grads, *, bint holomorphic=False, bint widens=False,
        str key=None,
    ):
        names = (*arguments, "out")
        self.name, self.holomorphic, self.widens = name, holomorphic, widens
        self.name_slot = names.index("name") if "name" in names else -1
        if callable(grads):
            self.joint = Part(grads, names)
        else:
            self.parts = tuple([None if each is None else Part(each, names) for each in grads])
        if key is not None:
            named_rules[key] = self

    cpdef record(self, object result, tuple arguments, inputs=None):
        """Return the result, or list of them, as coming from `inputs`: by default the arguments."""
        cdef uint64_t used = 0
        cdef bint tracked = False, several = type(result) is list
        cdef list edges = []
        cdef Py_ssize_t i
        cdef tuple sources = arguments if inputs is None else tuple(inputs)
        for i in range(len(sources) if self.joint is not None else len(self.parts)):
            part = self.joint if self.joint is not None else self.parts[i]
            edge = None if part is None else edge_of(sources[i])
            edges.append(edge)
            if edge is not None:
                used, tracked = used | (<Part>part).used, True
        if not tracked:
            return result

        cdef list given = result if several else [result], results = []
        for each in given:
            floats = isinstance(each, Array) and category((<Array>each).code) >= FLOATING
            results.append(unshared(<Array>each, sources, inputs is None) if floats else each)
        cdef list values = self.keep(arguments, used, given)
        if used >> len(arguments) & 1:
            values.append(saved(results if several else results[0], results))

        cdef View view
        cdef Node node = new_node(OPERATION, NULL, None, tuple(edges))
        node.detail, node.values, node.index = self, values, len(results) if several else 0
        for i in range(len(results)):
            if isinstance(results[i], Array) and category((<Array>results[i]).code) >= FLOATING:
                storage = get_view(<Array>results[i], &view)
                node.device = storage.device
                storage.node = result_node(node, i, &view)
                if not several:
                    node.frame = new_frame(&view)
        return results if several else results[0]

    def record_write(self, write, Array target not None, source, tuple arguments not None):
        """Call `write()`, which puts the source into some elements of the target, as one step.

        The rule has one function. It gets the target's gradient, turns that in place into the
        gradient of the old contents, and returns a list with the source's. So neither pass costs
        more than the elements that are written.
        """
        cdef View view
        cdef Storage storage = get_view(target, &view)
        name = arguments[self.name_slot]
        cdef Node node = plan_overwrite(&view, storage, edge_of(source), name, True)
        cdef list values = self.keep(arguments, self.joint.used, [])
        cdef int64_t before = force_recording(False)
        try:
            write()
        finally:
            restore_recording(before)
        if node is not storage.node:
            node.detail, node.values, storage.node = self, values, node

    cdef list keep(self, tuple arguments, uint64_t used, list results):
        cdef Py_ssize_t i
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

    cdef list gradients(self, Node node, object gradient, list needs):
        self.check(node)
        cdef list found, values = [restored(value, node) for value in node.values]
        cdef bint conjugates = self.holomorphic and category(node.frame.code) == COMPLEX
        cdef Py_ssize_t i
        if self.widens:
            gradient = widen(values, gradient)
        if conjugates:
            gradient = gradient.conj()
        if self.joint is not None:
            found = list(call(self.joint, gradient, values, needs))
        else:
            found = [None] * len(needs)
            for i in range(len(needs)):
                if needs[i]:
                    found[i] = call(<Part>self.parts[i], gradient, values, needs)
        if conjugates:
            return [None if each is None else each.conj() for each in found]
        return found


cdef object call(Part part, object gradient, list values, list needs):
    return part.function(
        gradient, *[needs if slot == NEEDS else values[slot] for slot in part.slots]
    )


cdef object widen(list values, Array gradient):
    cdef int code = FLOAT32 if gradient.code in (FLOAT16, BFLOAT16) else gradient.code
    cdef Py_ssize_t i
    for i in range(len(values)):
        if isinstance(values[i], Array):
            if (<Array>values[i]).code != code:
                values[i] = values[i].astype(dtype_of(code))
        elif scalar_category(values[i]) != NOT_A_SCALAR:
            values[i] = gradient.new_zeros((), dtype=dtype_of(code)).fill_(values[i])
    return gradient if code == gradient.code else gradient.astype(dtype_of(code))


cdef Rule rule_named(str key, str operation):
    rule = named_rules.get(key)
    if rule is None:
        raise RuntimeError(f"{operation}: there is no gradient; detach() the operands")
    return <Rule>rule


@cython.final
@cython.auto_pickle(False)
cdef class Differentiable:
    """A function of positional arguments that is recorded as one step."""

    cdef readonly object forward
    cdef Rule rule

    def __call__(self, *arguments):
        for value in arguments:
            if is_tracked(value):
                break
        else:
            return self.forward(*arguments)
        cdef int64_t before = force_recording(False)
        try:
            result = self.forward(*arguments)
        finally:
            restore_recording(before)
        return self.rule.record(result, arguments)


def differentiable(grads, *, bint holomorphic=False):
    """Return a decorator that gives a function the gradients `grads`, as `Rule` describes them."""
    def decorate(forward):
        cdef Differentiable function = Differentiable.__new__(Differentiable)
        code = forward.__code__
        function.forward = forward
        function.rule = Rule(
            forward.__name__.strip("_"), code.co_varnames[:code.co_argcount], grads,
            holomorphic=holomorphic,
        )
        return function

    return decorate
