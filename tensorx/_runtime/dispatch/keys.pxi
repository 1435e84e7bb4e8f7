"""NumPy's advanced indexing, reduced to one index along one axis of a view."""

cimport numpy as cnp
from libc.stdint cimport int64_t

from collections.abc import Sequence
from math import gcd

cnp.import_array()

cdef enum:
    LONGEST_KEY = 2 * MAX_RANK + 1  # an integer and a None for each axis, and an ellipsis

cdef Elementwise OFFSET = Elementwise("index", functor="index_offset")
cdef Elementwise ADD_OFFSETS = Elementwise("index", functor="add")
cdef object WHOLE_AXIS = slice(None)


cdef inline bint is_array(object item) except -1:
    if type(item) is int or type(item) is slice or item is None or item is Ellipsis:
        return False
    if isinstance(item, Array):
        return (
            (<Array>item).rank > 0 or (<Array>item).code == BOOL
            or is_batched((<Array>item).storage) or is_traced((<Array>item).storage)
        )
    if isinstance(item, (list, tuple, range, bool)):
        return True
    if isinstance(item, cnp.integer):
        return False
    if not hasattr(item, "ndim"):
        return isinstance(item, Sequence) and not isinstance(item, (str, bytes))
    return item.ndim > 0 or str(getattr(item, "dtype", "")).endswith("bool")


cdef bint is_advanced(object key) except -1:
    if not isinstance(key, tuple):
        return is_array(key)
    for item in <tuple>key:
        if is_array(item):
            return True
    return False


cdef list read_key(object key, Device device):
    """The key's items, with the arrays among them as tensors of bool or int64."""
    cdef list items = list(<tuple>key) if isinstance(key, tuple) else [key]
    cdef Array index
    cdef Py_ssize_t i
    if len(items) > LONGEST_KEY:  # before any is converted
        raise IndexError(f"index: a key has at most {LONGEST_KEY} items, not {len(items)}")
    for i in range(len(items)):
        if is_array(items[i]):
            index = read_index(items[i], device, "index", IndexError)
            items[i] = index if index.code == BOOL else as_int64(index, "index", IndexError)
    return items


cdef bint is_whole_mask(list items, const View* view) except -1:
    cdef Array mask = items[0] if len(items) == 1 else None
    return mask is not None and mask.code == BOOL and mask.shape == shape_of(view)


cdef inline int axes_named(object item) except -1:
    if item is None or item is Ellipsis:
        return 0
    return (<Array>item).rank if isinstance(item, Array) and (<Array>item).code == BOOL else 1


cdef list mask_terms(Array mask, const View* view, int first, int named):
    """The terms that a mask stands for, on axes of the view from `first`."""
    cdef int axis, end = first + max(mask.rank, 1)
    cdef tuple shape = shape_of(view)[first:end]
    cdef bint even = True
    if any([size not in (0, whole) for size, whole in zip(mask.shape, shape)]):
        raise IndexError(
            f"index: a mask of the shape {mask.shape} does not fit the sizes {shape} "
            f"from axis {named}"
        )
    cdef Array positions = compact(mask, NULL, None, "index")
    for axis in range(first + 1, end):
        even &= view.strides[axis - 1] == view.strides[axis] * view.shape[axis]
    if even or not mask.size:
        return [(positions, mask.size, view.strides[end - 1], -1)]
    return [
        (index, view.shape[axis], view.strides[axis], -1)
        for axis, index in enumerate(coordinates(positions, shape), first)
    ]


cdef Array combine(Taking* taking, list terms):
    """Sum several indices into one, which counts steps that divide all of their strides."""
    cdef View common, each
    cdef Array index, total = None
    cdef int64_t size, stride, below = 0, above = 0
    cdef int64_t step = gcd(*[term[2] for term in terms]) or 1
    common.ndim = 0
    for term in terms:
        get_view(<Array>term[0], &each)
        if not merge_shapes(&common, &each):
            listed = " and ".join([str(term[0].shape) for term in terms])
            raise IndexError(f"index: indices of the shapes {listed} do not broadcast")
    for index, size, stride, named in terms:
        if named >= 0 and size_of(&common):
            check_range(index, size, named, "index")
        index = OFFSET.ternary(index, size, stride // step, None)
        total = index if total is None else ADD_OFFSETS.binary(total, index, None)
        below += max(size - 1, 0) * magnitude(min(stride, 0))
        above += max(size - 1, 0) * max(stride, 0)
    taking.view.data -= below
    taking.view.shape[taking.axis] = (below + above) // step + 1
    taking.view.strides[taking.axis], taking.in_range = step, True
    return ADD_OFFSETS.binary(total, below // step, total) if below else total


cdef Array resolve(Taking* taking, const View* whole, list items):
    """Describe the view, and return the index.

    A term is an index, the size and the stride that it counts in, and the axis that an error
    would name: -1 for positions from a mask, which need no check.
    """
    cdef View view
    cdef bint indexed[RANK_ROOM]
    cdef list basic = [], terms = []
    cdef int count, i, axis = 0, named = 0, place = -1, unnamed = whole.ndim
    cdef bint interrupted = False, apart = False, masks = True
    for item in items:
        count = axes_named(item)
        unnamed -= count
        basic += ([WHOLE_AXIS] * count or [None]) if is_array(item) else [item]
    select(&view, whole, tuple(basic))

    for item in items:
        count = unnamed if item is Ellipsis else max(axes_named(item), 1)
        if item is None or item is Ellipsis or type(item) is slice:
            interrupted = place >= 0
        else:  # beside arrays, an integer too decides where their axes go
            place, apart = axis if place < 0 else place, apart or interrupted
            if not is_array(item):
                count = 0
            elif (<Array>item).code == BOOL:
                terms += mask_terms(<Array>item, &view, axis, named)
            else:
                terms.append((item, view.shape[axis], view.strides[axis], named))
                masks = False
        for i in range(axis, axis + count):
            indexed[i] = is_array(item)
        axis += count
        named += unnamed if item is Ellipsis else axes_named(item)

    taking.view.data, taking.view.dtype, taking.view.ndim = view.data, view.dtype, 0
    taking.axis, taking.distinct = 0 if apart else place, masks
    for i in range(view.ndim):
        if i == taking.axis:
            append_axis(&taking.view, terms[0][1], terms[0][2])
        if i >= axis or not indexed[i]:
            append_axis(&taking.view, view.shape[i], view.strides[i])
    taking.named_axis, taking.in_range = max(terms[0][3], 0), masks
    return terms[0][0] if len(terms) == 1 else combine(taking, terms)


cdef Array offsets_in(Taking* taking, Array index):
    """Make the view one axis over all its memory, and return the place there of each element."""
    cdef View view = taking.view, steps
    cdef Number start, stride
    cdef int axis, trailing, along = taking.axis
    cdef int64_t step = gcd(*[view.strides[axis] for axis in range(view.ndim)])
    step = step or itemsize(view.dtype)
    if not taking.in_range:
        check_range(index, view.shape[along], taking.named_axis, "index")
    low, high = reach(&view).low, reach(&view).high - itemsize(view.dtype)
    total = OFFSET.ternary(index, view.shape[along], view.strides[along] // step, None)
    total = total.reshape((*total.shape, *[1] * (view.ndim - 1 - along)))
    start.whole = 0
    for axis in range(view.ndim):
        if axis != along:
            steps.dtype, steps.ndim, stride.whole = INT64, 0, view.strides[axis] // step
            append_axis(&steps, view.shape[axis], 0)
            storage = allocate(&steps, index.storage.device, "index")
            backend_for(NULL, storage).iota(&steps, start, stride, True)
            trailing = view.ndim - 1 - axis + (index.rank - 1 if axis < along else 0)
            term = wrap(&steps, storage).reshape((view.shape[axis], *[1] * trailing))
            total = ADD_OFFSETS.binary(total, term, None)
    taking.view.data, taking.view.ndim, taking.axis, taking.in_range = low, 0, 0, True
    append_axis(&taking.view, (high - low) // step + 1, step)
    return ADD_OFFSETS.binary(total, (view.data - low) // step, total)
