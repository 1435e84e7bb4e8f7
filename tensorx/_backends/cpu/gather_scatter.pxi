"""Cuts gathers, scatters and compactions into tasks."""

from libc.stdint cimport int64_t

cdef enum:
    TILE = 1 << 13  # elements
    SHORT_INDEXED_ROW = 8
    MAX_SEGMENTS = 256
    LONG_COMPACTION = 50_000_000  # nanoseconds; even one thread takes it by segments, to stop soon


cdef struct Indexing:
    IndexLoop loop
    Grid grid
    const View* views
    int indexed  # which of the first two views
    Lookup lookup
    Axis line  # that a scatter follows in order, as the rows of every tile
    int64_t piece  # of the line, between polls
    bint by_columns
    bint* failed


cdef inline void find_tile(const Indexing* job, int64_t task, Place* place) noexcept nogil:
    cdef int i
    for i in range(3):
        place.offsets[i] = 0
    locate(&job.grid, task, place)


cdef inline void index_tile(
    const Indexing* job, const Place* place, const Axis* down, int64_t top, int64_t rows
) noexcept nogil:
    cdef const Axis* across = innermost(&job.grid.plan)
    cdef int64_t columns = place.columns
    cdef Tile tiles[3]
    cdef int i
    for i in range(3):
        tiles[i] = Tile(
            job.views[i].data + place.offsets[i] + top * down.strides[i], down.strides[i],
            across.strides[i],
        )
        if job.by_columns:
            tiles[i] = flipped(tiles[i])
    if job.by_columns:
        rows, columns = columns, rows
    cdef IndexJob tile_job = IndexJob(
        tiles[job.indexed], tiles[1 - job.indexed], tiles[2], rows, columns, job.lookup.size,
        job.lookup.step,
    )
    if not job.loop(&tile_job):
        job.failed[0] = True


cdef void index_tiles(const void* given, int64_t begin, int64_t end, char* _scratch) noexcept nogil:
    cdef const Indexing* job = <const Indexing*>given
    cdef Place place
    cdef int64_t task
    for task in range(begin, end):
        find_tile(job, task, &place)
        index_tile(job, &place, &job.grid.plan.axes[job.grid.row_axis], 0, place.rows)


cdef void scatter_lines(
    const void* given, int64_t begin, int64_t end, char* _scratch
) noexcept nogil:
    cdef const Indexing* job = <const Indexing*>given
    cdef Place place
    cdef int64_t task, top
    for task in range(begin, end):
        find_tile(job, task, &place)
        top = 0
        while top < job.line.size:
            if top:
                poll_interrupts()
            index_tile(job, &place, &job.line, top, min(job.piece, job.line.size - top))
            top += job.piece


cdef double effort(const Indexing* job, int64_t elements) noexcept:
    cdef const Axis* across = innermost(&job.grid.plan)
    if across.strides[2] or job.by_columns:
        return elements
    return elements * (3.0 / across.size + 0.04 * itemsize(job.views[0].dtype))


cdef int index_in_any_order(
    IndexLoop loop, const View* views, int indexed, Lookup lookup
) except -1:
    cdef bint failed = False
    cdef Indexing job
    job.loop, job.views, job.indexed, job.lookup = loop, views, indexed, lookup
    job.failed = &failed
    cdef int64_t size = make_plan(
        &job.grid.plan, views, 3, axis_bit(views[0].ndim) - 1, 1 - indexed, 2
    )
    cdef const Axis* across = innermost(&job.grid.plan)
    cdef int last = job.grid.plan.ndim - 1
    cut(&job.grid, last - 1, ceil_divide(TILE, across.size), last, TILE)
    job.by_columns = across.size < SHORT_INDEXED_ROW <= job.grid.height
    job.by_columns &= across.strides[2] != 0
    run_job(index_tiles, &job, job.grid.count, effort(&job, size), 0)
    return failed


cdef int run_gather(const View* views, Lookup lookup) except -1:
    return index_in_any_order(loops.find_gather(itemsize(views[0].dtype)), views, 1, lookup)


cdef int run_masked_copy(const View* views) except -1:
    """Copy views[2] to views[0] where views[1] is true, and touch no other element."""
    cdef View masks[2]
    cdef int64_t size = plan_packing(masks, &views[1], &views[0], BOOL)
    if size < TILE or views[1].strides[innermost_axis(&views[0])] in (0, 1):
        return copy_where(views, &views[1])
    # The loop takes a vector of the mask at a time, so it must lie as the target does.
    masks[0].data = allocate_block(size)
    try:
        run_map(COPY, BOOL, masks, 2)
        broadcast(&masks[0], &views[0])
        return copy_where(views, &masks[0])
    finally:
        release_block(masks[0].data, size)


cdef int copy_where(const View* views, const View* mask) except -1:
    cdef View operands[3]
    cdef Indexing job
    cdef bint failed
    operands[0], operands[1], operands[2] = views[0], views[2], mask[0]
    job.loop, job.views = loops.find_scatter(b"where", views[0].dtype), operands
    job.indexed, job.failed = 0, &failed
    cdef int64_t size = make_plan(&job.grid.plan, operands, 3, axis_bit(views[0].ndim) - 1, 0, 2)
    if size == 0:
        return 0
    cdef const Axis* across = innermost(&job.grid.plan)
    cdef int last = job.grid.plan.ndim - 1
    cut(&job.grid, last - 1, ceil_divide(TILE, across.size), last, TILE)
    job.by_columns = across.size < SHORT_INDEXED_ROW <= job.grid.height
    cdef bint dense = across.strides[0] == itemsize(views[0].dtype) and across.size >= 64
    cdef double nanoseconds = size * (0.02 * itemsize(views[0].dtype) if dense else 0.5)
    return run_job(index_tiles, &job, job.grid.count, nanoseconds, 0)


cdef int run_scatter(int functor, const View* views, int axis, Lookup lookup) except -1:
    cdef bytes name = kernel_name(functor)
    cdef bint failed
    cdef Indexing job
    cdef int i
    job.loop = loops.find_scatter(name, views[1].dtype)
    if not job.loop:
        raise TypeError(f"scatter: there is no kernel for {name.decode()} in that dtype")
    if lookup.distinct:
        return index_in_any_order(job.loop, views, 0, lookup)
    job.views, job.indexed, job.lookup, job.failed = views, 0, lookup, &failed
    job.line.size = views[0].shape[axis]
    for i in range(3):
        job.line.strides[i] = views[i].strides[axis]
    cdef int64_t lines = make_plan(&job.grid.plan, views, 3, ~axis_bit(axis), 0, 1)
    cdef const Axis* across = innermost(&job.grid.plan)
    job.by_columns = across.size == 1 or magnitude(lookup.step) < magnitude(across.strides[0])
    cdef double nanoseconds = effort(&job, lines * job.line.size)
    # A task owns its lines from end to end, and tasks share no cache line if they can help it.
    cdef int64_t bands, width = ceil_divide(TILE, job.line.size)
    if not job.by_columns:
        bands = ceil_divide(threads_for(nanoseconds), lines // across.size)
        width = min(ceil_divide(across.size, bands), <int64_t>TILE)
        width = round_up(width, 2 * LINE // itemsize(views[0].dtype))
    cut(&job.grid, -1, 1, job.grid.plan.ndim - 1, width)
    job.piece = POLL_WORK // job.grid.width
    return run_job(scatter_lines, &job, job.grid.count, nanoseconds, 0)


cdef struct Compaction:
    CompactJob whole
    int64_t segments
    int64_t* starts  # in the output, of each segment and of what would follow


cdef void count_segments(const void* given, int64_t begin, int64_t end, char* _) noexcept nogil:
    cdef const Compaction* job = <const Compaction*>given
    cdef int64_t i, start
    for i in range(begin, end):
        start = share(job.whole.end, i, job.segments)
        job.starts[i + 1] = loops.count_true(
            job.whole.mask + start, share(job.whole.end, i + 1, job.segments) - start
        )


cdef void fill_segments(const void* given, int64_t begin, int64_t end, char* _) noexcept nogil:
    cdef const Compaction* job = <const Compaction*>given
    cdef CompactJob part = job.whole
    part.begin = share(job.whole.end, begin, job.segments)
    part.end = share(job.whole.end, end, job.segments)
    part.out += job.starts[begin] * part.itemsize
    part.room = job.starts[end] - job.starts[begin]
    loops.compact(&part)


cdef int run_compact(const View* views, int count) except -1:
    cdef int64_t starts[MAX_SEGMENTS + 1]
    cdef int64_t i, size = views[1].shape[0], room = views[0].shape[0]
    cdef double nanoseconds = 0.05 * size + 0.2 * room
    cdef Compaction job
    job.whole = CompactJob(
        views[0].data, views[1].data, NULL, 0, size, room, itemsize(views[0].dtype)
    )
    if count == 3:
        job.whole.source = views[2].data
    job.starts, job.segments, starts[0] = starts, 1, 0
    if threads_for(nanoseconds) > 1 or nanoseconds > LONG_COMPACTION:
        job.segments = min(ceil_divide(size, TILE), <int64_t>MAX_SEGMENTS)
        run_job(count_segments, &job, job.segments, 0.02 * size, 0)
    for i in range(1, job.segments):
        starts[i] = min(starts[i - 1] + starts[i], room)
    starts[job.segments] = room
    return run_job(fill_segments, &job, job.segments, nanoseconds, 0)
