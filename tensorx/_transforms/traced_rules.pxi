"""What a backward pass does otherwise in a trace of `jit`."""

from functools import partial

from tensorx._runtime import tree as trees


cdef int check_inside_trace(Node node) except -1:
    cdef Capture trace = own_capture()
    if node.kind == LEAF:
        return trace.note_leaf(node.detail()) if is_current(node) else 0
    if node.order < trace.first_node:
        raise RuntimeError(
            "jit: backward reaches a tensor that was computed outside the function; compute it "
            "inside, or pass it through detach()"
        )
    return 0


cdef list traced_pull_back(Accumulator total, list targets, list summed):
    """A rule that branches on values is left for each replay to call."""
    cdef Node node = total.node
    cdef Primitive primitive = <Primitive>node.detail
    gradient = total.gradients if node.index else total.take()
    needs = [target is not None for target in targets]
    refusal = own_capture().refusal
    try:
        return primitive.pull_back(node, primitive.saved_values(node), gradient, needs, summed)
    except ValueUnknown:
        given, structure = trees.flatten([gradient, primitive.saved_values(node)])
        if recording() or batch_levels(*given):
            raise
        own_capture().refusal = refusal
    tensors = [x for x in given if isinstance(x, Array)]
    others = [... if isinstance(x, Array) else float(x) if is_symbol(x) else x for x in given]
    edges = [bare((<Accumulator>each).node) for each in targets if each is not None]
    outputs = [zeros_for(edge) for edge in edges]
    rule = partial(_replayed_rule, primitive, bare(node), structure, others, needs, edges)
    call_at_replay(rule, outputs, tensors)
    outputs.reverse()
    return [outputs.pop() if needed else None for needed in needs]


cdef Node bare(Node node):
    """The node without its edges and saved tensors, which a compiled program must not hold."""
    cdef Node copy = new_node(IDENTITY, NULL, node.device, ())
    copy.frame = node.frame
    return copy


def _replayed_rule(
    Primitive primitive, Node node, structure, list others, list needs, list edges, *tensors
):
    given = iter(tensors)
    gradient, values = trees.unflatten(structure, [next(given) if x is ... else x for x in others])
    found = primitive.pull_back(node, values, gradient, needs, None) + [None] * len(needs)
    return [
        zeros_for(edge) if each is None else conformed(as_dense(each, <Node>edge), <Node>edge)
        for each, edge in zip([each for each, needed in zip(found, needs) if needed], edges)
    ]


cpdef Array zeros_for(Node node):
    """Return zeros like the gradient of a node that `boundary` gave."""
    cdef View view
    get_view((<Node?>node).frame, &view)
    return wrap(&view, allocate(&view, node.device, "backward", NULL, True))


def lead_to_each_other(list results not None):
    """Return whether one of the results is part of the history of another."""
    cdef set roots = {root_of(result) for result in results}, seen = set()
    cdef list pending = [edge for root in roots for edge in (<Node>root).edges]
    while pending:
        node = pending.pop()
        if node in roots:
            return True
        if node is not None and node not in seen and (<Node>node).order >= own_capture().first_node:
            seen.add(node)
            pending.extend((<Node>node).edges)
    return False
