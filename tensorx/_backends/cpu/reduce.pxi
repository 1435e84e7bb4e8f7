"""Walks reductions over any axes and layouts.

The results are cut into panels and the reduced positions into runs; a panel and a run make a tile.
When panels are few, the runs are also grouped into chunks that merge in order. All of this follows
from the shape and strides alone, so the thread count never changes a result.
"""

from libc.stdint cimport int64_t
from libc.string cimport memset

cdef enum:
    OUT, INPUT  # operands; a second input may follow, and last comes the position
    LONG_ROW = 64  # shorter runs of adjacent elements are not worth a sum across lanes
    LONG_COMPLEX_ROW = 4  # whose parts cost more to transpose, and less to sum across
    WIDE_PANEL = 16  # fewer adjacent results leave the lanes empty
    DIRECT_AREA = 1 << 15  # elements of a tile
    STAGED_AREA = 1 << 11
    MAX_TASKS = 64
    POLL_RUNS = 16
    RESULT_BYTES = 16  # the widest that a kernel gives

cdef int SUM = kernel_id("sum")

cdef enum Mode:
    ROWS  # each row of a tile is a result's run
    COLUMNS  # each column is
    JOINED  # all of a tile is one result's run


cdef struct ReduceJob:
    Grid panels, runs
    Mode mode
    const ReduceKernel* kernel
    const MapKernel* functor  # null if the elements are reduced as they are
    ReduceOptions options
    int inputs
    bint sums_pairs
    char* data[MAX_OPERANDS]
    Channel channels[MAX_OPERANDS]  # for the functor
    Channel into_kernel, from_kernel
    int64_t buffer, state_bytes, chunks
    char* partials  # the states of each chunk and panel


cdef Tile fetch(
    const ReduceJob* job, Stage* stages, Tile* tiles, int64_t rows, int64_t columns
) noexcept nogil:
    """The tile of elements to reduce."""
    cdef bint flat = job.mode == JOINED
    cdef Tile elements = tiles[INPUT]
    cdef int size
    if job.functor:
        size = job.functor.itemsizes[0]
        elements = tiles[OUT] = Tile(stages[OUT].buffer, columns * size, size)
        apply(job.functor, tiles, job.channels, stages, rows, columns, flat, False)
        stages[job.inputs + 1].source = NULL  # the same buffer, with new contents
    return stage_in(&job.into_kernel, &stages[job.inputs + 1], elements, rows, columns, flat)


cdef void absorb_runs(
    const ReduceJob* job, char* states, const Place* panel, int64_t begin, int64_t end,
    Stage* stages,
) noexcept nogil:
    cdef const Axis* along = &job.runs.plan.axes[job.runs.column_axis]
    cdef const Axis* between = &job.panels.plan.axes[job.panels.column_axis]
    cdef Absorb absorb = job.kernel.absorb_rows
    cdef int i, position = job.inputs + 1
    cdef int64_t index, rows, columns
    cdef Tile tiles[MAX_OPERANDS]
    cdef Tile elements
    cdef Place place
    if job.mode == COLUMNS:
        absorb = job.kernel.absorb_columns
    elif job.mode == JOINED:
        between = &job.runs.plan.axes[job.runs.row_axis]
    cdef const Axis* down = along if job.mode == COLUMNS else between
    cdef const Axis* across = between if job.mode == COLUMNS else along
    for index in range(begin, end):
        place = panel[0]
        locate(&job.runs, index, &place)
        rows = place.rows if job.mode == JOINED else panel.columns
        columns = place.columns
        if job.mode == COLUMNS:
            rows, columns = columns, rows
        for i in range(INPUT, position):
            tiles[i] = Tile(job.data[i] + place.offsets[i], down.strides[i], across.strides[i])
        elements = fetch(job, stages, tiles, rows, columns)
        if job.mode == JOINED:
            rows, columns = 1, rows * columns
        absorb(
            states, elements, rows, columns, place.offsets[position], along.strides[position],
            &job.options,
        )
        if (index + 1) % POLL_RUNS == 0:
            poll_interrupts()


cdef void write_panel(
    const ReduceJob* job, const char* states, const Place* panel, char* results
) noexcept nogil:
    cdef int64_t stride = job.panels.plan.axes[job.panels.column_axis].strides[OUT]
    job.kernel.finish(results, states, panel.columns, &job.options)
    transfer(
        Tile(job.data[OUT] + panel.offsets[OUT], 0, stride),
        Tile(results, 0, job.from_kernel.kernel_itemsize), 1, panel.columns, job.from_kernel.cast,
        job.from_kernel.itemsize, results + result_bytes(job),
    )


cdef inline int64_t result_bytes(const ReduceJob* job) noexcept nogil:
    return round_up(job.panels.width, 64) * RESULT_BYTES


cdef inline void find_panel(const ReduceJob* job, int64_t index, Place* panel) noexcept nogil:
    memset(panel.offsets, 0, sizeof(panel.offsets))
    locate(&job.panels, index, panel)


cdef void reduce_tasks(const void* given, int64_t begin, int64_t end, char* scratch) noexcept nogil:
    cdef const ReduceJob* job = <const ReduceJob*>given
    cdef Stage stages[MAX_OPERANDS]
    cdef char* states = open_stages(stages, job.inputs + 2, scratch, job.buffer)
    cdef int64_t task, chunk
    cdef Place panel
    for task in range(begin, end):
        if job.partials:
            chunk, states = task // job.panels.count, job.partials + task * job.state_bytes
            find_panel(job, task % job.panels.count, &panel)
            job.kernel.start(states, panel.columns, &job.options)
            absorb_runs(
                job, states, &panel, share(job.runs.count, chunk, job.chunks),
                share(job.runs.count, chunk + 1, job.chunks), stages,
            )
        else:
            find_panel(job, task, &panel)
            job.kernel.start(states, panel.columns, &job.options)
            absorb_runs(job, states, &panel, 0, job.runs.count, stages)
            write_panel(job, states, &panel, states + job.state_bytes)


cdef void merge_chunks(const void* given, int64_t begin, int64_t end, char* results) noexcept nogil:
    cdef const ReduceJob* job = <const ReduceJob*>given
    cdef int64_t index, chunk, step = job.panels.count * job.state_bytes
    cdef char* states
    cdef Place panel
    for index in range(begin, end):
        find_panel(job, index, &panel)
        states = job.partials + index * job.state_bytes
        for chunk in range(1, job.chunks):
            job.kernel.merge(states, states + chunk * step, panel.columns, &job.options)
        write_panel(job, states, &panel, results)


cdef inline int long_axis(const Plan* plan, int64_t enough) noexcept:
    """The innermost axis if it is long enough, or else the longest."""
    return plan.ndim - 1 if innermost(plan).size >= enough else longest_axis(plan, plan.ndim)


cdef bint can_join(const Plan* reduced, int position) noexcept:
    """Whether positions count on evenly from one innermost run to the next."""
    cdef const Axis* inner = innermost(reduced)
    if reduced.ndim < 2:
        return False
    return (inner - 1).strides[position] == inner.size * inner.strides[position]


cdef void choose_reduce_tiles(
    ReduceJob* job, int64_t results, int64_t run_length, int widest
) noexcept:
    cdef const Plan* kept = &job.panels.plan
    cdef const Plan* reduced = &job.runs.plan
    cdef int k = kept.ndim - 1, r = reduced.ndim - 1, outer = -1
    cdef int64_t panel, length, area, long_row = LONG_ROW, wide_panel = WIDE_PANEL
    cdef bint runs_inside = (
        distance(reduced.axes[r].strides[INPUT]) <= distance(kept.axes[k].strides[INPUT])
    )
    if job.sums_pairs and passes_directly(&job.into_kernel, reduced.axes[r].strides[INPUT]):
        long_row = LONG_COMPLEX_ROW
    if job.kernel.result_dtype == FLOAT64 and not job.functor and reduced.axes[r].size >= LONG_ROW:
        if passes_directly(&job.into_kernel, kept.axes[k].strides[INPUT]):
            wide_panel = 8  # doubles, which fill the widest vector
    job.mode = ROWS if runs_inside else COLUMNS
    if results * run_length > 256:
        if not runs_inside:
            if kept.axes[k].size < wide_panel and run_length >= LONG_ROW:
                job.mode = ROWS
        elif results >= WIDE_PANEL:
            if reduced.axes[r].size < long_row:
                job.mode = COLUMNS
        elif reduced.axes[r].size < 8 * LONG_ROW and can_join(reduced, job.inputs + 1):
            job.mode, outer = JOINED, r - 1
        if job.mode == ROWS:
            r = long_axis(reduced, long_row)
        elif job.mode == COLUMNS:
            k, r = long_axis(kept, wide_panel), long_axis(reduced, 2)

    cdef int64_t across = (kept.axes[k] if job.mode == COLUMNS else reduced.axes[r]).strides[INPUT]
    cdef bint direct = (
        not job.functor and job.mode != JOINED
        and passes_directly(&job.into_kernel, across)
    )
    cdef bint crossed = runs_inside == (job.mode == COLUMNS)
    area = DIRECT_AREA if direct else STAGED_AREA
    if job.mode == JOINED:
        panel, length = 1, reduced.axes[r].size
    elif job.mode == ROWS:
        length = area // min(kept.axes[k].size, <int64_t>WIDE_PANEL) & -64 if crossed else area
        length = max(1, min(length, reduced.axes[r].size))
        panel = min(max(area // length, results // MAX_TASKS if direct else 0), 256)
    elif direct:
        panel = min(kept.axes[k].size, max(1024, 4096 // job.into_kernel.itemsize))
        length = max(128, area // panel & -8)
    else:
        length = max(1, min(reduced.axes[r].size, LONG_ROW if crossed else 8))
        panel = min(kept.axes[k].size, area // length & -32, 512)
        length = area // panel & -8 or length
    cut(&job.panels, -1, 1, k, panel)
    cut(&job.runs, outer, area // length, r, length)
    length = job.runs.height * job.runs.width
    job.buffer = 0 if direct else buffer_bytes(length, job.panels.width, widest)


cdef void count_positions(View* positions, const View* source, int64_t axes) noexcept:
    """A view whose offsets are the row-major positions among the reduced elements."""
    cdef int64_t step = 1
    cdef int axis
    for axis in range(source.ndim - 1, -1, -1):
        positions.strides[axis] = step if axes & axis_bit(axis) else 0
        if axes & axis_bit(axis):
            step *= source.shape[axis]


cdef bint reduces_innermost(const View* view, int64_t axes) noexcept:
    cdef int inner = innermost_axis(view)
    return inner >= 0 and axes & axis_bit(inner) != 0


cdef int run_reduce(const Reduction* reduction, const View* given, int count) except -1:
    cdef ReduceJob job
    cdef View views[MAX_OPERANDS]
    cdef View pairs[2]
    cdef int i, widest, elements = given[INPUT].dtype, dtype = reduction.dtype
    job.sums_pairs = (
        reduction.reducer == SUM and reduction.functor == COPY and dtype in (elements, FLOAT64)
        and join_parts(pairs, given) and reduces_innermost(&pairs[INPUT], reduction.axes)
    )
    if job.sums_pairs:
        given = pairs
        elements = dtype = pairs[INPUT].dtype
    job.options, job.inputs = reduction.options, count - 1
    job.functor = NULL
    job.partials = NULL
    if reduction.functor != COPY:
        job.functor = map_kernel(reduction.functor, dtype)
        dtype = job.functor.dtypes[0]
    job.kernel = reduce_kernel(reduction.reducer, dtype)
    if not job.functor and elements != dtype and dtype != job.kernel.dtype:
        job.functor = loops.find_cast(dtype, elements)
    job.into_kernel = channel_in(dtype if job.functor else elements, job.kernel.dtype)
    job.from_kernel = channel_out(given[OUT].dtype, job.kernel.result_dtype)
    widest = max(job.into_kernel.itemsize, job.into_kernel.kernel_itemsize)
    for i in range(count):
        copy_view(&views[i], &given[i])
        job.data[i] = given[i].data
        if job.functor:
            job.channels[i] = channel_in(given[i].dtype if i else dtype, job.functor.dtypes[i])
            widest = max(widest, job.channels[i].itemsize, job.channels[i].kernel_itemsize)
    for i in range(views[OUT].ndim):
        if reduction.axes & axis_bit(i):
            views[OUT].strides[i] = 0
    # Only kernels that report a position need one; for the others it would keep axes apart.
    count_positions(&views[count], &views[INPUT], reduction.axes if job.kernel.positional else 0)

    cdef int64_t results = make_plan(&job.panels.plan, views, count + 1, ~reduction.axes, INPUT, 1)
    cdef int64_t length = make_plan(&job.runs.plan, views, count + 1, reduction.axes, INPUT, 1)
    if results == 0:
        return 0
    choose_reduce_tiles(&job, results, length, widest)
    job.state_bytes = round_up(job.panels.width, 64) * job.kernel.state_size
    job.chunks = 1
    if job.runs.count > 1:
        # A chunk must be much larger than its partial states, and amortise its setup.
        job.chunks = max(1, min(
            ceil_divide(MAX_TASKS, job.panels.count), job.runs.count, length // 256,
            length * job.panels.width // DIRECT_AREA,
        ))
        if job.mode == COLUMNS and job.into_kernel.kernel_itemsize == 2:  # a quarter of a double
            job.chunks = min(job.chunks, max(length // 1024, 4))

    cdef double nanoseconds = 0.015 * results * length * widest * (2 if job.buffer else 1)
    nanoseconds = (nanoseconds + results) * job.kernel.effort
    cdef int64_t tasks = job.panels.count * job.chunks, finishing = 2 * result_bytes(&job)
    cdef int64_t scratch = (count + 2) * job.buffer + job.state_bytes + finishing
    if job.chunks == 1 and suits_bands(&job):
        return run_bands(&job, length, nanoseconds)
    if job.chunks == 1:
        return run_job(reduce_tasks, &job, tasks, nanoseconds, scratch)
    job.partials = allocate_block(tasks * job.state_bytes)
    try:
        run_job(reduce_tasks, &job, tasks, nanoseconds, scratch)
        return run_job(merge_chunks, &job, job.panels.count, 0.5 * results * job.chunks, finishing)
    finally:
        release_block(job.partials, tasks * job.state_bytes)
