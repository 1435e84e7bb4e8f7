"""The product of two short vectors, without the cost of a plan. It has `run_matmul`'s bits."""

from libc.stdint cimport int64_t


cdef inline bint is_short_dot(int dtype, const View* views) noexcept:
    if views[C].ndim != 2 or views[C].shape[0] != 1 or views[C].shape[1] != 1:
        return False
    if dtype != FLOAT32 and dtype != FLOAT64 or views[A].shape[1] > DEPTH_BYTES // itemsize(dtype):
        return False
    return views[C].dtype == views[A].dtype == views[B].dtype == dtype


cdef inline char* adjacent(
    char* data, int64_t stride, int64_t count, int size, char* room
) noexcept:
    if stride == size:
        return data
    loops.copy(Tile(room, 0, size), Tile(data, 0, stride), 1, count, size)
    return room


cdef int run_short_dot(const ProductKernel* kernel, const View* views) noexcept:
    cdef char rooms[2][DEPTH_BYTES]
    cdef int size = itemsize(views[C].dtype)
    cdef int64_t depth = views[A].shape[1]
    cdef ProductJob job = ProductJob(
        Tile(views[A].data, 0, views[A].strides[1]), Tile(views[B].data, views[B].strides[0], size),
        Tile(views[C].data, size, size), 1, 1, depth, 0, 1, 0, 0, 0, False, False,
    )
    if suits_dots(1, depth):
        job.a = Tile(adjacent(job.a.data, job.a.column, depth, size, rooms[0]), 0, size)
        job.b = Tile(adjacent(job.b.data, job.b.row, depth, size, rooms[1]), 0, size)
        kernel.dot(&job)
    else:
        kernel.multiply(&job)
    return 0
