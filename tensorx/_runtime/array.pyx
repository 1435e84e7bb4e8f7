"""Storage, and the strided window on it that every tensor is."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject, PyTypeObject

from .backend cimport COPY
from .device cimport host_device
from .dtypes cimport BOOL, COMPLEX, FLOAT32, category, dtype_of, itemsize
from .layout cimport RANK_ROOM, checked_bytes, copy_view, magnitude, shape_of


cdef extern from "_runtime/instances.h":
    void use_native_instances(PyTypeObject*)


@cython.final
@cython.no_gc
@cython.freelist(64)
@cython.auto_pickle(False)
cdef class Storage:
    """A block of a device's memory, or a hold on the owner of someone else's."""

    def __dealloc__(self):
        if self.data:
            self.device.backend.release(self.data, self.nbytes)


cdef Storage nothing = None
cdef type tensor_class = None


@cython.no_gc
@cython.auto_pickle(False)
cdef class Array:
    def __cinit__(self):
        # Valid and empty, so that even an object made by __new__ alone is safe to use.
        self.storage, self.dims, self.rank, self.code = nothing, self.inline_dims, 1, FLOAT32
        self.data = <char*>self.inline_dims

    def __dealloc__(self):
        if self.dims != self.inline_dims:
            PyMem_Free(self.dims)


def set_tensor_class(type cls not None):
    """Name the subclass of Array that results are made of."""
    global tensor_class, nothing
    if tensor_class is not None or not issubclass(cls, Array):
        raise TypeError("the tensor class is set once, to a subclass of Array")
    use_native_instances(<PyTypeObject*>cls)
    tensor_class, nothing = cls, borrow(None, host_device())


cdef Storage allocate(
    View* view, Device device, str operation, const int* order=NULL, bint zeroed=False
):
    """Give memory and strides to a view that has a shape and a dtype.

    `order` lists the axes from the outermost; null means row-major.
    """
    cdef int64_t nbytes = checked_bytes(view, operation), stride = itemsize(view.dtype)
    cdef int i, axis
    cdef Storage storage = Storage.__new__(Storage)
    for i in range(view.ndim - 1, -1, -1):
        axis = order[i] if order else i
        view.strides[axis] = stride
        stride *= view.shape[axis] or 1
    storage.device, storage.nbytes = device, nbytes
    try:
        view.data = storage.data = device.backend.allocate(nbytes, zeroed)
    except MemoryError:
        raise MemoryError(
            f"{operation}: cannot allocate {nbytes:,} bytes on {device} "
            f"for the shape {shape_of(view)} of {dtype_of(view.dtype)}"
        ) from None
    return storage


cdef Storage borrow(object owner, Device device):
    cdef Storage storage = Storage.__new__(Storage)
    storage.owner, storage.device = owner, device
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
    array.readonly = readonly
    array.storage = storage  # last: releasing the old one may run its owner's finaliser
    return 0


cdef Array wrap(const View* view, Storage storage, bint readonly=False):
    cdef Array array = <Array>(<PyTypeObject*>Array).tp_new(tensor_class, <PyObject*>(), NULL)
    assign_view(array, view, storage, readonly)
    return array


cdef bint find_order(int* order, const View* views, int count) noexcept:
    """Find the order of axes in memory that the unrepeated views share, if not row-major."""
    cdef const View* view
    cdef bint found = False
    cdef int i
    for i in range(count):
        view = &views[i]
        if repeats(view):
            continue
        if descends(view, NULL):
            return False
        if not found:
            sort_axes(order, view)
            found = True
        elif not descends(view, order):
            return False
    return found


cdef inline bint repeats(const View* view) noexcept:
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
    storage.device.backend.map(COPY, dtype, views, 2)
    copy_view(view, &views[0])
    return result
