"""New tensors, copies, and assignment to parts of tensors."""


cpdef new_tensor(shape, dtype, device, bint zeroed, str operation):
    cdef View view
    parse_shape(&view, shape, operation)
    view.dtype = default_dtype(FLOATING) if dtype is None else parse_dtype(dtype, operation)
    storage = allocate(&view, choose_device(device, operation), operation, NULL, zeroed)
    storage.blank = 0 if zeroed else 2
    return wrap(&view, storage)


cpdef tracked_if(Array result, wanted, str operation):
    """Return a new tensor, which is a leaf if that is wanted."""
    if wanted:
        set_requires_grad(<Array?>result, True, operation)
    return result


cpdef finished(Array result, names, layout, requires_grad, str operation):
    """Return `tracked_if`, with names. A true layout has turned the call aside before this."""
    if layout is None and names is None and requires_grad is False:
        return result
    if layout is not None:
        raise TypeError(f"{operation}: layout must be tensorx.strided or tensorx.sparse")
    if names is not None:
        result.labels = parse_names(names, (<Array?>result).rank, operation)
    return tracked_if(result, requires_grad, operation)


def empty(shape, *, dtype=None, device=None, names=None, layout=None, requires_grad=False):
    """Return a tensor whose elements are whatever its memory held."""
    result = new_tensor(shape, dtype, device, False, "empty")
    return finished(result, names, layout, requires_grad, "empty")


def zeros(shape, *, dtype=None, device=None, names=None, layout=None, requires_grad=False):
    """Return a tensor of zeros."""
    result = new_tensor(shape, dtype, device, True, "zeros")
    return finished(result, names, layout, requires_grad, "zeros")


def copied(Array x not None, DType dtype not None, bint keep_order, str operation):
    """Return a copy in that dtype: row-major, or with the axes in the same order in memory."""
    cdef View view
    cdef Storage storage = tracked_copy(
        &view, get_view(x, &view), dtype.code, operation, keep_order
    )
    return wrap(&view, storage)


cdef Storage read_data(View* view, object value, const View* target, Device device, str operation):
    """Describe a value to be assigned, less the leading axes of size 1 that the target lacks."""
    if not is_ndarray(value) or (<Array>value).storage.device is not device:
        value = operand(value, operation, device, target.dtype)
    cdef Storage storage = get_view(<Array>value, view)
    cdef int axis, extra = 0
    if storage.holds == PROMOTED:  # as at the end of x[i] += 0.5
        check_kind(view.dtype, target.dtype, operation)
    check_cast(view.dtype, target.dtype, operation)
    while view.ndim - extra > target.ndim and view.shape[extra] == 1:
        extra += 1
    view.ndim -= extra
    for axis in range(view.ndim):
        view.shape[axis], view.strides[axis] = view.shape[axis + extra], view.strides[axis + extra]
    return storage


cdef Storage read_value(View* view, object value, const View* target, Device device, str operation):
    """Describe what `write` would assign, as elements of the target's dtype on the device."""
    cdef View views[2]
    cdef Storage storage
    if scalar_category(value) == NOT_A_SCALAR:
        storage = read_data(view, value, target, device, operation)
        if view.dtype == target.dtype:
            return storage
        return tracked_copy(view, storage, target.dtype, operation)
    view.dtype, view.ndim = target.dtype, 0
    storage = allocate(view, device, operation)
    copy_view(&views[0], view)
    write(views, storage, value, operation)
    return storage


cdef int write(View* views, Storage target, object value, str operation) except -1:
    """Write a scalar, a tensor or nested data over views[0]."""
    cdef Element element
    cdef Storage storage = None
    cdef Node edge = None
    cdef View* source = &views[1]
    cdef int outcome, dtype = views[0].dtype
    if is_float_symbol(value):
        value = note_symbol(<Symbolic>value, &element, None)
    if scalar_category(value) != NOT_A_SCALAR:
        source.data, source.dtype, source.ndim = <char*>&element, dtype, 0
        outcome = store_scalar(source.data, dtype, value, scalar_category(value))
        if outcome != STORED and outcome != BECAME_INFINITE:
            raise refusal(outcome, value, dtype, operation)
    elif numpy_scalar_dtype(value) == dtype:
        read_numpy_scalar(value, source)
    else:
        storage = read_data(source, value, &views[0], target.device, operation)
        edge = edge_at(source, storage)
    cdef Node node = target.node
    if node is not None or edge is not None:
        node = plan_overwrite(&views[0], target, edge, operation)
    storage = separate(source, &views[0], storage, operation)
    if not same_elements(source, &views[0]):  # as at the end of x[key] += y
        note_write(target, operation)
        launch_copy(operation, views, target, storage)
    return attach(node, target) if node is not target.node else 0


cdef object write_result(object out, Array result, str operation):
    """Finish a recorded operation with `out=`, whose result was first computed apart."""
    cdef View views[2]
    cdef Storage target = open_output(out, &views[0], result.code, operation)
    check_device(target, get_view(result, &views[1]).device, operation)
    broadcast_into(&views[1], &views[0], operation)
    preserve(result, target)
    write(views, target, result, operation)
    return out


def fill(Array target not None, value, str operation):
    """Write `value`, broadcast, over all of `target`, and return that."""
    cdef View views[2]
    check_writable(target, operation)
    write(views, get_view(target, &views[0]), value, operation)
    return target


def assigned(value, Array target not None, str operation):
    """Return a value in the dtype and on the device that assigning it to `target` would give it."""
    cdef View whole, view
    cdef Device device = get_view(target, &whole).device
    return wrap(&view, read_value(&view, value, &whole, device, operation), True)


def fill_steps(Array vector not None, start, step):
    """Write start + i * step over a new vector: exactly, if both are integers."""
    cdef View view
    cdef Storage storage = get_view(vector, &view)
    cdef Number first, stride
    cdef bint whole = isinstance(start, int) and isinstance(step, int)
    if view.ndim != 1:
        raise ValueError("expected a vector")
    if whole:
        first.whole = <unsigned long long>(start % (1 << 64))
        stride.whole = <unsigned long long>(step % (1 << 64))
    else:
        first.real, stride.real = start, step
    note_write(storage, "arange")
    backend_for(NULL, storage).iota(&view, first, stride, whole)
    return vector
