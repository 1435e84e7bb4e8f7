"""Chooses how a matrix product is oriented, blocked and shared out, and launches it."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t


cdef inline bint suits_dots(int64_t columns, int64_t depth) noexcept:
    """Whether a horizontal sum for each result is cheaper than leaving SIMD lanes idle."""
    return columns <= 8 and columns * (depth // 12 + 8) < depth


cdef void orient(MatmulJob* job) noexcept:
    """Transpose the problem if its large operand then lies along memory as a kernel wants."""
    cdef Tile a = job.tiles[A], b = job.tiles[B]
    cdef bint transposes
    if job.m < job.n:
        transposes = suits_dots(job.m, job.k) and distance(b.row) < distance(b.column)
    else:
        transposes = job.n <= BAND < job.m and distance(a.row) < distance(a.column)
    job.transposed = transposes
    if transposes:
        job.tiles[C], job.tiles[A], job.tiles[B] = flipped(job.tiles[C]), flipped(b), flipped(a)
        job.channels[A], job.channels[B] = job.channels[B], job.channels[A]
        job.m, job.n = job.n, job.m
        swap_batch_strides(job)


cdef void swap_batch_strides(MatmulJob* job) noexcept:
    cdef int axis
    cdef int64_t* strides
    for axis in range(job.batches.plan.ndim):
        strides = job.batches.plan.axes[axis].strides
        strides[A], strides[B] = strides[B], strides[A]


cdef void stack_rows(MatmulJob* job) noexcept:
    """A stack of matrices times one matrix is one taller product, if the strides allow."""
    cdef Axis* stack = &job.batches.plan.axes[job.batches.plan.ndim - 1]
    if stack.strides[B] or stack.size == 1:
        return
    if job.m == 1:
        job.tiles[A].row, job.tiles[C].row = stack.strides[A], stack.strides[C]
    if stack.strides[A] == job.m * job.tiles[A].row:
        if stack.strides[C] == job.m * job.tiles[C].row:
            job.m, stack.size = job.m * stack.size, 1


cdef inline bint lies_ready(
    const MatmulJob* job, int which, int64_t stride, int64_t count
) noexcept:
    cdef const Channel* channel = &job.channels[which]
    return passes_directly(channel, stride if count > 1 else channel.itemsize)


cdef void widen_in_registers(MatmulJob* job, int which, int64_t stride) noexcept:
    """Read 16-bit floats where they lie, since a buffer pays only if it is read several times."""
    cdef Channel* channel = &job.channels[which]
    cdef const ProductKernel* kernel
    if channel.cast and stride == channel.itemsize and job.parts == 1:
        kernel = loops.find_widening_product(job.kernel.name, channel.cast.dtypes[1])
        if kernel and job.kernel.dtype == FLOAT32:
            job.kernel = kernel
            channel.cast = NULL


cdef void turn_in_registers(MatmulJob* job) noexcept:
    """Read a complex b where it lies, and multiply it by i on the way."""
    cdef int dtype = COMPLEX64 if job.kernel.dtype == FLOAT32 else COMPLEX128
    job.kernel = loops.find_product(job.kernel.name, dtype)
    job.parts, job.panel = 1, job.kernel.panel_width


cdef void choose_kernel(MatmulJob* job) noexcept:
    cdef Tile b = job.tiles[B]
    cdef int64_t depth = DEPTH_BYTES // job.size
    job.dots = suits_dots(job.n, job.k)
    if job.dots:
        widen_in_registers(job, A, job.tiles[A].column)
    elif job.parts == 2:
        if job.m <= UNPACKED_ROWS and lies_ready(job, B, b.column, job.n):
            turn_in_registers(job)
    elif job.m <= BAND:
        widen_in_registers(job, B, b.column)
    job.direct[A] = lies_ready(job, A, job.tiles[A].column, job.k)
    job.direct[C] = lies_ready(job, C, job.tiles[C].column, job.n)
    if job.dots:
        job.direct[B] = job.parts == 1 and lies_ready(job, B, b.row, job.k)
        if job.direct[A]:
            depth = max(depth, DOT_DEPTH_BYTES // job.size // job.n)
    else:
        job.direct[B] = job.parts == 1 and lies_ready(job, B, b.column, job.n)
        if job.direct[B] and job.k > STREAMED_DEPTH and distance(b.row) >= 1024:
            if job.m <= UNPACKED_ROWS:
                depth = STREAMED_DEPTH
            else:
                job.direct[B] = False
    job.depth = job.k
    if job.k > depth:
        job.depth = round_up(ceil_divide(job.k, ceil_divide(job.k, depth)), 16)


cdef bint is_symmetric(const MatmulJob* job) noexcept:
    """Whether b is the transpose of a, and so large that a mirror costs less than the products.

    A mirrored complex sum would have its terms in another order, and so other bits.
    """
    cdef Tile a = job.tiles[A], b = job.tiles[B]
    cdef const Axis* batch
    cdef int axis
    if a.data != b.data or a.row != b.column or a.column != b.row or job.m != job.n:
        return False
    if job.parts == 2 or job.channels[A].cast != job.channels[B].cast:
        return False
    for axis in range(job.batches.plan.ndim):
        batch = &job.batches.plan.axes[axis]
        if batch.size > 1 and batch.strides[A] != batch.strides[B]:
            return False
    return job.n >= 64 and job.k >= (256 if job.epilogue.layout else 96)


cdef double busiest_load(
    const MatmulJob* job, int64_t row_blocks, int64_t column_blocks, int64_t tasks, int threads
) noexcept:
    """The work of the busiest thread, counting the packing of b as a few more rows."""
    cdef int64_t rows = ceil_divide(job.m, BAND * row_blocks) * BAND + 12
    cdef int64_t columns = min(job.n, ceil_divide(job.n, job.panel * column_blocks) * job.panel) + 4
    return <double>ceil_divide(tasks * row_blocks * column_blocks, threads) * rows * columns


cdef void choose_blocks(MatmulJob* job, int64_t tasks, int threads) noexcept:
    """Cut the result as the caches need, and further if that evens out the threads' loads."""
    cdef int64_t panels = ceil_divide(job.n, job.panel), bands = ceil_divide(job.m, BAND)
    cdef int64_t width = packed_bytes // (job.depth * job.size * job.parts)
    width = min(width, (16384 if job.direct[C] else 1024) // job.size)
    job.row_blocks = 1 if job.direct[C] else ceil_divide(job.m, STAGED_RESULT_ROWS)
    job.column_blocks = ceil_divide(panels, max(1, width // job.panel))
    cdef int64_t rows, columns, least_rows = job.row_blocks, least_columns = job.column_blocks
    cdef double load, least = INFINITY
    if threads == 1:
        return
    if job.symmetric:  # its columns are unequal, so each thread takes some rows of them all
        if tasks < 4 * threads and tasks % threads:
            job.row_blocks = round_up(job.row_blocks, min(ceil_divide(threads, tasks), bands))
        return
    for columns in range(least_columns, min(least_columns + threads, panels) + 1):
        for rows in range(least_rows, min(least_rows + threads, bands) + 1):
            load = busiest_load(job, rows, columns, tasks, threads)
            if load < least:
                least, job.row_blocks, job.column_blocks = load, rows, columns
            if tasks * rows * columns >= 4 * threads:
                break


cdef int64_t size_matmul_buffers(MatmulJob* job) noexcept:
    """Returns the scratch bytes of a thread."""
    cdef int64_t rows = (ceil_divide(job.m, BAND * job.row_blocks) + 1) * BAND
    cdef int64_t columns = ceil_divide(job.n, job.panel * job.column_blocks) * job.panel
    cdef int64_t line = padded(job.depth * job.size)
    if job.dots:
        columns = job.n
    if job.symmetric:
        rows = min(job.m, rows + columns)
    job.buffers[A] = 0 if job.direct[A] else STAGED_ROWS * line
    job.buffers[B] = 0 if job.direct[B] else job.parts * columns * line
    job.buffers[C] = 0 if job.direct[C] else round_up(rows * columns * job.size, LINE)
    cdef bint casts = job.channels[A].cast or job.channels[B].cast or job.channels[C].cast
    cdef int64_t spare = casts * job.widest * max(STAGED_ROWS, job.panel) * max(job.depth, columns)
    return job.buffers[A] + job.buffers[B] + job.buffers[C] + spare


cdef int plan_matmul(MatmulJob* job, int semiring, int dtype, const View* views) except -1:
    """Choose all that depends on neither the addresses nor the thread count."""
    cdef int i, rank = views[C].ndim - 2
    job.kernel = product_kernel(semiring, dtype)
    job.parts = 1
    job.partials = NULL
    job.epilogue = Epilogue(NULL, NULL, 0, 0, 0)
    if category(dtype) == COMPLEX:
        job.parts = 2
        job.conjugate, job.times_i = map_kernel(CONJUGATE, dtype), map_kernel(TIMES_I, dtype)
    else:
        dtype = job.kernel.dtype
    job.size, job.panel = itemsize(dtype), job.kernel.panel_width // job.parts
    cdef Channel outward = channel_out(views[C].dtype, dtype)
    for i in range(3):
        job.tiles[i] = Tile(views[i].data, views[i].strides[rank], views[i].strides[rank + 1])
        job.channels[i] = channel_in(views[i].dtype, dtype) if i else outward
    job.widest = max(job.size, outward.itemsize)
    job.m, job.n, job.k = views[C].shape[rank], views[C].shape[rank + 1], views[A].shape[rank + 1]
    cdef int64_t batches = make_plan(&job.batches.plan, views, 3, axis_bit(rank) - 1, C, 1)
    job.nanoseconds = <double>batches * job.size * (
        0.004 * job.parts * (job.m + 4.0) * (job.n + 4.0) * (job.k + 4.0)
    )
    stack_rows(job)
    orient(job)
    choose_kernel(job)
    job.pairs = NULL
    if views[A].dtype == views[B].dtype == BFLOAT16 and dtype == FLOAT32 and not job.dots:
        if semiring == SUM_PRODUCT and job.m > BAND and min(job.k, job.n) >= 32:
            job.pairs = loops.find_pairs()

    job.splits = 1
    if job.k >= 2 * SPLIT_DEPTH and max(job.m, job.n) <= 256 and batches * job.m * job.n <= 1 << 14:
        job.splits = min(job.k // SPLIT_DEPTH, <int64_t>MAX_SPLITS)
        job.direct[C] = True
    if is_long_dot(job) and job.direct[A] and job.direct[B]:
        job.nanoseconds /= 8  # it has no tile to fill
    # Small products that need no staging are handed to the kernel many at a time.
    cdef int64_t together = 1
    if job.direct[A] and job.direct[B] and job.direct[C] and job.k == job.depth:
        together = 4096 // (job.m * job.k + job.k * job.n + job.m * job.n)
    cut(&job.batches, -1, 1, job.batches.plan.ndim - 1, together)
    return 0


cdef int64_t share_matmul(MatmulJob* job) noexcept:
    """Cut the work for the threads, and return the scratch bytes of each."""
    job.symmetric = is_symmetric(job)
    if job.symmetric:
        job.nanoseconds /= 2
        job.epilogue = Epilogue(NULL, NULL, 0, 0, 0)  # which must wait for the mirror
    choose_blocks(job, job.batches.count * job.splits, threads_for(job.nanoseconds))
    return size_matmul_buffers(job)


cdef int launch_matmul(MatmulJob* job, int64_t scratch) except -1:
    launch_blocks(job, scratch)
    if not job.symmetric or mirrors_at_once(job):
        return 0
    cdef int64_t bands = job.batches.count * ceil_divide(job.m, MIRRORED_ROWS)
    return run_job(mirror_bands, job, bands, 0.02 * job.size * MIRRORED_ROWS * job.m * bands, 0)


cdef int launch_blocks(MatmulJob* job, int64_t scratch) except -1:
    cdef int64_t batches = job.batches.count
    cdef int64_t tasks = batches * job.splits * job.row_blocks * job.column_blocks
    if job.splits == 1:
        return run_job(run_tasks, job, tasks, job.nanoseconds, scratch)
    cdef int64_t nbytes = batches * job.splits * job.m * job.n * job.size
    job.partials = allocate_block(nbytes)
    try:
        run_job(run_tasks, job, tasks, job.nanoseconds, scratch)
        return run_job(add_splits, job, batches, 0.02 * nbytes, 16 * STAGED_ROWS * job.n)
    finally:
        release_block(job.partials, nbytes)


cdef int run_matmul(int semiring, int dtype, const View* views) except -1:
    cdef MatmulJob job
    plan_matmul(&job, semiring, dtype, views)
    return launch_matmul(&job, share_matmul(&job))
