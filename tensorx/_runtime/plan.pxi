"""The order in which a back end walks several operands together."""

from libc.string cimport memset


cdef int64_t make_plan(
    Plan* plan, const View* views, int count, uint64_t axes, int lead, int least_ndim
) noexcept nogil:
    """Plan a walk over some `axes`, with the sizes and in the memory order of `views[lead]`.

    Axes that every operand crosses as one are merged, and axes of size 1 are dropped, or added in
    front to reach `least_ndim`. Returns the number of positions.
    """
    cdef int axis, at, i, used = 0
    cdef int64_t size, total = 1
    cdef uint64_t key
    for axis in range(views[lead].ndim):
        size = views[lead].shape[axis]
        if size == 1 or not axes & axis_bit(axis):
            continue
        total *= size
        key, at = distance(views[lead].strides[axis]), used
        while at and distance(plan.axes[at - 1].strides[lead]) < key:
            plan.axes[at] = plan.axes[at - 1]
            at -= 1
        plan.axes[at].size = size
        for i in range(count):
            plan.axes[at].strides[i] = views[i].strides[axis]
        used += 1

    plan.operands, plan.ndim = count, used > 0
    for axis in range(1, used):
        size = plan.axes[axis].size
        if continues(&plan.axes[plan.ndim - 1], &plan.axes[axis], count):
            plan.ndim -= 1
            size *= plan.axes[plan.ndim].size
        for i in range(count):
            plan.axes[plan.ndim].strides[i] = plan.axes[axis].strides[i]
        plan.axes[plan.ndim].size = size
        plan.ndim += 1

    while plan.ndim < least_ndim:
        for axis in range(plan.ndim, 0, -1):
            plan.axes[axis] = plan.axes[axis - 1]
        memset(&plan.axes[0], 0, sizeof(Axis))
        plan.axes[0].size = 1
        plan.ndim += 1
    return total


cdef Axis remove_axis(Plan* plan, int axis) noexcept nogil:
    """Take an axis out of the plan. The only one is replaced by an axis of size 1."""
    cdef Axis removed = plan.axes[axis]
    cdef int at
    for at in range(axis, plan.ndim - 1):
        plan.axes[at] = plan.axes[at + 1]
    if plan.ndim > 1:
        plan.ndim -= 1
    else:
        memset(&plan.axes[0], 0, sizeof(Axis))
        plan.axes[0].size = 1
    return removed


cdef inline bint continues(const Axis* outer, const Axis* inner, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        if outer.strides[i] != inner.strides[i] * inner.size:
            return False
    return True
