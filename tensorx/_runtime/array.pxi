"""Storage, the strided view of it that every tensor is, and how long that stays open."""

cimport cython
from cpython.contextvars cimport get_value
from cpython.mem cimport PyMem_Free, PyMem_Malloc, PyMem_Realloc
from cpython.object cimport PyObject, PyTypeObject

from contextlib import suppress
from contextvars import ContextVar


cdef extern from "_runtime/instances.h":
    void use_native_instances(PyTypeObject*, int (*recycle)(void*) noexcept)
    object PyObject_Init(PyObject*, PyTypeObject*)

cdef extern from *:
    "static void* current_context() { return PyThreadState_Get()->context; }"
    void* current_context()

cdef enum:
    SPARE_SCALARS = 8  # of each dtype

cdef void* spare[DTYPE_COUNT][SPARE_SCALARS]
cdef int spare_counts[DTYPE_COUNT]
cdef list doomed = []
cdef bint draining = False


cdef void release_later(list held) noexcept:
    """Empty the list, and release what it held without recursion.

    Graphs, and memory that has passed to and fro between libraries, make chains of any length.
    """
    global draining
    if doomed is None:  # at exit
        return
    doomed.extend(held)
    del held[:]
    if not draining:
        draining = True
        while doomed:
            doomed.pop()
        draining = False


@cython.final
@cython.no_gc
@cython.freelist(64)
@cython.auto_pickle(False)
cdef class Storage:
    """A block of a device's memory, or a hold on the owner of someone else's."""

    def __dealloc__(self):
        if self.data:
            if not (capturing and bequeath(self.device, self.data, self.nbytes)):
                self.device.backend.release(self.data, self.nbytes)
        elif self.is_export:
            self.block.exports -= 1
        elif self.owner is not None and (<PyObject*>self.owner).ob_refcnt == 1:
            if type(self.owner) is cnp.ndarray and not next_owner(<PyObject*>self.owner):
                return  # no chain of owners hangs from it
            held, self.owner = [self.owner], None
            release_later(held)

cdef Storage nothing = None
tensor_class = ndarray_class = None


@cython.no_gc
@cython.auto_pickle(False)
cdef class Array:
    def __cinit__(self):
        # Valid and empty, so that even an object made by __new__ alone is safe to use.
        self.storage, self.dims, self.rank, self.code = nothing, self.inline_dims, 1, FLOAT32
        self.data = <char*>self.inline_dims

    def __dealloc__(self):
        if self.region:
            withdraw(<void*>self)
        if self.dims != self.inline_dims:
            PyMem_Free(self.dims)
        while self.gradient is not None and (<PyObject*>self.gradient).ob_refcnt == 1:
            self.gradient = (<Array>self.gradient).gradient  # a chain, without recursion


cdef Storage allocate(
    View* view, Device device, str operation, const int* order=NULL, bint zeroed=False,
    bint fusable=False,
):
    """Give memory and strides to a view that has a shape and a dtype.

    `order` lists the axes from the outermost; null means row-major. A `fusable` result may be
    larger than memory if a capture records the launch that writes it.
    """
    cdef int64_t nbytes = checked_bytes(view, operation), stride = itemsize(view.dtype)
    cdef int i, axis
    cdef bint traced = is_tracing()
    cdef Storage storage = Storage.__new__(Storage)
    for i in range(view.ndim - 1, -1, -1):
        axis = order[i] if order else i
        view.strides[axis] = stride
        stride *= view.shape[axis] or 1
    storage.device, storage.nbytes, storage.born = device, nbytes, levels_made
    try:
        view.data = storage.data = storage.start = device.backend.allocate(
            nbytes, zeroed and not traced
        )
    except MemoryError:
        if fusable and is_capturing():
            with suppress(MemoryError):
                view.data = storage.data = storage.start = device.backend.reserve(nbytes)
                storage.is_reserved = True
        if not storage.is_reserved:
            raise MemoryError(
                f"{operation}: cannot allocate {nbytes:,} bytes on {device} "
                f"for the shape {shape_of(view)} of {dtype_of(view.dtype)}"
            ) from None
    if traced:
        own_capture().note_new(storage, view.dtype, zeroed)
    return storage


cdef Storage borrow(object owner, Device device, const View* view):
    cdef Storage storage = Storage.__new__(Storage)
    cdef Reach span
    storage.owner, storage.device, storage.born = owner, device, levels_made
    if view and size_of(view):
        span = reach(view)
        storage.start, storage.nbytes = span.low, span.high - span.low
        if owner is not None:
            note_constant(storage)
    return storage


cdef Storage alias(Storage storage, const View* view):
    """Another storage on the memory of `view`: it shares the count of writes, but no history."""
    cdef Storage other
    if storage.block is None:
        other = borrow(storage.owner, storage.device, NULL)
        other.data, other.nbytes, storage.block = storage.data, storage.nbytes, other
        other.start, other.born, other.blank = storage.start, storage.born, storage.blank
        other.is_reserved, storage.data = storage.is_reserved, <char*>NULL
        other.has_ndarray, storage.owner = storage.has_ndarray, None
    other = handle_on(storage.block, view)
    other.holds = storage.holds
    return other


cdef inline Storage handle_on(Storage block, const View* view):
    cdef Storage storage = borrow(None, block.device, view)
    storage.block = block
    return storage


cdef int assign_view(Array array, const View* view, Storage storage, bint readonly) except -1:
    cdef int axis
    cdef int64_t* dims = array.inline_dims
    if view.ndim > INLINE_RANK:
        dims = <int64_t*>PyMem_Malloc(2 * view.ndim * sizeof(int64_t))
        if not dims:
            raise MemoryError
    if array.dims != array.inline_dims:
        PyMem_Free(array.dims)
    for axis in range(view.ndim):
        dims[axis], dims[view.ndim + axis] = view.shape[axis], view.strides[axis]
    array.data, array.code, array.rank, array.dims = view.data, view.dtype, view.ndim, dims
    array.readonly = readonly or storage.holds == ELEMENT
    array.storage = storage  # last: releasing the old one may run its owner's finaliser
    return 0


cdef Array new_array(const View* view, Storage storage, bint readonly):
    """A tensor that no scope closes."""
    cdef Array array = <Array>(<PyTypeObject*>Array).tp_new(tensor_class, <PyObject*>(), NULL)
    assign_view(array, view, storage, readonly)
    return array


cdef Array new_frame(const View* view):
    """A layout alone, whose address must never be followed."""
    cdef Array frame = Array.__new__(Array)
    assign_view(frame, view, nothing, True)
    return frame


cdef Array wrap(const View* view, Storage storage, bint readonly=False):
    if storage.node is not None and not recording():
        storage = alias(storage, view)
        storage.hides_history = True
    cdef Array array = new_array(view, storage, readonly)
    if open_regions:
        enrol(array, innermost(get_value(current_region)))
    return array


cdef int recycle(void* array) noexcept:
    """Keep a dying scalar whole, with its storage and memory, if nothing else has a part in it."""
    cdef void* storage = <void*>(<Array>array).storage
    cdef int dtype = (<Array>array).code
    if (<Array>array).rank or (<PyObject*>storage).ob_refcnt != 1 or (<Array>array).region:
        return False
    if (<Storage>storage).data != (<Array>array).data or (<Storage>storage).device is not host:
        return False
    if (<Storage>storage).node is not None or (<Storage>storage).nbytes != itemsize(dtype):
        return False
    if (<Array>array).gradient is not None or spare_counts[dtype] == SPARE_SCALARS:
        return False
    if (<PyObject*>array).ob_type != <PyTypeObject*>tensor_class:
        return False
    if (<Array>array).hooks is not None or capturing:
        return False
    spare[dtype][spare_counts[dtype]] = array
    spare_counts[dtype] += 1
    return True


cdef Array new_scalar(int dtype, unsigned char holds):
    """What `allocate` and `wrap` give for a scalar on the host, without the cost of a view."""
    cdef Storage storage
    cdef Array array
    if spare_counts[dtype]:
        spare_counts[dtype] -= 1
        array = <Array>PyObject_Init(
            <PyObject*>spare[dtype][spare_counts[dtype]], <PyTypeObject*>tensor_class
        )
    else:
        storage = Storage.__new__(Storage)
        storage.device, storage.nbytes = host, itemsize(dtype)
        storage.data = storage.start = host.backend.allocate(storage.nbytes, False)
        array = <Array>(<PyTypeObject*>Array).tp_new(tensor_class, <PyObject*>(), NULL)
        array.data, array.code, array.rank, array.storage = storage.data, dtype, 0, storage
    array.storage.holds, array.readonly = holds, holds == ELEMENT
    array.storage.born, array.storage.blank = levels_made, 0
    if open_regions:
        enrol(array, innermost(get_value(current_region)))
    return array


def is_scalar_tensor(value):
    return isinstance(value, Array) and is_scalar(<Array>value)


def scalar_like(Array copy not None, original):
    """Return a new copy, which is a scalar if the original is one."""
    if is_scalar_tensor(original):
        copy.storage.holds = RESULT
    return copy


cdef int refuse_closed() except -1:
    raise RuntimeError(
        "the tensor was released, by close() or at the end of its scope or of a trace of jit"
    )

# These two take no reference, because a region's member may be in the middle of its destruction.
cdef int close_array(void* array) except -1:
    cdef Storage held = (<Array>array).storage  # so that no finaliser runs before the end
    if (<Array>array).region:
        withdraw(array)
    (<Array>array).closed, (<Array>array).readonly = True, False
    (<Array>array).storage = borrow(None, held.device, NULL)
    _gradient, (<Array>array).gradient = (<Array>array).gradient, None
    _hooks, (<Array>array).hooks = (<Array>array).hooks, None
    _parent, (<Array>array).parent = (<Array>array).parent, None
    return 0


cdef void leave_scope(Array array) noexcept:
    if array.region:
        withdraw(<void*>array)


def lasting(Array array not None):
    """Return the tensor, which no scope will now close."""
    leave_scope(array)
    return array


cdef void withdraw(void* array) noexcept:
    cdef void* region = (<Array>array).region
    (<Region>region).count -= 1
    cdef void* last = (<Region>region).members[(<Region>region).count]
    (<Region>region).members[(<Array>array).slot] = last
    (<Array>last).slot = (<Array>array).slot
    (<Array>array).region = NULL

cdef Py_ssize_t open_regions = 0  # in all threads; with none, making a tensor looks no further
cdef object current_region = ContextVar("tensorx_scope")


@cython.final
@cython.no_gc
@cython.auto_pickle(False)
cdef class Region:
    """The tensors that a scope will close. It does not keep them alive."""

    def enter(self):
        global open_regions
        if self.context:
            raise RuntimeError("scope: a scope is entered once; call tensorx.scope() again")
        self.outer = innermost(get_value(current_region))
        current_region.set(self)
        self.context, self.is_open = current_context(), True
        open_regions += 1

    def leave(self):
        global open_regions
        open_regions -= self.is_open
        self.is_open = False
        if get_value(current_region) is self:  # generators can leave in any order
            current_region.set(self.outer)
        while self.count:
            close_array(self.members[self.count - 1])

    def keep(self, list arrays not None):
        """Pass outwards those that belong to this region or to one within it."""
        cdef Region region
        if not self.is_open:
            raise RuntimeError("keep: the scope is not open; call keep inside its with block")
        for array in arrays:
            check_open(<Array?>array)
            region = <Region>(<Array>array).region if (<Array>array).region else None
            while region is not None and region is not self:
                region = region.outer
            if region is self:
                withdraw(<void*>array)
                enrol(<Array>array, innermost(self.outer))

    def __dealloc__(self):
        global open_regions
        open_regions -= self.is_open
        while self.count:
            withdraw(self.members[0])
        PyMem_Free(self.members)


cdef Region innermost(Region region):
    while region is not None and not region.is_open:
        region = region.outer
    # A new task inherits its maker's context variables, but its tensors are its own.
    return region if region is not None and region.context == current_context() else None


cdef int enrol(Array array, Region region) except -1:
    cdef void* grown
    if region is None:
        return 0
    if region.count == region.capacity:
        grown = PyMem_Realloc(region.members, (2 * region.count + 16) * sizeof(void*))
        if not grown:
            raise MemoryError
        region.members, region.capacity = <void**>grown, 2 * region.count + 16
    array.region, array.slot = <void*>region, region.count
    region.members[region.count] = <void*>array
    region.count += 1
    return 0


cdef bint find_order(int* order, const View* views, int count) noexcept:
    """Find the order of axes in memory that the unrepeated views share, if not row-major."""
    cdef const View* view
    cdef bint found = False
    cdef int i
    for i in range(count):
        view = &views[i]
        if has_repeats(view):
            continue
        if descends(view, NULL):
            return False
        if not found:
            sort_axes(order, view)
            found = True
        elif not descends(view, order):
            return False
    return found


cdef inline bint has_repeats(const View* view) noexcept:
    cdef int axis
    for axis in range(view.ndim):
        if view.strides[axis] == 0 and view.shape[axis] > 1:
            return True
    return False


cdef inline bint descends(const View* view, const int* order) noexcept:
    cdef int64_t inner = 0
    cdef int i, axis
    for i in range(view.ndim - 1, -1, -1):
        axis = order[i] if order else i
        if view.shape[axis] > 1:
            if magnitude(view.strides[axis]) < inner:
                return False
            inner = magnitude(view.strides[axis])
    return True


cdef void sort_axes(int* order, const View* view) noexcept:
    cdef int axis, at
    for axis in range(view.ndim):
        at = axis
        while at and magnitude(view.strides[order[at - 1]]) < magnitude(view.strides[axis]):
            order[at] = order[at - 1]
            at -= 1
        order[at] = axis


cdef int check_cast(int source, int target, str operation) except -1:
    if category(source) == COMPLEX and category(target) != COMPLEX and target != BOOL:
        raise TypeError(
            f"{operation}: {dtype_of(source)} into {dtype_of(target)} would lose the imaginary "
            "part; take real() or abs() first"
        )
    return 0


cdef Storage copy_to_new(
    View* view, Storage storage, int dtype, str operation, bint keep_order=False
):
    """Copy the elements into new memory of that dtype, which `view` then describes."""
    cdef View views[2]
    cdef int order[RANK_ROOM]
    check_cast(view.dtype, dtype, operation)
    copy_view(&views[0], view)
    copy_view(&views[1], view)
    views[0].dtype = dtype
    keep_order = keep_order and find_order(order, view, 1)
    result = allocate(&views[0], storage.device, operation, <int*>order if keep_order else NULL)
    launch_copy(operation, views, result, storage)
    copy_view(view, &views[0])
    return result


cdef Storage make_contiguous(View* view, Storage storage, str operation):
    return storage if is_contiguous(view) else copy_to_new(view, storage, view.dtype, operation)
