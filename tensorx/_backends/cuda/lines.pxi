"""Shares out the lines of a reduction or a scan among threads.

The sharing depends on the layout alone, never on the card, so results are the same on all cards.
"""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    const int STATE_BYTES "tx::kMaxStateBytes"

    cdef struct Teams:
        int lane_bits
        int across


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct LineJob:
        char* data[3]
        char* partials
        ReduceOptions options
        Teams teams
        int segments, packed
        int second "pass"

cdef enum:
    BLOCK_BITS = 8
    WARP_BITS = 5
    ENOUGH_BLOCKS = 2048  # to fill the largest cards twice
    MIN_ROUNDS = 4  # of a segment

cdef int ARGMAX = kernel_id("argmax"), ARGMIN = kernel_id("argmin")


cdef Teams teams_for(int64_t adjacent, int64_t lines, int64_t shares, int size) noexcept:
    """`adjacent` lines lie side by side, or 0 if a line's own elements lie closer than that.

    `shares` is how many lanes one line could occupy, and `size` the bytes of an element.
    """
    cdef int max_bits = WARP_BITS if lines >= 4 * ENOUGH_BLOCKS else BLOCK_BITS
    if adjacent:  # adjacent threads cover a cache line or more
        max_bits = BLOCK_BITS - bits_to_count(min(adjacent, max(32, 128 // size)))
        if lines >= ENOUGH_BLOCKS * THREADS // 8:
            max_bits = 0
    return Teams(min(max_bits, bits_to_count(shares)), adjacent > 0)


cdef Teams choose_teams(const Plan* plans, int64_t lines, int64_t shares, int size) noexcept:
    cdef const Axis* across = &plans[0].axes[plans[0].ndim - 1]
    cdef const Axis* along = &plans[1].axes[plans[1].ndim - 1]
    cdef bint crosses = distance(across.strides[1]) < distance(along.strides[1])
    return teams_for(across.size if crosses else 0, lines, shares, size)


cdef int64_t count_blocks(int64_t lines, Teams teams) noexcept:
    return ceil_divide(lines, THREADS >> teams.lane_bits)


cdef int count_segments(int64_t blocks, int64_t shares, Teams teams) noexcept:
    cdef int64_t rounds = ceil_divide(shares, 1 << teams.lane_bits)
    if rounds <= 2 * MIN_ROUNDS:
        return 1
    return max(1, min(ENOUGH_BLOCKS // blocks, rounds // MIN_ROUNDS))


cdef Launch arrange(
    LineJob* job, const View* views, const Plan* plans, int64_t lines, int width, int depth
) noexcept:
    cdef int64_t shares = ceil_divide(count_bundles(plans[1], width), depth)
    cdef int i
    memset(job, 0, sizeof(LineJob))
    for i in range(plans[0].operands):
        job.data[i] = views[i].data
    job.packed = packed_operands(views, plans, 2, width)
    job.teams = choose_teams(plans, lines, shares, itemsize(views[1].dtype))
    cdef int64_t blocks = count_blocks(lines, job.teams)
    job.segments = count_segments(blocks, shares, job.teams)
    return Launch(job, sizeof(LineJob), plans, 2, width, blocks, job.segments)


cdef void plan_line(Plan* plan, const Reduction* reduction, const View* views, int count) noexcept:
    """The operand after the inputs is an element's row-major position among the reduced axes."""
    cdef View operands[MAX_OPERANDS]
    cdef int64_t stride = reduction.reducer == ARGMAX or reduction.reducer == ARGMIN
    cdef int i, axis
    for i in range(1, count):
        copy_view(&operands[i], &views[i])
    for axis in range(views[1].ndim - 1, -1, -1):
        operands[0].strides[axis], operands[count].strides[axis] = 0, stride
        if reduction.axes & axis_bit(axis):
            stride *= views[1].shape[axis]
    make_plan(plan, operands, count + 1, reduction.axes, 1, 1)


cdef int run_reduce(
    Launcher launcher, const Reduction* reduction, const View* views, int count
) except -1:
    cdef Plan plans[2]
    cdef LineJob job
    cdef int64_t lines = make_plan(&plans[0], views, count, ~reduction.axes, 1, 1)
    if lines == 0:
        return 0
    plan_line(&plans[1], reduction, views, count)
    cdef int i, stored = max(itemsize(views[1].dtype), itemsize(views[count - 1].dtype))
    cdef int items = min(16, 64 // max(stored, itemsize(reduction.dtype)))
    cdef int width = min(16 // stored, items), depth = items // width
    cdef Launch launch = arrange(&job, views, plans, lines, width, depth)
    job.options = reduction.options
    template = (
        "Reduce", kernel_name(reduction.reducer), kernel_name(reduction.functor),
        cuda_type(reduction.dtype), width, depth,
        *[cuda_type(views[i].dtype) for i in range(count)],
    )
    if job.segments > 1:
        _partials = launcher.scratch(lines * job.segments * STATE_BYTES, &job.partials)
        launcher.launch(template, &launch)
        job.second, job.teams = True, Teams(min(bits_to_count(job.segments), BLOCK_BITS), False)
        launch.blocks, launch.layers = count_blocks(lines, job.teams), 1
    return launcher.launch(template, &launch)


cdef int run_scan(Launcher launcher, int scanner, const View* views, int axis) except -1:
    cdef Plan plans[2]
    cdef LineJob job
    cdef uint64_t along = axis_bit(axis)
    cdef int64_t lines = make_plan(&plans[0], views, 2, ~along, 1, 1)
    if lines == 0 or make_plan(&plans[1], views, 2, along, 1, 1) == 0:
        return 0
    cdef int width = 8 if itemsize(views[0].dtype) <= 4 else 4
    cdef Launch launch = arrange(&job, views, plans, lines, width, 1)
    # Each block merges the totals of all the segments before its own.
    launch.layers = job.segments = min(job.segments, 16 << job.teams.lane_bits)
    template = (
        "Scan", kernel_name(scanner), width, cuda_type(views[0].dtype), cuda_type(views[1].dtype)
    )
    if job.segments > 1:
        _totals = launcher.scratch(lines * job.segments * STATE_BYTES, &job.partials)
        launcher.launch(template, &launch)
    job.second = True
    return launcher.launch(template, &launch)
