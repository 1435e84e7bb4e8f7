"""Prepares stacks of many small matrices, which cost too much to stage one by one."""

from libc.stdint cimport int64_t

cdef enum:
    LONGEST_SIDE = 12
    MIN_STACK = 16


cdef bint is_stack_of_small(const View* views) noexcept:
    cdef int axis, rank = views[0].ndim - 2
    cdef int64_t count = 1
    for axis in range(rank):
        count *= views[0].shape[axis]
    return count >= MIN_STACK and LONGEST_SIDE >= max(
        views[0].shape[rank], views[0].shape[rank + 1], views[1].shape[rank + 1]
    )


cdef int64_t make_dense(View* view, int dtype) noexcept:
    """Give it row-major strides, except along the repeats of a stack. Returns its bytes."""
    cdef int64_t nbytes = itemsize(dtype)
    cdef int axis
    view.dtype = dtype
    for axis in range(view.ndim - 1, -1, -1):
        if view.strides[axis] or axis >= view.ndim - 2:
            view.strides[axis] = nbytes
            nbytes *= view.shape[axis]
    return nbytes


cdef int copy_stack(const View* to, const View* source) except -1:
    cdef View views[2]
    cdef int axis
    copy_view(&views[0], to)
    copy_view(&views[1], source)
    for axis in range(to.ndim - 2):
        if not to.strides[axis]:
            views[0].shape[axis] = views[1].shape[axis] = 1
    return run_map(COPY, to.dtype, views, 2)


cdef bint needs_staging(const View* view, int dtype) noexcept:
    cdef int last = view.ndim - 1
    if cast_between(dtype, view.dtype):
        return True
    return view.shape[last] > 1 and view.strides[last] != itemsize(dtype)


cdef bint stages_stack(int semiring, int dtype, const View* views) except -1:
    if category(dtype) == COMPLEX or not is_stack_of_small(views):
        return False
    cdef int i, wanted = product_kernel(semiring, dtype).dtype
    for i in range(3):
        if needs_staging(&views[i], wanted):
            return True
    return False


cdef int run_products(int semiring, int dtype, const View* views) except -1:
    if not stages_stack(semiring, dtype, views):
        return run_matmul(semiring, dtype, views)
    cdef View ready[3]
    cdef int64_t[3] held = [0, 0, 0]
    cdef int64_t nbytes
    cdef int i, wanted = product_kernel(semiring, dtype).dtype
    try:
        for i in range(3):
            copy_view(&ready[i], &views[i])
            if needs_staging(&views[i], wanted):
                nbytes = make_dense(&ready[i], wanted)
                ready[i].data = allocate_block(nbytes)
                held[i] = nbytes
                if i:
                    copy_stack(&ready[i], &views[i])
        run_matmul(semiring, dtype, ready)
        return copy_stack(&views[0], &ready[0]) if held[0] else 0
    finally:
        for i in range(3):
            if held[i]:
                release_block(ready[i].data, held[i])
