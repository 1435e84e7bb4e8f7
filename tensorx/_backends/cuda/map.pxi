"""Chooses the kernel and the grid for an elementwise operation."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct MapJob:
        char* data[4]
        double constants[3][2]
        int packed
        int masked

    cdef struct TransposeJob:
        MapJob map
        int64_t rows, columns
        int64_t row_strides[4]
        int64_t column_strides[4]

    cdef struct IotaJob:
        char* data
        int64_t start, step

cdef enum:
    SMALL = 1 << 12  # elements; the launch costs more than any layout, so one kernel serves all
    MIN_TILE = 16
    IOTA_DEPTH = 4


cdef tuple element_types(int functor, int dtype, const View* views, int count):
    """The type to compute in, and then those of the operands."""
    cdef int i
    if functor == COPY:
        dtype = views[0].dtype
        if views[1].dtype == dtype:
            return (moved_type(dtype),) * 3
    return (cuda_type(dtype), *[cuda_type(views[i].dtype) for i in range(count)])


cdef int crossing_axis(const Plan* plan, int operand) noexcept:
    """A long outer axis along which the operand lies closer than along the innermost, or -1."""
    cdef int axis, best = plan.ndim - 1
    if plan.axes[best].size < MIN_TILE or plan.axes[best].strides[operand] == 0:
        return -1
    for axis in range(plan.ndim - 1):
        if distance(plan.axes[axis].strides[operand]) < distance(plan.axes[best].strides[operand]):
            best = axis
    return best if best < plan.ndim - 1 and plan.axes[best].size >= MIN_TILE else -1


cdef int transpose(
    Launcher launcher, bytes name, tuple types, const MapJob* common, Plan* plan, int crossed,
    int side,
) except -1:
    cdef TransposeJob job
    cdef int i, down = crossing_axis(plan, crossed)
    cdef Axis columns = remove_axis(plan, plan.ndim - 1), rows = remove_axis(plan, down)
    job.map, job.rows, job.columns = common[0], rows.size, columns.size
    for i in range(MAX_OPERANDS):
        job.row_strides[i], job.column_strides[i] = rows.strides[i], columns.strides[i]
    cdef int64_t tiles = ceil_divide(rows.size, side) * ceil_divide(columns.size, side)
    cdef Launch launch = Launch(&job, sizeof(job), plan, 1, 1, tiles * count_bundles(plan[0], 1), 1)
    return launcher.launch(("Transpose", name, types[0], side, crossed, *types[1:]), &launch)


cdef int run_map(
    Launcher launcher, int functor, int dtype, const View* views, int count, int constants
) except -1:
    cdef Plan plan
    cdef MapJob job
    cdef int64_t size = make_plan(&plan, views, count, axis_bit(views[0].ndim) - 1, 0, 1)
    cdef int i, widest = 1, repeated = 0
    if size == 0:
        return 0
    memset(&job, 0, sizeof(job))
    for i in range(count):
        if constants >> i & 1:
            memcpy(job.constants[i - 1], views[i].data, itemsize(views[i].dtype))
        else:
            job.data[i], widest = views[i].data, max(widest, itemsize(views[i].dtype))
        repeated |= (plan.axes[plan.ndim - 1].strides[i] == 0) << i
    job.masked = count == 4 and is_masked_copy(functor, views)
    name, types = kernel_name(functor), element_types(functor, dtype, views, count)

    cdef int width = 16 // widest, depth = 2
    job.packed = packed_operands(views, &plan, 1, width)
    if size > SMALL and (job.packed | repeated) != (1 << count) - 1:
        for i in range(1, count):
            if crossing_axis(&plan, i) >= 0:
                side = 64 if itemsize(views[i].dtype) <= 4 else 32
                return transpose(launcher, name, types, &job, &plan, i, side)
        width, depth = 1, 4
        job.packed = packed_operands(views, &plan, 1, width)
    if category(dtype) == COMPLEX and functor != COPY:
        depth = 1  # their functions need the registers
    cdef int64_t blocks = ceil_divide(count_bundles(plan, width), THREADS * depth)
    cdef Launch launch = Launch(&job, sizeof(job), &plan, 1, width, blocks, 1)
    return launcher.launch(("Map", name, types[0], width, depth, *types[1:]), &launch)


cdef int run_copy(Launcher launcher, const View* to, const View* source) except -1:
    cdef View views[2]
    copy_view(&views[0], to)
    copy_view(&views[1], source)
    return run_map(launcher, COPY, to.dtype, views, 2, 0)


cdef int run_iota(
    Launcher launcher, const View* out, Number start, Number step, bint whole
) except -1:
    cdef Plan plan
    cdef IotaJob job = IotaJob(out.data, start.whole, step.whole)
    cdef int64_t blocks = ceil_divide(make_plan(&plan, out, 1, 1, 0, 1), THREADS * IOTA_DEPTH)
    cdef Launch launch = Launch(&job, sizeof(job), &plan, 1, 1, blocks, 1)
    if blocks:
        launcher.launch(("Iota", whole, <int>IOTA_DEPTH, cuda_type(out.dtype)), &launch)
    return 0
