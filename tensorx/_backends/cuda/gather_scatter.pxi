"""Chooses the kernels for a gather, a scatter or a compaction."""

from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memset


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    const int LEVEL_BITS "tx::kLevelBits"
    const int MAX_LEVELS "tx::kMaxLevels"

    cdef struct IndexJob:
        char* data[3]
        int64_t size, step
        int* failed
        char* order
        int64_t length, index_step, source_step, line_mask
        char* partials[6]
        int levels, building

    cdef struct CompactJob:
        char* out
        char* mask
        char* source
        long long* counts
        int64_t size, room

cdef enum:
    GATHER_DEPTH = 4
    SHORT_LINE = 32
    LONG_LINE = 1 << 12  # from here on, one thread is not left to walk a whole run
    MANY_LINES = 1 << 14  # enough to fill a card with a thread on each

cdef int INDEX_OFFSET = kernel_id("index_offset")
cdef int ADD = kernel_id("add"), MULTIPLY = kernel_id("multiply")


cdef void open_job(IndexJob* job, const View* views, Lookup lookup) noexcept:
    cdef int i
    memset(job, 0, sizeof(IndexJob))
    for i in range(3):
        job.data[i] = views[i].data
    job.size, job.step, job.length = lookup.size, lookup.step, 1


cdef void repeat_constant(View* view, const View* like, void* constant) noexcept:
    cdef int axis
    view.data, view.dtype, view.ndim = <char*>constant, like.dtype, 0
    for axis in range(like.ndim):
        append_axis(view, like.shape[axis], 0)


cdef int run_gather(Launcher launcher, const View* views, Lookup lookup) except -1:
    cdef Plan plan
    cdef IndexJob job
    cdef View flag[2]
    cdef int failed = 0, width = 16 // itemsize(views[0].dtype)
    open_job(&job, views, lookup)
    make_plan(&plan, views, 3, axis_bit(views[0].ndim) - 1, 0, 1)
    cdef bint whole_rows = plan.axes[plan.ndim - 1].strides[2] == 0 == lookup.step % 16
    if not whole_rows or packed_operands(views, &plan, 1, width) & 3 != 3:
        width = 1
    if not lookup.in_range:
        flag[0].dtype, flag[0].ndim = INT32, 0
        _flag = launcher.dense(&flag[0])
        repeat_constant(&flag[1], &flag[0], &failed)
        run_map(launcher, COPY, INT32, flag, 2, 1 << 1)
        job.failed = <int*>flag[0].data
    cdef int64_t blocks = ceil_divide(count_bundles(plan, width), THREADS * GATHER_DEPTH)
    cdef Launch launch = Launch(&job, sizeof(job), &plan, 1, width, blocks, 1)
    launcher.launch(("Gather", width, <int>GATHER_DEPTH, moved_type(views[0].dtype)), &launch)
    if job.failed:
        launcher.driver.copy(launcher.index, <uintptr_t>&failed, <uintptr_t>job.failed, sizeof(int))
    return failed


cdef tuple sort_indices(Launcher launcher, View* index, int axis, int64_t size, char** order):
    """Make `index` describe its lines sorted, and `order` their positions. Hold the result."""
    cdef View views[4]
    cdef int64_t constants[2]
    cdef int64_t total = index.shape[axis]
    cdef int i
    copy_view(&views[0], index)
    views[0].strides[axis] = sizeof(int64_t)
    for i in range(index.ndim - 1, -1, -1):
        if i != axis and index.strides[i]:
            views[0].strides[i], total = total * sizeof(int64_t), total * index.shape[i]
        elif i != axis:  # lines that repeat are sorted once
            views[0].shape[i] = 1
    copy_view(&views[1], index)
    for i in range(index.ndim):
        views[1].shape[i], index.strides[i] = views[0].shape[i], views[0].strides[i]
    constants[0], constants[1] = size, 1
    for i in range(2):
        repeat_constant(&views[2 + i], &views[0], &constants[i])
    _wrapped = launcher.scratch(total * sizeof(int64_t), &views[0].data)
    run_map(launcher, INDEX_OFFSET, INT64, views, 4, 3 << 2)
    held = (
        launcher.scratch(total * sizeof(int64_t), &index.data),
        launcher.scratch(total * sizeof(int64_t), order),
    )
    cdef int64_t length = index.shape[axis]
    cdef Sorting sorting = Sorting(
        index.data, order[0], views[0].data, INT64, total // length, length, length, False
    )
    run_sort(launcher, &sorting, max(bits_to_count(size), 1))
    return held


cdef int launch_scatter(
    Launcher launcher, tuple template, const IndexJob* job, const View* walked, uint64_t axes,
    int lead,
) except -1:
    cdef Plan plan
    cdef int64_t blocks = ceil_divide(make_plan(&plan, walked, 4, axes, lead, 1), THREADS)
    cdef Launch launch = Launch(job, sizeof(IndexJob), &plan, 1, 1, blocks, 1)
    return launcher.launch(template, &launch)


cdef list combine_blocks(
    Launcher launcher, tuple template, IndexJob* job, View* walked, int axis, int total_size
):
    """Build the levels of partial results over long runs. Hold the result."""
    cdef View blocks[4]
    cdef int64_t count = (<int64_t>1) << bits_to_count(job.length)
    cdef list held = []
    cdef int i
    job.line_mask = count - 1
    for i in range(walked.ndim - 1, -1, -1):
        if i != axis:
            walked[3].strides[i], count = count, count * walked.shape[i]
    for i in range(4):
        copy_view(&blocks[i], &walked[i])
    job.building = True
    while job.levels < MAX_LEVELS and blocks[0].shape[axis] >> LEVEL_BITS > 2:
        for i in range(4):
            blocks[i].shape[axis] >>= LEVEL_BITS
            blocks[i].strides[axis] <<= LEVEL_BITS
        count >>= LEVEL_BITS
        held.append(launcher.scratch(count * total_size, &job.partials[job.levels]))
        launch_scatter(launcher, template, job, blocks, axis_bit(walked.ndim) - 1, 0)
        job.levels += 1
    job.building = False
    return held


cdef int run_scatter(
    Launcher launcher, int functor, const View* views, int axis, Lookup lookup
) except -1:
    cdef View walked[4]
    cdef IndexJob job
    cdef uint64_t axes = axis_bit(views[0].ndim) - 1
    cdef int64_t length = views[0].shape[axis]
    cdef int i, total = views[0].dtype
    if category(total) == FLOATING and (functor == ADD or functor == MULTIPLY):
        total = FLOAT64
    if functor == COPY:
        types = (moved_type(total),) * 3
    else:
        types = (cuda_type(views[0].dtype), cuda_type(views[1].dtype), cuda_type(total))
    template = ("Scatter", kernel_name(functor), *types)
    open_job(&job, views, lookup)
    for i in range(3):
        copy_view(&walked[i], &views[i])
    repeat_constant(&walked[3], &views[2], NULL)
    job.index_step, job.source_step = views[2].strides[axis], views[1].strides[axis]
    if lookup.distinct:
        return launch_scatter(launcher, template, &job, walked, axes, 1)
    job.length, job.line_mask = length, -1
    cdef bint by_lines = length <= SHORT_LINE or size_of(&views[0]) // length >= MANY_LINES
    if by_lines and total == views[0].dtype:  # or each step would round
        return launch_scatter(launcher, template, &job, walked, axes ^ axis_bit(axis), 0)
    _sorted = sort_indices(launcher, &walked[2], axis, lookup.size, &job.order)
    job.data[2], walked[1].strides[axis], walked[3].strides[axis] = walked[2].data, 0, 1
    # A part of a product could overflow where the whole does not.
    if length >= LONG_LINE and functor != COPY and functor != MULTIPLY:
        _partials = combine_blocks(launcher, template, &job, walked, axis, itemsize(total))
    return launch_scatter(launcher, template, &job, walked, axes, 0)


cdef int run_compact(Launcher launcher, const View* views, int count) except -1:
    cdef CompactJob job = CompactJob(
        NULL, views[1].data, NULL, NULL, views[1].shape[0], views[0].shape[0]
    )
    cdef int64_t tiles = ceil_divide(job.size, TILE)
    template = ("Compact", moved_type(views[0].dtype))
    if tiles > 1:
        _counts = launcher.scratch(tiles * sizeof(int64_t), <char**>&job.counts)
        without_walks(launcher, template, &job, sizeof(job), tiles)
        accumulate(launcher, <char*>job.counts, 1, tiles)
    job.out = views[0].data
    if count == 3:
        job.source = views[2].data
    return without_walks(launcher, template, &job, sizeof(job), tiles)
