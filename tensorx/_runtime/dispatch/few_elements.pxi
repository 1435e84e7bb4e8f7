"""x[key] and x[key] = value for a short index or mask, without views or a back end.

As in scalar_path.pxi, whatever is at all unusual is declined, and left to the general path.
"""

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef extern from "_runtime/dispatch/few_elements.h" namespace "few":
    struct FewIndex "few::Index":
        const char* data
        int64_t stride, count, size, step

    struct FewMove "few::Move":
        char* indexed
        char* direct
        int64_t direct_step, block

    bint find_offsets(int64_t* offsets, FewIndex index)
    bint gather_blocks(char* to, const char* source, FewIndex index, int64_t block)
    void read_picked "few::move_picked<false>"(FewMove job, const int64_t* offsets, int64_t count)
    void write_picked "few::move_picked<true>"(FewMove job, const int64_t* offsets, int64_t count)


cdef enum:
    FEW_ELEMENTS = 1024
    FEW_OF_ONE_INDEX = 256  # of a tensor, to read, for which the general path has little to prepare
    FEW_BYTES = 1 << 14


cdef struct Positions:
    const char* data  # null for a list
    int64_t stride
    int dtype


cdef struct Picked:
    int axes  # that the key covers
    int rank  # of the index
    const int64_t* shape
    int64_t count
    int64_t offsets[FEW_ELEMENTS]  # bytes


cdef inline int64_t read_positions(Positions* found, Picked* picked, object item) noexcept:
    """The number of integers in a vector or a row-major matrix of them, or 0."""
    cdef const int64_t* dims
    if is_plain(item) and INT8 <= (<Array>item).code < UINT64:
        dims, found.data = (<Array>item).dims, (<Array>item).data
        found.dtype = (<Array>item).code
        if (<Array>item).rank == 1:
            found.stride = dims[1]
            return dims[0]
        if (<Array>item).rank == 2 and dims[2] == dims[1] * dims[3] and picked.axes == 1:
            found.stride, picked.rank, picked.shape = dims[3], 2, dims
            return dims[0] * dims[1]
    elif type(item) is list:
        found.data = NULL
        return len(<list>item)
    elif cnp.PyArray_CheckExact(item) and cnp.PyArray_NDIM(<cnp.ndarray>item) == 1:
        if cnp.PyArray_TYPE(<cnp.ndarray>item) == cnp.NPY_INT64:
            if cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray>item):
                found.data, found.dtype = <const char*>cnp.PyArray_DATA(<cnp.ndarray>item), INT64
                found.stride = cnp.PyArray_STRIDE(<cnp.ndarray>item, 0)
                return cnp.PyArray_DIM(<cnp.ndarray>item, 0)
    return 0


cdef inline bint pick_few(Picked* picked, Array array, object key) noexcept:
    """Find what the key names, if it has only integers and short vectors of them."""
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = &lone
    cdef Positions given
    cdef int axis
    cdef int64_t i, count, size, step, position = 0, corner = 0, earlier = 0
    picked.axes, picked.rank, picked.shape = 1, 1, &picked.count
    if type(key) is tuple:
        items, picked.axes = tuple_items(<PyObject*>key), min(len(<tuple>key), MAX_RANK + 1)
    if picked.axes > array.rank:
        return False
    for axis in range(picked.axes):
        size, step = array.dims[axis], array.dims[array.rank + axis]
        count = read_positions(&given, picked, <object>items[axis])
        if count == 0:
            if not read_position(<object>items[axis], &position) or not -size <= position < size:
                return False
            corner += (position + size * (position < 0)) * step
            continue
        if count > FEW_ELEMENTS or earlier and count != earlier:
            return False
        if given.data and given.dtype == INT64 and not earlier:  # the usual case, in a tighter loop
            if not find_offsets(
                picked.offsets, FewIndex(given.data, given.stride, count, size, step)
            ):
                return False
        else:
            for i in range(count):
                if given.data:
                    position = get_signed(given.data + i * given.stride, given.dtype)
                elif not read_position(<object>tuple_items(items[axis])[i], &position):
                    return False
                if not -size <= position < size:
                    return False
                position = (position + size * (position < 0)) * step
                picked.offsets[i] = picked.offsets[i] + position if earlier else position
        earlier = count
    picked.count = earlier
    for i in range(earlier if corner else 0):
        picked.offsets[i] += corner
    return earlier > 0 and is_plain(array)


cdef inline int64_t row_major_size(const int64_t* shape, const int64_t* strides, int rank) noexcept:
    """The number of elements, if they are few and evenly spaced in row-major order, or else 0."""
    cdef int64_t size = 1
    cdef int axis
    for axis in range(rank - 1, -1, -1):
        if not 0 < shape[axis] <= FEW_BYTES or size > FEW_BYTES:
            return 0
        if strides[axis] != size * strides[rank - 1]:
            return 0
        size *= shape[axis]
    return size


cdef inline int64_t block_after(Array array, int axes, int picked_rank) noexcept:
    """The bytes of the axes that follow so many, if they are few and row-major, or else 0."""
    cdef const int64_t* strides = array.dims + array.rank
    cdef int64_t block = itemsize(array.code)
    if axes == array.rank:
        return block
    if strides[array.rank - 1] != block or array.rank - axes + picked_rank > INLINE_RANK:
        return 0
    return block * row_major_size(array.dims + axes, strides + axes, array.rank - axes)


cdef inline Array new_picked(Array array, int axes, int rank, const int64_t* picked):
    """Room for a result that has the shape `picked` in place of the array's first axes."""
    cdef int64_t shape[INLINE_RANK]
    cdef int axis
    if axes == array.rank and rank == 1:
        return new_small(array.code, 1, picked)
    shape[0], shape[rank - 1] = picked[0], picked[rank - 1]
    for axis in range(axes, array.rank):
        shape[rank + axis - axes] = array.dims[axis]
    return new_small(array.code, rank + array.rank - axes, shape)


cdef inline Array get_few(Array array, object key):
    """None if the key is declined. Any axes after the key's must be one row-major block."""
    _held = array.storage
    return get_masked(array, key) if is_mask(key) else get_picked(array, key)


cdef Array get_picked(Array array, object key):
    cdef Picked picked
    cdef Positions given
    cdef FewIndex index
    cdef Array result
    cdef char* source = array.data
    cdef int64_t block
    picked.axes, picked.rank, picked.shape = 1, 1, &index.count
    index.count = read_positions(&given, &picked, key) if array.rank else 0
    if index.count and given.data and given.dtype == INT64:  # the usual case, in one pass
        block = block_after(array, 1, picked.rank)
        if index.count > (FEW_OF_ONE_INDEX if is_plain(key) else FEW_BYTES):
            return None
        if not 0 < block * index.count <= FEW_BYTES or not is_plain(array):
            return None
        index.data, index.stride = given.data, given.stride
        index.size, index.step = array.dims[0], array.dims[array.rank]
        result = new_picked(array, 1, picked.rank, picked.shape)
        return result if gather_blocks(result.data, source, index, block) else None
    if not pick_few(&picked, array, key):
        return None
    block = block_after(array, picked.axes, picked.rank)
    if not 0 < block * picked.count <= FEW_BYTES:
        return None
    result = new_picked(array, picked.axes, picked.rank, picked.shape)
    read_picked(FewMove(source, result.data, block, block), picked.offsets, picked.count)
    return result


cdef inline Array new_small(int dtype, int rank, const int64_t* shape):
    """What `allocate` and `wrap` give on the host outside a trace, without the cost of a view."""
    cdef Storage storage = Storage.__new__(Storage)
    cdef Array array = <Array>(<PyTypeObject*>Array).tp_new(tensor_class, <PyObject*>(), NULL)
    cdef int64_t nbytes = itemsize(dtype)
    cdef int axis
    for axis in range(rank - 1, -1, -1):
        array.dims[axis], array.dims[rank + axis] = shape[axis], nbytes
        nbytes *= shape[axis]
    storage.device, storage.nbytes, storage.born = host, nbytes, levels_made
    storage.data = storage.start = host.backend.allocate(nbytes, False)
    array.data, array.code, array.rank, array.storage = storage.data, dtype, rank, storage
    if open_regions:
        enrol(array, innermost(get_value(current_region)))
    return array


cdef inline bint copy_values(FewMove* job, int dtype, object value, int64_t count) noexcept:
    """Fill job.direct with one value or `count` of them, since they may be a view of the target."""
    cdef int64_t i
    job.direct_step = 0
    if not is_plain(value):
        return store_number(job.direct, dtype, value)
    if (<Array>value).code != dtype or (<Array>value).rank > 1:
        return False
    if (<Array>value).rank == 0:
        copy_element(job.direct, (<Array>value).data, dtype)
        return True
    if (<Array>value).dims[0] != count or not 0 < count * job.block <= FEW_BYTES:
        return False
    job.direct_step = job.block
    if (<Array>value).dims[1] == job.block:
        memcpy(job.direct, (<Array>value).data, count * job.block)
        return True
    for i in range(count):
        copy_element(
            job.direct + i * job.block, (<Array>value).data + i * (<Array>value).dims[1], dtype
        )
    return True


cdef bint set_few(Array array, object key, object value) except -1:
    """Return whether the value has been written."""
    cdef Picked picked
    cdef Chosen chosen
    cdef int64_t values[FEW_BYTES >> 3]
    cdef FewMove job = FewMove(array.data, <char*>values, 0, itemsize(array.code))
    if array.readonly or not array.rank:
        return False
    if pick_few(&picked, array, key):
        if picked.axes != array.rank or picked.rank != 1:
            return False
        if not copy_values(&job, array.code, value, picked.count):
            return False
        note_write(array.storage, "assignment")
        write_picked(job, picked.offsets, picked.count)
        return True
    if read_mask(&chosen, key, array) != array.rank or chosen.count > 2 * FEW_ELEMENTS:
        return False
    if not copy_values(&job, array.code, value, chosen.count):
        return False
    note_write(array.storage, "assignment")
    write_chosen(job, &chosen, array.dims[2 * array.rank - 1])
    return True
