"""Tensors of indices: reading them, checking them, and finding them in a mask."""

from libc.stdint cimport INT64_MAX, int64_t

from functools import partial

cdef int MAX = kernel_id("max")
cdef Elementwise MINIMUM = Elementwise("index", functor="minimum")
cdef Elementwise QUOTIENT = Elementwise("index", functor="floor_divide")
cdef Elementwise LESS_MULTIPLE = Elementwise("index", functor="subtract_scaled")


cdef Array read_index(object value, Device device, str operation, type error):
    """Integers or bools as a tensor. An empty list counts as integers."""
    cdef View view
    if isinstance(value, Array):
        return operand(value, operation, device)
    try:
        index = operand(value, operation, device)
    except OverflowError:
        raise IndexError(f"{operation}: an index is out of range for any tensor") from None
    except TypeError as problem:
        raise error(str(problem)) from None
    storage = get_view(index, &view)
    if size_of(&view) == 0 and not hasattr(value, "dtype"):
        return wrap(&view, copy_to_new(&view, storage, INT64, operation))
    return index


cdef Array as_int64(Array index, str operation, type error):
    cdef View view
    if index.code == INT64:
        return index
    if category(index.code) != INTEGER:
        raise error(f"{operation}: indices must be integers, not {dtype_of(index.code)}")
    if index.code == UINT64:  # or the largest would wrap, and count from the end
        index = MINIMUM.binary(index, INT64_MAX, None)
    return wrap(&view, copy_to_new(&view, get_view(index, &view), INT64, operation))


def as_indices(value, Device device not None, str operation):
    return as_int64(read_index(value, device, operation, TypeError), operation, TypeError)


cdef int check_range(Array index, int64_t size, int axis, str operation) except -1:
    cdef View view
    cdef Storage storage = get_view(index, &view)
    cdef int i
    if size_of(&view) == 0:
        return 0
    for i in range(view.ndim):
        if view.strides[i] == 0:
            view.shape[i] = 1
    if is_traced(storage):
        index = wrap(&view, storage)
        refuse_if((index < -size) | (index >= size), partial(_check, size, axis, operation), index)
        return 0
    view.dtype = UINT64  # so that one pass settles the usual case, in which none is negative
    if reduce_to_number(MAX, UINT64, &view, storage) < size:
        return 0
    view.dtype = INT64
    index = across_batch(wrap(&view, storage))
    if not index.size:
        return 0
    worst = int(index.max())
    worst = worst if worst >= size else int(index.min())
    if -size <= worst < size:
        return 0
    raise IndexError(f"{operation}: {worst} is out of range for axis {axis} of size {size}")


def _check(int64_t size, int axis, str operation, Array index):
    check_range(index, size, axis, operation)


cdef Array compact(Array mask, const View* source, Storage storage, str operation):
    """The source's elements, or if it is null their row-major positions, where the mask is true."""
    cdef View views[3]
    cdef Storage flags = get_view(mask, &views[1])
    if is_batched(flags) or is_traced(flags):
        transform, runs = ("vmap", "examples") if is_batched(flags) else ("jit", "calls")
        raise ValueUnknown(
            f"{transform}: the shape that {operation} gives depends on values, which differ "
            f"between the {runs}; keep the shape, and choose with tensorx.where"
        )
    if views[1].dtype != BOOL:
        flags = copy_to_new(&views[1], flags, BOOL, operation)
    flags = make_contiguous(&views[1], flags, operation)
    as_vector(&views[1])
    views[0].dtype, views[0].ndim = source.dtype if source else INT64, 1
    views[0].shape[0] = 0
    if views[1].shape[0]:
        views[0].shape[0] = <int64_t>reduce_to_number(SUM, BOOL, &views[1], flags)
    cdef Storage target = allocate(&views[0], flags.device, operation)
    if views[0].shape[0]:
        if source:
            copy_view(&views[2], source)
            storage = make_contiguous(&views[2], storage, operation)
            as_vector(&views[2])
            if views[2].shape[0] != views[1].shape[0]:
                raise ValueError(f"{operation}: the mask changed while it was read")
        backend_for(NULL, target, flags, storage).compact(views, 3 if source else 2)
    return wrap(&views[0], target)


def true_positions(Array mask not None, str operation):
    few = list_few(mask)
    return compact(mask, NULL, None, operation) if few is None else few


cpdef list coordinates(Array positions, tuple shape):
    """Turn row-major positions, which are overwritten, into an index for each axis."""
    cdef list found = []
    if len(shape) == 1:
        return [positions]
    for size in shape[:0:-1]:
        rest = QUOTIENT.binary(positions, size, None)
        found.append(LESS_MULTIPLE.ternary(positions, rest, size, positions))
        positions = rest
    return [positions, *reversed(found)]
