"""Walks running reductions.

Each vector lane follows one line, so lines that lie along memory are transposed in blocks, unless
the kernel can follow them as they are. A long line with few neighbours is folded into segments,
which are totalled first and then act as lines.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

cdef enum:
    SCAN_OUT, SCAN_INPUT
    FEW_LINES = 4  # fewer are scanned one by one
    SCAN_STAGED_AREA = 2048
    FOLLOWED_LINE = 12  # numbers: shorter lines are transposed even if they can be followed
    CROSSED_WIDTH = 16
    MIN_BAND_BYTES = 2048  # of a row for one thread, or prefetchers take the next one's lines
    SEGMENT = 1024 + 16  # not a power of two, so that segments fall in different cache sets
    SEGMENT_GROUP = 64  # states are addressed in such groups

cdef int LOGSUMEXP = kernel_id("logsumexp"), SCALED_SUM = kernel_id("scaled_sum")


cdef struct ScanJob:
    Grid lines
    const ScanKernel* kernel
    Channel channels[2]
    Tile tiles[2]  # rows follow the scanned axis
    int64_t length, buffer
    int64_t piece  # rows between polls: whole blocks, so that it changes no sum's order
    char* states  # of the segments
    int64_t segments
    double effort  # nanoseconds for an element
    bint writes
    bint one_by_one  # whether each line is followed along memory, without transposing


cdef void sweep(
    const ScanJob* job, char* states, Tile out, Tile source, int64_t length, int64_t width,
    Stage* stages,
) noexcept nogil:
    """Scan `width` lines from their states on. A null `out.data` only updates those."""
    cdef const Channel* outward = &job.channels[SCAN_OUT]
    cdef int size = outward.kernel_itemsize
    cdef int64_t line, top = 0, rows, height = max(1, SCAN_STAGED_AREA // width)
    cdef bint staged = out.data and not passes_directly(outward, out.column)
    cdef Tile block, target = out
    if job.one_by_one or width < FEW_LINES:
        if not outward.cast and not job.channels[SCAN_INPUT].cast:
            job.kernel.sweep_strided(states, out, source, length, width)
            return
    if job.one_by_one and width > 1:
        for line in range(width):
            sweep(
                job, states + line * job.kernel.state_size, shifted(out, 0, line),
                shifted(source, 0, line), length, 1, stages,
            )
        return
    if not staged and passes_directly(&job.channels[SCAN_INPUT], source.column):
        height = length
    while top < length:
        rows = min(height, length - top)
        block = stage_in(
            &job.channels[SCAN_INPUT], &stages[SCAN_INPUT], shifted(source, top, 0), rows, width,
            False,
        )
        if staged:
            target = Tile(stages[SCAN_OUT].buffer, width * size, size)
        elif out.data:
            target = shifted(out, top, 0)
        if width < FEW_LINES:
            job.kernel.sweep_strided(states, target, block, rows, width)
        else:
            job.kernel.sweep(states, target, block, rows, width)
        if staged:
            transfer(
                shifted(out, top, 0), target, rows, width, outward.cast, size,
                stages[SCAN_OUT].spare,
            )
        top += rows


cdef inline int64_t find_lines(const ScanJob* job, int64_t index, Tile* tiles) noexcept nogil:
    cdef Place place
    cdef int i
    memset(place.offsets, 0, sizeof(place.offsets))
    locate(&job.lines, index, &place)
    for i in range(2):
        tiles[i] = job.tiles[i]
        tiles[i].data += place.offsets[i]
    return place.columns


cdef void scan_lines(const void* given, int64_t begin, int64_t end, char* scratch) noexcept nogil:
    cdef const ScanJob* job = <const ScanJob*>given
    cdef Stage stages[2]
    cdef Tile tiles[2]
    cdef char* states = open_stages(stages, 2, scratch, job.buffer)
    cdef int64_t index, width, top, rows
    for index in range(begin, end):
        width = find_lines(job, index, tiles)
        job.kernel.start(states, width)
        top = 0
        while top < job.length:
            if top:
                poll_interrupts()
            rows = min(job.piece, job.length - top)
            sweep(
                job, states, shifted(tiles[SCAN_OUT], top, 0), shifted(tiles[SCAN_INPUT], top, 0),
                rows, width, stages,
            )
            top += rows


cdef inline Tile as_segments(Tile line, int64_t first) noexcept nogil:
    return Tile(line.data + first * SEGMENT * line.row, line.row, SEGMENT * line.row)


cdef void run_segments(
    const void* given, int64_t begin, int64_t end, char* scratch
) noexcept nogil:
    cdef const ScanJob* job = <const ScanJob*>given
    cdef Stage stages[2]
    cdef Tile out = Tile(NULL, 0, 0)
    cdef int64_t group, first
    open_stages(stages, 2, scratch, job.buffer)
    for group in range(begin, end):
        first = group * CROSSED_WIDTH
        if job.writes:
            out = as_segments(job.tiles[SCAN_OUT], first)
        sweep(
            job, job.states + first * job.kernel.state_size, out,
            as_segments(job.tiles[SCAN_INPUT], first), SEGMENT,
            min(<int64_t>CROSSED_WIDTH, job.segments - first), stages,
        )


cdef void run_rest(const void* given, int64_t _begin, int64_t _end, char* scratch) noexcept nogil:
    cdef const ScanJob* job = <const ScanJob*>given
    cdef Stage stages[2]
    cdef int64_t done = job.segments * SEGMENT
    open_stages(stages, 2, scratch, job.buffer)
    sweep(
        job, job.states, shifted(job.tiles[SCAN_OUT], done, 0),
        shifted(job.tiles[SCAN_INPUT], done, 0), job.length - done, 1, stages,
    )


cdef int scan_long_lines(const ScanJob* whole) except -1:
    cdef ScanJob job = whole[0]
    cdef int64_t index, scratch = 3 * job.buffer
    cdef double nanoseconds = job.effort * job.length
    job.segments = job.length // SEGMENT
    cdef int64_t groups = ceil_divide(job.segments, CROSSED_WIDTH)
    cdef int64_t group_bytes = SEGMENT_GROUP * job.kernel.state_size
    cdef int64_t nbytes = (ceil_divide(job.segments, SEGMENT_GROUP) + 1) * group_bytes
    cdef char* total = allocate_block(nbytes)
    try:
        for index in range(whole.lines.count):
            find_lines(whole, index, job.tiles)
            job.states, job.writes = total + group_bytes, False
            job.kernel.start(job.states, job.segments)
            run_job(run_segments, &job, groups, nanoseconds, scratch)
            job.kernel.carry(job.states, job.segments, total)
            job.writes = True
            run_job(run_segments, &job, groups, nanoseconds, scratch)
            job.states = total
            run_job(run_rest, &job, 1, 0, scratch)
    finally:
        release_block(total, nbytes)
    return 0


cdef int choose_lanes(const Plan* lines, int64_t stride, int64_t length) noexcept:
    """The longest axis, unless a few interleaved lines lie along memory as complex parts do."""
    cdef int longest = longest_axis(lines, lines.ndim)
    cdef bint interleaved = (
        distance(innermost(lines).strides[SCAN_INPUT]) < distance(stride)
        < distance(lines.axes[longest].strides[SCAN_INPUT])
    )
    return lines.ndim - 1 if interleaved and length >= 32 else longest


cdef inline bint lies_along(const View* view, int axis) noexcept:
    return view.strides[axis] == itemsize(view.dtype)


cdef int run_scan(int scanner, const View* views, int axis) except -1:
    cdef ScanJob job
    cdef View pairs[2]
    if scanner == SUM and axis < views[0].ndim - 1 and join_parts(pairs, views):
        if lies_along(&pairs[SCAN_OUT], axis) and lies_along(&pairs[SCAN_INPUT], axis):
            views = pairs
    cdef int64_t width, lines = make_plan(&job.lines.plan, views, 2, ~axis_bit(axis), SCAN_INPUT, 1)
    cdef int i, k = job.lines.plan.ndim - 1, widest = 1
    job.length = views[SCAN_OUT].shape[axis]
    if lines == 0 or job.length == 0:
        return 0
    if innermost(&job.lines.plan).size < 2 * FEW_LINES:
        k = choose_lanes(&job.lines.plan, views[SCAN_INPUT].strides[axis], job.length)
    cdef const Axis* across = &job.lines.plan.axes[k]
    job.kernel = scan_kernel(scanner, views[SCAN_OUT].dtype)
    job.channels[SCAN_OUT] = channel_out(views[SCAN_OUT].dtype, job.kernel.dtype)
    job.channels[SCAN_INPUT] = channel_in(views[SCAN_INPUT].dtype, job.kernel.dtype)
    for i in range(2):
        job.tiles[i] = Tile(views[i].data, views[i].strides[axis], across.strides[i])
        widest = max(widest, job.channels[i].itemsize, job.channels[i].kernel_itemsize)
    cdef bint casts = job.channels[SCAN_OUT].cast or job.channels[SCAN_INPUT].cast
    cdef int64_t numbers = job.length * (1 + (category(job.kernel.dtype) == COMPLEX))
    job.one_by_one = (
        job.kernel.follows_lines and numbers >= (32 if casts else FOLLOWED_LINE)
        and lies_along(&views[SCAN_INPUT], axis) and lies_along(&views[SCAN_OUT], axis)
    )
    job.buffer = buffer_bytes(1, SCAN_STAGED_AREA, widest)

    job.effort = (0.04 if job.one_by_one else 0.1) * widest
    if scanner == LOGSUMEXP or scanner == SCALED_SUM:
        job.effort = 2
    cdef double nanoseconds = job.effort * lines * job.length
    cdef bint few = across.size < FEW_LINES and lines < 4 * FEW_LINES
    if few and job.kernel.carry and job.length >= CROSSED_WIDTH * SEGMENT:
        cut(&job.lines, -1, 1, k, 1)
        return scan_long_lines(&job)
    if job.one_by_one:
        width = min(4 * SCAN_STAGED_AREA // job.length & -8, 512) or (8 if across.size >= 64 else 1)
    elif distance(job.tiles[SCAN_INPUT].row) < distance(job.tiles[SCAN_INPUT].column):
        width = max(<int64_t>CROSSED_WIDTH, min(SCAN_STAGED_AREA // job.length & -16, 512))
    else:
        width = ceil_divide(across.size, threads_for(nanoseconds))
        width = min(round_up(max(width, MIN_BAND_BYTES // widest), 16), 1024)
    cut(&job.lines, -1, 1, k, width)
    job.piece = round_up(POLL_WORK // job.lines.width, SCAN_STAGED_AREA)
    cdef int64_t states = round_up(job.lines.width, 64) * job.kernel.state_size
    return run_job(scan_lines, &job, job.lines.count, nanoseconds, 3 * job.buffer + states)
