"""Sends a matrix product to cuBLAS, to the tiled kernel, or to a reduction if it is skinny."""

from libc.stdint cimport int64_t


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct ProductJob:
        char* data[3]
        int64_t m, n, k
        int64_t row_strides[3]
        int64_t column_strides[3]

cdef int SUM_PRODUCT = kernel_id("sum_product"), OR_AND = kernel_id("or_and")


cdef int multiply_tiles(Launcher launcher, int semiring, int dtype, const View* views) except -1:
    cdef Plan stack
    cdef ProductJob job
    cdef int i, rows = views[0].ndim - 2, columns = rows + 1
    job.m, job.n, job.k = views[0].shape[rows], views[0].shape[columns], views[1].shape[columns]
    for i in range(3):
        job.data[i] = views[i].data
        job.row_strides[i] = views[i].strides[rows]
        job.column_strides[i] = views[i].strides[columns]
    cdef int64_t blocks = make_plan(&stack, views, 3, axis_bit(rows) - 1, 0, 1)
    cdef int side = 2 if min(job.m, job.n) <= 32 else 4
    if itemsize(dtype) <= 4 and min(job.m, job.n) >= 128 and size_of(&views[0]) >= 1 << 21:
        side = 8
    blocks *= ceil_divide(job.m, 16 * side) * ceil_divide(job.n, 16 * side)
    cdef Launch launch = Launch(&job, sizeof(job), &stack, 1, 1, blocks, 1)
    types = [cuda_type(views[i].dtype) for i in range(3)]
    template = ("Matmul", kernel_name(semiring), cuda_type(dtype), side, *types)
    return launcher.launch(template, &launch)


cdef int multiply_lines(Launcher launcher, int dtype, const View* views) except -1:
    """Reduce a[i, k] * b[k, j] over k, with the axes in the order i, j, k."""
    cdef View lines[3]
    cdef int i, rows = views[0].ndim - 2, columns = rows + 1
    cdef int64_t k = views[1].shape[columns]
    for i in range(3):
        copy_view(&lines[i], &views[i])
        lines[i].shape[rows] = views[0].shape[rows]
        lines[i].shape[columns] = views[0].shape[columns]
    append_axis(&lines[0], 1, 0)
    append_axis(&lines[1], k, views[1].strides[columns])
    append_axis(&lines[2], k, views[2].strides[rows])
    lines[1].strides[columns] = lines[2].strides[rows] = 0
    cdef Reduction reduction = Reduction(
        kernel_id("any" if dtype == BOOL else "sum"),
        kernel_id("bitwise_and" if dtype == BOOL else "multiply"),
        dtype, axis_bit(columns + 1), ReduceOptions(1, 0, False),
    )
    return run_reduce(launcher, &reduction, lines, 3)


cdef bint fills_few_tiles(const View* views) noexcept:
    cdef int rows = views[0].ndim - 2
    if min(views[0].shape[rows], views[0].shape[rows + 1]) <= 4:
        return True
    return size_of(&views[0]) <= 1 << 12 and views[1].shape[rows + 1] >= 1 << 12


cdef int run_matmul(Launcher launcher, int semiring, int dtype, const View* views) except -1:
    if category(dtype) >= FLOATING:
        usable = semiring == SUM_PRODUCT and (dtype != BFLOAT16 or launcher.has_bfloat16)
        if usable and multiply_with_blas(launcher, dtype, views):
            return 0
    elif (semiring == SUM_PRODUCT or semiring == OR_AND) and fills_few_tiles(views):
        return multiply_lines(launcher, dtype, views)
    return multiply_tiles(launcher, semiring, dtype, views)
