"""The calls into a back end. Under `vmap`, each gets the batch axes in front and runs once."""

from libc.stdint cimport int64_t


cdef int batch_views(
    View* to, const View* views, list storages, bint overwrites, str operation
) except -2:
    """Describe all examples of the operands, whose storage is None for a constant.

    The output comes first. Returns the number of axes added, or -1 if there is nothing to compute.
    """
    cdef Batching batching
    cdef Storage storage, target = storages[0]
    cdef int i
    batching.count = 0
    for storage in storages:
        add_levels(&batching, storage)
    if not size_of(&views[0]):
        return -1
    for storage in storages[1:] if capturing else ():
        # A capture cannot tell the target's old memory from its new, so read the new.
        if storage is not None and block_of(storage) is block_of(target):
            promote_to_batch(target, &views[0], &batching, False, operation)
    for i in range(1, len(storages)):  # first, since the output may be about to move
        storage = storages[i]
        copy_view(&to[i], &views[i])
        # The caller's test for overlap knew only the addresses of one example.
        if storage is not None and block_of(storage) is not block_of(target):
            if memory_of(storage) is memory_of(target):
                storage = storages[i] = copy_to_new(&to[i], storage, to[i].dtype, operation)
        expand(&to[i], storage, &batching)
    promote_to_batch(target, &views[0], &batching, overwrites, operation)
    copy_view(&to[0], &views[0])
    expand(&to[0], target, &batching)
    return batching.count if size_of(&to[0]) else -1


cdef inline bint any_batched(Storage a, Storage b, Storage c=None, Storage d=None) noexcept:
    return levels_made and (is_batched(a) or is_batched(b) or is_batched(c) or is_batched(d))


cdef inline int launch_map(
    str operation, int functor, int dtype, const View* views, int count, int constants,
    Storage target, Storage a, Storage b=None, Storage c=None,
) except -1:
    if any_batched(target, a, b, c):
        return map_batch(operation, functor, dtype, views, constants, [target, a, b, c][:count])
    return backend_for(views, target, a, b, c).map(functor, dtype, views, count, constants)


cdef int map_batch(
    str operation, int functor, int dtype, const View* views, int constants, list storages
) except -1:
    cdef View whole[4]
    if batch_views(whole, views, storages, True, operation) < 0:
        return 0
    cdef Backend backend = backend_for_all((<Storage>storages[0]).device, whole, storages, 1)
    return backend.map(functor, dtype, whole, len(storages), constants)


cdef inline int launch_copy(
    str operation, const View* views, Storage target, Storage source
) except -1:
    """Cast views[1], which is a constant if it has no storage, into views[0]."""
    return launch_map(
        operation, COPY, views[0].dtype, views, 2, (source is None) << 1, target, source
    )


cdef int launch_reduce(
    str operation, Reduction reduction, const View* views, Storage target, Storage a, Storage b
) except -1:
    cdef View whole[3]
    cdef int added, count = 2 + (b is not None)
    if any_batched(target, a, b):
        storages = [target, a, b][:count]
        added = batch_views(whole, views, storages, True, operation)
        if added < 0:
            return 0
        views, reduction.axes = whole, reduction.axes << added
        a, b = storages[1], storages[2] if count > 2 else None
    cdef const View* domain = &views[1] if reduction.functor == COPY else NULL
    return backend_for(domain, target, a, b).reduce(&reduction, views, count)


cdef int launch_scan(
    str operation, int scanner, const View* views, int axis, Storage target, Storage source
) except -1:
    cdef View whole[2]
    cdef int added = 0
    if any_batched(target, source):
        storages = [target, source]
        added, views = batch_views(whole, views, storages, True, operation), whole
        source = storages[1]
    return backend_for(NULL, target, source).scan(scanner, views, axis + added) if added >= 0 else 0


cdef int launch_matmul(
    int semiring, int dtype, const View* views, Storage target, Storage a, Storage b
) except -1:
    cdef View whole[3]
    cdef int added = 0
    if any_batched(target, a, b):
        storages = [target, a, b]
        added, views = batch_views(whole, views, storages, True, "matmul"), whole
        a, b = storages[1:]
        if added > 0:
            batch_as_matrix_axis(whole)
    return backend_for(NULL, target, a, b).matmul(semiring, dtype, views) if added >= 0 else 0


cdef void batch_as_matrix_axis(View* views) noexcept:
    """Turn a stack of vectors that all meet one matrix into a matrix, for a single product."""
    cdef int side, axis, own, last = views[0].ndim - 1
    for side in range(1, 3):
        own = last + side - 2  # the rows of the left operand, or the columns of the right
        for axis in range(last - 2, -1, -1):
            if views[0].shape[own] == 1 and views[3 - side].strides[axis] == 0:
                swap_in_view(&views[0], axis, own)
                swap_in_view(&views[side], axis, own)
                views[3 - side].shape[axis] = 1


cdef int launch_gather(
    str operation, const View* views, Lookup lookup, Storage target, Storage source, Storage index
) except -1:
    cdef View whole[3]
    cdef int added = 0
    if any_batched(source, index):
        storages = [target, source, index]
        added, views = batch_views(whole, views, storages, True, operation), whole
        source, index = storages[1:]
    return backend_for(NULL, target, source, index).gather(views, lookup) if added >= 0 else 0


cdef int launch_scatter(
    str operation, int functor, const View* views, int axis, Lookup lookup, Storage target,
    Storage source, Storage index,
) except -1:
    cdef View whole[3]
    cdef int added = 0
    if any_batched(target, source, index):
        storages = [target, source, index]
        added, views = batch_views(whole, views, storages, False, operation), whole
        source, index = storages[1:]
    if added < 0:
        return 0
    return backend_for(NULL, target, source, index).scatter(functor, views, axis + added, lookup)
