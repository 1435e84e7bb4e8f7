"""The tensors that gradients need, and keeping them safe from changes.

Our own writes are counted, so that a changed tensor is an error. Another library's cannot be, so
memory that one can write is copied: when it is saved, or later when it is first exported. NumPy
code overwrites arrays freely, so what is saved of an ndarray's memory is copied at the next write.
"""

cimport cython
cimport numpy as cnp
from cpython.memoryview cimport PyMemoryView_Check, PyMemoryView_GET_BUFFER
from cpython.object cimport PyObject
from libc.string cimport memcmp
from libc.stdint cimport int64_t

from mmap import mmap
from weakref import WeakValueDictionary

cnp.import_array()


cdef extern from *:
    "#define views_of_buffer(view) Py_REFCNT(((PyMemoryViewObject*)(view))->mbuf)"
    Py_ssize_t views_of_buffer(PyObject*)
    bint is_numpys "PyArray_Check"(PyObject*)
    PyObject* base_of "PyArray_BASE"(cnp.PyArrayObject*)

cdef enum:
    SHARED_BYTES = 1 << 12  # from here on, an earlier snapshot is used again if it still matches
    LOST = -1  # as a version: it was changed before it could be copied

# By what they copy. A loop that saves the same weights at each step then holds one copy of them.
cdef object snapshots = WeakValueDictionary()


@cython.final
@cython.no_gc
@cython.freelist(32)
@cython.auto_pickle(False)
cdef class Saved:
    cdef Array tensor  # on the same memory, without history
    cdef Array snapshot  # a copy of it, if it could be changed unnoticed
    cdef int64_t version
    cdef int64_t order  # of the newest node when it was saved
    cdef Node root  # its storage's node at the time
    cdef int result  # which of the operation's results it is, or -1
    cdef void* older  # in the list of what is saved of one block
    cdef void** link  # what points to it there; null once the block's changes no longer matter

    def __dealloc__(self):
        unlink(<void*>self)


@cython.final
@cython.auto_pickle(False)
cdef class Export:
    """What a tensor's buffer points into. It outlives any change to the tensor."""

    cdef View view
    cdef Storage storage


cdef void unlink(void* kept) noexcept:
    if (<Saved>kept).link:
        (<Saved>kept).link[0] = (<Saved>kept).older
        if (<Saved>kept).older:
            (<Saved>(<Saved>kept).older).link = (<Saved>kept).link
        (<Saved>kept).link = NULL
        (<Saved>kept).older = NULL


cdef inline PyObject* next_owner(PyObject* owner) noexcept:
    """What an array or a memoryview borrows its memory from, or null."""
    if is_numpys(owner):
        return base_of(<cnp.PyArrayObject*>owner)
    if not is_view(owner):
        return NULL
    cdef Py_buffer* buffer = PyMemoryView_GET_BUFFER(<object>owner)
    if <PyObject*>buffer.obj and isinstance(buffer.obj, Array):
        return <PyObject*>(<Export>buffer.internal).storage
    return <PyObject*>buffer.obj


cdef inline bint is_view(PyObject* owner) noexcept:
    return PyMemoryView_Check(<object>owner)


cdef bint is_exposed(Storage block) except -1:
    """Whether anything but a tensor could write to the memory."""
    cdef PyObject* owner = <PyObject*>block.owner
    cdef bint shared = False, writable = True
    if block.exports or block.owner is None:
        return block.exports > 0
    while next_owner(owner):
        shared |= owner.ob_refcnt > 1 or is_view(owner) and views_of_buffer(owner) > 1
        if is_view(owner):
            writable = not PyMemoryView_GET_BUFFER(<object>owner).readonly
        else:
            writable = cnp.PyArray_ISWRITEABLE(<cnp.ndarray>owner)
        owner = next_owner(owner)
    shared |= owner.ob_refcnt > 1
    if is_numpys(owner):
        return shared or not cnp.PyArray_CHKFLAGS(<cnp.ndarray>owner, cnp.NPY_ARRAY_OWNDATA)
    if isinstance(<object>owner, bytearray):
        return shared
    return writable if isinstance(<object>owner, mmap) else not isinstance(<object>owner, bytes)


cdef Array bits_of(Array tensor):
    cdef View view
    cdef Storage storage = get_view(tensor, &view)
    if category(view.dtype) == COMPLEX:
        split_complex(&view)
    cdef int size = itemsize(view.dtype)
    view.dtype = UINT8 + (size > 1) + (size > 2) + (size > 4)
    return new_array(&view, storage, True)


cdef bint has_same_bits(Array copy, Array tensor) except -1:
    cdef View first, second
    get_view(copy, &first), get_view(tensor, &second)
    cdef Reach here = reach(&first), there = reach(&second)
    first.data = second.data
    if tensor.storage.device.is_host and is_dense(&second) and same_elements(&first, &second):
        return memcmp(here.low, there.low, here.high - here.low) == 0
    return not (bits_of(copy) != bits_of(tensor)).any()


cdef int take_snapshot(Saved kept) except -1:
    """It may come after the vmap in which the tensor was saved."""
    cdef Storage block = block_of(kept.tensor.storage)
    cdef list levels = []
    while block.batch is not None:
        levels.append(block.batch.level)
        block.batch.level.users += 1
        block = block.batch.parent
    try:
        return copy_saved(kept)
    finally:
        for level in levels:
            (<Level>level).users -= 1


cdef int copy_saved(Saved kept) except -1:
    cdef View view, copy, whole
    cdef Storage storage = get_view(kept.tensor, &view)
    cdef int axis
    copy_view(&copy, &view)
    for axis in range(copy.ndim):
        if copy.strides[axis] == 0 and copy.shape[axis]:
            copy.shape[axis] = 1
    key = None
    cdef bint shares = size_of(&copy) * itemsize(copy.dtype) >= SHARED_BYTES and not capturing
    if shares and overlapping_axis(&view) < 0 and not is_batched(storage):
        key = <size_t>view.data, view.dtype, shape_of(&view), as_tuple(view.strides, view.ndim)
        earlier = snapshots.get((key, storage.device))
        if earlier is not None and has_same_bits(<Array>earlier, kept.tensor):
            if kept.snapshot is None:
                kept.snapshot = earlier
            return 0
    cdef Reach span = reach(&copy)
    if 0 < span.high - span.low < size_of(&copy) * itemsize(copy.dtype):  # sliding windows
        whole.data, whole.dtype, whole.ndim = span.low, UINT8, 0
        append_axis(&whole, span.high - span.low, 1)
        storage = copy_to_new(&whole, storage, UINT8, "gradient")
        copy.data = whole.data + (copy.data - span.low)
    else:
        storage = copy_to_new(&copy, storage, copy.dtype, "gradient", True)
    broadcast(&copy, &view)
    if kept.snapshot is not None:
        return 0  # another thread was quicker, and may have begun to write during this copy
    kept.snapshot = new_array(&copy, storage, True)
    if key is not None:
        snapshots[key, storage.device] = kept.snapshot
    return 0


cdef object saved(object value, list results):
    if type(value) is list:
        return [saved(item, results) for item in <list>value]
    if not isinstance(value, Array):
        return value
    cdef View view
    cdef Storage storage = get_view(<Array>value, &view)
    cdef Saved kept = Saved.__new__(Saved)
    kept.tensor = new_array(&view, alias(storage, &view), (<Array>value).readonly)
    kept.tensor.labels = (<Array>value).labels
    cdef Storage block = memory_of(storage)
    kept.order = nodes_made
    kept.version, kept.root, kept.result = block.version, <Node>storage.node, -1
    kept.older, kept.link, block.last_saved = block.last_saved, &block.last_saved, <void*>kept
    if kept.older:
        (<Saved>kept.older).link = &kept.older
    cdef int i
    for i in range(len(results)):
        if results[i] is value and category(view.dtype) >= FLOATING:
            kept.result, kept.root = i, None  # which would be the node that holds this
    if is_exposed(block) and not is_tracing():  # nothing else runs during a replay
        take_snapshot(kept)
    return kept


cdef bint is_stale(object value) noexcept:
    if type(value) is list:
        for item in <list>value:
            if is_stale(item):
                return True
    elif type(value) is Saved and (<Saved>value).version == LOST:
        return True
    elif type(value) is Saved and (<Saved>value).link:
        return (<Saved>value).version != memory_of((<Saved>value).tensor.storage).version
    return False


cdef Node result_node(Node node, int index, const View* view):
    if not node.index:
        return node
    cdef Node output = new_node(OUTPUT, view, node.device, (node,))
    output.index = index
    return output


cdef object restored(object value, Node node):
    """The saved tensor, with its history if the gradient itself is being recorded."""
    if type(value) is list:
        return [restored(item, node) for item in <list>value]
    if type(value) is not Saved:
        return value
    cdef Saved kept = <Saved>value
    cdef View view
    cdef Storage storage = get_view(kept.tensor, &view)
    if recording() and (kept.root is not None or kept.result >= 0):
        storage = alias(storage, &view)
        storage.node = kept.root if kept.result < 0 else result_node(node, kept.result, &view)
    if kept.snapshot is not None:
        edge = edge_at(&view, storage)
        storage = get_view(kept.snapshot, &view)
        if edge is not None and overlapping_axis(&view) >= 0:
            storage = linked(&view, copy_to_new(&view, storage, view.dtype, "gradient"), edge)
        elif edge is not None:
            storage = linked(&view, alias(storage, &view), edge)
    cdef Array tensor = wrap(&view, storage, kept.tensor.readonly or kept.snapshot is not None)
    tensor.labels = kept.tensor.labels
    return tensor


cdef int preserve(Array result, Storage target) except -1:
    """Copy what the result's operation, or its JVP, saved of the memory that it will overwrite."""
    cdef Node node = <Node>result.storage.node
    cdef Saved kept
    cdef list pending = []
    cdef void* at = memory_of(target).last_saved
    while node is not None and node.kind == OPERATION and at and (<Saved>at).order >= node.order:
        pending.append(<Saved>at)
        at = (<Saved>at).older
    for kept in pending:
        set_apart(kept)
    return 0


cdef int set_apart(Saved kept) except -1:
    """Make it independent of later writes."""
    if is_stale(kept):
        kept.version = LOST
    elif kept.snapshot is None:
        take_snapshot(kept)
    if kept.root is not None:
        kept.root.preserved = True
    unlink(<void*>kept)
    return 0


cdef inline int protect_saved(Storage block) except -1:
    """Before a write. Each saved tensor is copied once, however many writes follow."""
    while block.last_saved and block.has_ndarray:
        set_apart_in_time(<Saved>block.last_saved, block)
    return 0


cdef int set_apart_in_time(Saved kept, Storage block) except -1:
    """A capture must not put off the copy if the write will not wait, or the graph is outside."""
    if not is_capturing():
        return set_apart(kept)
    if kept.order >= own_capture().first_node if is_tracing() else is_captured(block):
        return set_apart(kept)
    with Capture():
        set_apart(kept)
    return 0


cdef Storage exported(Storage storage, bint readonly):
    """What another library must hold while it uses the memory."""
    cdef Storage handle = alias(storage, NULL), block = handle.block
    if capturing:
        reveal(storage)
    if readonly:
        return handle
    handle.is_export, block.blank = True, 0
    block.exports += 1
    if not block.last_saved:
        return handle
    cdef list pending = []
    cdef void* at = block.last_saved
    while at and (<Saved>at).snapshot is None:  # all that are older have one too
        pending.append(<Saved>at)
        at = (<Saved>at).older
    for kept in reversed(pending):
        if is_stale(kept):
            (<Saved>kept).snapshot = (<Saved>kept).tensor  # which nothing will read
        elif (<Saved>kept).snapshot is None:
            take_snapshot(<Saved>kept)
    return handle


cdef int export_for_good(Storage storage, bint readonly) except -1:
    """For a consumer that never says when it is done."""
    exported(storage, readonly).is_export = False
    return 0


cdef Storage imported(object array, const View* view):
    """A storage on a NumPy array's memory. If that came from a tensor, it skips the go-betweens."""
    cdef PyObject* owner = <PyObject*>array
    while next_owner(owner):
        owner = next_owner(owner)
    if type(<object>owner) is not Storage:
        return borrow(array, host_device(), view)
    cdef Storage storage = alias(<Storage>owner, view)
    storage.holds = TENSOR
    return storage
