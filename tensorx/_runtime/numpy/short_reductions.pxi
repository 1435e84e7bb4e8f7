"""Shortcuts for the reductions of a few real numbers, over all axes or one.

Their keyword is `axis`. For more elements, the time in Python no longer counts.
"""

from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcmp

cdef enum:
    MAX_SHORT_REDUCTION = 2048
    SEARCHED_BOOLS = 1 << 17  # at the front of an array, before a reduction is launched
    FALSE_RUN = 256

cdef enum Summary:  # which settles the dtypes
    TOTAL, AVERAGE, EXTREME, LOCATION, TRUTH, TALLY

cdef struct Reducers:
    int prod, max, min, argmax, argmin, any

cdef char false_run[FALSE_RUN]
cdef Reducers reducers = Reducers(
    kernel_id("prod"), kernel_id("max"), kernel_id("min"), kernel_id("argmax"), kernel_id("argmin"),
    kernel_id("any"),
)


cdef object reduce_short(
    PyObject** values, Py_ssize_t count, object axis, int reducer, Summary summary
):
    cdef View views[2]
    cdef View out
    cdef int64_t along = 0
    if count == 2 and axis is None:
        count, axis = 1, <object>values[1]
    if count != 1 or capturing or not is_plain(<object>values[0]):
        return None
    cdef Storage storage = get_view(<Array>values[0], &views[1])
    cdef int i, ndim = views[1].ndim, dtype = views[1].dtype, result = dtype
    cdef bint is_float = dtype == FLOAT64 or dtype == FLOAT32
    if not (is_float or category(dtype) < FLOATING):
        return None
    if not 0 < size_of(&views[1]) <= MAX_SHORT_REDUCTION:
        return None
    if axis is not None:
        if type(axis) is not int or not small_int(<PyObject*>axis, &along):
            return None
        if not -ndim <= along < ndim:
            return None

    if summary == TOTAL and not is_float:
        result = UINT64 if UINT8 <= dtype <= UINT64 else INT64
    elif summary == AVERAGE and not is_float:
        dtype = result = FLOAT64
    elif summary == LOCATION:
        result = INT64
    elif summary == TRUTH or summary == TALLY:
        dtype, result = BOOL, BOOL if summary == TRUTH else INT64
    cdef int64_t axes = axis_bit(ndim) - 1 if axis is None else axis_bit((along + ndim) % ndim)
    cdef int64_t elements = collapse(&views[0], &views[1], axes)
    cdef Reduction reduction = Reduction(
        reducer, COPY, dtype, axes, ReduceOptions(elements if summary == AVERAGE else 1, 0, False)
    )
    views[0].dtype = result
    cdef Storage target = allocate(&views[0], host, "reduce")
    cdef bint can_fail = is_float and (summary == TOTAL or summary == AVERAGE)
    if can_fail:
        take_float_errors()
    backend_for(NULL, target, storage).reduce(&reduction, views, 2)
    if can_fail and take_float_errors():
        return None
    out.data, out.dtype, out.ndim = views[0].data, result, 0
    for i in range(ndim):
        if not axes & axis_bit(i):
            append_axis(&out, views[0].shape[i], views[0].strides[i])
    if not out.ndim:
        target.holds = RESULT
    return wrap(&out, target)


cdef int64_t find_bool(const char* data, int64_t count, bint wanted) noexcept:
    """The first position of that value, or `count`. Any byte but 0 is true."""
    cdef int64_t at = 0
    cdef const char* found
    if not wanted:
        found = <const char*>memchr(data, 0, count)
        return found - data if found else count
    while at + FALSE_RUN <= count and not memcmp(data + at, false_run, FALSE_RUN):
        at += FALSE_RUN
    while at < count and not data[at]:
        at += 1
    return at


cdef object search_short(
    PyObject** values, Py_ssize_t count, object axis, int reducer, Summary summary, bint wanted
):
    """`reduce_short` for a reduction that the first `wanted` among bools settles."""
    cdef View view
    if count != 1 or axis is not None or capturing or code_of(<object>values[0]) != BOOL:
        return reduce_short(values, count, axis, reducer, summary)
    if not is_plain(<object>values[0]):
        return None
    get_view(<Array>values[0], &view)
    cdef int64_t size = size_of(&view), searched = min(size, <int64_t>SEARCHED_BOOLS)
    if size == 0 or not is_contiguous(&view):
        return reduce_short(values, count, axis, reducer, summary)
    cdef int64_t position = find_bool(view.data, searched, wanted)
    if position == searched < size:
        return None
    cdef Array result = new_scalar(BOOL if summary == TRUTH else INT64, RESULT)
    if summary == TRUTH:
        result.data[0] = (position < size) == wanted
    else:
        (<int64_t*>result.data)[0] = position if position < size else 0
    return result


cdef object quick_sum(PyObject** values, Py_ssize_t count, object axis):
    return reduce_short(values, count, axis, SUM, TOTAL)


cdef object quick_prod(PyObject** values, Py_ssize_t count, object axis):
    return reduce_short(values, count, axis, reducers.prod, TOTAL)


cdef object quick_mean(PyObject** values, Py_ssize_t count, object axis):
    return reduce_short(values, count, axis, SUM, AVERAGE)


cdef object quick_max(PyObject** values, Py_ssize_t count, object axis):
    return reduce_short(values, count, axis, reducers.max, EXTREME)


cdef object quick_min(PyObject** values, Py_ssize_t count, object axis):
    return reduce_short(values, count, axis, reducers.min, EXTREME)


cdef object quick_argmax(PyObject** values, Py_ssize_t count, object axis):
    return search_short(values, count, axis, reducers.argmax, LOCATION, True)


cdef object quick_argmin(PyObject** values, Py_ssize_t count, object axis):
    return search_short(values, count, axis, reducers.argmin, LOCATION, False)


cdef object quick_any(PyObject** values, Py_ssize_t count, object axis):
    return search_short(values, count, axis, reducers.any, TRUTH, True)


cdef object quick_all(PyObject** values, Py_ssize_t count, object axis):
    return search_short(values, count, axis, ALL, TRUTH, False)


cdef object quick_count_nonzero(PyObject** values, Py_ssize_t count, object axis):
    return reduce_short(values, count, axis, SUM, TALLY)


add_shortcut("sum ndarray.sum", quick_sum, "axis")
add_shortcut("prod ndarray.prod", quick_prod, "axis")
add_shortcut("mean ndarray.mean", quick_mean, "axis")
add_shortcut("max amax ndarray.max", quick_max, "axis")
add_shortcut("min amin ndarray.min", quick_min, "axis")
add_shortcut("argmax ndarray.argmax", quick_argmax, "axis")
add_shortcut("argmin ndarray.argmin", quick_argmin, "axis")
add_shortcut("any ndarray.any", quick_any, "axis")
add_shortcut("all ndarray.all", quick_all, "axis")
add_shortcut("count_nonzero", quick_count_nonzero, "axis")
