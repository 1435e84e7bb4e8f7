"""Any data to a tensor, sharing its memory where that is possible and allowed."""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals

cnp.import_array()


cdef bint is_operand(object value) noexcept:
    """Whether an operator takes the value, or leaves it to the other side's method."""
    return (
        isinstance(value, Array)
        or scalar_category(value) != NOT_A_SCALAR
        or isinstance(value, (cnp.ndarray, cnp.number, list, tuple, range))
        or isinstance(value, cnp.generic) and value.dtype.kind in "bV"
        or is_symbol(value)
    )


cdef object copy_refused(str operation, str reason):
    return ValueError(f"{operation}: copy=False, but a copy is needed {reason}")


cdef Array from_python(
    object data, int dtype, object copy, str operation, Device device, int floats=NO_DTYPE
):
    cdef View view
    if copy is False:
        raise copy_refused(operation, f"to read a {type(data).__name__}")
    cdef Storage storage = read_nested(&view, data, dtype, operation, floats)
    device = choose_device(device, operation)
    if device is not storage.device:
        storage = move(&view, storage, device, view.dtype, operation)
    return wrap(&view, storage)


cdef inline object adopt(object data, str operation):
    """A tensor on the memory of another library's device array; other data as it is."""
    if type(data) in (list, cnp.ndarray, float, int) or isinstance(data, Array):
        return plain(data)
    interface = getattr(data, "__cuda_array_interface__", None)
    if interface is not None:
        # PyTorch's interface names no stream and hides a pending conjugation, unlike its DLPack.
        if "stream" not in interface and hasattr(data, "__dlpack_device__"):
            return read_dlpack(data, None, operation)
        return read_interface(data, interface, operation)
    if needs_dlpack(data) and not is_on_host(data):
        return read_dlpack(data, None, operation)
    return data


cdef Array to_array(object data, int dtype, object copy, str operation, Device device=None):
    """`copy` is True for always, False for never, and None for only if needed.

    With no `device`, tensors and device arrays stay where they are, and the rest goes to the
    default device.
    """
    cdef View view
    cdef Storage storage
    cdef bint readonly = False
    data = adopt(data, operation)
    if isinstance(data, Array):
        storage = get_view(<Array>data, &view)
        if copy is None and is_scalar(<Array>data):  # what is created can be written to
            copy = True
    elif type(data) is list or scalar_category(data) != NOT_A_SCALAR:
        return from_python(data, dtype, copy, operation, device)
    elif type(data) is not cnp.ndarray and needs_dlpack(data):
        data = read_dlpack(data, copy, operation)
        storage, device = get_view(<Array>data, &view), choose_device(device, operation)
    elif not is_array_like(data):
        return from_python(data, dtype, copy, operation, device)
    else:
        array = to_ndarray(data, operation)
        if not is_shareable(array):
            if array.dtype == object:
                return from_python(array, dtype, copy, operation, device)
            array = make_shareable(array, dtype, operation)
            if copy is False:
                raise copy_refused(operation, "for unaligned or byte-swapped data")
            if array.flags.c_contiguous:
                copy = None
        describe(array, &view, operation)
        storage, readonly = imported(array, &view), not is_writable(array)
        device = choose_device(device, operation)

    if dtype == NO_DTYPE:
        dtype = view.dtype
    if device is not None and device is not storage.device:
        if copy is False:
            raise copy_refused(operation, f"from {storage.device} to {device}")
        edge = edge_at(&view, storage)
        storage = linked(&view, move(&view, storage, device, dtype, operation), edge)
        return wrap(&view, storage)
    if dtype == view.dtype and copy is not True:
        return data if isinstance(data, Array) else wrap(&view, storage, readonly)
    if copy is False:
        raise copy_refused(operation, f"from {dtype_of(view.dtype)} to {dtype_of(dtype)}")
    storage = tracked_copy(&view, storage, dtype, operation)
    return wrap(&view, storage)


cdef inline bint is_python_data(object value) except -1:
    if isinstance(value, Array):
        return False
    return type(value) is list or not (is_array_like(value) or needs_dlpack(value))


cdef Array operand(
    object value, str operation, Device device=None, int dtype=NO_DTYPE, int floats=NO_DTYPE
):
    """A tensor as it is, and other data as `asarray` reads it.

    Python's numbers become `dtype`; with none, its floats are at least as wide as `floats`. Python
    data has no device, so it joins the other operands on theirs. An array on another device is
    refused, unless the defaults ask for it to be moved.
    """
    value = adopt(value, operation)
    if isinstance(value, Array):
        if device is not None:
            check_device((<Array>value).storage, device, operation)
        return <Array>value
    if is_python_data(value):
        return from_python(value, dtype, None, operation, device, floats)
    if device is not None and not isinstance(value, cnp.generic):
        if device is not host_device() and device is not choose_device(None, operation):
            raise mixed_devices(device, host_device(), operation)
    return to_array(value, NO_DTYPE, None, operation, device)


cdef inline int widest_float(int floats, Array x) noexcept:
    return max(floats, real_part(x.code)) if category(x.code) >= FLOATING else floats


cdef int read_together(list values, str operation, bint numbers, int floats=NO_DTYPE) except -1:
    """Turn operands into tensors in place, but for Python's numbers unless `numbers`.

    Python's data is read last, so that its floats are as wide as those of any other operand.
    """
    cdef Device device = None
    cdef Py_ssize_t i
    cdef int turn
    for value in values:
        if isinstance(value, Array):
            floats = widest_float(floats, <Array>value)
            device = (<Array>value).storage.device if device is None else device
    for turn in range(2):
        for i in range(len(values)):
            value = values[i]
            if isinstance(value, Array):
                values[i] = plain(value)
                continue
            if not numbers and scalar_category(value) != NOT_A_SCALAR:
                continue
            if turn or not is_python_data(value):
                PyErr_CheckSignals()
                value = values[i] = operand(value, operation, device, NO_DTYPE, floats)
                floats, device = widest_float(floats, <Array>value), (<Array>value).storage.device
    return 0


def convert(data, dtype, device, copy, str operation):
    return to_array(
        data,
        NO_DTYPE if dtype is None else parse_dtype(dtype, operation),
        None if copy is None else bool(copy),
        operation,
        None if device is None else parse_device(device, operation),
    )


def as_tensor(data, str operation, Device device=None, *, bint precise=False):
    """With `precise`, Python's floats stay float64."""
    if device is None and isinstance(data, Array):
        check_open(<Array>data)
        return plain(data)
    return operand(data, operation, device, NO_DTYPE, FLOAT64 if precise else NO_DTYPE)


def tensor_beside(data, sibling, str operation):
    """`operand` for use with `sibling`, which may be a tensor: floats keep its precision."""
    if not isinstance(sibling, Array):
        return operand(data, operation)
    cdef Device device = (<Array>sibling).storage.device
    return operand(data, operation, device, NO_DTYPE, widest_float(NO_DTYPE, <Array>sibling))


def operands_together(operands, str operation, *, bint numbers=False, bint precise=False):
    """Return `read_together`'s list. With `precise`, Python's floats stay float64."""
    cdef list values = list(operands)
    read_together(values, operation, numbers, FLOAT64 if precise else NO_DTYPE)
    return values


def are_alike(Array first not None, tuple operands not None, int required):
    """Return whether all are tensors of its dtype and device, or None after the required ones."""
    cdef Py_ssize_t i
    for i in range(len(operands)):
        x = operands[i]
        if x is None and i >= required:
            continue
        if not isinstance(x, Array) or (<Array>x).closed or (<Array>x).code != first.code:
            return False
        if (<Array>x).storage.device is not first.storage.device:
            return False
    return True
