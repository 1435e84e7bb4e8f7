"""Walks a graph from its newest node to its oldest. All of a walk's state is its own."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

import os
from threading import RLock

# Kernels release the GIL, so two threads could otherwise add to one `grad` at once.
cdef object depositing = RLock()


def _renew_lock():
    global depositing
    depositing = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def _order(Accumulator total):
    return total.node.order


@cython.final
@cython.auto_pickle(False)
cdef class BackwardPass:
    cdef dict totals
    cdef list ordered  # the oldest first
    cdef set inner_goals  # which get only a part of their gradient, so that their hooks must wait
    cdef bint passes_goals  # so that a goal's gradient includes what comes through later goals
    cdef bint records
    cdef list entered  # the levels of vmap that it has gone into, and sums over on its way out

    cdef Accumulator accumulator_of(self, Node node):
        cdef Accumulator total = self.totals.get(node)
        if total is None:
            total = self.totals[node] = Accumulator.__new__(Accumulator)
            total.node = node
            self.ordered.append(total)
        return total

    cdef int explore(self, list starts, set goals) except -1:
        """Find the nodes that lead to the goals; or if there are none, to any leaf."""
        cdef int64_t oldest = min([(<Node>goal).order for goal in goals]) if goals else 0
        cdef Py_ssize_t visited = 0
        cdef Accumulator total, target
        self.totals, self.ordered = {}, []
        for start in starts:
            self.accumulator_of(<Node>start)
        while visited < len(self.ordered):
            total, visited = self.ordered[visited], visited + 1
            for edge in total.node.edges:
                if edge is None:
                    continue
                if (<Node>edge).order >= oldest and (self.passes_goals or total.node not in goals):
                    target = self.accumulator_of(<Node>edge)
                    target.waiting += 1
                else:
                    total.escapes = True
        self.ordered.sort(key=_order)
        for total in self.ordered:
            if total.node.kind == LEAF:
                total.needed = total.node in goals if goals else is_current(total.node)
                total.escapes = not total.needed
            total.needed |= total.node in goals if goals else is_hooked(total.node)
            total.escapes |= total.node.order < oldest or has_tangent(total.node)
            for edge in total.node.edges:
                target = self.totals.get(edge)
                if target is not None:
                    total.needed |= target.needed
                    total.escapes |= target.escapes
        return 0

    cdef int check(self, set goals) except -1:
        """Look before anything runs, so that a refused call leaves every gradient as it was."""
        cdef Accumulator total
        for total in self.ordered:
            if total.node in goals and not (self.passes_goals and self.goes_on(total)):
                continue
            if total.needed and isinstance(total.node.detail, Primitive):
                (<Primitive>total.node.detail).check(total.node)
        for total in reversed(self.ordered) if is_tracing() else ():
            if total.needed and total.node not in goals:
                check_inside_trace(total.node)
        return 0

    cdef bint deposits_into(self, Array array) except -1:
        """Whether the `grad` of a leaf lies in the same memory."""
        cdef Accumulator total
        cdef Array tensor
        for total in self.ordered:
            tensor = total.node.detail() if total.node.kind == LEAF else None
            if tensor is not None and tensor.gradient is not None:
                if memory_of((<Array>tensor.gradient).storage) is memory_of(array.storage):
                    return True
        return False

    cdef Accumulator wanted(self, object edge):
        cdef Accumulator total = self.totals.get(edge)
        return total if total is not None and total.needed else None

    cdef bint goes_on(self, Accumulator total) except -1:
        for edge in total.node.edges:
            if self.wanted(edge) is not None:
                return True
        return False

    cdef int step(self, Accumulator total, bint frees) except -1:
        """Pass a node's gradient on to its edges."""
        cdef Node node = total.node
        cdef Accumulator first, second
        if node.kind == OPERATION:
            return self.apply_rule(total, frees)
        first = self.wanted(node.edges[0])
        if node.kind == VIEW:
            first.add_view(node.frame, total.take())
        elif node.kind == IDENTITY:
            self.send(total.take(), node, first)
        elif node.kind == UNBATCH:
            if node.detail not in self.entered:
                self.entered.append(node.detail)
                (<Level>node.detail).users += 1
            self.send(batched(total.take(), node.detail), node, first, node.detail)
        elif node.kind == BATCH:
            self.send(unbatched(total.take(), node.detail), node, first, None, node.detail)
        elif node.kind == OUTPUT:
            if first.gradients is None:
                first.gradients = [None] * first.node.index
            if first.gradients[node.index] is not None:
                total.add(first.gradients[node.index])
            first.gradients[node.index] = total.take()
        else:
            second = self.wanted(node.edges[1])
            if node.detail is None:
                part = total.cut_view(node.subview, second is not None, first is not None)
            else:
                total.open_buffer()
                needs = [first is not None, second is not None]
                primitive = <Primitive>node.detail
                part, = primitive.pull_back(
                    node, primitive.saved_values(node), total.part_at(node.subview), needs, None
                )
                node.values = None if frees else node.values
            if second is not None:
                self.send(part, node, second)
            if first is not None:
                self.send(total.take(), node, first)
        return 0

    cdef tuple levels_to_sum(self, Node source, Node target, Level gained=None, Level lost=None):
        """Those at which the source has a gradient for each example, and the target one for all."""
        cdef tuple own = source.levels or ()
        return tuple([
            level for level in self.entered
            if (level in own or level is gained) and level is not lost
            and level not in (target.levels or ())
        ])

    cdef int send(
        self, Array gradient, Node source, Accumulator target, Level gained=None, Level lost=None
    ) except -1:
        for level in self.levels_to_sum(source, target.node, gained, lost) if self.entered else ():
            gradient = unbatched(gradient, level).sum(0)
        return target.add(gradient)

    cdef int apply_rule(self, Accumulator total, bint frees) except -1:
        cdef Node node = total.node
        cdef Primitive primitive = <Primitive>node.detail
        cdef Accumulator target
        cdef list targets = [self.wanted(edge) for edge in node.edges], summed = None
        cdef Py_ssize_t i
        if self.entered and node.levels is not None:
            summed = [
                () if target is None else self.levels_to_sum(node, target.node)
                for target in targets
            ]
        cdef list found
        if is_tracing():
            found = traced_pull_back(total, targets, summed)
        else:
            found = primitive.pull_back(
                node, primitive.saved_values(node), total.gradients if node.index else total.take(),
                [target is not None for target in targets], summed,
            )
        total.gradients = None
        if frees:
            node.values = None
        for i in range(min(len(targets), len(found))):
            target, gradient = targets[i], found[i]
            if target is None or gradient is None:
                continue
            if summed is not None and summed[i] and not primitive.sums_itself(i):
                self.send(as_dense(gradient, target.node), node, target)
            elif type(gradient) is SparseGradient:
                self.add_sparse(target, <SparseGradient>gradient)
            else:
                target.add(<Array?>gradient)
        return 0

    cdef int add_sparse(self, Accumulator total, SparseGradient gradient) except -1:
        """A view's share goes straight to its root, so that it needs no buffer of its own."""
        cdef Node node = total.node
        cdef View view
        get_view(node.frame, &view)
        if overlapping_axis(&view) >= 0:
            return total.add(as_dense(gradient, node))
        if node.kind == VIEW:
            total = self.wanted(node.edges[0])
        total.open_buffer()
        gradient.add_to(total.part_at(node.frame))
        return 0

    cdef int run(self, list starts, list seeds, set goals, bint frees, bint records) except -1:
        cdef Accumulator total, target
        for total in self.ordered if deferring is not None and not is_capturing() else ():
            if total.node.deferred:
                with deferring():
                    return self.run(starts, seeds, goals, frees, records)
        self.check(goals)
        cdef list hooked = [total.node for total in self.ordered if total.node.hooks is not None]
        self.entered = []
        if open_duals and recording():  # the gradients' tangents come from recording them
            records |= any([has_tangent(<Node>start) for start in starts])
            records |= any([requires_grad(seed) and has_tangent(root_of(seed)) for seed in seeds])
        self.records = records
        cdef int64_t before = force_recording(records)
        try:
            for start, seed in zip(starts, seeds):
                total = self.accumulator_of(<Node>start)
                total.add(seed.copy() if not goals and self.deposits_into(seed) else seed)
                if total.node.kind == LEAF and not goals:
                    deposit(total)
            while self.ordered:
                total = self.ordered.pop()
                if not total.needed:
                    continue
                if total.node in goals:
                    self.reach_goal(total, frees)
                    continue
                if total.node.kind == LEAF:
                    continue
                if total.node.hooks is not None:
                    total.run_hooks()
                    if total.node.kind != OPERATION and not self.goes_on(total):
                        total.gradient = None
                if total.gradient is not None or total.gradients is not None:
                    self.step(total, frees)
                total.gradient = None
                for edge in () if goals else total.node.edges:
                    if edge is not None and (<Node>edge).kind == LEAF:
                        target = self.totals[edge]
                        target.waiting -= 1
                        if not target.waiting:
                            deposit(target)
                PyErr_CheckSignals()
        finally:
            restore_recording(before)
            for level in self.entered:
                (<Level>level).users -= 1
        for node in hooked if frees else ():
            if is_spent(<Node>node):
                (<Node>node).hooks = None  # they may hold the tensor, and nothing collects cycles
        return 0

    cdef int reach_goal(self, Accumulator total, bint frees) except -1:
        if total.node not in self.inner_goals:
            total.run_hooks()
        if self.passes_goals and total.gradient is not None and self.goes_on(total):
            kept = total.gradient
            self.step(total, frees)
            total.gradient = kept
        return 0


cdef inline bint is_hooked(Node node) noexcept:
    """Whether its gradient is wanted even if no living leaf lies behind it."""
    return node.hooks is not None and node.kind != LEAF and len(node.hooks) > 0


cdef bint is_spent(Node node) except -1:
    """Whether a later pass from this node would meet an operation that has been freed."""
    cdef list pending = [node]
    cdef set seen = set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            if isinstance(node.detail, Primitive) and node.values is None:
                return True
            seen.add(node)
            pending.extend(node.edges)
    return False


cdef bint is_current(Node leaf) except -1:
    """Whether the leaf's tensor lives, and has not since been frozen, closed or rebound."""
    tensor = leaf.detail()
    return tensor is not None and (<Array>tensor).storage.node is leaf


def is_freed(Array result not None):
    """Return whether `backward` has freed some of the result's history."""
    return is_spent(<Node>result.storage.node)


cdef int deposit(Accumulator total) except -1:
    cdef Array tensor = total.node.detail()
    if total.gradient is not None and tensor is not None and tensor.storage.node is total.node:
        check_own_write(tensor.storage, "backward")
        total.run_hooks()
        with depositing:
            add_to_grad(tensor, total)
    return 0


cdef int add_to_grad(Array tensor, Accumulator total) except -1:
    cdef Array gradient, earlier = <Array>tensor.gradient
    if earlier is None or earlier.closed:
        gradient = total.take_owned()
    elif recording() or earlier.readonly or requires_grad(earlier):
        gradient = earlier + total.take()
        gradient.storage.holds = TENSOR
    else:
        earlier += total.take()
        return 0
    gradient.labels = tensor.labels
    leave_scope(gradient)  # it lasts as long as its tensor
    tensor.gradient = gradient
    return 0


cdef Node start_at(Array result):
    cdef int64_t before = force_recording(True)
    try:
        return edge_of(result)
    finally:
        restore_recording(before)


def accumulate(Array result not None, Array seed not None, bint frees, bint records):
    """Add to the `grad` of each leaf that the result comes from."""
    cdef BackwardPass backward = BackwardPass()
    cdef Node start = start_at(result)
    if start is None:
        raise RuntimeError("backward: the tensor does not come from any that requires a gradient")
    backward.explore([start], set())
    backward.run([start], [seed], set(), frees, records)


def lead_elsewhere(list results not None, list points not None):
    """Return whether each result depends on anything but the watched points that has a gradient."""
    cdef BackwardPass backward = BackwardPass()
    cdef list starts = [start_at(<Array?>result) for result in results]
    cdef set goals = {(<Array?>point).storage.node for point in points} - {None}
    if not goals:
        return [start is not None for start in starts]
    backward.explore([start for start in starts if start is not None], goals)
    return [start is not None and backward.accumulator_of(<Node>start).escapes for start in starts]


cdef Node root_of(object point):
    return <Node>point if type(point) is Node else <Node>(<Array?>point).storage.node


cdef Array subview_of(Array tensor, str operation):
    """Where a tensor lies in its storage's root, or None if it is that root."""
    cdef View view
    cdef Storage storage = get_view(tensor, &view)
    if own_root(&view, storage) is not None:
        return None
    if overlapping_axis(&view) >= 0:
        raise RuntimeError(
            f"{operation}: the tensor shows some elements more than once, as a broadcast does, so "
            "they have no gradients of their own; use a copy()"
        )
    return new_frame(&view)


def differentiate(
    list results not None, list seeds not None, list points not None, bint frees,
    create_graph=None, bint passes_points=False, bint runs_hooks=True,
):
    """Return the gradient or None at each point, and whether they have a graph.

    A point is a tensor, or a node that `boundary` gave. Unless `create_graph` says, they have one
    if this thread records, and the results depend on anything else that requires a gradient.
    """
    cdef BackwardPass backward = BackwardPass()
    cdef list starts = [start_at(<Array?>result) for result in results]
    cdef list nodes = [root_of(point) for point in points]
    seeds = [<Array?>seed for start, seed in zip(starts, seeds) if start is not None]
    starts = [start for start in starts if start is not None]
    if not starts or not nodes or None in nodes:
        return [None] * len(nodes), bool(starts) and recording()
    subviews = [None if type(x) is Node else subview_of(<Array>x, "grad") for x in points]
    cdef set goals = set(nodes)
    backward.passes_goals = passes_points
    backward.inner_goals = {x for x in points if type(x) is Node} if runs_hooks else goals
    backward.explore(starts, goals)
    cdef bint records = False
    for start, seed in zip(starts, seeds):
        records |= backward.accumulator_of(<Node>start).escapes or requires_grad(<Array>seed)
    records = records and recording() if create_graph is None else create_graph
    backward.run(starts, seeds, goals, frees and not (records and create_graph is None), records)

    cdef Accumulator total
    cdef list found = []
    cdef bint shares = len(goals) < len(nodes)
    cdef int64_t before = force_recording(backward.records)
    try:
        for point, node, subview in zip(points, nodes, subviews):
            total = backward.totals.get(node)
            if total is None or total.gradient is None:
                found.append(None)
                continue
            copies = shares or subview is not None
            gradient = total.copy_of(subview) if copies else total.take_owned()
            if point is not node:
                (<Array>gradient).labels = (<Array>point).labels
            found.append(gradient)
    finally:
        restore_recording(before)
    return found, records


def vjp_by_decomposition(decomposition, Array gradient not None, arguments, needs):
    """Return the gradients of the first arguments, which are recorded if recording is on."""
    cdef list given = list(arguments), places = [i for i, needed in enumerate(needs) if needed]
    cdef int64_t before = force_recording(True)
    try:
        for i in places:
            given[i] = watched(given[i], True, "backward")
        result = decomposition(*given)
    finally:
        restore_recording(before)
    points = [given[i] for i in places]
    found = dict(zip(places, differentiate([result], [gradient], points, False)[0]))
    return [found.get(i) for i in range(len(needs))]


def mark():
    """Return a number that is greater than the order of every node so far."""
    return new_node(IDENTITY, NULL, None, ()).order


def boundary(list results not None, list points not None, int64_t since):
    """Describe the part of the results' history that was recorded `since`, from the points on.

    Return the older nodes that it uses, and the leaves that it made; each result's root if that
    lies within it; by its serial number the count of writes to each block that it saved; and the
    numbers and constant tensors that it saved.
    """
    cdef set seen = {root_of(point) for point in points}
    cdef list pending = [root_of(result) for result in results], older = [], made = []
    cdef list constants = []
    cdef dict writes = {}
    cdef Node node
    roots = [None if each is None or is_outside(<Node>each, since) else each for each in pending]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            if is_outside(node, since):
                (older if node.order < since else made).append(node)
            else:
                pending.extend(node.edges)
                note_saved(node.values, writes, constants)
    return older, made, roots, writes, constants


cdef int note_saved(object value, dict writes, list constants) except -1:
    cdef Storage block
    if type(value) is list:
        for item in <list>value:
            note_saved(item, writes, constants)
    elif scalar_category(value) != NOT_A_SCALAR:
        constants.append(value)
    elif type(value) is Saved:
        block = memory_of((<Saved>value).tensor.storage)
        block.serial = block.serial or mark()
        writes[block.serial] = block.version
        if (<Saved>value).root is None and (<Saved>value).result < 0:
            constants.append((<Saved>value).tensor)
    return 0


cdef bint is_outside(Node node, int64_t since) noexcept:
    return node.order < since or node.kind == LEAF


def root_order(Array tensor not None):
    """Return a number that changes when a write to the tensor is recorded."""
    return -1 if tensor.storage.node is None else root_of(tensor).order


def add_hook(Array tensor not None, key, hook, bint last, str operation):
    """Have `hook` see the tensor's gradient. Return the dict that holds it under `key`."""
    if requires_grad(tensor) and not wants_gradient(tensor):  # forward mode calls no hook
        return {}
    if not wants_gradient(tensor):
        raise RuntimeError(f"{operation}: the tensor does not require a gradient")
    cdef Node node = root_of(tensor)
    if node.kind == LEAF and not is_leaf(tensor):  # the hook would outlast the view and its graph
        raise RuntimeError(f"{operation}: this is a view of a leaf; use the leaf, or a copy()")
    subview = subview_of(tensor, operation)
    if node.hooks is None:
        node.hooks = {}
    if node.kind == LEAF:
        tensor.hooks = node.hooks
    node.hooks[key] = last, subview, hook
    return node.hooks


def add_to_retained(Array tensor not None, Array gradient not None):
    with depositing:
        if tensor.gradient is not None and not (<Array>tensor.gradient).closed:
            gradient = tensor.gradient + gradient
        gradient.storage.holds = TENSOR
        leave_scope(gradient)
        tensor.gradient = gradient
