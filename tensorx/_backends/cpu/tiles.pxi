"""Cuts strided operands into tiles, and stages those that a kernel cannot use where they lie.

Kernels take adjacent elements of one dtype. Anything else is gathered and cast through a buffer
small enough to stay in the cache, so layout and dtype never change what is computed.
"""

from libc.stdint cimport int64_t

cdef enum:
    LINE = 64  # bytes in a cache line


cdef struct Grid:
    # A plan cut into tiles, which span several positions along two of its axes at most.
    Plan plan
    int row_axis, column_axis  # the row axis may be -1, for none
    int64_t height, width
    int64_t count


cdef struct Place:
    int64_t offsets[4]  # bytes, for each operand
    int64_t rows, columns


cdef struct Cursor:
    # Where a walk over consecutive tiles has got to.
    int64_t offsets[4]
    int64_t starts[RANK_ROOM]


cdef struct Channel:
    # How elements pass between an operand and a kernel.
    const MapKernel* cast  # null if the bits stay as they are
    int itemsize, kernel_itemsize


cdef struct Stage:
    # One thread's buffer for an operand, and the tile that it holds.
    char* buffer
    char* spare
    char* source
    int64_t rows, columns


cdef inline int64_t extent(const Grid* grid, int axis) noexcept nogil:
    if axis == grid.column_axis:
        return grid.width
    return grid.height if axis == grid.row_axis else 1


cdef void cut(
    Grid* grid, int row_axis, int64_t height, int column_axis, int64_t width
) noexcept nogil:
    cdef int axis
    cdef int64_t size
    grid.row_axis, grid.column_axis, grid.count = row_axis, column_axis, 1
    grid.height = 1 if row_axis < 0 else max(1, min(height, grid.plan.axes[row_axis].size))
    grid.width = max(1, min(width, grid.plan.axes[column_axis].size))
    for axis in range(grid.plan.ndim):
        size = grid.plan.axes[axis].size
        if size > extent(grid, axis):
            grid.count *= ceil_divide(size, extent(grid, axis))
        elif size == 0:
            grid.count = 0


cdef void locate(const Grid* grid, int64_t index, Place* place) noexcept nogil:
    """Add the offsets of a tile to `place`, and set its size. Tiles are in memory order."""
    cdef int axis, i
    cdef int64_t start, count, size, step
    place.rows = 1
    for axis in range(grid.plan.ndim - 1, -1, -1):
        size, step, start = grid.plan.axes[axis].size, extent(grid, axis), 0
        if index and size > step:
            count = ceil_divide(size, step)
            start, index = index % count * step, index // count
            for i in range(grid.plan.operands):
                place.offsets[i] += start * grid.plan.axes[axis].strides[i]
        if axis == grid.column_axis:
            place.columns = min(step, size - start)
        elif axis == grid.row_axis:
            place.rows = min(step, size - start)


cdef inline void open_cursor(Cursor* cursor, const Grid* grid, int64_t index) noexcept nogil:
    cdef int axis, i
    cdef int64_t count
    for i in range(grid.plan.operands):
        cursor.offsets[i] = 0
    for axis in range(grid.plan.ndim - 1, -1, -1):
        cursor.starts[axis] = 0
        if index:
            count = ceil_divide(grid.plan.axes[axis].size, extent(grid, axis))
            cursor.starts[axis], index = index % count * extent(grid, axis), index // count
            for i in range(grid.plan.operands):
                cursor.offsets[i] += cursor.starts[axis] * grid.plan.axes[axis].strides[i]


cdef inline void advance(Cursor* cursor, const Grid* grid) noexcept nogil:
    """Go to the next tile, without the divisions of `locate`."""
    cdef int axis, i
    cdef int64_t step
    for axis in range(grid.plan.ndim - 1, -1, -1):
        step = extent(grid, axis)
        if cursor.starts[axis] + step >= grid.plan.axes[axis].size:
            step = -cursor.starts[axis]
        if step:
            cursor.starts[axis] += step
            for i in range(grid.plan.operands):
                cursor.offsets[i] += step * grid.plan.axes[axis].strides[i]
            if step > 0:
                return


cdef int longest_axis(const Plan* plan, int end) noexcept nogil:
    """Among those before `end`."""
    cdef int axis, best = 0
    for axis in range(end):
        if plan.axes[axis].size >= plan.axes[best].size:
            best = axis
    return best


cdef Channel channel_in(int operand_dtype, int kernel_dtype) noexcept nogil:
    cdef const MapKernel* cast = cast_between(kernel_dtype, operand_dtype)
    return Channel(cast, itemsize_of(operand_dtype), itemsize_of(kernel_dtype))


cdef Channel channel_out(int operand_dtype, int kernel_dtype) noexcept nogil:
    cdef const MapKernel* cast = cast_between(operand_dtype, kernel_dtype)
    return Channel(cast, itemsize_of(operand_dtype), itemsize_of(kernel_dtype))


cdef inline bint is_run(Tile tile, int64_t rows, int64_t columns, int itemsize) noexcept nogil:
    """Whether the whole tile is one run of adjacent elements."""
    cdef bint rows_follow = rows == 1 or tile.row == columns * itemsize
    return rows_follow and (columns == 1 or tile.column == itemsize)


cdef inline bint suits(
    Tile tile, int64_t rows, int64_t columns, int itemsize, bint flat
) noexcept nogil:
    if flat:
        return is_run(tile, rows, columns, itemsize)
    return columns == 1 or tile.column == itemsize


cdef void transfer(
    Tile to, Tile source, int64_t rows, int64_t columns, const MapKernel* cast, int itemsize,
    char* spare,
) noexcept nogil:
    """Copy or cast a tile. With a cast, one side must have adjacent columns."""
    if not cast:
        loops.copy(to, source, rows, columns, itemsize)
        return
    cdef int to_size = cast.itemsizes[0], source_size = cast.itemsizes[1]
    cdef bint to_run = is_run(to, rows, columns, to_size)
    cdef bint source_run = is_run(source, rows, columns, source_size)
    cdef bint flat = to_run and source_run or (to_run or source_run) and columns < 32
    cdef Tile tiles[2]
    tiles[0], tiles[1] = Tile(to.data, to.row, to_size), Tile(source.data, source.row, source_size)
    if not suits(source, rows, columns, source_size, flat):
        tiles[1] = Tile(spare, columns * source_size, source_size)
        loops.copy(tiles[1], source, rows, columns, source_size)
    elif not suits(to, rows, columns, to_size, flat):
        tiles[0] = Tile(spare, columns * to_size, to_size)
    loops.map(cast, tiles, 1 if flat else rows, rows * columns if flat else columns, False)
    if tiles[0].data != to.data:
        loops.copy(to, tiles[0], rows, columns, to_size)


cdef inline Tile buffer_tile(char* buffer, int64_t columns, int itemsize, bint flat) noexcept nogil:
    cdef int64_t row = columns * itemsize
    # Rows a power of two apart would compete for the same few sets of the cache.
    return Tile(buffer, row if flat or row % (4 * LINE) else row + LINE, itemsize)


cdef Tile stage_in(
    const Channel* channel, Stage* stage, Tile source, int64_t rows, int64_t columns, bint flat
) noexcept nogil:
    """The tile in the kernel's dtype with adjacent columns, and if `flat`, adjacent rows too."""
    if not channel.cast and suits(source, rows, columns, channel.itemsize, flat):
        return Tile(source.data, source.row, channel.itemsize)
    cdef Tile staged = buffer_tile(stage.buffer, columns, channel.kernel_itemsize, flat)
    if source.data != stage.source or rows != stage.rows or columns != stage.columns:
        stage.source, stage.rows, stage.columns = source.data, rows, columns
        transfer(staged, source, rows, columns, channel.cast, channel.itemsize, stage.spare)
    return staged


cdef void apply(
    const MapKernel* kernel, Tile* tiles, const Channel* channels, Stage* stages, int64_t rows,
    int64_t columns, bint flat, bint stream,
) noexcept nogil:
    """Run an elementwise kernel on one tile of each operand. `flat` joins short rows into one."""
    cdef Tile out = tiles[0]
    cdef int64_t values
    cdef int i
    for i in range(1, kernel.arity + 1):
        if tiles[i].column == 0 and (tiles[i].row == 0 or not flat):
            if channels[i].cast:
                values = 1 if flat else rows
                tiles[i] = stage_in(&channels[i], &stages[i], tiles[i], values, 1, True)
                tiles[i].column = 0
        else:
            tiles[i] = stage_in(&channels[i], &stages[i], tiles[i], rows, columns, flat)
    if channels[0].cast or not suits(out, rows, columns, channels[0].itemsize, flat):
        tiles[0] = buffer_tile(stages[0].buffer, columns, channels[0].kernel_itemsize, flat)
        stream = False
    loops.map(kernel, tiles, 1 if flat else rows, rows * columns if flat else columns, stream)
    if tiles[0].data != out.data:
        transfer(out, tiles[0], rows, columns, channels.cast, channels.itemsize, stages.spare)


cdef bint join_parts(View* joined, const View* views) noexcept:
    """See an output and an input as complex, if the last axis of each holds pairs of floats."""
    cdef int i, last = views[0].ndim - 1
    for i in range(2):
        if last < 0 or views[i].dtype != FLOAT32 and views[i].dtype != FLOAT64:
            return False
        if views[i].shape[last] != 2 or views[i].strides[last] != itemsize_of(views[i].dtype):
            return False
    for i in range(2):
        copy_view(&joined[i], &views[i])
        joined[i].ndim = last
        joined[i].dtype = COMPLEX64 if views[i].dtype == FLOAT32 else COMPLEX128
    return True


cdef inline const Axis* innermost(const Plan* plan) noexcept nogil:
    return &plan.axes[plan.ndim - 1]


cdef int innermost_axis(const View* view) noexcept:
    """The axis along which the elements lie closest, or -1 if there is only one."""
    cdef int axis, inner = -1
    for axis in range(view.ndim):
        if view.shape[axis] > 1:
            if inner < 0 or distance(view.strides[axis]) < distance(view.strides[inner]):
                inner = axis
    return inner


cdef inline Tile flipped(Tile tile) noexcept nogil:
    return Tile(tile.data, tile.column, tile.row)


cdef inline Tile shifted(Tile tile, int64_t rows, int64_t columns) noexcept nogil:
    return Tile(tile.data + rows * tile.row + columns * tile.column, tile.row, tile.column)


cdef inline bint passes_directly(const Channel* channel, int64_t stride) noexcept nogil:
    return not channel.cast and stride == channel.itemsize


cdef inline int64_t buffer_bytes(int64_t rows, int64_t columns, int itemsize) noexcept nogil:
    """Room for a staged tile, padding included."""
    cdef int64_t dense = rows * columns * itemsize
    return (dense + dense // 4 + LINE) & -LINE


cdef inline void open_stage(Stage* stage, char* buffer, char* spare) noexcept nogil:
    stage.buffer, stage.spare = buffer, spare
    stage.source = NULL


cdef inline char* open_stages(Stage* stages, int count, char* scratch, int64_t each) noexcept nogil:
    """Lay out `count` buffers and one spare in `scratch`, and return what follows them."""
    cdef int i
    for i in range(count):
        open_stage(&stages[i], scratch + i * each, scratch + count * each)
    return scratch + (count + 1) * each
