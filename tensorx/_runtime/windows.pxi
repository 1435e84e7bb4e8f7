"""Views that indexing cannot make: diagonals, sliding windows, and the same bytes retyped."""

from libc.stdint cimport int64_t


def diagonal_view(Array array not None, int64_t offset, axis1, axis2, str operation):
    """Return the elements [i, i + offset] of the two axes, along a new last axis."""
    cdef View source, view
    cdef Storage storage = get_view(array, &source)
    if source.ndim < 2:
        raise ValueError(f"{operation}: expected matrices, not the shape {shape_of(&source)}")
    cdef int axis, down = parse_axis(axis1, source.ndim, operation)
    cdef int across = parse_axis(axis2, source.ndim, operation)
    if down == across:
        raise ValueError(f"{operation}: axes {axis1} and {axis2} are the same")
    offset = min(max(offset, -source.shape[down]), source.shape[across])
    cdef int64_t top = max(-offset, 0), left = max(offset, 0)
    cdef int64_t length = min(source.shape[down] - top, source.shape[across] - left)
    view.data, view.dtype, view.ndim = source.data, source.dtype, 0
    for axis in range(source.ndim):
        if axis != down and axis != across:
            append_axis(&view, source.shape[axis], source.strides[axis])
    append_axis(&view, length, source.strides[down] + source.strides[across])
    if length:
        view.data += top * source.strides[down] + left * source.strides[across]
    return wrap(&view, storage, array.readonly)


def window_view(Array array not None, int axis, int64_t size, int64_t step, int64_t gap):
    """Return the windows along an axis, `step` apart, with their elements along a new last axis.

    Those lie `gap` apart. The view is writable though it may overlap itself.
    """
    cdef View view
    cdef Storage storage = get_view(array, &view)
    if not 0 <= axis < view.ndim < MAX_RANK or min(size, step, gap, view.shape[axis]) < 1:
        raise ValueError(f"the shape {shape_of(&view)} has no such windows")
    cdef int64_t last = view.shape[axis] - 1, stride = view.strides[axis]
    if size - 1 > last // gap:
        raise ValueError(f"a window does not fit axis {axis} of {shape_of(&view)}")
    view.shape[axis] = (last - (size - 1) * gap) // step + 1
    view.strides[axis] = stride * step if view.shape[axis] > 1 else stride
    append_axis(&view, size, stride * gap if size > 1 else stride)
    return wrap(&view, storage, array.readonly)


def pairs_view(Array array not None, str operation):
    """Return complex elements as real ones, along a new last axis of size 2."""
    cdef View view
    cdef Storage storage = get_view(array, &view)
    if category(view.dtype) != COMPLEX:
        raise TypeError(f"{operation}: expected a complex tensor, not {dtype_of(view.dtype)}")
    if view.ndim == MAX_RANK:
        raise ValueError(f"{operation}: a tensor has at most {MAX_RANK} dimensions")
    split_complex(&view)
    return wrap(&view, storage, array.readonly)


def retyped_view(Array array not None, DType dtype not None, str operation):
    """Return the same bytes as another dtype. The last axis makes up for a change of item size."""
    cdef View view
    cdef Storage storage = get_view(array, &view)
    cdef int last = view.ndim - 1, old = itemsize(view.dtype), new = dtype.itemsize
    cdef bint empty = size_of(&view) == 0
    problem = None
    if old != new:
        if last < 0 or view.shape[last] * old % new:
            problem = "the last axis does not hold a whole number of them"
        elif view.shape[last] > 1 and view.strides[last] != old and not empty:
            problem = "the last axis is not contiguous; copy() it first"
        else:
            view.shape[last], view.strides[last] = view.shape[last] * old // new, new
    view.dtype = dtype.code
    if problem is None and not empty and not is_aligned(&view):
        problem = "they would not be aligned; copy() it first"
    if problem is not None:
        raise ValueError(
            f"{operation}: cannot see {array.dtype} of the shape {array.shape} "
            f"as elements of {dtype}: {problem}"
        )
    return wrap(&view, storage, array.readonly)
