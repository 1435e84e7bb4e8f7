"""Stages a broadcast input whole, where a walk would gather or cast it again for every tile."""

from libc.stdint cimport int64_t

cdef enum:
    PACKED_INPUT = 4096  # elements


cdef inline bint is_much_repeated(const MapJob* job, int operand, int64_t size) noexcept:
    cdef int64_t distinct = 1
    cdef int axis
    for axis in range(job.grid.plan.ndim):
        if job.grid.plan.axes[axis].strides[operand]:
            distinct *= job.grid.plan.axes[axis].size
    return size >= 512 and distinct <= min(size // 4, <int64_t>PACKED_INPUT)


cdef int64_t plan_packing(View* pair, const View* source, const View* out, int dtype) noexcept:
    """Describe a copy of a broadcast input that lies as `out` does, and return its bytes."""
    cdef int order[RANK_ROOM]
    cdef int64_t nbytes = itemsize(dtype)
    cdef int i, axis
    copy_view(&pair[0], source)
    copy_view(&pair[1], source)
    pair[0].dtype = dtype
    sort_axes(order, out)
    for i in range(out.ndim - 1, -1, -1):
        axis = order[i]
        if source.strides[axis] == 0:
            pair[0].shape[axis] = pair[1].shape[axis] = min(source.shape[axis], 1)
        else:
            pair[0].strides[axis] = nbytes
            nbytes *= source.shape[axis]
    return nbytes


cdef int run_with_packed(
    const MapKernel* kernel, bint copies, const View* given, int count, int operand
) except -1:
    cdef View views[MAX_OPERANDS]
    cdef View pair[2]
    cdef int64_t nbytes = plan_packing(pair, &given[operand], &given[0], kernel.dtypes[operand])
    cdef int i
    pair[0].data = allocate_block(nbytes)
    try:
        run_map(COPY, pair[0].dtype, pair, 2)
        broadcast(&pair[0], &given[0])
        for i in range(count):
            copy_view(&views[i], &given[i])
        copy_view(&views[operand], &pair[0])
        return run_tiled(kernel, copies, views, count, operand)
    finally:
        release_block(pair[0].data, nbytes)
