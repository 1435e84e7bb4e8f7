"""Batched memory, which is how `vmap` works.

Under `vmap` a tensor has the shape of one example, and its block of memory has a `Batch` that says
where the other examples lie. Views, writes and autograd work on one example's addresses, and know
nothing of this. The functions of launch.pxi put the batch axes back just before a kernel runs.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t

cdef enum:
    MAX_LEVELS = 16

cdef Setting open_levels = Setting("tensorx_vmap", ())  # the outermost first
LEVELS = open_levels
cdef int64_t levels_made = 0
cdef uint64_t next_address = 0


@cython.final
@cython.auto_pickle(False)
cdef class Level:
    """One call of `vmap`, over `size` examples. Its tensors can be used inside its `with` block.

    With `shares_effects`, draws and writes to outer tensors happen once, for all examples.
    """

    def __cinit__(self, int64_t size, bint shares_effects=False):
        global levels_made
        levels_made += 1
        self.size, self.order, self.shares_effects = size, levels_made, shares_effects

    def __enter__(self):
        self.mode = Override({open_levels: (*value_of(open_levels), self)})
        self.mode.__enter__()
        self.users += 1
        return self

    def __exit__(self, *_error):
        self.users -= 1
        mode, self.mode, self.unmapped = self.mode, None, None
        if mode is not None:
            mode.__exit__()


@cython.final
@cython.no_gc
@cython.freelist(16)
@cython.auto_pickle(False)
cdef class Batch:
    pass


cdef struct Batching:
    # The levels of a launch's operands, the outermost first. The operands keep them alive.
    int count
    void* levels[MAX_LEVELS]


cdef Storage memory_under(Storage block):
    while block.batch is not None:
        block = block.batch.parent
    return block


cdef bint has_level(Storage storage, Level level) noexcept:
    cdef Storage block = block_of(storage)
    while block.batch is not None and block.batch.level is not level:
        block = block.batch.parent
    return block.batch is not None


cdef int add_levels(Batching* batching, Storage storage, bint any_time=False) except -1:
    cdef Storage block = storage.block if storage is not None else None
    cdef Level level
    cdef int i, at
    while block is not None and block.batch is not None:
        level, block, at = block.batch.level, block.batch.parent, 0
        if not level.users and not any_time:
            raise RuntimeError("vmap: a batched tensor is used after its vmap; return it instead")
        while at < batching.count and (<Level>batching.levels[at]).order < level.order:
            at += 1
        if at < batching.count and batching.levels[at] == <void*>level:
            continue
        if batching.count == MAX_LEVELS:
            raise ValueError(f"vmap: at most {MAX_LEVELS} can be nested")
        for i in range(batching.count, at, -1):
            batching.levels[i] = batching.levels[i - 1]
        batching.levels[at] = <void*>level
        batching.count += 1
    return 0


cdef tuple levels_in(Storage storage):
    cdef Batching batching
    cdef int i
    batching.count = 0
    add_levels(&batching, storage)
    return tuple([<Level>batching.levels[i] for i in range(batching.count)])


cdef int expand(View* view, Storage storage, const Batching* batching) except -1:
    """Give a view its true address, and a leading axis for each level. A constant repeats."""
    cdef int axis, count = batching.count
    if view.ndim + count > MAX_RANK:
        raise ValueError(f"vmap: with its batch axes, a tensor has at most {MAX_RANK} dimensions")
    for axis in range(view.ndim - 1, -1, -1):
        view.shape[axis + count], view.strides[axis + count] = view.shape[axis], view.strides[axis]
    for axis in range(count):
        view.shape[axis], view.strides[axis] = (<Level>batching.levels[axis]).size, 0
    view.ndim += count
    cdef Storage block = storage.block if storage is not None else None
    while block is not None and block.batch is not None:
        if block.batch.stride % itemsize(real_part(view.dtype)):
            raise ValueError("vmap: the examples of this view are not aligned; copy() it first")
        for axis in range(count):
            if batching.levels[axis] == <void*>block.batch.level:
                view.strides[axis] += block.batch.stride
        view.data += block.batch.offset
        block = block.batch.parent
    return 0


cdef void link(Storage block, Storage parent, Level level, int64_t offset, int64_t stride) noexcept:
    cdef Batch batch = Batch.__new__(Batch)
    batch.parent, batch.level, batch.offset, batch.stride = parent, level, offset, stride
    block.batch = batch


cdef int promote_to_batch(
    Storage target, const View* view, const Batching* batching, bint overwrites, str operation
) except -1:
    """Give the target memory for each example of the levels that it lacks.

    Each example starts with the old contents, unless there are none yet, or the caller
    `overwrites` the view and that is all of them.
    """
    cdef View views[2]
    cdef Level level
    cdef Storage memory = alias(target, NULL).block, larger
    cdef int64_t stride, covered = size_of(view) * itemsize(view.dtype)
    cdef int i
    while memory.batch is not None:
        covered, memory = covered * memory.batch.level.size, memory.batch.parent
    overwrites = overwrites and covered == memory.nbytes or memory.blank
    for i in range(batching.count - 1, -1, -1):
        level = <Level>batching.levels[i]
        if has_level(target, level):
            continue
        if memory.born < level.order or is_exposed(memory):
            refuse_outer_write(memory, level, operation)
        if is_tracing():
            own_capture().note_resize(memory)
        stride = memory.nbytes + (-memory.nbytes & (itemsize(view.dtype) - 1))
        views[0].dtype, views[0].ndim = UINT8, 0
        append_axis(&views[0], level.size, 0)
        append_axis(&views[0], stride, 0)
        larger = alias(allocate(&views[0], memory.device, operation), NULL).block
        if not overwrites and size_of(&views[0]):
            views[0].shape[1] = memory.nbytes
            copy_view(&views[1], &views[0])
            views[1].data, views[1].strides[0] = memory.start, 0
            backend_for(NULL, larger, memory).map(COPY, UINT8, views, 2)
        larger.born, larger.version, larger.serial = memory.born, memory.version, memory.serial
        larger.has_ndarray = memory.has_ndarray
        link(memory, larger, level, larger.start - memory.start, stride)
        memory = larger
    return 0


cdef int batch_like(Storage target, const View* view, list tensors, str operation) except -1:
    """Batch a new result that will be written in parts at once, while nothing has to be kept."""
    cdef Batching batching
    batching.count = 0
    for x in tensors:
        add_levels(&batching, (<Array>x).storage)
    if batching.count and size_of(view):
        promote_to_batch(target, view, &batching, True, operation)
    return 0


cdef int refuse_outer_write(Storage memory, Level level, str operation) except -1:
    what = "a tensor from outside the function"
    for name, value in () if level.unmapped is None else level.unmapped():
        if isinstance(value, Array) and memory_of((<Array>value).storage) is memory:
            what = f"{name}, which is not mapped"
    raise RuntimeError(
        f"vmap: {operation} would write to {what}, once for each example; map it with in_axes, "
        "write to a copy() that the function makes, or return the values"
    )


cdef int check_own_write(Storage storage, str operation) except -1:
    """Refuse a write that a loop over the examples would make several times."""
    cdef Level level
    cdef Storage memory = memory_of(storage)
    for level in <tuple>value_of(open_levels):
        if not level.shares_effects and not has_level(storage, level):
            if memory.born < level.order or memory.owner is not None and is_exposed(memory):
                refuse_outer_write(memory, level, operation)
    return 0


cdef inline int note_write(Storage storage, str operation) except -1:
    """Call this before any write to a tensor that already exists."""
    cdef Storage memory = memory_of(storage)
    if open_levels.open_blocks:
        check_own_write(storage, operation)
    protect_saved(memory)
    memory.blank >>= 1
    memory.was_changed = True
    memory.version += storage.block is not None  # or else nothing of it is saved
    return 0


cdef int refuse_batched() except -1:
    raise ValueUnknown(
        "vmap: a batched tensor has a value for each example, so Python cannot branch on it or "
        "convert it; choose with tensorx.where, join with tensorx.stack, or return the tensor"
    )


cdef Storage example_of(View* view, Storage parent, Level level, int64_t stride):
    """A storage for the view, which is the first example, at addresses that no memory has.

    So it is never mistaken for an unbatched view of the same elements.
    """
    global next_address
    cdef Reach span = reach(view) if size_of(view) else Reach(view.data, view.data)
    cdef uint64_t start = (1ULL << 62) + (next_address & ((1ULL << 61) - 1))
    cdef int64_t offset = <int64_t>span.low - <int64_t>(start + (<uint64_t>span.low & 1023))
    next_address += (span.high - span.low + 2048) & ~1023
    view.data -= offset
    cdef Storage storage = borrow(None, parent.device, view)
    alias(storage, NULL)
    link(storage.block, parent, level, offset, stride)
    return storage


cdef Storage enter_level(View* view, Storage storage, Level level):
    """Turn the view's first axis into the batch axis of a level."""
    cdef int64_t stride = view.strides[0]
    cdef int axis
    view.ndim -= 1
    for axis in range(view.ndim):
        view.shape[axis], view.strides[axis] = view.shape[axis + 1], view.strides[axis + 1]
    return example_of(view, alias(storage, NULL).block, level, stride)


cdef Storage leave_level(View* view, Storage storage, Level level):
    """Undo `enter_level`. Memory that lacks the level repeats along the new axis."""
    cdef Batch batch
    cdef list kept = []
    if view.ndim == MAX_RANK:
        raise ValueError(f"vmap: a tensor has at most {MAX_RANK} dimensions")
    insert_axis(view, 0)
    view.shape[0] = level.size
    storage = alias(storage, NULL).block
    while has_level(storage, level):
        batch = block_of(storage).batch
        view.data, storage = view.data + batch.offset, batch.parent
        if batch.level is level:
            view.strides[0] += batch.stride
        else:
            kept.append(batch)
    storage = handle_on(storage, view)
    for batch in reversed(kept):
        storage = example_of(view, storage.block, batch.level, batch.stride)
    return storage


cdef Storage leave_levels(View* view, Storage storage, Batching* batching, bint any_time=False):
    """Describe all examples of a view, and note which levels its leading axes stand for."""
    batching.count = 0
    if not is_batched(storage):
        return storage
    add_levels(batching, storage, any_time)
    expand(view, storage, batching)
    return handle_on(memory_of(storage), view)


cdef Storage enter_levels(View* view, Storage storage, const Batching* batching):
    cdef int i
    for i in range(batching.count):
        storage = enter_level(view, storage, <Level>batching.levels[i])
    return storage


cdef Array crossed(Array x, Level level, Kind kind):
    cdef View view
    cdef Storage storage = get_view(x, &view)
    cdef Node edge = edge_at(&view, storage)
    cdef bint readonly = x.readonly
    if kind == UNBATCH:
        readonly |= not has_level(storage, level)
        storage = leave_level(&view, storage, level)
    elif view.ndim == 0 or view.shape[0] != level.size:
        raise ValueError(f"vmap: the shape {shape_of(&view)} does not hold {level.size} examples")
    else:
        storage = enter_level(&view, storage, level)
    if edge is not None:
        if overlapping_axis(&view) >= 0 or is_spread_out(&view):
            storage, readonly = copy_to_new(&view, storage, view.dtype, "vmap"), False
        node = new_node(kind, &view, storage.device, (edge,))
        node.detail = level
        if kind == UNBATCH and node.levels is not None:
            node.levels = tuple([each for each in node.levels if each is not level]) or None
        elif kind == BATCH:
            node.levels = union(node.levels, (level,))
        attach(node, storage)
    return wrap(&view, storage, readonly)


cpdef Array batched(Array x, Level level):
    """Return x without its first axis, as a batched tensor on the same memory."""
    return crossed(<Array?>x, <Level?>level, BATCH)


cpdef Array unbatched(Array x, Level level):
    """Return the examples of x along a new first axis, on the same memory."""
    return crossed(<Array?>x, <Level?>level, UNBATCH)


def batched_argument(Array x not None, Level level not None, bint writes_back=False):
    """Return `batched`. The history of x cannot follow a write to that, unless it `writes_back`."""
    cdef Array example = batched(x, level)
    cdef bint is_guarded = x.storage.node is not None and (<Node>x.storage.node).guarded
    example.storage.hides_history = not writes_back or is_guarded or x.storage.hides_history
    return example


def is_outer(Array x not None, Level level not None):
    """Return whether the memory of x is older than the level."""
    return memory_of(x.storage).born < level.order


def memory_id(Array x not None):
    return id(memory_of(x.storage))


def across_batch(Array x not None):
    """Return all examples of a batched x, for a decision that must hold for each; or else x."""
    cdef View view
    cdef Batching batching
    cdef Storage storage = get_view(x, &view)
    if not is_batched(storage):
        return x
    return wrap(&view, leave_levels(&view, storage, &batching, True), True)


def batch_levels(*values):
    """Return the levels at which any of the values is batched, the outermost first."""
    cdef tuple found = ()
    for value in values:
        if isinstance(value, Array) and is_batched((<Array>value).storage):
            found = union(found, levels_in((<Array>value).storage))
    return found


def current_levels():
    """Return the levels whose functions this thread or task is running, the outermost first."""
    return value_of(open_levels)
