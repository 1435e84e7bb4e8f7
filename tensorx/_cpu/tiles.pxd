from libc.stdint cimport int64_t

from .._runtime.plan cimport Axis, Plan
from .kernels cimport MapKernel, Tile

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


cdef void cut(
    Grid* grid, int row_axis, int64_t height, int column_axis, int64_t width
) noexcept nogil
cdef void locate(const Grid* grid, int64_t index, Place* place) noexcept nogil
cdef int longest_axis(const Plan* plan, int end) noexcept nogil
cdef void transfer(
    Tile to, Tile source, int64_t rows, int64_t columns, const MapKernel* cast, int itemsize,
    char* spare,
) noexcept nogil
cdef Tile stage_in(
    const Channel* channel, Stage* stage, Tile source, int64_t rows, int64_t columns, bint flat
) noexcept nogil
cdef void apply(
    const MapKernel* kernel, Tile* tiles, const Channel* channels, Stage* stages, int64_t rows,
    int64_t columns, bint flat, bint stream,
) noexcept nogil
cdef Channel channel_in(int operand_dtype, int kernel_dtype) noexcept nogil
cdef Channel channel_out(int operand_dtype, int kernel_dtype) noexcept nogil


cdef inline const Axis* innermost(const Plan* plan) noexcept nogil:
    return &plan.axes[plan.ndim - 1]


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
