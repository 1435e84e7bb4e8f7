"""x[key] and x[key] = value for a key that names a few elements, without views or a back end.

As in scalar_path.pxi, whatever is at all unusual is declined, and left to the general path.
"""

cimport numpy as cnp
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    FEW_ELEMENTS = 512
    FEW_OF_ONE_INDEX = 128  # to read, for which the general path has little to prepare
    FEW_BYTES = 1 << 14


cdef struct Positions:
    const char* data  # null for a list
    int64_t stride
    bint narrow  # int32


cdef struct Picked:
    int axes  # that the key covers
    int rank  # of the index
    const int64_t* shape
    int64_t count
    int64_t offsets[FEW_ELEMENTS]  # bytes


cdef inline int64_t read_positions(Positions* found, Picked* picked, object item) noexcept:
    """The number of integers in a vector or a row-major matrix of them, or 0."""
    cdef const int64_t* dims
    if is_plain(item) and ((<Array>item).code == INT64 or (<Array>item).code == INT32):
        dims, found.data = (<Array>item).dims, (<Array>item).data
        found.narrow = (<Array>item).code == INT32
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
                found.data, found.narrow = <const char*>cnp.PyArray_DATA(<cnp.ndarray>item), False
                found.stride = cnp.PyArray_STRIDE(<cnp.ndarray>item, 0)
                return cnp.PyArray_DIM(<cnp.ndarray>item, 0)
    return 0


cdef inline bint pick_few(Picked* picked, Array array, object key, int64_t most) noexcept:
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
        if count > most or earlier and count != earlier:
            return False
        if given.data and not given.narrow and not earlier:  # the usual case, in a tighter loop
            for i in range(count):
                position = load_position(given.data + i * given.stride, False)
                position += size if position < 0 else 0
                if <uint64_t>position >= <uint64_t>size:
                    return False
                picked.offsets[i] = position * step
        else:
            for i in range(count):
                if given.data:
                    position = load_position(given.data + i * given.stride, given.narrow)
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


cdef inline int64_t load_position(const char* at, bint narrow) noexcept:
    cdef int64_t position = 0
    cdef int32_t half = 0
    if narrow:
        memcpy(&half, at, sizeof(half))
        return half
    memcpy(&position, at, sizeof(position))
    return position


cdef Array get_few(Array array, object key):
    """None if the key is declined. Any axes after the key's must be one row-major block."""
    cdef Picked picked
    if not pick_few(&picked, array, key, FEW_ELEMENTS if type(key) is tuple else FEW_OF_ONE_INDEX):
        return None
    cdef int axis, dtype = array.code, rank = picked.rank + array.rank - picked.axes
    cdef int64_t block = itemsize(dtype)
    cdef int64_t shape[INLINE_RANK]
    if rank > INLINE_RANK:
        return None
    for axis in range(array.rank - 1, picked.axes - 1, -1):
        if array.dims[array.rank + axis] != block or not 0 < array.dims[axis] <= FEW_BYTES // block:
            return None
        shape[rank - array.rank + axis] = array.dims[axis]
        block *= array.dims[axis]
    if block * picked.count > FEW_BYTES:
        return None
    shape[0], shape[picked.rank - 1] = picked.shape[0], picked.shape[picked.rank - 1]
    cdef const char* source = array.data
    _held = array.storage
    cdef Array result = new_small(dtype, rank, shape)
    if block == 4:
        copy_picked(result.data, source, &picked, 4)
    elif block == 8:
        copy_picked(result.data, source, &picked, 8)
    else:
        copy_picked(result.data, source, &picked, block)
    return result


cdef inline void copy_picked(
    char* to, const char* source, const Picked* picked, int64_t block
) noexcept:
    cdef int64_t i
    for i in range(picked.count):
        memcpy(to + i * block, source + picked.offsets[i], block)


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


cdef bint set_few(Array array, object key, object value) except -1:
    """Return whether the value has been written."""
    cdef Picked picked
    cdef Element values[FEW_ELEMENTS]  # a copy, since the value may be a view of the target
    cdef int64_t i, count = 1
    if array.readonly or not pick_few(&picked, array, key, FEW_ELEMENTS):
        return False
    if picked.axes != array.rank or picked.rank != 1:
        return False
    if is_plain(value) and (<Array>value).code == array.code and (<Array>value).rank == 0:
        copy_element(<char*>values, (<Array>value).data, array.code)
    elif is_plain(value) and (<Array>value).code == array.code and (<Array>value).rank == 1:
        count = (<Array>value).dims[0]
        if count != picked.count:
            return False
        for i in range(count):
            copy_element(
                <char*>&values[i], (<Array>value).data + i * (<Array>value).dims[1], array.code
            )
    elif not store_number(<char*>values, array.code, value):
        return False
    note_write(array.storage, "assignment")
    for i in range(picked.count):
        copy_element(array.data + picked.offsets[i], <char*>&values[i * (count > 1)], array.code)
    return True
