"""The commonest views: a key of integers and plain slices, on a plain tensor, in one pass.

As in scalar_path.pxi, whatever is at all unusual is declined, and left to the general path.
"""

from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport int64_t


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
    if count > rank or rank == 0:
        return False
    part.ndim = 0
    for axis in range(count):
        size, stride = array.dims[axis], array.dims[rank + axis]
        if type(<object>items[axis]) is slice:
            bounds, start, stop = <PySliceObject*>items[axis], 0, size
            if <object>bounds.step is not None or not clip_bound(bounds.start, size, &start):
                return False
            if not clip_bound(bounds.stop, size, &stop):
                return False
            append_axis(part, max(stop - start, 0), stride)
            address += start * stride if stop > start else 0
        elif read_position(<object>items[axis], &start) and -size <= start < size:
            address += (start + size if start < 0 else start) * stride
        else:
            return False
    for axis in range(count, rank):
        append_axis(part, array.dims[axis], array.dims[rank + axis])
    part.data, part.dtype = address, array.code
    if part.ndim == 0:
        return is_plain(array)
    return part.ndim <= INLINE_RANK and is_ordinary(array) and not is_tracing()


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
