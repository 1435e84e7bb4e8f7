"""The sum of the gradients that reach one node.

A view's gradient is added to its place in a buffer laid out like the root, so that many small
views of one tensor cost no more than their elements.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from operator import itemgetter


cdef inline bint has_shape(Array array, Array frame) noexcept:
    cdef int axis
    if array.rank != frame.rank:
        return False
    for axis in range(array.rank):
        if array.dims[axis] != frame.dims[axis]:
            return False
    return True


cdef inline bint has_strides(Array array, Array frame) noexcept:
    cdef int axis, rank = array.rank
    for axis in range(rank):
        if array.dims[axis] > 1 and array.dims[rank + axis] != frame.dims[rank + axis]:
            return False
    return True


cdef object unbroadcast(Array gradient, Array frame):
    cdef View view
    get_view(frame, &view)
    cdef int axis, added = gradient.rank - frame.rank
    axes = [
        axis for axis in range(gradient.rank)
        if gradient.dims[axis] != 1 and (axis < added or frame.dims[axis - added] == 1)
    ]
    return (gradient.sum(axes) if axes else gradient).reshape(shape_of(&view))


cdef Array conformed(Array gradient, Node node):
    """Undo the broadcasting, the promotion and any move between the node and its use."""
    cdef Array frame = node.frame
    if gradient.labels is not None:
        gradient = renamed(gradient, None)
    if category(gradient.code) == COMPLEX and category(frame.code) == FLOATING:
        gradient = gradient.real
    if not has_shape(gradient, frame):
        if itemsize(gradient.code) < itemsize(frame.code):
            gradient = gradient.astype(dtype_of(frame.code))
        gradient = unbroadcast(gradient, frame)
    if gradient.code != frame.code or gradient.storage.device is not node.device:
        gradient = gradient.astype(dtype_of(frame.code), copy=False, device=node.device)
    return gradient


cdef bint is_exclusive(void* array) noexcept:
    """Whether nothing else can see the memory. It takes no reference, because it counts them."""
    cdef void* storage = <void*>(<Array>array).storage
    if (<PyObject*>array).ob_refcnt != 1 or (<PyObject*>storage).ob_refcnt != 1:
        return False
    if (<Storage>storage).node is not None and (<Node>(<Storage>storage).node).kind != OVERWRITE:
        return False
    if (<Storage>storage).block is not None:
        storage = <void*>(<Storage>storage).block
    while (<Storage>storage).batch is not None and (<PyObject*>storage).ob_refcnt == 1:
        storage = <void*>(<Storage>storage).batch.parent
    owned = (<Storage>storage).data != NULL and (<PyObject*>storage).ob_refcnt == 1
    return owned and not (<Array>array).readonly


cdef Array buffer_like(Node node, bint zeroed):
    cdef View view, block
    get_view(node.frame, &view)
    cdef Reach span = reach(&view)
    block.dtype, block.ndim = UINT8, 0
    append_axis(&block, span.high - span.low if size_of(&view) else 0, 1)
    storage = allocate(&block, node.device, "backward", NULL, zeroed)
    storage.blank = 0 if zeroed else 2
    view.data = block.data + (view.data - span.low if size_of(&view) else 0)
    return wrap(&view, storage)


cdef Array as_dense(object gradient, Node node):
    cdef View view
    if type(gradient) is not SparseGradient:
        return <Array?>gradient
    get_view(node.frame, &view)
    dense = wrap(&view, allocate(&view, node.device, "backward", NULL, True))
    (<SparseGradient>gradient).add_to(dense)
    return dense


cdef Array as_root(Array gradient, Array subview, Array root):
    """The root's gradient, if the view shows each of its elements once; otherwise None."""
    cdef View part, whole, given, ordered, merged
    cdef int order[RANK_ROOM]
    cdef int i, axis
    cdef int64_t stride
    get_view(subview, &part), get_view(root, &whole)
    if part.dtype != whole.dtype or size_of(&part) != size_of(&whole) or not size_of(&part):
        return None
    if not is_dense(&part) or not is_dense(&whole) or reach(&whole).low != whole.data:
        return None
    cdef Storage storage = get_view(gradient, &given)
    cdef bint readonly = gradient.readonly
    sort_axes(order, &part)
    ordered.data, ordered.dtype, ordered.ndim = given.data, given.dtype, 0
    for i in range(part.ndim):
        axis, stride = order[i], given.strides[order[i]]
        if part.strides[axis] < 0:
            ordered.data += (part.shape[axis] - 1) * stride
        append_axis(&ordered, part.shape[axis], -stride if part.strides[axis] < 0 else stride)
    sort_axes(order, &whole)
    merged.dtype, merged.ndim = whole.dtype, 0
    for i in range(whole.ndim):
        append_axis(&merged, whole.shape[order[i]], 0)
    if not find_strides(&merged, &ordered):
        storage, readonly = tracked_copy(&ordered, storage, ordered.dtype, "backward"), False
        find_strides(&merged, &ordered)
    whole.data = merged.data
    for i in range(whole.ndim):
        whole.strides[order[i]] = merged.strides[i]
    return wrap(&whole, storage, readonly)


cpdef int add_overlapping(Array part, object gradient, bint fresh) except -1:
    """part += gradient, where positions may name one element. It is all zeros if `fresh`."""
    cdef View view
    get_view(<Array?>part, &view)
    cdef int axis = overlapping_axis(&view)
    if axis < 0:
        if fresh:
            part[...] = gradient
        else:
            part += gradient
    elif view.strides[axis] == 0:
        axes = [i for i in range(view.ndim) if view.strides[i] == 0]
        first = tuple([0 if view.strides[i] == 0 else slice(None) for i in range(view.ndim)])
        add_overlapping(part[(*first, ...)], gradient.sum(axes), fresh)
    else:
        for position in range(view.shape[axis]):
            key = (*[slice(None)] * axis, position, ...)
            add_overlapping(part[key], gradient[key], fresh and position == 0)
    return 0


@cython.final
@cython.no_gc
@cython.freelist(64)
@cython.auto_pickle(False)
cdef class Accumulator:
    cdef Node node
    cdef Array gradient  # None until something arrives
    cdef list gradients  # instead, for each of an operation's several results
    cdef Py_ssize_t waiting  # for so many edges
    cdef bint needed
    cdef bint escapes  # whether it leads to a gradient other than those of the goals

    cdef int add(self, Array gradient) except -1:
        gradient = conformed(gradient, self.node)
        if self.gradient is None:
            self.gradient = gradient
        elif is_exclusive(<void*>self.gradient) and not recording():
            self.gradient += gradient
        else:
            self.gradient = self.gradient + gradient
        return 0

    cdef int add_view(self, Array subview, Array gradient) except -1:
        cdef Array whole = as_root(gradient, subview, self.node.frame)
        if whole is not None:
            return self.add(whole)
        cdef bint fresh = self.open_buffer()
        return add_overlapping(self.part_at(subview), gradient, fresh) if gradient.size else 0

    cdef Array take(self):
        gradient, self.gradient = self.gradient, None
        return gradient

    cdef Array take_owned(self):
        """The gradient in memory of its own, laid out like the node's value if that is dense."""
        cdef View view
        get_view(self.node.frame, &view)
        if not is_dense(&view):
            return self.take().copy()
        if self.owns_buffer():
            self.gradient.storage.holds = TENSOR
            if block_of(self.gradient.storage).nbytes > size_of(&view) * itemsize(view.dtype):
                return self.take().astype(dtype_of(view.dtype))
        self.open_buffer()
        return self.take()

    cdef Array cut_view(self, Array subview, bint wanted, bint clears):
        """Return the view's gradient if it is wanted, and leave zeros there if `clears`."""
        self.open_buffer()
        part = self.part_at(subview)
        if not clears:
            return part
        cut = part.copy() if wanted else None
        part[...] = 0
        return cut

    cdef bint owns_buffer(self) noexcept:
        return is_exclusive(<void*>self.gradient) and has_strides(self.gradient, self.node.frame)

    cdef bint open_buffer(self) except -1:
        """Hold the total in writable memory laid out like the root. True if it is new zeros."""
        cdef bint fresh = self.gradient is None
        if fresh or not self.owns_buffer():
            buffer = buffer_like(self.node, fresh)
            if not fresh:
                buffer[...] = self.gradient
            self.gradient = buffer
        self.gradient.storage.holds = TENSOR
        return fresh

    cdef Array part_at(self, Array subview):
        cdef View view
        get_view(subview, &view)
        view.data = self.gradient.data + (subview.data - self.node.frame.data)
        return wrap(&view, self.gradient.storage)

    cdef Array copy_of(self, Array subview):
        """The gradient of a view of the node's value, or with None of the value itself."""
        if subview is not None:
            self.open_buffer()
        cdef Array copy = (self.gradient if subview is None else self.part_at(subview)).copy()
        copy.storage.holds = TENSOR
        return copy

    cdef int run_hooks(self) except -1:
        if not self.node.hooks or self.gradient is None:
            return 0
        for _, subview, hook in sorted(self.node.hooks.values(), key=itemgetter(0)):
            changed = hook(self.copy_of(subview))
            if changed is not None and subview is None:
                self.gradient = conformed(<Array?>changed, self.node)
            elif changed is not None:
                self.part_at(subview)[...] = renamed(<Array?>changed, None)
        return 0
