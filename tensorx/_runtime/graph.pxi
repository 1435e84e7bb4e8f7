"""The history of the tensors that require a gradient.

History belongs to a storage, not to a tensor. The storage's node describes one tensor on it, the
root, and every other is a view of that. So making a view records nothing, and a write through
any view is seen by all. A detached tensor has a storage of its own on the same memory.
"""

cimport cython

from operator import attrgetter
from weakref import ref


cdef extern from *:
    """
    struct Suspension { long long first, end, floor; };
    static thread_local Suspension hidden = {0, 0, 0};
    static thread_local int own_duals = 0;
    """
    cdef struct Suspension:
        int64_t first, end  # the orders of the roots and duals that do not count while a JVP runs
        int64_t floor  # nor do those before it, in a jvp that was called under no_grad

    Suspension hidden
    int own_duals  # that this thread has open

cdef int64_t nodes_made = 0
open_duals = 0


@cython.final
@cython.no_gc
@cython.freelist(64)
@cython.auto_pickle(False)
cdef class Node:
    def __dealloc__(self):
        for dual in self.duals or ():
            if (<Dual>dual).tangents:
                release_later([(<Dual>dual).tangents.pop(self.order, None)])
        if self.edges:
            held = [self.edges, self.values, self.hooks]
            self.edges = self.values = self.hooks = None
            release_later(held)


cdef Node new_node(Kind kind, const View* view, Device device, tuple edges):
    global nodes_made
    cdef Node node = Node.__new__(Node)
    nodes_made += 1
    node.kind, node.order, node.edges, node.device = kind, nodes_made, edges, device
    node.oldest_root, node.deferred = NO_ROOT, defers()
    if view:
        node.frame = new_frame(view)
    for edge in edges:
        if edge is not None:
            inherit(node, <Node>edge)
    return node


cdef inline int inherit(Node node, Node edge) except -1:
    if edge.oldest_root < node.oldest_root and not (open_duals and is_hidden(edge.oldest_root)):
        node.oldest_root = edge.oldest_root
    if edge.levels is not None:
        node.levels = union(node.levels, edge.levels)
    if edge.duals is not None:
        node.duals = union(node.duals, tuple([d for d in edge.duals if is_active(<Dual>d)])) or None
    return 0


cdef tuple union(tuple first, tuple second):
    """Of levels or of duals, the outermost first. None counts as empty."""
    if not first or first == second:
        return second
    return tuple(sorted({*first, *second}, key=attrgetter("order")))


cdef inline bint is_hidden(int64_t order) noexcept:
    return order < hidden.floor or hidden.first <= order < hidden.end


cdef inline bint is_active(Dual dual) noexcept:
    return dual.tangents is not None and not is_hidden(dual.order)


cdef bint has_tangent(Node node) noexcept:
    for dual in node.duals or ():
        if is_active(<Dual>dual):
            return True
    return False


cdef bint is_live(Node node) noexcept:
    """Whether any derivative of what follows from it can still be asked for."""
    return node.oldest_root != NO_ROOT and not is_hidden(node.oldest_root) or has_tangent(node)


cdef bint wants_gradient(Array array) noexcept:
    """What users see as `requires_grad`, for which a tangent does not count."""
    return requires_grad(array) and (<Node>array.storage.node).oldest_root != NO_ROOT


cdef int attach(Node node, Storage storage, list values=None) except -1:
    """Make a new node the root of a storage that now holds its value."""
    if is_batched(storage):
        node.levels = union(node.levels, levels_in(storage))
    if node.duals is not None:
        push_forward(node, values)
    storage.node = node
    return 0


cdef Node own_root(const View* view, Storage storage):
    """The storage's node, if that describes exactly this view."""
    cdef View root
    if storage.node is None:
        return None
    get_view((<Node>storage.node).frame, &root)
    return <Node>storage.node if same_layout(view, &root) else None


cdef Node edge_at(const View* view, Storage storage):
    """Where the gradient of a view goes, or None if nothing is to be recorded."""
    cdef Node root = <Node>storage.node
    if root is None or real_part(view.dtype) != real_part(root.frame.code) or not recording():
        return None
    if (open_duals or root.duals is not None) and not is_live(root):
        return None
    if own_root(view, storage) is not None:
        return root
    return new_node(VIEW, view, storage.device, (root,))


cdef Node edge_of(object value):
    cdef View view
    if type(value) is Node:
        return <Node>value
    if not isinstance(value, Array) or (<Array>value).storage.node is None:
        return None
    return edge_at(&view, get_view(<Array>value, &view))


cdef Storage linked(const View* view, Storage copy, Node edge):
    """Record that a new storage holds a copy of what `edge` stands for."""
    if edge is not None and category(view.dtype) >= FLOATING:
        attach(new_node(IDENTITY, view, copy.device, (edge,)), copy)
    return copy


cdef Storage tracked_copy(
    View* view, Storage storage, int dtype, str operation, bint keep_order=False
):
    cdef Node edge = edge_at(view, storage)
    return linked(view, copy_to_new(view, storage, dtype, operation, keep_order), edge)


cdef int check_changeable(Storage storage, str operation) except -1:
    if storage.node is not None and (<Node>storage.node).guarded and recording():
        raise RuntimeError(
            f"{operation}: cannot change in place a tensor whose gradient is wanted, or a view of "
            "one; copy() it first, or do this under tensorx.no_grad()"
        )
    if storage.hides_history and recording():
        what = "a view that was made under no_grad()"
        if is_batched(storage):
            what += ", or to an argument of vmap; copy() it first"
        raise RuntimeError(f"{operation}: cannot record a change to {what}")
    return 0


cdef void see_whole(View* root, const View* subview, Storage storage) noexcept:
    """Describe all of a storage that has no history yet, as real numbers."""
    cdef int size = itemsize(real_part(subview.dtype))
    cdef int64_t lead = -<int64_t>storage.start & (size - 1)
    root.data, root.dtype, root.ndim = storage.start + lead, real_part(subview.dtype), 0
    append_axis(root, max(storage.nbytes - lead, 0) // size, size)


cdef Node plan_overwrite(
    const View* subview, Storage target, Node value, str operation, bint partly=False
):
    """The target's node once `value`, which may be None, has been written over the view."""
    cdef Node node, before = <Node>target.node
    cdef View root
    if before is not None and not is_live(before):
        before = None
    if not recording() or before is None and (value is None or category(subview.dtype) < FLOATING):
        return <Node>target.node
    check_changeable(target, operation)
    if target.node is not None and (<Node>target.node).oldest_root < hidden.floor:
        raise RuntimeError(
            f"{operation}: a jvp under no_grad() cannot change an outer tensor that requires a "
            "gradient, whose history would be lost; copy() it first"
        )
    if before is None:
        see_whole(&root, subview, target)
    else:
        get_view(before.frame, &root)
    if real_part(subview.dtype) != real_part(root.dtype) or overlapping_axis(subview) >= 0:
        raise RuntimeError(
            f"{operation}: cannot differentiate a write through a view that retypes its bytes or "
            "overlaps itself"
        )
    if value is not None and not partly:
        if size_of(subview) * itemsize(subview.dtype) == size_of(&root) * itemsize(root.dtype):
            return new_node(IDENTITY, subview, target.device, (value,))
    node = new_node(OVERWRITE, &root, target.device, (before, value))
    node.subview = new_frame(subview)
    return node


cdef int refuse_export(str operation) except -1:
    raise RuntimeError(
        f"{operation}: the tensor requires a gradient, which would be lost; call detach() first"
    )


cdef bint is_spread_out(const View* view) noexcept:
    """Whether a gradient with the same strides would be mostly gaps."""
    cdef Reach span = reach(view)
    return 0 < 2 * size_of(view) * itemsize(view.dtype) < span.high - span.low


cdef Storage start_root(View* view, Storage storage, Kind kind, tuple edges, bint reverse=True):
    """A storage with the same values whose guarded root is this view.

    A leaf keeps its memory, so that it can be updated in place.
    """
    cdef bint compacts = kind != LEAF and is_spread_out(view)
    if compacts or overlapping_axis(view) >= 0:  # whose elements could not each have a gradient
        storage = copy_to_new(view, storage, view.dtype, "requires_grad")
    storage = alias(storage, view)
    cdef Node node = new_node(kind, view, storage.device, edges)
    if reverse:
        node.oldest_root = node.order if kind == LEAF else min(node.oldest_root, node.order)
    node.guarded = True
    attach(node, storage)
    return storage


cdef int check_floating(int dtype, str operation) except -1:
    if category(dtype) < FLOATING:
        raise TypeError(f"{operation}: only floating tensors have gradients, not {dtype_of(dtype)}")
    return 0


cdef int set_requires_grad(Array array, bint wanted, str operation) except -1:
    cdef View view
    cdef Storage storage = get_view(array, &view)
    cdef bint readonly = array.readonly
    if wanted == wants_gradient(array):
        return 0
    if wanted:
        check_floating(view.dtype, operation)
        edge = edge_at(&view, storage)  # which can only be that of a tangent
        if storage.holds != TENSOR:  # a leaf is changed in place, and a scalar's views must not be
            storage, readonly = copy_to_new(&view, storage, view.dtype, operation), False
        storage = start_root(&view, storage, LEAF, () if edge is None else (edge,))
        (<Node>storage.node).edges = ()
        (<Node>storage.node).detail, (<Node>storage.node).hooks = ref(array), array.hooks
    elif is_leaf(array):
        storage = alias(storage, &view)
    else:
        raise RuntimeError(f"{operation}: the tensor is a result of others; use detach()")
    return assign_view(array, &view, storage, readonly)


cpdef bint is_leaf(Array array) except -1:
    """Whether `backward` stops at this tensor."""
    check_open(<Array?>array)
    cdef Node node = <Node>array.storage.node
    return not wants_gradient(array) or node.kind == LEAF and node.detail() is array


def detached(Array array not None):
    cdef View view
    cdef Array result = wrap(&view, alias(get_view(array, &view), &view), array.readonly)
    result.labels = array.labels
    return result


def watched(Array array not None, bint connected, str operation):
    """Return the same values as a new root, which is a point that a gradient can be asked for."""
    cdef View view
    cdef Storage storage = get_view(array, &view)
    check_floating(view.dtype, operation)
    edges = (edge_at(&view, storage) if connected else None,)
    cdef Array root = new_array(&view, start_root(&view, storage, IDENTITY, edges), array.readonly)
    root.labels = array.labels
    return root


def forget_history(Array array not None):
    """Make the tensor and all its views constants."""
    array.storage.node = None


def count_writes(Array array not None):
    """Return a number that every later write to the tensor's memory changes."""
    return memory_of(alias(array.storage, NULL)).version


def tracks(*values):
    """Return whether an operation on these values is recorded."""
    for value in values:
        if is_tracked(value):
            return True
    return False


def check_detached(value, str operation):
    if is_tracked(value):
        refuse_export(operation)


cdef bint under_transform() except -1:
    """Whether this thread is under vmap or jvp."""
    return own_duals > 0 or len(<tuple>value_of(open_levels)) > 0


def has_tangents():
    return own_duals > 0


def is_recording():
    return recording()
