"""Sorts along any axis, and searches in a sorted vector."""

from libc.stdint cimport int64_t


cdef int check_ordered(int dtype, str operation) except -1:
    if category(dtype) == COMPLEX:
        raise TypeError(f"{operation}: not defined for {dtype_of(dtype)}")
    return 0


def sort_along(
    Array x not None, axis, int64_t kept, bint descending, bint values, bint indices, str operation
):
    """Return the values, the indices or both of the first `kept` of each line; -1 keeps all."""
    cdef View source
    cdef View outputs[2]
    cdef Storage storage = get_view(x, &source)
    cdef Device device = storage.device
    cdef int i, along = parse_axis(axis, source.ndim, operation)
    cdef int64_t length = source.shape[along]
    cdef bint records = values and is_tracked(x), returns_indices = indices
    indices |= records
    check_ordered(source.dtype, operation)
    if kept > length:
        raise ValueError(f"{operation}: k={kept} exceeds axis {along} of {shape_of(&source)}")
    cdef Batching batching
    storage = leave_levels(&source, storage, &batching)
    cdef int last = source.ndim - 1, place = along + batching.count
    swap_in_view(&source, place, last)
    cdef list storages = [None, None]
    for i in range(2):
        copy_view(&outputs[i], &source)
        outputs[i].data = NULL
        outputs[i].shape[last] = length if kept < 0 else kept
        outputs[i].dtype = INT64 if i else source.dtype
        if indices if i else values:
            storages[i] = allocate(&outputs[i], device, operation)
    cdef Sorting sorting
    if size_of(&outputs[0]) and (values or indices):
        storage = make_contiguous(&source, storage, operation)
        sorting = Sorting(
            outputs[0].data, outputs[1].data, source.data, source.dtype, size_of(&source) // length,
            length, outputs[0].shape[last], descending,
        )
        backend_for_all(device, NULL, [*storages, storage], 2).sort(&sorting)
    cdef list results = []
    for i in range(2):
        if storages[i] is not None:
            swap_in_view(&outputs[i], place, last)
            storage = make_contiguous(&outputs[i], <Storage>storages[i], operation)
            storage = enter_levels(&outputs[i], storage, &batching)
            results.append(wrap(&outputs[i], storage))
    if records:  # with indices of its own, since the caller may change those it gets
        index = results[1].copy() if returns_indices else results.pop()
        results[0] = recorded(gather_p, results[0], x, index, along, operation)
    return results


def search(Array table not None, Array wanted not None, bint right, str operation):
    """Count the elements of the table that are less than each wanted one, or not greater."""
    cdef View views[3]
    cdef Storage first = get_view(table, &views[1]), second = get_view(wanted, &views[2])
    cdef int i
    check_device(second, first.device, operation)
    check_ordered(views[1].dtype, operation)
    if views[1].ndim != 1:
        raise ValueError(f"{operation}: expected a sorted vector, not the shape {table.shape}")
    if views[1].dtype != views[2].dtype:
        raise TypeError(f"{operation}: expected one dtype, not {table.dtype} and {wanted.dtype}")
    if is_batched(first):
        refuse_batched()
    cdef Batching batching
    second = leave_levels(&views[2], second, &batching)
    copy_view(&views[0], &views[2])
    views[0].dtype = INT64
    cdef bint empty = views[1].shape[0] == 0
    cdef Storage target = allocate(&views[0], first.device, operation, NULL, empty)
    cdef View example = views[0]
    result = wrap(&example, enter_levels(&example, target, &batching))
    if size_of(&views[0]) and not empty:
        first = make_contiguous(&views[1], first, operation)
        second = make_contiguous(&views[2], second, operation)
        for i in range(3):
            as_vector(&views[i])
        backend_for(NULL, target, first, second).search_sorted(views, right)
    return result
