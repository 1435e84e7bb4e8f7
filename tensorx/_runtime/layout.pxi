"""Arithmetic on shapes and strides."""

from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM


cdef extern from *:
    bint multiply_overflows "__builtin_mul_overflow"(int64_t, int64_t, int64_t*) nogil

RANK_LIMIT = MAX_RANK


cdef tuple as_tuple(const int64_t* values, int count):
    cdef tuple result = PyTuple_New(count)
    cdef object item
    cdef int i
    for i in range(count):
        item = values[i]
        Py_INCREF(item)
        PyTuple_SET_ITEM(result, i, item)
    return result


cdef inline int64_t clamped_index(object value, str what, str operation) except? -1:
    cdef int64_t small
    if type(value) is int:
        return small if small_int(<PyObject*>value, &small) else saturated_index(value, NULL)
    try:
        if not isinstance(value, bool):
            return saturated_index(value, NULL)
    except TypeError:  # also from an array that is not one integer
        pass
    raise TypeError(f"{operation}: {what} must be an integer, not {type(value).__name__}")


cdef int parse_shape(View* view, object shape, str operation, bint unknown=False) except -1:
    """Read an integer or a sequence of them into `view`. With `unknown`, -1 is let through."""
    cdef tuple sizes
    cdef int64_t size
    if type(shape) is tuple:
        sizes = <tuple>shape
    elif isinstance(shape, (tuple, list, range)) or getattr(shape, "ndim", 0) == 1:
        sizes = tuple(shape[:MAX_RANK + 1])
    else:
        sizes = (shape,)
    if len(sizes) > MAX_RANK:
        raise ValueError(f"{operation}: a tensor has at most {MAX_RANK} dimensions")
    view.ndim = 0
    for item in sizes:
        size = clamped_index(item, "a size", operation)
        if size < -unknown:
            raise ValueError(f"{operation}: negative size in the shape {sizes}")
        append_axis(view, size, 0)
    return 0


cdef int parse_axis(object axis, int ndim, str operation) except -1:
    if type(axis) is str:
        raise AxisError(f"{operation}: no axis is named {axis!r}; the tensor has no names")
    cdef int64_t number = clamped_index(axis, "an axis", operation)
    if not -ndim <= number < ndim:
        raise AxisError(f"{operation}: axis {axis} is out of range for {ndim} dimensions")
    return number + ndim if number < 0 else number


cdef int64_t parse_axes(object axis, int ndim, str operation) except -1:
    """A bit for each of the axes that None, an integer or a sequence names."""
    cdef uint64_t axes = 0, bit
    if axis is None:
        return axis_bit(ndim) - 1
    if not isinstance(axis, (tuple, list, range)):
        return axis_bit(parse_axis(axis, ndim, operation))
    for item in axis:
        bit = axis_bit(parse_axis(item, ndim, operation))
        if axes & bit:
            raise ValueError(f"{operation}: an axis is repeated in {axis}")
        axes |= bit
    return axes


class AxisError(ValueError, IndexError):
    """An axis is out of range. The array API standard asks for IndexError in places."""


def integer_argument(value, str what, str operation):
    """Return `value` as an int, or the nearest one that 64 bits hold."""
    return clamped_index(value, what, operation)


def normalize_axis(axis, int ndim, str operation):
    return parse_axis(axis, ndim, operation)


def normalize_axes(axis, int ndim, str operation):
    """Return the axes that `axis` names, in rising order."""
    cdef uint64_t axes = parse_axes(axis, ndim, operation)
    return tuple([number for number in range(ndim) if axes & axis_bit(number)])


def normalize_shape(shape, str operation):
    cdef View view
    parse_shape(&view, shape, operation)
    return shape_of(&view)


cdef int64_t checked_bytes(const View* view, str operation) except -1:
    """The bytes of a dense tensor of that shape, whose strides must fit 64 bits even if empty."""
    cdef int64_t total = itemsize(view.dtype)
    cdef bint empty = False
    cdef int axis
    for axis in range(view.ndim):
        empty |= view.shape[axis] == 0
        if multiply_overflows(total, view.shape[axis] or 1, &total):
            raise ValueError(f"{operation}: the shape {shape_of(view)} is too large to address")
    return 0 if empty else total


cdef bint is_contiguous(const View* view) noexcept nogil:
    cdef int64_t expected = itemsize(view.dtype)
    cdef int axis
    for axis in range(view.ndim - 1, -1, -1):
        if view.shape[axis] != 1 and view.strides[axis] != expected:
            return size_of(view) == 0
        expected *= view.shape[axis]
    return True


cdef bint is_aligned(const View* view) noexcept nogil:
    """Whether kernels can read the elements where they lie."""
    cdef int64_t low_bits = <int64_t>view.data
    cdef int axis
    for axis in range(view.ndim):
        if view.shape[axis] > 1:
            low_bits |= view.strides[axis]
    return low_bits % itemsize(real_part(view.dtype)) == 0


cdef void set_row_major(View* view) noexcept nogil:
    """Give strides to a view that has a shape and a dtype."""
    cdef int64_t stride = itemsize(view.dtype)
    cdef int axis
    for axis in range(view.ndim - 1, -1, -1):
        view.strides[axis] = stride
        stride *= view.shape[axis] or 1


cdef void pad_rank(View* view, int ndim) noexcept nogil:
    cdef int axis, added = ndim - view.ndim
    for axis in range(ndim - 1, -1, -1):
        view.shape[axis] = view.shape[axis - added] if axis >= added else 1
        view.strides[axis] = view.strides[axis - added] if axis >= added else 0
    view.ndim = ndim


cdef bint merge_shapes(View* into, const View* other) noexcept nogil:
    """Widen the shape of `into` to the one that both broadcast to, if there is one."""
    cdef int axis
    cdef int64_t* size
    if into.ndim < other.ndim:
        pad_rank(into, other.ndim)
    for axis in range(other.ndim):
        size = &into.shape[into.ndim - other.ndim + axis]
        if size[0] == 1:
            size[0] = other.shape[axis]
        elif other.shape[axis] != 1 and other.shape[axis] != size[0]:
            return False
    return True


cdef bint broadcast(View* view, const View* target) noexcept nogil:
    """Give `view` the shape of `target` by repeating it. If it cannot, `view` is unchanged."""
    cdef int axis, added = target.ndim - view.ndim
    if added < 0:
        return False
    for axis in range(view.ndim):
        if view.shape[axis] != 1 and view.shape[axis] != target.shape[axis + added]:
            return False
    if added:
        pad_rank(view, target.ndim)
    for axis in range(view.ndim):
        if view.shape[axis] != target.shape[axis]:
            view.shape[axis], view.strides[axis] = target.shape[axis], 0
    return True


cdef Reach reach(const View* view) noexcept nogil:
    cdef Reach result = Reach(view.data, view.data + itemsize(view.dtype))
    cdef int64_t span
    cdef int axis
    for axis in range(view.ndim):
        span = (view.shape[axis] - 1) * view.strides[axis]
        if span < 0:
            result.low += span
        else:
            result.high += span
    return result


cdef int overlapping_axis(const View* view) noexcept nogil:
    """-1 if no two positions can name one element, and otherwise a short axis along which they may.

    An axis is clear of the others if its stride passes all that the lesser strides span.
    """
    cdef int axis, other, below
    cdef int64_t stride, step, span
    if size_of(view) == 0:
        return -1
    for axis in range(view.ndim):
        if view.shape[axis] > 1 and view.strides[axis] == 0:
            return axis
    for axis in range(view.ndim):
        stride, span, below = magnitude(view.strides[axis]), itemsize(view.dtype), axis
        for other in range(view.ndim if view.shape[axis] > 1 else 0):
            step = magnitude(view.strides[other])
            if view.shape[other] > 1 and (step < stride or step == stride and other < axis):
                span += (view.shape[other] - 1) * step
                if below == axis or step > magnitude(view.strides[below]):
                    below = other
        if view.shape[axis] > 1 and stride < span:
            return axis if view.shape[axis] <= view.shape[below] else below
    return -1


cdef bint is_dense(const View* view) noexcept nogil:
    """Whether the elements fill their memory once each, in any order."""
    cdef Reach span = reach(view)
    if span.high - span.low != size_of(view) * itemsize(view.dtype):
        return size_of(view) == 0
    return overlapping_axis(view) < 0


cdef int64_t common_period(const View* view, int64_t period, int64_t least) noexcept nogil:
    """The greatest divisor of `period` and of the view's strides of `least` bytes or more."""
    cdef int64_t stride
    cdef int axis
    for axis in range(view.ndim):
        stride = magnitude(view.strides[axis])
        if view.shape[axis] > 1 and stride >= least:
            while stride:
                period, stride = stride, period % stride
    return period


cdef int64_t span_below(const View* view, int64_t least) noexcept nogil:
    cdef int64_t span = itemsize(view.dtype)
    cdef int axis
    for axis in range(view.ndim):
        if magnitude(view.strides[axis]) < least:
            span += (view.shape[axis] - 1) * magnitude(view.strides[axis])
    return span


cdef bint may_overlap(const View* a, const View* b) noexcept nogil:
    """False only if no byte belongs to both."""
    cdef Reach first = reach(a), second = reach(b)
    cdef int64_t least, period, gap
    cdef int axis
    if first.high <= second.low or second.high <= first.low or not size_of(a) or not size_of(b):
        return False
    # Views that interleave, such as two bands of columns, keep apart within some period.
    for axis in range(a.ndim):
        least = magnitude(a.strides[axis])
        period = common_period(b, common_period(a, 0, least), least)
        if period:
            gap = ((second.low - first.low) % period + period) % period
            if span_below(a, least) <= gap <= period - span_below(b, least):
                return False
    return True


cdef bint same_elements(const View* a, const View* b) noexcept nogil:
    """Whether two views of one shape name the same memory at every index."""
    cdef int axis
    if a.data != b.data or a.dtype != b.dtype:
        return False
    for axis in range(a.ndim):
        if a.shape[axis] > 1 and a.strides[axis] != b.strides[axis]:
            return False
    return True


cdef bint same_layout(const View* a, const View* b) noexcept nogil:
    cdef int axis
    if a.ndim != b.ndim:
        return False
    for axis in range(a.ndim):
        if a.shape[axis] != b.shape[axis]:
            return False
    return same_elements(a, b)


cdef void split_complex(View* view) noexcept nogil:
    """See complex elements as real ones, along a new last axis of size 2."""
    view.dtype = real_part(view.dtype)
    append_axis(view, 2, itemsize(view.dtype))
