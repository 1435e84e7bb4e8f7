"""Elementwise operations on small plain tensors of one dtype and shape, each seen as one row.

As in scalar_path.pxi, whatever is at all unusual is declined, and left to the general path.
"""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t

cdef enum:
    SHORT_ROW_ELEMENTS = 1 << 13


cdef inline bint see_as_row(View* row, Array x, Array model) noexcept:
    """Describe a tensor with no axes, or one that has the model's shape and is evenly spaced."""
    cdef int axis, rank = x.rank
    row.data = x.data
    if rank == 0:
        return True
    if rank != model.rank:
        return False
    row.strides[0] = x.dims[2 * rank - 1]
    if rank == 1:
        return x.dims[0] == model.dims[0]
    for axis in range(rank):
        if x.dims[axis] != model.dims[axis]:
            return False
    return row.strides[0] == itemsize(x.code) and row_major_size(x.dims, x.dims + rank, rank)


cdef inline bint read_row(View* row, Element* room, object value, Array model) except -1:
    if is_plain(value):
        return (<Array>value).code == row.dtype and see_as_row(row, <Array>value, model)
    row.data = <char*>room
    return store_number(row.data, row.dtype, value)


cdef inline bint can_overwrite(const View* out, const View* source) noexcept:
    if source.data == out.data and source.strides[0] == out.strides[0]:
        return itemsize(source.dtype) == itemsize(out.dtype)
    return not may_overlap(source, out)


cdef object apply_to_rows(Elementwise operation, object a, object b, int arity, object out):
    """None if it is declined. Our promotion and NumPy's agree on all that it takes."""
    cdef View views[3]
    cdef Element numbers[2]
    cdef PyObject* model = <PyObject*>(a if has_axes(a) or not isinstance(b, Array) else b)
    if not is_plain(<object>model) or (<Array>model).rank > INLINE_RANK or operation.guard:
        return None
    cdef int i, dtype = (<Array>model).code, rank = (<Array>model).rank
    cdef int functor = operation.row_functors[dtype]
    cdef int result = BOOL if COMPARES <= operation.rule <= TESTS else dtype
    cdef int64_t size = 1
    for i in range(rank):
        size *= (<Array>model).dims[i]
    if functor < 0 or not 0 < size <= SHORT_ROW_ELEMENTS:
        return None
    if operation.rule == COMPARES and dtype != FLOAT64 and not are_tensors(a, b):
        if category(dtype) != INTEGER:  # we compare with a number by value, and NumPy rounds it
            return None
    for i in range(arity + 1):
        views[i].dtype, views[i].ndim = dtype, 1
        views[i].shape[0], views[i].strides[0] = size, 0
    if not read_row(&views[1], &numbers[0], a, <Array>model):
        return None
    if arity == 2 and not read_row(&views[2], &numbers[1], b, <Array>model):
        return None
    views[0].dtype = result
    if not is_left_alone(views):
        return None
    # The storages are held, since another thread may rebind a tensor in `note_write` or the launch.
    _first, _second, target = storage_of(a), storage_of(b), storage_of(out)
    if out is None:
        out = new_small(result, rank, (<Array>model).dims) if rank else new_scalar(result, RESULT)
        views[0].data, views[0].strides[0] = (<Array>out).data, itemsize(result)
    else:
        if not is_plain(out) or (<Array>out).readonly or (<Array>out).code != result:
            return None
        if not rank or (<Array>out).rank != rank or not see_as_row(views, <Array>out, <Array>model):
            return None
        for i in range(1, arity + 1):
            if not can_overwrite(views, &views[i]):
                return None
        note_write(target, operation.name)
    host.backend.map(functor, dtype, views, arity + 1)
    return out


cdef inline bint are_tensors(object a, object b) noexcept:
    return isinstance(a, Array) and isinstance(b, Array)


cdef inline Storage storage_of(object value):
    return (<Array>value).storage if isinstance(value, Array) else None
