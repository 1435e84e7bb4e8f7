"""Puts a floating matrix product in the terms of cuBLAS.

cuBLAS reads by columns, so it is asked for the transpose: c' = b' a'.
"""

from libc.stdint cimport INT32_MAX, int64_t, uintptr_t

cdef enum:
    MAX_CALLS = 256  # beyond this, one launch of the tiled kernel is cheaper

cdef object new_tuple = tuple.__new__  # a named tuple's own constructor is Python code


cdef int64_t leading_size(const View* view, bint transposed) noexcept:
    """The elements from one row to the next, or one column if `transposed`; 0 if unusable."""
    cdef int outer = view.ndim - 2 + transposed, inner = view.ndim - 1 - transposed
    cdef int axis, size = itemsize(view.dtype)
    cdef int64_t leading = view.shape[inner]
    if <uintptr_t>view.data % size or (view.shape[inner] > 1 and view.strides[inner] != size):
        return 0
    for axis in range(view.ndim):
        if view.shape[axis] > 1 and (view.strides[axis] < 0 or view.strides[axis] % size):
            return 0
    if view.shape[outer] > 1:
        leading = view.strides[outer] // size
    return leading if view.shape[inner] <= leading <= INT32_MAX else 0


cdef object make_readable(Launcher launcher, View* view, int dtype):
    """Copy the operand if cuBLAS cannot read it. A matrix that repeats is copied once."""
    cdef View source, copy
    cdef int axis
    if view.dtype == dtype and (leading_size(view, False) or leading_size(view, True)):
        return None
    copy_view(&source, view)
    for axis in range(view.ndim - 2):
        if view.strides[axis] == 0:
            source.shape[axis] = 1
    copy_view(&copy, &source)
    copy.dtype = dtype
    memory = launcher.dense(&copy)
    run_copy(launcher, &copy, &source)
    broadcast(&copy, view)
    copy_view(view, &copy)
    return memory


cdef void swap_matrix_axes(View* to, const View* view) noexcept:
    cdef int last = view.ndim - 1
    copy_view(to, view)
    to.shape[last], to.shape[last - 1] = view.shape[last - 1], view.shape[last]
    to.strides[last], to.strides[last - 1] = view.strides[last - 1], view.strides[last]


cdef void stack_rows(View* views) noexcept:
    """See products that share b, and whose rows follow on in a and c, as one taller product."""
    cdef int i, axis, rows = views[0].ndim - 2
    cdef View taller[2]
    for axis in range(rows - 1, -1, -1):
        if views[0].shape[axis] == 1:
            continue
        if views[2].strides[axis]:
            return
        for i in range(2):
            copy_view(&taller[i], &views[i])
            if taller[i].shape[rows] == 1:
                taller[i].strides[rows] = taller[i].strides[axis]
            if taller[i].strides[axis] != taller[i].strides[rows] * taller[i].shape[rows]:
                return
            taller[i].shape[rows] *= taller[i].shape[axis]
            taller[i].shape[axis] = 1
            if taller[i].shape[rows] > INT32_MAX or not leading_size(&taller[i], False):
                return
        for i in range(2):
            copy_view(&views[i], &taller[i])
        views[2].shape[axis] = 1


cdef Axis plan_calls(Plan* calls, const View* views) noexcept:
    """Returns the longest axis of the stack, which is the batch of a call, and plans the rest."""
    cdef int axis, longest = 0
    make_plan(calls, views, 3, axis_bit(views[0].ndim - 2) - 1, 0, 1)
    for axis in range(calls.ndim):
        if calls.axes[axis].size > calls.axes[longest].size:
            longest = axis
    return remove_axis(calls, longest)


cdef object matrices(const View* view, int operand, const Axis* batch, const Plan* calls, call):
    cdef int64_t rest = call
    cdef char* data = view.data
    cdef int axis
    for axis in range(calls.ndim):
        data += rest % calls.axes[axis].size * calls.axes[axis].strides[operand]
        rest //= calls.axes[axis].size
    cdef bint transposed = not leading_size(view, False)
    cdef int64_t stride = batch.strides[operand] // itemsize(view.dtype)
    cdef int64_t leading = leading_size(view, transposed)
    return new_tuple(Matrices, (<uintptr_t>data, leading, stride, transposed))


cdef bint multiply_with_blas(Launcher launcher, int dtype, const View* given) except -1:
    """False, with nothing written, if the product does not suit cuBLAS."""
    cdef View views[3]
    cdef View out, result
    cdef Plan calls
    cdef int i, rows = given[0].ndim - 2
    if max(given[1].shape[rows], given[1].shape[rows + 1], given[2].shape[rows + 1]) > INT32_MAX:
        return False
    cdef bint widens = itemsize(dtype) == 2 and given[0].dtype == FLOAT32
    if itemsize(dtype) == 2 and given[0].dtype != dtype and not widens:
        dtype = FLOAT32  # so that the sums are rounded once, to the output's dtype
    cdef bint flipped = not leading_size(&given[0], False) and leading_size(&given[0], True)
    for i in range(3):
        if flipped:
            swap_matrix_axes(&views[i], &given[(3 - i) % 3])
        else:
            copy_view(&views[i], &given[i])

    copy_view(&out, &views[0])
    _held = [make_readable(launcher, &views[i], dtype) for i in range(1, 3)]
    cdef int stored = FLOAT32 if widens else dtype
    if out.dtype != stored or not leading_size(&out, False):
        views[0].dtype = stored
        _held.append(launcher.dense(&views[0]))
    copy_view(&result, &views[0])
    stack_rows(views)
    cdef Axis batch = plan_calls(&calls, views)
    if count_bundles(calls, 1) > MAX_CALLS or batch.size > INT32_MAX:
        return False

    m, k, n = views[1].shape[rows], views[1].shape[rows + 1], views[2].shape[rows + 1]
    for call in range(count_bundles(calls, 1)):
        c, a, b = [matrices(&views[i], i, &batch, &calls, call) for i in range(3)]
        product = new_tuple(Gemm, (dtype_of(dtype).name, n, m, k, batch.size, b, a, c, widens))
        launcher.driver.gemm(launcher.index, product)
    if result.data != out.data:
        run_copy(launcher, &out, &result)
    return True
