"""Shortcuts for views, joining and `take`, which inner loops are full of.

A view records nothing, so these serve arrays with a gradient too. Their keyword is `axis`.
"""

from cpython.object cimport PyObject


cdef inline Array viewable(PyObject** values, Py_ssize_t count):
    """The first argument, if it is a tensor that has axes and no names."""
    if count == 0 or not (is_ndarray(<object>values[0]) or type(<object>values[0]) is tensor_class):
        return None
    cdef Array x = <Array>values[0]
    return x if x.rank and x.labels is None else None


cdef inline object listed_after_array(PyObject** values, Py_ssize_t count):
    """A method takes its sizes or axes in one argument, or in one each."""
    return <object>values[1] if count == 2 else packed(values + 1, count - 1)


cdef object quick_shape(PyObject** values, Py_ssize_t count, object axis):
    x = viewable(values, count)
    return None if x is None or count != 1 or axis is not None else x.shape


cdef object quick_ndim(PyObject** values, Py_ssize_t count, object axis):
    x = viewable(values, count)
    return None if x is None or count != 1 or axis is not None else x.ndim


cdef object quick_size(PyObject** values, Py_ssize_t count, object axis):
    x = viewable(values, count)
    return None if x is None or count != 1 or axis is not None else x.size


cdef object quick_reshape_method(PyObject** values, Py_ssize_t count, object axis):
    x = viewable(values, count)
    if x is None or count == 1 or axis is not None:
        return None
    try:
        return reshape(x, listed_after_array(values, count), None, "reshape")
    except REFUSALS:
        return None


cdef object quick_reshape(PyObject** values, Py_ssize_t count, object axis):
    return quick_reshape_method(values, count, axis) if count == 2 else None


cdef inline object flattened(PyObject** values, Py_ssize_t count, object axis, bint copies):
    cdef View view
    x = viewable(values, count)
    if x is None or count != 1 or axis is not None:
        return None
    cdef Storage storage = get_view(x, &view)
    copies = copies or not is_contiguous(&view)
    if copies:
        storage = tracked_copy(&view, storage, view.dtype, "flatten")
    as_vector(&view)
    return wrap(&view, storage, x.readonly and not copies)


cdef object quick_ravel(PyObject** values, Py_ssize_t count, object axis):
    return flattened(values, count, axis, False)


cdef object quick_flatten(PyObject** values, Py_ssize_t count, object axis):
    return flattened(values, count, axis, True)


cdef object quick_transpose_method(PyObject** values, Py_ssize_t count, object axis):
    cdef View view
    cdef int each
    x = viewable(values, count)
    if x is None or axis is not None:
        return None
    if count > 1:
        try:
            return permute(x, listed_after_array(values, count), "transpose")
        except REFUSALS:
            return None
    cdef Storage storage = get_view(x, &view)
    for each in range(view.ndim // 2):
        swap_in_view(&view, each, view.ndim - 1 - each)
    return wrap(&view, storage, x.readonly)


cdef object quick_transpose(PyObject** values, Py_ssize_t count, object axis):
    return quick_transpose_method(values, count, axis) if count <= 2 else None


cdef object quick_swapaxes(PyObject** values, Py_ssize_t count, object axis):
    x = viewable(values, count)
    if x is None or count != 3 or axis is not None:
        return None
    try:
        return swap_axes(x, <object>values[1], <object>values[2], "swapaxes")
    except REFUSALS:
        return None


cdef inline int usual_axis(PyObject** values, Py_ssize_t count, object axis, int rank) noexcept:
    """The axis, from the last values or the keyword: `rank` if there is none, or -1 to decline."""
    cdef int64_t number
    if count == 0 and axis is None:
        return rank
    if count + (axis is not None) != 1:
        return -1
    cdef PyObject* given = values[0] if count else <PyObject*>axis
    if type(<object>given) is not int or not small_int(given, &number):
        return -1
    return number + rank * (number < 0) if -rank <= number < rank else -1


cdef object quick_flip(PyObject** values, Py_ssize_t count, object axis):
    cdef View view
    x = viewable(values, count)
    cdef int each, along = -1 if x is None else usual_axis(values + 1, count - 1, axis, x.rank)
    if along < 0:
        return None
    cdef Storage storage = get_view(x, &view)
    for each in range(view.ndim):
        if (along == each or along == view.ndim) and view.shape[each] > 1:
            view.data += (view.shape[each] - 1) * view.strides[each]
            view.strides[each] = -view.strides[each]
    return wrap(&view, storage, x.readonly)


cdef object quick_flipud(PyObject** values, Py_ssize_t count, object axis):
    return quick_flip(values, 1, 0) if count == 1 and axis is None else None


cdef object quick_fliplr(PyObject** values, Py_ssize_t count, object axis):
    return quick_flip(values, 1, 1) if count == 1 and axis is None else None


cdef object quick_diagonal(PyObject** values, Py_ssize_t count, object axis):
    x = viewable(values, count)
    if x is None or x.rank < 2 or count != 1 or axis is not None:
        return None
    cdef Array line = diagonal_view(x, 0, 0, 1, "diagonal")
    line.readonly = True
    return line


cdef object quick_squeeze(PyObject** values, Py_ssize_t count, object axis):
    cdef View whole, view
    x = viewable(values, count)
    cdef int each, along = -1 if x is None else usual_axis(values + 1, count - 1, axis, x.rank)
    if along < 0:
        return None
    cdef Storage storage = get_view(x, &whole)
    view.data, view.dtype, view.ndim = whole.data, whole.dtype, 0
    for each in range(whole.ndim):
        if whole.shape[each] != 1 or along != each and along != whole.ndim:
            append_axis(&view, whole.shape[each], whole.strides[each])
    return None if view.ndim == whole.ndim else wrap(&view, storage, x.readonly)


cdef object quick_take(PyObject** values, Py_ssize_t count, object axis):
    x = viewable(values, count)
    if count < 2 or not (is_plain(x) and is_plain(<object>values[1])):
        return None
    cdef Array positions = <Array>values[1]
    cdef int along = usual_axis(values + 2, count - 2, axis, x.rank)
    if positions.code != INT64 or positions.rank == 0 or along != 0 and not along == x.rank == 1:
        return None
    try:
        return get_item(x, positions)
    except REFUSALS:
        return None


cdef object join_alike(object arrays, object axis, bint stacks, int least_rank, str operation):
    """Join tensors of one dtype whose axes lie in order in memory, as the result's then do."""
    cdef View view
    cdef list pieces = []
    if type(arrays) is not list and type(arrays) is not tuple:
        return None
    for x in arrays:
        if not (is_ndarray(x) or type(x) is tensor_class) or is_named(x):
            return None
        get_view(<Array>x, &view)
        if not descends(&view, NULL) or pieces and view.dtype != (<Array>pieces[0]).code:
            return None
        pieces.append(x if is_plain(x) else plain(x))
    if axis is None:  # for `hstack`
        axis = 1 if pieces and (<Array>pieces[0]).rank > 1 else 0
    try:
        return join(pieces, axis, stacks, least_rank, operation)
    except REFUSALS:
        return None


cdef inline object join_along(PyObject** values, Py_ssize_t count, object axis, bint stacks):
    if count == 2 and axis is None:
        count, axis = 1, <object>values[1]
    elif axis is None:
        axis = 0
    if count != 1 or type(axis) is not int:
        return None
    return join_alike(<object>values[0], axis, stacks, 0, "stack" if stacks else "concatenate")


cdef object quick_concatenate(PyObject** values, Py_ssize_t count, object axis):
    return join_along(values, count, axis, False)


cdef object quick_stack(PyObject** values, Py_ssize_t count, object axis):
    return join_along(values, count, axis, True)


cdef object quick_hstack(PyObject** values, Py_ssize_t count, object axis):
    is_usual = count == 1 and axis is None
    return join_alike(<object>values[0], None, False, 1, "hstack") if is_usual else None


cdef object quick_vstack(PyObject** values, Py_ssize_t count, object axis):
    is_usual = count == 1 and axis is None
    return join_alike(<object>values[0], 0, False, 2, "vstack") if is_usual else None


add_shortcut("shape", quick_shape, "axis")
add_shortcut("ndim", quick_ndim, "axis")
add_shortcut("size", quick_size, "axis")
add_shortcut("reshape", quick_reshape, "axis")
add_shortcut("ndarray.reshape", quick_reshape_method, "axis")
add_shortcut("ravel ndarray.ravel", quick_ravel, "axis")
add_shortcut("ndarray.flatten", quick_flatten, "axis")
add_shortcut("transpose permute_dims", quick_transpose, "axis")
add_shortcut("ndarray.transpose", quick_transpose_method, "axis")
add_shortcut("swapaxes ndarray.swapaxes", quick_swapaxes, "axis")
add_shortcut("flip", quick_flip, "axis")
add_shortcut("flipud", quick_flipud, "axis")
add_shortcut("fliplr", quick_fliplr, "axis")
add_shortcut("diagonal ndarray.diagonal", quick_diagonal, "axis")
add_shortcut("squeeze ndarray.squeeze", quick_squeeze, "axis")
add_shortcut("take ndarray.take", quick_take, "axis")
add_shortcut("concatenate concat", quick_concatenate, "axis")
add_shortcut("stack", quick_stack, "axis")
add_shortcut("hstack", quick_hstack, "axis")
add_shortcut("vstack", quick_vstack, "axis")
