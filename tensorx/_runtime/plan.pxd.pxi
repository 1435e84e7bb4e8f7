from libc.stdint cimport int64_t, uint64_t

cdef enum:
    MAX_OPERANDS = 4


cdef struct Axis:
    int64_t size
    int64_t strides[MAX_OPERANDS]


cdef struct Plan:
    int ndim
    int operands
    Axis axes[RANK_ROOM]  # outermost first


cdef int64_t make_plan(
    Plan* plan, const View* views, int count, uint64_t axes, int lead, int least_ndim
) noexcept nogil
cdef Axis remove_axis(Plan* plan, int axis) noexcept nogil


cdef inline uint64_t distance(int64_t stride) noexcept nogil:
    """How far out a stride belongs in a walk: a repeated axis goes outermost."""
    return <uint64_t>(-stride if stride < 0 else stride) - 1
