"""The masks of few_elements.pxi, which are read into bits and counted in one pass."""

cimport numpy as cnp
from libc.stdint cimport int64_t


cdef extern from "_runtime/dispatch/few_elements.h" namespace "few":
    const int64_t LONGEST_MASK "few::kLongestMask"

    struct Chosen:
        int64_t count

    void read_flags(Chosen* chosen, const char* mask, int64_t size)
    void read_chosen "few::move_chosen<false>"(FewMove job, const Chosen* chosen, int64_t step)
    void write_chosen "few::move_chosen<true>"(FewMove job, const Chosen* chosen, int64_t step)
    void list_chosen(int64_t* to, const Chosen* chosen)


cdef inline bint is_mask(object key) noexcept:
    if cnp.PyArray_CheckExact(key):
        return cnp.PyArray_TYPE(<cnp.ndarray>key) == cnp.NPY_BOOL
    return has_axes(key) and (<Array>key).code == BOOL


cdef inline int read_mask(Chosen* chosen, object key, Array array) noexcept:
    """Return the rank of a short row-major mask that fits the array's first axes, or 0."""
    cdef const int64_t* shape
    cdef const int64_t* strides
    cdef const char* data
    cdef int axis, rank
    if not is_mask(key):
        return 0
    if is_plain(key):
        data, rank, shape = (<Array>key).data, (<Array>key).rank, (<Array>key).dims
        strides = shape + rank
    elif cnp.PyArray_CheckExact(key):
        data = <const char*>cnp.PyArray_DATA(<cnp.ndarray>key)
        rank = cnp.PyArray_NDIM(<cnp.ndarray>key)
        shape = <const int64_t*>cnp.PyArray_DIMS(<cnp.ndarray>key)
        strides = <const int64_t*>cnp.PyArray_STRIDES(<cnp.ndarray>key)
    else:
        return 0
    if not 0 < rank <= array.rank or strides[rank - 1] != 1 or not is_plain(array):
        return 0
    for axis in range(rank):
        if shape[axis] != array.dims[axis]:
            return 0
    cdef int64_t size = shape[0] if rank == 1 else row_major_size(shape, strides, rank)
    if not 0 < size <= LONGEST_MASK:
        return 0
    if rank > 1 and not row_major_size(shape, array.dims + array.rank, rank):
        return 0
    read_flags(chosen, data, size)
    return rank


cdef Array get_masked(Array array, object key):
    cdef Chosen chosen
    cdef int axes = read_mask(&chosen, key, array)
    cdef int64_t block = block_after(array, axes, 1) if axes else 0
    if not block or block * chosen.count > FEW_BYTES:
        return None
    cdef char* source = array.data
    cdef int64_t step = array.dims[array.rank + axes - 1]
    cdef Array result = new_picked(array, axes, 1, &chosen.count)
    if chosen.count:
        read_chosen(FewMove(source, result.data, block, block), &chosen, step)
    return result


cdef Array list_few(Array mask):
    """The row-major positions where a mask is true, or None if it is declined."""
    cdef Chosen chosen
    if not read_mask(&chosen, mask, mask) or chosen.count > FEW_ELEMENTS >> 1:
        return None
    cdef Array result = new_small(INT64, 1, &chosen.count)
    list_chosen(<int64_t*>result.data, &chosen)
    return result
