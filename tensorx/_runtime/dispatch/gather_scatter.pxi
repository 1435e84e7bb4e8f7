"""Reading and writing through an index: whole slices (take, put), or elements (gather, scatter)."""

from libc.stdint cimport int64_t

take_p = Primitive("take", ("x", "index", "name", "axis", "shape"))
gather_p = Primitive("gather", ("x", "index", "name", "axis", "shape"))


cdef struct Taking:
    # An index, of any shape, stands in for one axis of a view.
    View view
    int axis
    int named_axis  # as errors should call it
    bint in_range, distinct


cdef Storage view_index(Array index, View* view, Storage beside, str operation):
    cdef Storage storage = get_view(index, view)
    check_device(storage, beside.device, operation)
    if view.dtype != INT64:
        raise TypeError(f"{operation}: expected int64 indices, not {index.dtype}")
    return storage


cdef int spread(
    View* indexed, View* indices, const Taking* taking, const View* index, str operation
) except -1:
    """Describe the view and the index in the shape of what is taken."""
    cdef const View* view = &taking.view
    cdef int axis, i
    if view.ndim - 1 + index.ndim > MAX_RANK:
        raise ValueError(f"{operation}: a tensor has at most {MAX_RANK} dimensions")
    indexed.data, indexed.dtype, indexed.ndim = view.data, view.dtype, 0
    indices.data, indices.dtype, indices.ndim = index.data, INT64, 0
    for axis in range(view.ndim):
        if axis != taking.axis:
            append_axis(indexed, view.shape[axis], view.strides[axis])
            append_axis(indices, view.shape[axis], 0)
            continue
        for i in range(index.ndim):
            append_axis(indexed, index.shape[i], 0)
            append_axis(indices, index.shape[i], index.strides[i])
    checked_bytes(indexed, operation)
    return 0


cdef inline Lookup lookup_of(const Taking* taking) noexcept:
    cdef const View* view = &taking.view
    return Lookup(
        view.shape[taking.axis], view.strides[taking.axis], taking.in_range, taking.distinct
    )


cdef Array fetch(View* views, Storage source, Array index, Lookup lookup, int axis, str operation):
    """Gather from views[1] by views[2] into new memory."""
    copy_view(&views[0], &views[1])
    cdef Storage target = allocate(&views[0], source.device, operation)
    if not size_of(&views[0]) or is_tracing() and not lookup.in_range:
        check_range(index, lookup.size, axis, operation)
    if not size_of(&views[0]):
        return wrap(&views[0], target)
    if launch_gather(operation, views, lookup, target, source, index.storage):
        check_range(index, lookup.size, axis, operation)
        raise IndexError(f"{operation}: an index is out of range for axis {axis}")
    return wrap(&views[0], target)


cdef Array take(const Taking* taking, Storage storage, Array index, str operation):
    cdef View views[3]
    _held = view_index(index, &views[0], storage, operation)
    spread(&views[1], &views[2], taking, &views[0], operation)
    return fetch(views, storage, index, lookup_of(taking), taking.named_axis, operation)


cdef Storage apart_from(View* view, Storage storage, const View* target, str operation):
    """Copy an operand that writing to the target could change."""
    if may_overlap(view, target):
        return copy_to_new(view, storage, view.dtype, operation)
    return storage


cdef Storage merge_axes(View* view, Storage storage, int first, int count, str operation):
    """See `count` axes as one, from a copy if their strides do not allow that."""
    cdef View merged
    cdef int axis
    cdef int64_t size = 1
    if count == 1:
        return storage
    for axis in range(first, first + count):
        size *= view.shape[axis]
    merged.dtype, merged.ndim = view.dtype, 0
    for axis in range(first):
        append_axis(&merged, view.shape[axis], 0)
    append_axis(&merged, size, 0)
    for axis in range(first + count, view.ndim):
        append_axis(&merged, view.shape[axis], 0)
    if not find_strides(&merged, view):
        storage = copy_to_new(view, storage, view.dtype, operation)
        find_strides(&merged, view)
    copy_view(view, &merged)
    return storage


cdef int put(const Taking* taking, Storage target, Array index, value, str operation) except -1:
    cdef View views[3]
    cdef View given
    cdef Storage indices = view_index(index, &given, target, operation)
    spread(&views[0], &views[2], taking, &given, operation)
    cdef Storage source = read_value(&views[1], value, &views[0], target.device, operation)
    source = apart_from(&views[1], source, &taking.view, operation)
    broadcast_into(&views[1], &views[0], operation)
    cdef Lookup lookup = lookup_of(taking)
    if not taking.in_range:
        check_range(index, lookup.size, taking.named_axis, operation)
    if size_of(&views[0]):
        source = merge_axes(&views[1], source, taking.axis, given.ndim, operation)
        indices = apart_from(&given, indices, &taking.view, operation)
        indices = merge_axes(&given, indices, 0, given.ndim, operation)
        spread(&views[0], &views[2], taking, &given, operation)
        note_write(target, operation)
        launch_scatter(operation, COPY, views, taking.axis, lookup, target, source, indices)
    return 0


cdef Storage open_axis(Taking* taking, Array x, object axis, str operation):
    cdef Storage storage = get_view(x, &taking.view)
    taking.axis = taking.named_axis = parse_axis(axis, taking.view.ndim, operation)
    taking.in_range = taking.distinct = False
    return storage


cdef object recorded(
    Primitive primitive, Array result, Array x, Array index, int axis, str operation
):
    if not is_tracked(x):
        return result
    return primitive.record(result, (x, index, operation, axis, x.shape))


def take_along(Array x not None, Array index not None, axis, str operation, bint checked=False):
    """A GPU is not waited for if the indices have been `checked`."""
    cdef Taking taking
    cdef Storage storage = open_axis(&taking, x, axis, operation)
    taking.in_range = checked and (x.device.type != "cpu" or is_tracing())
    result = take(&taking, storage, index, operation)
    return recorded(take_p, result, x, index, taking.axis, operation)


cdef int align(View* indexed, View* index, const Taking* taking, str operation) except -1:
    """Broadcast the view and an index of its rank, on all axes but the indexed one."""
    copy_view(indexed, &taking.view)
    indexed.shape[taking.axis] = 1
    cdef View common
    copy_view(&common, indexed)
    if index.ndim != indexed.ndim or not merge_shapes(&common, index):
        raise ValueError(
            f"{operation}: indices of the shape {shape_of(index)} do not fit the shape "
            f"{shape_of(&taking.view)} outside axis {taking.axis}"
        )
    checked_bytes(&common, operation)
    broadcast(indexed, &common)
    broadcast(index, &common)
    return 0


def gather(Array x not None, Array index not None, axis, str operation):
    """Return x[i, index[i, j, k], k], where j stands for `axis`."""
    cdef Taking taking
    cdef View views[3]
    cdef Storage storage = open_axis(&taking, x, axis, operation)
    _held = view_index(index, &views[2], storage, operation)
    align(&views[1], &views[2], &taking, operation)
    result = fetch(views, storage, index, lookup_of(&taking), taking.axis, operation)
    return recorded(gather_p, result, x, index, taking.axis, operation)


cdef bint has_scatter_kernel(str functor, int target, int source, bint on_gpu):
    if functor == "copy":
        return target == source
    if on_gpu and functor in ("add", "multiply") and category(target) == FLOATING:
        if target == source:  # the running results are in registers, as doubles
            return True
    if source == BOOL or source == FLOAT16 or source == BFLOAT16:
        return False
    if functor in ("add", "multiply") and real_part(source) == FLOAT32:
        return target == source + 1 and real_part(target) == FLOAT64
    return target == source


def scatter(
    Array x not None, Array index not None, axis, Array source not None, str functor, str operation,
    bint checked=False,
):
    """Combine source[i, j, k] into x[i, index[i, j, k], k], in the order of j.

    A GPU, whose kernel skips what is out of range, is not waited for if the indices are `checked`.
    """
    cdef Taking taking
    cdef View views[3]
    check_writable(x, operation)
    if is_tracked(x) or is_tracked(source):  # the operations that call this state their own
        raise RuntimeError(f"{operation}: there is no gradient; detach() the operands")
    cdef Storage target = open_axis(&taking, x, axis, operation)
    cdef Storage values = get_view(source, &views[1])
    cdef Storage indices = view_index(index, &views[2], target, operation)
    check_device(values, target.device, operation)
    cdef bint on_gpu = x.device.type != "cpu"
    if not has_scatter_kernel(functor, taking.view.dtype, views[1].dtype, on_gpu):
        raise TypeError(f"{operation}: cannot {functor} {source.dtype} into {x.dtype}")
    values = apart_from(&views[1], values, &taking.view, operation)
    indices = apart_from(&views[2], indices, &taking.view, operation)
    align(&views[0], &views[2], &taking, operation)
    broadcast_into(&views[1], &views[0], operation)
    cdef Lookup lookup = lookup_of(&taking)
    if not (checked and (on_gpu or is_tracing())):
        check_range(index, lookup.size, taking.axis, operation)
    if size_of(&views[0]):
        note_write(target, operation)
        launch_scatter(
            operation, kernel_id(functor), views, taking.axis, lookup, target, values, indices
        )
