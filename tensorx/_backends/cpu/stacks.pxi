"""Prepares stacks of many small matrices, which cost too much to stage one by one."""

from libc.stdint cimport int64_t
from libc.string cimport memset

cdef enum:
    LONGEST_SIDE = 12
    MIN_STACK = 16
    UNPACKED_WORK = 1 << 14  # complex multiply-adds times bytes, beyond which packing b pays
    STACK_BYTES = 12 << 10  # of the complex products that a kernel takes at once


cdef struct StackJob:
    Grid batches
    const ProductKernel* kernel
    ProductJob first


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


cdef void multiply_stack(const void* given, int64_t begin, int64_t end, char* _) noexcept nogil:
    cdef const StackJob* job = <const StackJob*>given
    cdef ProductJob step = job.first
    cdef Place place
    cdef int64_t task
    for task in range(begin, end):
        memset(place.offsets, 0, sizeof(place.offsets))
        locate(&job.batches, task, &place)
        step.c.data, step.batch = job.first.c.data + place.offsets[0], place.columns
        step.a.data = job.first.a.data + place.offsets[1]
        step.b.data = job.first.b.data + place.offsets[2]
        job.kernel.multiply(&step)


cdef int run_complex_stack(int dtype, const View* views) except -1:
    """Multiply without packing. All three have that dtype, and adjacent columns."""
    cdef StackJob job
    cdef Tile tiles[3]
    cdef int i, rank = views[0].ndim - 2
    cdef int64_t m = views[0].shape[rank], n = views[0].shape[rank + 1], k = views[2].shape[rank]
    cdef int64_t count = make_plan(&job.batches.plan, views, 3, axis_bit(rank) - 1, 0, 1)
    cdef int64_t* strides = job.batches.plan.axes[job.batches.plan.ndim - 1].strides
    cdef int64_t nbytes = (m * k + k * n + m * n) * itemsize(dtype)
    for i in range(3):
        tiles[i] = Tile(views[i].data, views[i].strides[rank], views[i].strides[rank + 1])
    job.kernel = loops.find_product(b"sum_product", dtype)
    job.first = ProductJob(
        tiles[1], tiles[2], tiles[0], m, n, k, 0, 0, strides[1], strides[2], strides[0], False,
        False,
    )
    cut(&job.batches, -1, 1, job.batches.plan.ndim - 1, STACK_BYTES // nbytes)
    return run_job(multiply_stack, &job, job.batches.count, count * (3 + 0.02 * nbytes), 0)


cdef bint varies(const View* stack) noexcept:
    cdef int axis
    for axis in range(stack.ndim - 2):
        if stack.strides[axis] and stack.shape[axis] > 1:
            return True
    return False


cdef bint stages_stack(int semiring, int dtype, const View* views) except -1:
    if not is_stack_of_small(views):
        return False
    cdef int last = views[0].ndim - 1
    cdef int64_t work = views[1].shape[last - 1] * views[1].shape[last] * views[2].shape[last]
    if category(dtype) == COMPLEX:  # a b that the stack shares is packed only once
        return work * itemsize(dtype) <= UNPACKED_WORK and varies(&views[2])
    cdef int i, wanted = product_kernel(semiring, dtype).dtype
    for i in range(3):
        if needs_staging(&views[i], wanted):
            return True
    return False


cdef int run_products(int semiring, int dtype, const View* views) except -1:
    if not stages_stack(semiring, dtype, views):
        return run_matmul(semiring, dtype, views)
    cdef bint is_complex = category(dtype) == COMPLEX
    cdef View ready[3]
    cdef int64_t[3] held = [0, 0, 0]
    cdef int64_t nbytes
    cdef int i, wanted = dtype if is_complex else product_kernel(semiring, dtype).dtype
    try:
        for i in range(3):
            copy_view(&ready[i], &views[i])
            if needs_staging(&views[i], wanted):
                nbytes = make_dense(&ready[i], wanted)
                ready[i].data = allocate_block(nbytes)
                held[i] = nbytes
                if i:
                    copy_stack(&ready[i], &views[i])
        if is_complex:
            run_complex_stack(dtype, ready)
        else:
            run_matmul(semiring, dtype, ready)
        return copy_stack(&views[0], &ready[0]) if held[0] else 0
    finally:
        for i in range(3):
            if held[i]:
                release_block(ready[i].data, held[i])
