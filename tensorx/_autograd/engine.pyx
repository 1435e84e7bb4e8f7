"""Walks a graph from its newest node to its oldest. All of a walk's state is its own."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

import os
from threading import RLock

from .._runtime.array cimport TENSOR, Array, allocate, block_of, leave_scope, look, wrap
from .._runtime.graph cimport (
    IDENTITY, LEAF, OPERATION, OUTPUT, WINDOW, Node, edge_of, requires_grad,
)
from .._runtime.layout cimport View, overlapping_axis
from .._runtime.modes cimport force_recording, recording, restore_recording
from .._runtime.rules cimport Rule, SparseGradient
from .totals cimport Total

# Kernels release the GIL, so two threads could otherwise add to one `grad` at once.
cdef object depositing = RLock()


def _renew_lock():
    global depositing
    depositing = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def _order(Total total):
    return total.node.order


@cython.final
@cython.auto_pickle(False)
cdef class Walk:
    cdef dict totals
    cdef list ordered  # the oldest first

    cdef Total total_of(self, Node node):
        cdef Total total = self.totals.get(node)
        if total is None:
            total = self.totals[node] = Total.__new__(Total)
            total.node = node
            self.ordered.append(total)
        return total

    cdef int explore(self, list starts, set goals) except -1:
        """Find the nodes that lead to the goals; or if there are none, to any leaf."""
        cdef int64_t oldest = min([(<Node>goal).order for goal in goals]) if goals else 0
        cdef Py_ssize_t visited = 0
        cdef Total total, target
        self.totals, self.ordered = {}, []
        for start in starts:
            self.total_of(<Node>start)
        while visited < len(self.ordered):
            total, visited = self.ordered[visited], visited + 1
            for edge in total.node.edges:
                if edge is None:
                    continue
                if (<Node>edge).order >= oldest:
                    target = self.total_of(<Node>edge)
                    target.waiting += 1
                else:
                    total.escapes = True
        self.ordered.sort(key=_order)
        for total in self.ordered:
            if total.node.kind == LEAF:
                total.needed = total.node in goals if goals else is_current(total.node)
                total.escapes = not total.needed
            total.needed |= total.node in goals
            total.escapes |= total.node.order < oldest
            for edge in total.node.edges:
                target = self.totals.get(edge)
                if target is not None:
                    total.needed |= target.needed
                    total.escapes |= target.escapes
        return 0

    cdef int check(self) except -1:
        """Look before anything runs, so that a refused call leaves every gradient as it was."""
        cdef Total total
        for total in self.ordered:
            if total.needed and type(total.node.detail) is Rule:
                (<Rule>total.node.detail).check(total.node)
        return 0

    cdef bint deposits_into(self, Array array) except -1:
        """Whether the `grad` of a leaf lies in the same memory."""
        cdef Total total
        cdef Array tensor
        for total in self.ordered:
            tensor = total.node.detail() if total.node.kind == LEAF else None
            if tensor is not None and tensor.gradient is not None:
                if block_of((<Array>tensor.gradient).storage) is block_of(array.storage):
                    return True
        return False

    cdef Total wanted(self, object edge):
        cdef Total total = self.totals.get(edge)
        return total if total is not None and total.needed else None

    cdef int step(self, Total total, bint frees) except -1:
        """Pass a node's gradient on to its edges."""
        cdef Node node = total.node
        cdef Total first, second
        if node.kind == OPERATION:
            return self.apply_rule(total, frees)
        first = self.wanted(node.edges[0])
        if node.kind == WINDOW:
            first.add_window(node.frame, total.take())
        elif node.kind == IDENTITY:
            first.add(total.take())
        elif node.kind == OUTPUT:
            if first.gradients is None:
                first.gradients = [None] * first.node.index
            if first.gradients[node.index] is not None:
                total.add(first.gradients[node.index])
            first.gradients[node.index] = total.take()
        else:
            second = self.wanted(node.edges[1])
            if node.detail is None:
                part = total.cut_window(node.window, second is not None, first is not None)
            else:
                total.open_buffer()
                needs = [first is not None, second is not None]
                part, = (<Rule>node.detail).gradients(node, total.part_at(node.window), needs)
                node.values = None if frees else node.values
            if second is not None:
                second.add(part)
            if first is not None:
                first.add(total.take())
        return 0

    cdef int apply_rule(self, Total total, bint frees) except -1:
        cdef Node node = total.node
        cdef list targets = [self.wanted(edge) for edge in node.edges]
        cdef list found = (<Rule>node.detail).gradients(
            node, total.gradients if node.index else total.take(),
            [target is not None for target in targets],
        )
        total.gradients = None
        if frees:
            node.values = None
        for target, gradient in zip(targets, found):
            if target is not None and type(gradient) is SparseGradient:
                self.add_sparse(<Total>target, <SparseGradient>gradient)
            elif target is not None and gradient is not None:
                (<Total>target).add(<Array?>gradient)
        return 0

    cdef int add_sparse(self, Total total, SparseGradient gradient) except -1:
        """A view's share goes straight to its root, so that it needs no buffer of its own."""
        cdef Node node = total.node
        cdef View view
        look(node.frame, &view)
        if overlapping_axis(&view) >= 0:
            dense = wrap(&view, allocate(&view, node.device, "backward", NULL, True))
            gradient.add_to(dense)
            return total.add(dense)
        if node.kind == WINDOW:
            total = self.wanted(node.edges[0])
        total.open_buffer()
        gradient.add_to(total.part_at(node.frame))
        return 0

    cdef int run(self, Node start, Array seed, set goals, bint frees, bint records) except -1:
        cdef Total total, target
        self.check()
        cdef int64_t before = force_recording(records)
        try:
            if not goals and self.deposits_into(seed):
                seed = seed.copy()
            self.total_of(start).add(seed)
            if start.kind == LEAF and not goals:
                deposit(self.total_of(start))
            while self.ordered:
                total = self.ordered.pop()
                if total.node.kind == LEAF or total.node in goals or not total.needed:
                    continue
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
        return 0


cdef bint is_current(Node leaf) except -1:
    """Whether the leaf's tensor lives, and has not since been frozen, closed or rebound."""
    tensor = leaf.detail()
    return tensor is not None and (<Array>tensor).storage.node is leaf


cdef int deposit(Total total) except -1:
    cdef Array tensor = total.node.detail()
    if total.gradient is not None and tensor is not None and tensor.storage.node is total.node:
        with depositing:
            add_to_grad(tensor, total)
    return 0


cdef int add_to_grad(Array tensor, Total total) except -1:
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
    cdef Walk walk = Walk()
    cdef Node start = start_at(result)
    if start is None:
        raise RuntimeError("backward: the tensor does not come from any that requires a gradient")
    walk.explore([start], set())
    walk.run(start, seed, set(), frees, records)


def lead_elsewhere(list results not None, list points not None):
    """Return whether each result depends on anything but the watched points that has a gradient."""
    cdef Walk walk = Walk()
    cdef list starts = [start_at(<Array?>result) for result in results]
    cdef set goals = {(<Array?>point).storage.node for point in points} - {None}
    if not goals:
        return [start is not None for start in starts]
    walk.explore([start for start in starts if start is not None], goals)
    return [start is not None and walk.total_of(<Node>start).escapes for start in starts]


def differentiate(Array result not None, Array seed not None, list points not None, bint frees):
    """Return the gradient or None at each of the watched points, and whether they have a graph.

    They do if this thread records, and the result depends on anything else that requires one.
    """
    cdef Walk walk = Walk()
    cdef Node start = start_at(result)
    cdef list nodes = [(<Array?>point).storage.node for point in points]
    if start is None or not nodes or None in nodes:
        return [None] * len(nodes), start is not None and recording()
    cdef set goals = set(nodes)
    walk.explore([start], goals)
    cdef bint records = recording() and (walk.total_of(start).escapes or requires_grad(seed))
    walk.run(start, seed, goals, frees and not records, records)
    cdef Total total
    cdef list found = []
    for node in nodes:
        total = walk.totals.get(node)
        found.append(None if total is None or total.gradient is None else total.take_owned())
    for point, gradient in zip(points, found):
        if gradient is not None:
            (<Array>gradient).labels = (<Array>point).labels
    return found, records
