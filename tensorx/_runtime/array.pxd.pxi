cimport cython
from libc.stdint cimport int64_t

cdef enum:
    INLINE_RANK = 4

cdef enum:  # what a storage holds. A 0-d tensor on any but the first is a scalar.
    TENSOR
    RESULT  # of an operation
    ELEMENT  # copied from a tensor, which a write cannot reach, so it is read-only
    PROMOTED  # the result of `element += y` in a higher kind, which must not be stored back


@cython.final
cdef class Level:
    cdef readonly int64_t size, order
    cdef readonly bint shares_effects
    cdef public object unmapped  # gives the names and values of the arguments, for an error
    cdef int users  # its own call, and the backward passes that run through that
    cdef object mode


@cython.final
@cython.no_gc
cdef class Batch:
    # Example i of the element at an address lies in the parent, offset + i * stride beyond it.
    cdef Level level
    cdef Storage parent  # a block, which may be batched in turn
    cdef int64_t offset, stride


@cython.no_gc
cdef class Storage:
    cdef char* data  # null if the memory is the owner's or the block's
    cdef char* start
    cdef int64_t nbytes
    cdef Device device
    cdef object owner
    cdef Storage block  # which holds the memory, once it has an alias
    cdef unsigned char blank  # 2 for memory that nothing has written, and 1 from the first write
    cdef Batch batch  # of a block under vmap
    cdef int64_t born  # the order of the newest level of vmap when the memory was made
    cdef int64_t version  # of a block: counts the writes
    cdef int64_t serial  # of a block: tells it from all others, once `checkpoint` has asked
    cdef object node  # its history, if it requires a gradient
    cdef bint hides_history  # that the memory has, because this view was made under no_grad
    cdef unsigned char holds
    cdef bint is_constant  # of a block: nothing writes to it, so a trace need not be given it
    cdef bint is_reserved  # of a block: it has addresses but no memory, so a capture must hold it
    cdef bint was_changed  # of a block: whether anything was written to it after it was made
    cdef bint has_ndarray  # of a block: whether one was ever made on it; see `protect_saved`
    cdef bint is_export  # through which another library can write
    cdef int64_t exports  # of a block: how many of those there are
    cdef void* last_saved  # of a block: the newest of the tensors on it that a gradient needs


@cython.no_gc
cdef class Array:
    cdef char* data
    cdef Storage storage
    cdef int64_t* dims  # the shape, then the strides
    cdef int64_t inline_dims[2 * INLINE_RANK]
    cdef int rank
    cdef unsigned char code
    cdef bint readonly
    cdef bint closed
    cdef void* region  # the Region that will close it, if any
    cdef Py_ssize_t slot  # its place among that one's members
    cdef object gradient
    cdef dict hooks  # of a leaf, which keeps them while it is frozen
    cdef tuple labels  # the names of its axes, if it has any
    cdef object parent  # of an ndarray that is a view of another
    cdef object __weakref__


@cython.final
@cython.no_gc
cdef class Region:
    cdef void** members
    cdef Py_ssize_t count, capacity
    cdef Region outer
    cdef void* context  # of the thread or task that entered it
    cdef bint is_open

cdef type tensor_class  # the subclass of Array that results are made of
cdef type ndarray_class  # its subclass with NumPy's meanings; None until that is imported

cdef Storage allocate(
    View* view, Device device, str operation, const int* order=*, bint zeroed=*, bint fusable=*
)
cdef Storage borrow(object owner, Device device, const View* view)
cdef Storage alias(Storage storage, const View* view)
cdef void release_later(list held) noexcept
cdef Array new_scalar(int dtype, unsigned char holds)
cdef int assign_view(Array array, const View* view, Storage storage, bint readonly) except -1
cdef Array new_array(const View* view, Storage storage, bint readonly)
cdef Array new_frame(const View* view)
cdef Array wrap(const View* view, Storage storage, bint readonly=*)
cdef Storage copy_to_new(View* view, Storage storage, int dtype, str operation, bint keep_order=*)
cdef Storage make_contiguous(View* view, Storage storage, str operation)
cdef bint find_order(int* order, const View* views, int count) noexcept
cdef void sort_axes(int* order, const View* view) noexcept
cdef int check_cast(int source, int target, str operation) except -1
cdef int close_array(void* array) except -1
cdef void leave_scope(Array array) noexcept
cdef int refuse_closed() except -1
cdef int refuse_batched() except -1
cdef Storage memory_under(Storage block)


cdef inline bint is_scalar(Array array) noexcept:
    return array.rank == 0 and array.storage.holds != TENSOR


cdef inline Storage block_of(Storage storage):
    return storage if storage.block is None else storage.block


cdef inline bint is_batched(Storage storage) noexcept:
    return storage is not None and storage.block is not None and storage.block.batch is not None


cdef inline Storage memory_of(Storage storage):
    """The block that holds the elements, of all examples if the storage is batched."""
    return memory_under(storage.block) if is_batched(storage) else block_of(storage)


cdef inline int check_open(Array array) except -1:
    return refuse_closed() if array.closed else 0


cdef inline Storage get_view(Array array, View* view):
    """Describe `array`. Hold the result while the view is in use: another thread may rebind it."""
    cdef int axis
    check_open(array)
    view.data, view.dtype, view.ndim = array.data, array.code, array.rank
    for axis in range(array.rank):
        view.shape[axis] = array.dims[axis]
        view.strides[axis] = array.dims[array.rank + axis]
    return array.storage
