"""Walks matrix products: blocks them for the caches, packs operands, and shares out the work.

A task owns a block of the result and adds up its depth in steps that depend on the shape and
strides alone, so the thread count never changes a result. A complex product is a real one with
twice the depth and width: each row of b is followed by that row times i, in memory or, if a has few
rows, in registers. Of a symmetric product, only the lower triangle is computed.
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

cdef enum:
    C, A, B
    BAND = 6  # rows of the register tile
    DEPTH_BYTES = 2048  # of a band's rows, which stay in the L1 cache
    DOT_DEPTH_BYTES = 16384
    UNPACKED_ROWS = 4 * BAND  # of a, which read b too few times to pay for packing it
    STREAMED_DEPTH = 32  # rows of such a b that are read side by side
    PACKED_SLAB = 16  # the same while it is packed
    STAGED_ROWS = 8 * BAND  # of a, when it must be gathered or cast
    PAIRED_ROWS = 4 * BAND
    STAIR_ROWS = 4 * BAND  # of a step down the diagonal of a symmetric product
    MIRRORED_ROWS = 32
    STAGED_RESULT_ROWS = 176 * BAND
    SPLIT_DEPTH = 4096  # a small result with several times this depth is summed in parts
    MAX_SPLITS = 64
    POLL_PRODUCTS = 1 << 26  # multiply-adds
    MIN_STEP_ROWS = 32 * BAND
    EPILOGUE_BYTES = 48 << 10  # of the rows of c that are finished at once

cdef int64_t packed_bytes = max(1 << 17, min(cache_bytes(2, 1 << 19) // 2, 1 << 20))
cdef int CONJUGATE = kernel_id("conj"), TIMES_I = kernel_id("times_i")
cdef int SUM_PRODUCT = kernel_id("sum_product")


cdef struct Epilogue:
    const Layout* layout  # null for none
    char** operands
    int64_t rows  # that are finished at once, or 0 for the whole block of a task
    int64_t scratch, buffer  # where its own scratch begins, and the rows that stand in for c, or 0


cdef struct MatmulJob:
    Grid batches
    const ProductKernel* kernel
    const PairKernel* pairs  # null unless it may take the kernel's place
    const MapKernel* conjugate  # these two are null unless complex
    const MapKernel* times_i
    Tile tiles[3]
    Channel channels[3]
    bint direct[3]  # whether the kernel uses the operand where it lies
    bint dots  # whether b is so narrow that the lanes run along the depth
    int widest  # of the elements that pass through a cast
    int size, parts  # the bytes and the real numbers of an element in the kernel
    int64_t m, n, k, depth, panel
    int64_t row_blocks, column_blocks, splits
    int64_t buffers[3]
    char* partials  # a dense result for each split and batch
    double nanoseconds
    bint transposed  # whether a and b have changed places
    bint symmetric  # whether b is the transpose of a, and so only the lower triangle is computed
    Epilogue epilogue


cdef void map_rows(
    const MapKernel* kernel, Tile to, Tile source, int64_t rows, int64_t columns
) noexcept nogil:
    cdef Tile tiles[2]
    tiles[0], tiles[1] = to, source
    loops.map(kernel, tiles, rows, columns, False)


cdef inline void pack_rows(
    const MatmulJob* job, char* to, int64_t pitch, Tile source, int64_t rows, int64_t columns,
    char* spare,
) noexcept nogil:
    cdef Tile packed = Tile(to, job.parts * pitch, job.size)
    transfer(packed, source, rows, columns, job.channels[B].cast, job.size, spare)
    if job.parts == 2:
        if job.dots:
            map_rows(job.conjugate, packed, packed, rows, columns)
        map_rows(job.times_i, Tile(to + pitch, packed.row, job.size), packed, rows, columns)


cdef void prepare_b(
    const MatmulJob* job, ProductJob* step, Tile b, int64_t depth, int64_t columns, char* buffer,
    char* spare,
) noexcept nogil:
    cdef int64_t pitch = job.panel * job.size, top = 0, left, slab = depth
    if job.direct[B]:
        step.b = flipped(b) if job.dots else b
        step.b_panel = job.panel * job.channels[B].itemsize
    elif job.dots:
        step.b = Tile(buffer, padded(depth * job.size), 0)
        pack_rows(job, buffer, step.b.row, flipped(b), columns, depth, spare)
    else:
        step.b, step.b_panel = Tile(buffer, pitch, 0), job.parts * depth * pitch
        if distance(b.column) < distance(b.row):
            slab = PACKED_SLAB  # read along the rows, where the processor prefetches
        while top < depth:
            left = 0
            while left < columns:
                pack_rows(
                    job, buffer + left // job.panel * step.b_panel + job.parts * top * pitch, pitch,
                    shifted(b, top, left), min(slab, depth - top), min(job.panel, columns - left),
                    spare,
                )
                left += job.panel
            top += slab


cdef inline int64_t padded(int64_t row_bytes) noexcept nogil:
    return (row_bytes + LINE - 1) & -LINE | LINE


cdef inline Tile adjacent_halves(
    Tile source, int64_t rows, int64_t columns, char* spare
) noexcept nogil:
    if source.column == 2:
        return source
    cdef Tile gathered = Tile(spare, padded(2 * columns), 2)
    loops.copy(gathered, source, rows, columns, 2)
    return gathered


cdef inline int64_t stair_width(
    const MatmulJob* job, int64_t columns, int64_t reach
) noexcept nogil:
    """The columns to compute in rows whose diagonal ends `reach` columns into their block."""
    return min(columns, round_up(reach, LINE // job.size)) if job.symmetric else columns


cdef int64_t multiply_pairs(
    const MatmulJob* job, ProductJob step, Tile c, Tile a, Tile b, int64_t rows, int64_t diagonal,
    char* scratch,
) noexcept nogil:
    """Take one step of the depth in bfloat16, and return how many rows the numbers allowed."""
    cdef char* a_buffer = scratch + job.buffers[B]
    cdef char* spare = a_buffer + job.buffers[A] + job.buffers[C]
    cdef int64_t depth = step.k, top = 0, left = 0, width = step.n if b.column == 2 else job.panel
    cdef int64_t columns = step.n
    step.k = ceil_divide(depth, 2)
    step.a, step.b = Tile(a_buffer, padded(2 * depth), 4), Tile(scratch, 4 * job.panel, 0)
    step.b_panel = step.k * step.b.row
    while left < step.n:
        width = min(width, step.n - left)
        if not job.pairs.pack_b(
            scratch + left // job.panel * step.b_panel,
            adjacent_halves(shifted(b, 0, left), depth, width, spare), depth, width, step.b_panel,
        ):
            return 0
        left += width
    while top < rows:
        step.m, step.c = min(<int64_t>PAIRED_ROWS, rows - top), shifted(c, top, 0)
        if not job.pairs.pack_a(
            step.a, adjacent_halves(shifted(a, top, 0), step.m, depth, spare), step.m, depth
        ):
            break
        step.n = stair_width(job, columns, diagonal + top + step.m)
        job.pairs.multiply(&step)
        top += step.m
        if top % MIN_STEP_ROWS == 0:
            poll_interrupts()
    return top


cdef inline int64_t row_products(int64_t columns, int64_t depth) noexcept nogil:
    """The multiply-adds of a row, plus an allowance for the overhead of short rows."""
    return (columns + 8) * (depth + 8)


cdef inline int64_t rows_of_step(const MatmulJob* job, const ProductJob* step) noexcept nogil:
    if job.epilogue.rows:
        return job.epilogue.rows
    if not job.direct[A]:
        return STAGED_ROWS
    if job.m <= MIN_STEP_ROWS:
        return job.m
    return round_up(POLL_PRODUCTS // row_products(step.n, step.k) + 1, MIN_STEP_ROWS)


cdef inline bint is_long_dot(const MatmulJob* job) noexcept nogil:
    """It is summed in another order, so this must not depend on how the rows are shared out."""
    return job.dots and job.m == 1 and job.splits > 1


cdef void multiply_block(
    const MatmulJob* job, ProductJob* step, Tile c, Tile a, Tile b, int64_t rows, int64_t columns,
    int64_t total_depth, int64_t first_row, int64_t first_column, char* scratch,
) noexcept nogil:
    """c = a b, where c has the kernel's dtype and adjacent columns."""
    cdef const Epilogue* epilogue = &job.epilogue
    cdef char* a_buffer = scratch + job.buffers[B]
    cdef char* spare = a_buffer + job.buffers[A] + job.buffers[C]
    cdef int64_t done = 0, products = 0, diagonal = first_row - first_column, depth, top
    step.streams_b = job.direct[B] and job.depth <= STREAMED_DEPTH and job.depth < total_depth
    if job.dots:
        step.streams_b = is_long_dot(job)
    while done < total_depth:
        depth = min(job.depth, total_depth - done)
        step.n, step.k, step.accumulate, top = columns * job.parts, depth * job.parts, done > 0, 0
        if job.pairs:
            top = multiply_pairs(
                job, step[0], c, shifted(a, 0, done), shifted(b, done, 0), rows, diagonal, scratch
            )
            poll_interrupts()
        if top < rows:
            prepare_b(job, step, shifted(b, done, 0), depth, columns, scratch, spare)
        while top < rows:
            step.m = min(rows_of_step(job, step), rows - top)
            if job.symmetric:
                if diagonal + top < columns:
                    step.m = min(step.m, <int64_t>STAIR_ROWS)
                step.n = stair_width(job, columns, diagonal + top + step.m)
            step.a = shifted(a, top, done)
            step.c = Tile(c.data + top * c.row, c.row, job.size // job.parts)
            if epilogue.buffer:
                step.c.data = scratch + epilogue.buffer
            if not job.direct[A]:
                step.a = Tile(a_buffer, padded(depth * job.size), job.size)
                transfer(
                    step.a, shifted(a, top, done), step.m, depth, job.channels[A].cast, job.size,
                    spare,
                )
            step.a.column = job.size // job.parts
            if job.dots:
                job.kernel.dot(step)
            else:
                job.kernel.multiply(step)
            if epilogue.rows and done + depth == total_depth:
                run_chain_block(
                    epilogue.layout, epilogue.operands, step.c.data, first_row + top, first_column,
                    step.m, columns, scratch + epilogue.scratch,
                )
            top += step.m
            products += (step.m + BAND) * row_products(step.n, step.k)
            if products > POLL_PRODUCTS:
                products = 0
                poll_interrupts()
        done += depth


cdef inline int64_t boundary(
    int64_t total, int64_t unit, int64_t part, int64_t parts
) noexcept nogil:
    if part == 0 or part == parts:
        return total if part else 0
    return share(ceil_divide(total, unit), part, parts) * unit


cdef inline int64_t first_row_of(
    const MatmulJob* job, int64_t block, int64_t left, int64_t columns
) noexcept nogil:
    """Where a block of these columns begins. Those of a triangle have equal areas."""
    if not job.symmetric or block == job.row_blocks:
        return boundary(job.m, BAND, block, job.row_blocks)
    cdef double corner = 0.5 * columns * columns  # the area that the diagonal cuts off
    cdef double area = ((job.m - left) * columns - corner) * block / job.row_blocks
    cdef double rows = sqrt(2 * area) if area < corner else (area + corner) / columns
    return left + <int64_t>rows // BAND * BAND


cdef inline void find_batch(const MatmulJob* job, int64_t index, Place* place) noexcept nogil:
    memset(place.offsets, 0, sizeof(place.offsets))
    locate(&job.batches, index, place)


cdef inline Tile operand(const MatmulJob* job, int which, const Place* place) noexcept nogil:
    cdef Tile tile = job.tiles[which]
    tile.data += place.offsets[which]
    return tile


cdef inline Tile partial(const MatmulJob* job, int64_t batch, int64_t split) noexcept nogil:
    cdef int64_t row = job.n * job.size
    return Tile(job.partials + (batch * job.splits + split) * job.m * row, row, job.size)


cdef void run_tasks(const void* given, int64_t begin, int64_t end, char* scratch) noexcept nogil:
    cdef const MatmulJob* job = <const MatmulJob*>given
    cdef const Axis* batch_axis = innermost(&job.batches.plan)
    cdef char* c_buffer = scratch + job.buffers[B] + job.buffers[A]
    cdef int64_t task, index, split, row, column, top, left, front, rows, columns
    cdef ProductJob step
    cdef Place place
    cdef Tile c, target
    step.a_batch, step.b_batch = batch_axis.strides[A], batch_axis.strides[B]
    step.c_batch = batch_axis.strides[C]
    for task in range(begin, end):
        index, column = task // job.column_blocks, task % job.column_blocks
        index, row = index // job.row_blocks, index % job.row_blocks
        index, split = index // job.splits, index % job.splits
        find_batch(job, index, &place)
        step.batch = place.columns
        left = boundary(job.n, job.panel, column, job.column_blocks)
        columns = boundary(job.n, job.panel, column + 1, job.column_blocks) - left
        top = first_row_of(job, row, left, columns)
        rows = first_row_of(job, row + 1, left, columns) - top
        if rows == 0:
            continue
        columns = stair_width(job, columns, top + rows - left)
        front = boundary(job.k, 64, split, job.splits)

        c = partial(job, index, split) if job.partials else operand(job, C, &place)
        c = target = shifted(c, top, left)
        if not job.direct[C]:
            target = Tile(c_buffer, columns * job.size, job.size)
        multiply_block(
            job, &step, target, shifted(operand(job, A, &place), top, front),
            shifted(operand(job, B, &place), front, left), rows, columns,
            boundary(job.k, 64, split + 1, job.splits) - front, top, left, scratch,
        )
        if not job.direct[C]:
            write_result(job, c, target, rows, columns, c_buffer + job.buffers[C])
        if mirrors_at_once(job):
            mirror_rows(job, c, 0, job.m)
        if job.epilogue.layout and not job.epilogue.rows:
            run_chain_block(
                job.epilogue.layout, job.epilogue.operands, c.data, top, left, rows, columns,
                scratch + job.epilogue.scratch,
            )


cdef inline bint mirrors_at_once(const MatmulJob* job) noexcept nogil:
    """Whether one task has a whole triangle, and so mirrors it while it is in the cache."""
    return job.symmetric and job.row_blocks * job.column_blocks * job.splits == 1


cdef void mirror_rows(const MatmulJob* job, Tile c, int64_t top, int64_t rows) noexcept nogil:
    """Copy what these rows have to the left of the diagonal to its place above."""
    cdef int size = job.channels[C].itemsize
    cdef char corner[MIRRORED_ROWS * MIRRORED_ROWS * 16]
    cdef Tile square = Tile(&corner[0], MIRRORED_ROWS * size, size)
    cdef int64_t count, i, end = top + rows
    while top < end:
        count = min(<int64_t>MIRRORED_ROWS, end - top)
        if top:
            loops.copy(shifted(c, 0, top), flipped(shifted(c, top, 0)), top, count, size)
        loops.copy(square, flipped(shifted(c, top, top)), count, count, size)
        for i in range(count - 1):
            loops.copy(shifted(c, top + i, top + i), shifted(square, i, i), 1, count - i, size)
        top += count


cdef void mirror_bands(const void* given, int64_t begin, int64_t end, char* _) noexcept nogil:
    cdef const MatmulJob* job = <const MatmulJob*>given
    cdef int64_t task, band, top, bands = ceil_divide(job.m, MIRRORED_ROWS)
    cdef Place place
    for task in range(begin, end):
        find_batch(job, task // bands, &place)
        band = task % bands  # long and short ones alternate, so that shares are equal
        top = MIRRORED_ROWS * (bands - 1 - band // 2 if band % 2 else band // 2)
        mirror_rows(job, operand(job, C, &place), top, min(<int64_t>MIRRORED_ROWS, job.m - top))


cdef void write_result(
    const MatmulJob* job, Tile to, Tile source, int64_t rows, int64_t columns, char* spare
) noexcept nogil:
    cdef int64_t top = 0
    while top < rows:
        transfer(
            shifted(to, top, 0), shifted(source, top, 0), min(<int64_t>STAGED_ROWS, rows - top),
            columns, job.channels[C].cast, job.size, spare,
        )
        top += STAGED_ROWS


cdef void add_splits(const void* given, int64_t begin, int64_t end, char* spare) noexcept nogil:
    cdef const MatmulJob* job = <const MatmulJob*>given
    cdef int64_t index, split, count = job.m * job.n * job.parts
    cdef Place place
    cdef Tile total
    for index in range(begin, end):
        total = partial(job, index, 0)
        for split in range(1, job.splits):
            job.kernel.combine(total.data, partial(job, index, split).data, count)
        find_batch(job, index, &place)
        write_result(job, operand(job, C, &place), total, job.m, job.n, spare)
