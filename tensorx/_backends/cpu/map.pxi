"""Walks elementwise operations over any layouts."""

from libc.stdint cimport int64_t, uint64_t

cdef enum:
    SHORT_ROW = 64  # elements; shorter rows are joined
    SHORT_CHEAP_ROW = 32  # bytes; the same for a kernel that walks the rows itself...
    FEW_ROWS = 32  # ...unless they are fewer than this
    STAGED_BYTES = 4096  # of each buffer, so that all stay in the L1 cache
    CROSSING_BYTES = 256  # read from each line of a transposed operand...
    CROSSING_WIDTH = 1024  # ...for this many of its lines
    SMALL_ROW = 1 << 14
    SMALL_STRIDED_ROW = 512
    IOTA_BLOCK = 1024

cdef int64_t streaming_bytes = STREAMING_BYTES


cdef struct MapJob:
    Grid grid
    const MapKernel* kernel
    char* data[MAX_OPERANDS]
    Channel channels[MAX_OPERANDS]
    int64_t buffers[MAX_OPERANDS]  # bytes
    int64_t spare
    bint direct, flat, stream, only_moves


cdef void map_tiles(const void* given, int64_t begin, int64_t end, char* scratch) noexcept nogil:
    cdef const MapJob* job = <const MapJob*>given
    cdef const Axis* down = &job.grid.plan.axes[job.grid.row_axis]
    cdef const Axis* across = &job.grid.plan.axes[job.grid.column_axis]
    cdef int i, count = job.grid.plan.operands
    cdef int64_t _index, rows, columns
    cdef Stage stages[MAX_OPERANDS]
    cdef Tile tiles[MAX_OPERANDS]
    cdef Cursor cursor
    cdef char* free = scratch + job.spare
    for i in range(count):
        open_stage(&stages[i], free, scratch)
        free += job.buffers[i]
    open_cursor(&cursor, &job.grid, begin)
    for _index in range(begin, end):
        rows = min(job.grid.height, down.size - cursor.starts[job.grid.row_axis])
        columns = min(job.grid.width, across.size - cursor.starts[job.grid.column_axis])
        for i in range(count):
            tiles[i] = Tile(job.data[i] + cursor.offsets[i], down.strides[i], across.strides[i])
        if job.direct:
            loops.map(job.kernel, tiles, rows, columns, job.stream)
        elif job.only_moves:
            loops.copy(tiles[0], tiles[1], rows, columns, job.channels[0].itemsize)
        else:
            apply(job.kernel, tiles, job.channels, stages, rows, columns, job.flat, job.stream)
        advance(&cursor, &job.grid)
    if job.stream:
        loops.fence()


cdef int crossing_axis(const Plan* plan) noexcept:
    """An outer axis along which some input lies closer together than along the innermost, or -1."""
    cdef int i, axis, best
    for i in range(1, plan.operands):
        best = plan.ndim - 1
        if plan.axes[best].strides[i]:
            for axis in range(plan.ndim - 1):
                if distance(plan.axes[axis].strides[i]) < distance(plan.axes[best].strides[i]):
                    best = axis
        if best != plan.ndim - 1:
            return best
    return -1


cdef bint stages_once(const MapJob* job, int down) noexcept:
    """Whether each operand's short rows follow one another, or else are all the same row."""
    cdef const Axis* across = innermost(&job.grid.plan)
    cdef int64_t row
    cdef int i
    for i in range(job.grid.plan.operands):
        row = job.grid.plan.axes[down].strides[i]
        if row and not (is_direct(job, i) and row == across.size * job.channels[i].itemsize):
            return False
    return True


cdef bint joining_pays(const MapJob* job, int down, int widest) noexcept:
    """For short rows that the kernel could use where they lie."""
    if not job.kernel.rows:
        return True
    if job.grid.plan.axes[down].size < FEW_ROWS:
        return False
    cdef int64_t nbytes = innermost(&job.grid.plan).size * widest
    if category(job.kernel.dtype) == COMPLEX:  # whose part of a vector costs several times more
        nbytes //= 8
    return nbytes < SHORT_CHEAP_ROW or stages_once(job, down)


cdef void choose_tiles(MapJob* job, int64_t size, int widest, bint direct, int threads) noexcept:
    cdef const Plan* plan = &job.grid.plan
    cdef int last = plan.ndim - 1, down = -1 if direct else crossing_axis(plan)
    cdef int64_t width = plan.axes[last].size, height, area
    job.flat = width < SHORT_ROW and plan.axes[last - 1].size > 1
    if down >= 0 and width * plan.axes[down].size >= 64:
        area = CROSSING_WIDTH * CROSSING_BYTES // widest
        height = min(plan.axes[down].size, CROSSING_BYTES // widest)
        if job.flat or height < 16:
            area //= 16
        area = min(area, max(4096, size // (2 * threads)))
        if width <= CROSSING_WIDTH:  # threads that share a row would share cache lines
            height = min(height, max(32, area // width & -32))
        width = min(width, round_up(area // height, 64))
    else:
        down = last - 1
        if width * plan.axes[down].size < 256:
            down = longest_axis(plan, last)
        if direct and job.flat:
            job.flat = joining_pays(job, down, widest)
        if direct and not job.flat:
            area = round_up(ceil_divide(size, threads * ceil_divide(size, threads << 15)), 64)
            if down != last - 1:  # the next tile lies between these rows, and shares their lines
                area = min(area, FEW_ROWS * width)
        else:
            area = max(512, STAGED_BYTES // widest)
            if job.flat and stages_once(job, down):
                area = min(4 * area, max(area, size // (2 * threads)))
        width = min(width, area)
    height = max(area // width, 1)
    if job.flat and height > 16:
        height &= -16  # whole vectors
    cut(&job.grid, down, height, last, width)


cdef int64_t size_buffers(MapJob* job, int widest) noexcept:
    """Returns the scratch bytes of a thread."""
    cdef int64_t total = 0, each = buffer_bytes(job.grid.height, job.grid.width, widest)
    cdef int i
    job.spare = 0
    for i in range(job.grid.plan.operands):
        job.buffers[i] = 0
        if not job.only_moves and (job.flat or not is_direct(job, i)):
            job.buffers[i] = each
            total += each
        if job.channels[i].cast:
            job.spare = each
    return total + job.spare


cdef inline bint is_direct(const MapJob* job, int operand) noexcept:
    cdef int64_t stride = innermost(&job.grid.plan).strides[operand]
    return passes_directly(&job.channels[operand], stride or job.channels[operand].itemsize)


cdef inline bint run_small_row(const MapKernel* kernel, const View* views, int count) noexcept:
    """Do short vectors that need no cast, without the cost of a plan."""
    cdef Tile tiles[MAX_OPERANDS]
    cdef bint direct = True
    cdef int i
    if views[0].ndim != 1 or not 0 < <double>views[0].shape[0] * kernel.effort <= SMALL_ROW:
        return False
    for i in range(count):
        tiles[i] = Tile(views[i].data, 0, views[i].strides[0])
        if views[i].dtype != kernel.dtypes[i]:
            return False
        direct &= tiles[i].column in (0, kernel.itemsizes[i])
    if direct:
        loops.map(kernel, tiles, 1, views[0].shape[0], False)
    elif views[0].shape[0] <= SMALL_STRIDED_ROW:
        run_strided_row(kernel, tiles, views[0].shape[0])
    return direct or views[0].shape[0] <= SMALL_STRIDED_ROW


cdef void run_strided_row(const MapKernel* kernel, Tile* tiles, int64_t length) noexcept:
    cdef char room[MAX_OPERANDS * SMALL_STRIDED_ROW * 16 + LINE]
    cdef char* free = <char*>round_up(<int64_t>&room[0], LINE)
    cdef Tile out = tiles[0], staged
    cdef int i
    for i in range(kernel.arity + 1):
        if tiles[i].column not in (0, kernel.itemsizes[i]):
            staged = Tile(free, 0, kernel.itemsizes[i])
            if i:
                loops.copy(staged, tiles[i], 1, length, kernel.itemsizes[i])
            tiles[i], free = staged, free + round_up(length * kernel.itemsizes[i], LINE)
    loops.map(kernel, tiles, 1, length, False)
    if tiles[0].data != out.data:
        loops.copy(out, tiles[0], 1, length, kernel.itemsizes[0])

cdef int arithmetic[4]
cdef int mixed[4][2]  # the same with a float32 first or second, and otherwise 16-bit floats
for number, name in enumerate(("add", "subtract", "multiply", "divide")):
    arithmetic[<int>number] = kernel_id(name)
    mixed[<int>number][0], mixed[<int>number][1] = kernel_id(f"1:{name}"), kernel_id(f"2:{name}")


cdef const MapKernel* float32_kernel(int functor, const View* views) except NULL:
    """Skip staging 16-bit floats when the other of two operands is the only wider one."""
    cdef int i, narrow = views[0].dtype, wide = views[2].dtype == FLOAT32
    if views[2 - wide].dtype == narrow and views[1 + wide].dtype == FLOAT32:
        for i in range(4):
            if arithmetic[i] == functor:
                return map_kernel(mixed[i][wide], narrow)
    return map_kernel(functor, FLOAT32)


cdef int run_map(int functor, int dtype, const View* views, int count) except -1:
    cdef const MapKernel* kernel
    if functor == COPY and views[0].dtype == views[1].dtype and views[0].ndim == 1:
        if 0 < views[0].shape[0] <= SMALL_STRIDED_ROW:
            loops.copy(
                Tile(views[0].data, 0, views[0].strides[0]),
                Tile(views[1].data, 0, views[1].strides[0]), 1, views[0].shape[0],
                itemsize_of(views[0].dtype),
            )
            return 0
    if functor == COPY:
        kernel = loops.find_cast(views[0].dtype, views[1].dtype)
    elif dtype == FLOAT32 and count == 3 and FLOAT16 <= views[0].dtype <= BFLOAT16:
        kernel = float32_kernel(functor, views)
    else:
        kernel = map_kernel(functor, dtype)
    if run_small_row(kernel, views, count):
        return 0
    return run_tiled(kernel, functor == COPY, views, count)


cdef int run_tiled(
    const MapKernel* kernel, bint copies, const View* views, int count, int last_packed=0
) except -1:
    cdef MapJob job
    cdef int64_t size = make_plan(&job.grid.plan, views, count, <uint64_t>-1, 0, 2), stride
    cdef const Axis* across = innermost(&job.grid.plan)
    cdef int i, widest = 1, traffic = 0
    cdef bint direct = True, in_place = False
    if size == 0:
        return 0
    job.kernel = kernel
    for i in range(count):
        stride = across.strides[i]
        job.data[i] = views[i].data
        if i == 0:
            job.channels[i] = channel_out(views[i].dtype, job.kernel.dtypes[i])
        else:
            job.channels[i] = channel_in(views[i].dtype, job.kernel.dtypes[i])
            in_place |= views[i].data == views[0].data
        if not is_direct(&job, i):
            if i > last_packed and is_much_repeated(&job, i, size):
                return run_with_packed(kernel, copies, views, count, i)
            direct = False
        widest = max(widest, job.channels[i].itemsize, job.channels[i].kernel_itemsize)
        traffic += min(magnitude(stride), 2 * job.channels[i].itemsize)

    cdef int effort = job.kernel.effort + (0 if direct else 1 if copies else 2)
    cdef double nanoseconds = 0.01 * size * traffic * effort
    if direct and effort <= 2:
        # Whatever the operands, so that the steps of a formula all take the same threads, and each
        # thread finds its part of the last result in its own cache.
        nanoseconds = 0.02 * size * widest
    choose_tiles(&job, size, widest, direct, threads_for(nanoseconds))
    job.stream = not in_place and <double>size * traffic > streaming_bytes
    job.direct = direct and not job.flat
    job.only_moves = copies and not job.direct and not cast_between(views[0].dtype, views[1].dtype)
    return run_job(map_tiles, &job, job.grid.count, nanoseconds, size_buffers(&job, widest))


cdef double iota_offsets[IOTA_BLOCK]  # converting each would keep the loop from being vectorised
for number in range(IOTA_BLOCK):
    iota_offsets[<int>number] = number


cdef struct IotaJob:
    const View* out
    Number start, step
    bint whole
    Channel channel


cdef void iota_blocks(const void* given, int64_t begin, int64_t end, char* spare) noexcept nogil:
    cdef IotaJob job = (<const IotaJob*>given)[0]
    cdef Number values[IOTA_BLOCK]
    cdef int64_t block, first, value, stride = job.out.strides[0]
    cdef int i, count
    for block in range(begin, end):
        first = block * IOTA_BLOCK
        count = min(<int64_t>IOTA_BLOCK, job.out.shape[0] - first)
        if job.whole:
            value = job.start.whole + first * job.step.whole
            for i in range((count + 7) & -8):  # a multiple that the compiler can vectorise
                values[i].whole = value
                value += job.step.whole
        else:
            for i in range((count + 7) & -8):
                values[i].real = job.start.real + (first + iota_offsets[i]) * job.step.real
        transfer(
            Tile(job.out.data + first * stride, 0, stride), Tile(<char*>values, 0, sizeof(Number)),
            1, count, job.channel.cast, job.channel.itemsize, spare,
        )


cdef int run_iota(const View* out, Number start, Number step, bint whole) except -1:
    cdef IotaJob job = IotaJob(
        out, start, step, whole, channel_out(out.dtype, INT64 if whole else FLOAT64)
    )
    cdef int64_t blocks = ceil_divide(out.shape[0], IOTA_BLOCK)
    return run_job(iota_blocks, &job, blocks, 0.3 * out.shape[0], IOTA_BLOCK * job.channel.itemsize)
