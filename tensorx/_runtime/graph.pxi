"""The history of the tensors that require a gradient.

History belongs to a storage, not to a tensor. The storage's node describes one tensor on it, the
root, and every other is a window on that. So making a view records nothing, and a write through
any view is seen by all. A detached tensor has a storage of its own on the same memory.
"""

cimport cython

from weakref import ref

cdef int64_t nodes_made = 0


@cython.final
@cython.no_gc
@cython.freelist(64)
@cython.auto_pickle(False)
cdef class Node:
    def __dealloc__(self):
        if self.edges:
            held = [self.edges, self.values, self.hooks]
            self.edges = self.values = self.hooks = None
            release_later(held)


cdef Node new_node(Kind kind, const View* view, Device device, tuple edges):
    global nodes_made
    cdef Node node = Node.__new__(Node)
    nodes_made += 1
    node.kind, node.order, node.edges, node.device = kind, nodes_made, edges, device
    if view:
        node.frame = new_frame(view)
    return node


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
    if own_root(view, storage) is not None:
        return root
    return new_node(WINDOW, view, storage.device, (root,))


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
        copy.node = new_node(IDENTITY, view, copy.device, (edge,))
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
        raise RuntimeError(
            f"{operation}: cannot record a change to a view that was made under no_grad()"
        )
    return 0


cdef void see_whole(View* root, const View* window, Storage storage) noexcept:
    """Describe all of a storage that has no history yet, as real numbers."""
    cdef int size = itemsize(real_part(window.dtype))
    cdef int64_t lead = -<int64_t>storage.start & (size - 1)
    root.data, root.dtype, root.ndim = storage.start + lead, real_part(window.dtype), 0
    append_axis(root, max(storage.nbytes - lead, 0) // size, size)


cdef Node plan_overwrite(
    const View* window, Storage target, Node value, str operation, bint partly=False
):
    """The target's node once `value`, which may be None, has been written over the window."""
    cdef Node node, before = <Node>target.node
    cdef View root
    if not recording() or before is None and (value is None or category(window.dtype) < FLOATING):
        return before
    check_changeable(target, operation)
    if before is None:
        see_whole(&root, window, target)
    else:
        get_view(before.frame, &root)
    if real_part(window.dtype) != real_part(root.dtype) or overlapping_axis(window) >= 0:
        raise RuntimeError(
            f"{operation}: cannot differentiate a write through a view that retypes its bytes or "
            "overlaps itself"
        )
    if value is not None and not partly:
        if size_of(window) * itemsize(window.dtype) == size_of(&root) * itemsize(root.dtype):
            return new_node(IDENTITY, window, target.device, (value,))
    node = new_node(OVERWRITE, &root, target.device, (before, value))
    node.window = new_frame(window)
    return node


cdef int refuse_export(str operation) except -1:
    raise RuntimeError(
        f"{operation}: the tensor requires a gradient, which would be lost; call detach() first"
    )


cdef Storage start_root(View* view, Storage storage, Kind kind, tuple edges):
    """A storage on the same memory whose guarded root is this view."""
    if overlapping_axis(view) >= 0:  # its elements could not have gradients of their own
        storage = copy_to_new(view, storage, view.dtype, "requires_grad")
    storage = alias(storage, view)
    cdef Node node = new_node(kind, view, storage.device, edges)
    node.guarded, storage.node = True, node
    return storage


cdef int check_floating(int dtype, str operation) except -1:
    if category(dtype) < FLOATING:
        raise TypeError(f"{operation}: only floating tensors have gradients, not {dtype_of(dtype)}")
    return 0


cdef int set_requires_grad(Array array, bint wanted, str operation) except -1:
    cdef View view
    cdef Storage storage = get_view(array, &view)
    cdef bint readonly = array.readonly
    if wanted == requires_grad(array):
        return 0
    check_untraced()
    if wanted:
        check_floating(view.dtype, operation)
        if storage.holds != TENSOR:  # a leaf is changed in place, and a scalar's views must not be
            storage, readonly = copy_to_new(&view, storage, view.dtype, operation), False
        storage = start_root(&view, storage, LEAF, ())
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
    return not requires_grad(array) or node.kind == LEAF and node.detail() is array


def detached(Array array not None):
    cdef View view
    cdef Array result = wrap(&view, alias(get_view(array, &view), &view), array.readonly)
    result.labels = array.labels
    return result


def watched(Array array not None, bint connected, str operation):
    """Return the same values as a new root, which is a point that a gradient can be asked for."""
    cdef View view
    cdef Storage storage = get_view(array, &view)
    check_untraced()
    check_floating(view.dtype, operation)
    edges = (edge_at(&view, storage) if connected else None,)
    cdef Array root = new_array(&view, start_root(&view, storage, IDENTITY, edges), array.readonly)
    root.labels = array.labels
    return root


def count_writes(Array array not None):
    """Return a number that every later write to the tensor's memory changes."""
    return alias(array.storage, NULL).block.version


def note_outside_write(Array array not None):
    """Count a write that another library has made to the tensor's memory."""
    note_write(array.storage)


def tracks(*values):
    """Return whether an operation on these values is recorded."""
    for value in values:
        if is_tracked(value):
            return True
    return False


def check_detached(value, str operation):
    if is_tracked(value):
        refuse_export(operation)


def is_recording():
    return recording()
