"""The commonest views: a key of integers, slices, None and `...`, on a plain tensor, in one pass.

As in scalar_path.pxi, whatever is at all unusual is declined, and left to the general path.
"""

from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport INT64_MIN, int64_t


cdef inline bint clip_bound(PyObject* bound, int64_t size, int64_t* value) noexcept:
    """Read an end of a slice that runs forwards. None leaves `value` as it is."""
    if <object>bound is None:
        return True
    if not read_position(<object>bound, value):
        return False
    value[0] = max(value[0] + size, 0) if value[0] < 0 else min(value[0], size)
    return True


cdef inline bint select_basic(View* part, Array array, object key) noexcept:
    """Describe the part, which has at most INLINE_RANK axes. With none, it is an element."""
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = &lone
    cdef PySliceObject* bounds
    cdef Py_ssize_t axis, count = 1
    cdef int64_t start, stop, size, stride
    cdef char* address = array.data
    cdef int rank = array.rank
    if type(key) is tuple:
        items, count = tuple_items(<PyObject*>key), len(<tuple>key)
    if count > rank:
        return select_freely(part, array, items, count)
    if rank == 0:
        return False
    part.ndim = 0
    for axis in range(count):
        size, stride = array.dims[axis], array.dims[rank + axis]
        if type(<object>items[axis]) is slice:
            bounds, start, stop = <PySliceObject*>items[axis], 0, size
            if <object>bounds.step is not None:
                return select_freely(part, array, items, count)
            if not clip_bound(bounds.start, size, &start):
                return False
            if not clip_bound(bounds.stop, size, &stop):
                return False
            append_axis(part, max(stop - start, 0), stride)
            address += start * stride if stop > start else 0
        elif read_position(<object>items[axis], &start) and -size <= start < size:
            address += (start + size if start < 0 else start) * stride
        elif <object>items[axis] is None or <object>items[axis] is Ellipsis:
            return select_freely(part, array, items, count)
        else:
            return False
    for axis in range(count, rank):
        append_axis(part, array.dims[axis], array.dims[rank + axis])
    part.data, part.dtype = address, array.code
    if part.ndim == 0:
        return is_plain(array)
    return part.ndim <= INLINE_RANK and is_ordinary(array) and not is_tracing()


cdef inline bint append_slice(
    View* part, const PySliceObject* bounds, int64_t size, int64_t stride
) noexcept:
    cdef int64_t step = 1
    if <object>bounds.step is not None and not read_position(<object>bounds.step, &step):
        return False
    if step == 0 or step == INT64_MIN:
        return False
    cdef int64_t start = 0 if step > 0 else size, stop = size if step > 0 else INT64_MIN
    if <object>bounds.start is not None and not read_position(<object>bounds.start, &start):
        return False
    if <object>bounds.stop is not None and not read_position(<object>bounds.stop, &stop):
        return False
    cdef Py_ssize_t first = start, end = stop
    cdef Py_ssize_t length = PySlice_AdjustIndices(size, &first, &end, step)
    append_axis(part, length, stride * step if length > 1 else stride)
    part.data += first * stride if length else 0
    return True


cdef bint select_freely(View* part, Array array, PyObject** items, Py_ssize_t count) noexcept:
    """`select_basic` for a key with a step, None or `...`, kept apart from the commonest keys."""
    cdef int rank = array.rank, axis = 0, added = 0, ellipses = 0, _each
    cdef int64_t position, size, stride
    cdef Py_ssize_t i
    if not 0 < rank <= INLINE_RANK or count > 2 * INLINE_RANK:
        return False
    for i in range(count):
        added += <object>items[i] is None
        ellipses += <object>items[i] is Ellipsis
    cdef int unnamed = rank - (count - added - ellipses)
    if unnamed < 0 or ellipses > 1:
        return False
    part.data, part.dtype, part.ndim = array.data, array.code, 0
    for i in range(count + (not ellipses)):
        if i == count or <object>items[i] is Ellipsis:
            for _each in range(unnamed):
                append_axis(part, array.dims[axis], array.dims[rank + axis])
                axis += 1
        elif <object>items[i] is None:
            append_axis(part, 1, 0)
        else:
            size, stride = array.dims[axis], array.dims[rank + axis]
            axis += 1
            if type(<object>items[i]) is slice:
                if not append_slice(part, <PySliceObject*>items[i], size, stride):
                    return False
            elif read_position(<object>items[i], &position) and -size <= position < size:
                part.data += (position + size if position < 0 else position) * stride
            else:
                return False
    return 0 < part.ndim <= INLINE_RANK and is_plain(array)  # `x[i, ...]` is not an element


cdef inline Array basic_view(Array array, const View* part, type kind):
    """What `wrap` gives for such a part, in that class."""
    cdef Array view = <Array>(<PyTypeObject*>Array).tp_new(kind, <PyObject*>(), NULL)
    cdef int axis
    for axis in range(part.ndim):
        view.dims[axis], view.dims[part.ndim + axis] = part.shape[axis], part.strides[axis]
    view.data, view.code, view.rank = part.data, part.dtype, part.ndim
    view.storage, view.readonly = array.storage, array.readonly
    if open_regions:
        enrol(view, innermost(get_value(current_region)))
    return view


cdef inline bint is_that_view(const View* part, object value) noexcept:
    """As at the end of `x[key] += y`, when there is nothing left to write."""
    cdef int axis
    if not is_ordinary(value) or (<Array>value).data != part.data:
        return False
    if (<Array>value).rank != part.ndim or (<Array>value).code != part.dtype:
        return False
    for axis in range(part.ndim):
        if (<Array>value).dims[axis] != part.shape[axis]:
            return False
        if (<Array>value).dims[part.ndim + axis] != part.strides[axis]:
            return False
    return True
