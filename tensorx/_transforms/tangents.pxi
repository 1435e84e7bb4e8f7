"""Forward mode: a node gets its tangents as soon as it is recorded.

A node that no reverse pass can reach then lets go of its edges, so a long computation under `jvp`
takes no more memory than a short one.
"""

cimport cython
from libc.stdint cimport int64_t


@cython.final
@cython.auto_pickle(False)
cdef class Dual:
    """One call of `jvp`. Its tangents exist inside its `with` block.

    If it is `isolated`, nothing older is differentiated there, so no graph is kept for that.
    """

    def __cinit__(self, bint isolated):
        self.order, self.isolated = mark(), isolated

    def __enter__(self):
        global open_duals, own_duals
        if self.tangents is None:
            open_duals, own_duals = open_duals + 1, own_duals + 1
            self.tangents, self.outer_floor = {}, hidden.floor
            hidden.floor = self.order if self.isolated else hidden.floor
        return self

    def __exit__(self, *_error):
        global open_duals, own_duals
        if self.tangents is not None:
            open_duals, own_duals = open_duals - 1, own_duals - 1
            self.tangents, hidden.floor = None, self.outer_floor

    def seed(self, Array x not None, Array tangent not None, bint connected):
        """Return x as a new root, with this tangent of its shape, dtype and device."""
        cdef View view
        cdef Storage storage = get_view(x, &view)
        edges = (edge_at(&view, storage) if connected else None,)
        storage = start_root(&view, storage, IDENTITY, edges, False)
        cdef Node node = <Node>storage.node
        node.duals = union(node.duals, (self,))
        self.tangents[node.order] = named_alias(tangent, None)
        cdef Array root = new_array(&view, storage, x.readonly)
        root.labels = x.labels
        return root

    def tangent(self, Array x not None):
        """Return the tangent of x in memory of its own, or None if it is zero."""
        cdef Node edge = start_at(x)
        cdef Suspension before = suspend(self)
        try:
            tangent = None if edge is None else tangent_at(edge, self)
            return None if tangent is None else tangent.copy()
        finally:
            resume(before)

    def outlives(self, Array x not None):
        """Return whether the history of x still matters once this has ended."""
        cdef Suspension before = suspend(self)
        try:
            return requires_grad(x)
        finally:
            resume(before)


cdef Suspension suspend(Dual dual) noexcept:
    """Hide a level, and all that began after it, from the operations that find its tangents."""
    global hidden
    cdef Suspension before = hidden
    hidden = Suspension(dual.order, nodes_made + 1, hidden.floor)
    return before


cdef void resume(Suspension before) noexcept:
    global hidden
    hidden = before


cdef Array tangent_at(Node node, Dual dual):
    """None stands for zeros."""
    if node is None or node.duals is None or dual not in node.duals:
        return None
    cdef Node source = node.edges[0] if node.kind == VIEW or node.kind == OUTPUT else None
    if node.kind == OUTPUT:
        return dual.tangents[source.order][node.index]
    if node.kind != VIEW:
        return dual.tangents[node.order]
    cdef Accumulator root = holding(source, tangent_at(source, dual))
    if root.gradient is None:
        return None
    if not has_strides(root.gradient, source.frame):
        root.open_buffer()
        set_tangent(source, dual, root.gradient)  # for the views that follow
    return root.part_at(node.frame)


cdef int set_tangent(Node node, Dual dual, Array tangent) except -1:
    tangent = None if tangent is None else named_alias(tangent, None)
    if node.kind == OUTPUT:
        dual.tangents[(<Node>node.edges[0]).order][node.index] = tangent
    else:
        dual.tangents[node.order] = tangent
    return 0


cdef Accumulator holding(Node node, Array tangent):
    cdef Accumulator total = Accumulator.__new__(Accumulator)
    total.node, total.gradient = node, tangent
    return total


cdef Array fitted(object tangent, Array frame, Device device):
    """A tangent with the dtype, device and shape of its value."""
    cdef View view
    if tangent is None:
        return None
    cdef Array found = <Array?>tangent
    if found.code != frame.code or found.storage.device is not device:
        found = found.astype(dtype_of(frame.code), copy=False, device=device)
    get_view(frame, &view)
    if not has_shape(found, frame):
        found = broadcast_view(found, shape_of(&view), "jvp")
    return named_alias(found, None)


cdef int push_forward(Node node, list values) except -1:
    """Find a new node's tangents. `values` are those that its primitive's rules may name."""
    cdef Dual dual
    cdef Suspension before
    cdef tuple duals = node.duals
    cdef Py_ssize_t i
    for i in range(len(duals)):
        dual, node.duals = duals[i], duals[:i] or None  # so that a failure leaves no half
        before = suspend(dual)
        try:
            dual.tangents[node.order] = find_tangent(node, dual, values)
        finally:
            resume(before)
    node.duals = duals
    if node.oldest_root == NO_ROOT:
        node.edges, node.values = (), None
    return 0


cdef object find_tangent(Node node, Dual dual, list values):
    if node.kind == OVERWRITE:
        return overwritten(node, dual, values)
    cdef list tangents = [tangent_at(<Node>edge, dual) for edge in node.edges]
    cdef list needs = [each is not None for each in tangents]
    if True not in needs:
        return [None] * node.index if node.index else None
    if node.kind == OPERATION:
        found, out = apply_jvp(node, tangents, needs, values), values[len(values) - 1]
        if not node.index:
            return fitted(found, node.frame, node.device)
        return [
            fitted(each, <Array>y, node.device) if is_floating(y) else None
            for each, y in zip(found, out)
        ]
    if node.kind == BATCH or node.kind == UNBATCH:
        return named_alias(crossed(tangents[0], node.detail, node.kind), None)
    # An element's tangent must not keep that of its tensor from being changed in place.
    return fitted(tangents[0] if node.frame.rank else tangents[0].copy(), node.frame, node.device)


cdef Array overwritten(Node node, Dual dual, list values):
    cdef Node before = node.edges[0]
    cdef Array given = tangent_at(<Node>node.edges[1], dual)
    cdef Accumulator total = holding(node, tangent_at(before, dual))
    if total.gradient is None and given is None:
        return None
    if total.gradient is not None and not before.preserved:  # nothing will ask for it again
        set_tangent(before, dual, None)
    total.open_buffer()
    part = total.part_at(node.subview)
    if node.detail is None:
        part[...] = 0 if given is None else given
    else:
        (<Primitive>node.detail).transformed = True
        (<Rule?>(<Primitive>node.detail).jvp).call([part, given], values, None)
    return named_alias(total.gradient, None)


cdef object apply_jvp(Node node, list tangents, list needs, list values):
    cdef Primitive primitive = node.detail
    cdef Py_ssize_t i
    cdef bint diagonal = primitive.jvp is DIAGONAL
    primitive.transformed = True
    for edge in node.edges if diagonal else ():
        if edge is not None and category((<Node>edge).frame.code) == COMPLEX:
            diagonal &= primitive.holomorphic and category(node.frame.code) == COMPLEX
    if type(primitive.jvp) is Rule:
        found = (<Rule>primitive.jvp).call(tangents, values, needs)
        return transposed_vjp(node, tangents, needs, values) if found is NotImplemented else found
    if primitive.jvp is None or primitive.jvp is DIAGONAL and not diagonal:
        return transposed_vjp(node, tangents, needs, values)
    total, values = None, list(values)
    for i in range(len(tangents)):
        tangent = tangents[i]
        if tangent is None:
            continue
        if primitive.jvp is LINEAR:
            term = primitive.bind((*values[:i], tangent, *values[i + 1:len(values) - 1]))
        elif diagonal:
            if (<Array>tangent).code != node.frame.code:
                tangent = tangent.astype(dtype_of(node.frame.code))
            tangent = widen(values, tangent) if primitive.widens else tangent
            term = (<Rule>(<tuple>primitive.vjp)[i]).call(tangent, values, needs)
        else:
            term = (<Rule>(<tuple>primitive.jvp)[i]).call(tangent, values, needs)
        total = term if total is None else total + term
    return total


cdef object transposed_vjp(Node node, list tangents, list needs, list values):
    """A VJP is linear in the gradient, and its own VJP by that gradient is the JVP."""
    cdef Primitive primitive = node.detail
    out = values[len(values) - 1]
    cdef list points = [
        watched(new_tensor(y.shape, y.dtype, y.device, True, "jvp"), False, "jvp")
        if is_floating(y) else None
        for y in (out if node.index else [out])
    ]
    given = [None if each is None else each[...] for each in points]
    found = primitive.pull_back(node, list(values), given if node.index else given[0], needs, None)
    cdef list results = [], seeds = []
    for edge, tangent, gradient in zip(node.edges, tangents, found):
        if tangent is not None and gradient is not None:
            results.append(conformed(as_dense(gradient, <Node>edge), <Node>edge))
            seeds.append(tangent)
    wanted = [each for each in points if each is not None]
    found = iter(differentiate(results, seeds, wanted, False)[0])
    answers = [None if each is None else next(found) for each in points]
    return answers if node.index else answers[0]
