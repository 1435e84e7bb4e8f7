"""Any data to a tensor, sharing its memory where that is possible and allowed."""

cimport numpy as cnp

from .array cimport Storage, borrow, check_open, look, wrap
from .cuda_interface cimport read_interface
from .defaults cimport choose_device
from .device cimport host_device, parse_device
from .dlpack cimport is_on_host, needs_dlpack, read_dlpack
from .dtypes cimport FLOAT64, NO_DTYPE, dtype_of, parse_dtype, real_part
from .foreign cimport (
    describe, is_array_like, is_shareable, is_writable, make_shareable, to_ndarray,
)
from .graph cimport edge_at, linked, tracked_copy
from .layout cimport View
from .nested cimport read_nested
from .scalars cimport NOT_A_SCALAR, scalar_category
from .transfer cimport check_device, mixed_devices, move

from .defaults import LOCAL_DTYPE

cnp.import_array()


cdef bint is_operand(object value) noexcept:
    """Whether an operator takes the value, or leaves it to the other side's method."""
    return (
        isinstance(value, Array)
        or scalar_category(value) != NOT_A_SCALAR
        or isinstance(value, (cnp.ndarray, cnp.number, list, tuple, range))
        or isinstance(value, cnp.generic) and value.dtype.kind in "bV"
    )


cdef object copy_refused(str operation, str reason):
    return ValueError(f"{operation}: copy=False, but a copy is needed {reason}")


cdef Array from_python(object data, int dtype, object copy, str operation, Device device):
    cdef View view
    if copy is False:
        raise copy_refused(operation, f"to read a {type(data).__name__}")
    cdef Storage storage = read_nested(&view, data, dtype, operation)
    device = choose_device(device, operation)
    if device is not storage.device:
        storage = move(&view, storage, device, view.dtype, operation)
    return wrap(&view, storage)


cdef inline object adopt(object data, str operation):
    """A tensor on the memory of another library's device array; other data as it is."""
    if type(data) in (list, cnp.ndarray, float, int) or isinstance(data, Array):
        return data
    interface = getattr(data, "__cuda_array_interface__", None)
    if interface is not None:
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
        storage = look(<Array>data, &view)
    elif type(data) is list or scalar_category(data) != NOT_A_SCALAR:
        return from_python(data, dtype, copy, operation, device)
    elif type(data) is not cnp.ndarray and needs_dlpack(data):
        data = read_dlpack(data, copy, operation)
        storage, device = look(<Array>data, &view), choose_device(device, operation)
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
        storage, readonly = borrow(array, host_device(), &view), not is_writable(array)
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


cdef Array operand(object value, str operation, Device device=None, int dtype=NO_DTYPE):
    """A tensor as it is, and other data as `asarray` reads it; Python's numbers as `dtype`.

    Python data has no device, so it joins the other operands on theirs. An array on another
    device is refused, unless the defaults ask for it to be moved.
    """
    value = adopt(value, operation)
    if isinstance(value, Array):
        if device is not None:
            check_device((<Array>value).storage, device, operation)
        return <Array>value
    if type(value) is list or not (is_array_like(value) or needs_dlpack(value)):
        return to_array(value, dtype, None, operation, device)
    if device is not None and not isinstance(value, cnp.generic):
        if device is not host_device() and device is not choose_device(None, operation):
            raise mixed_devices(device, host_device(), operation)
    cdef Array array = to_array(value, NO_DTYPE, None, operation, device)
    array.storage.lent = array.storage.owner is not None
    return array


cdef Array operand_beside(object value, object sibling, str operation):
    """`operand` for use with `sibling`, which may be a tensor: floats keep its precision."""
    if not isinstance(sibling, Array):
        return operand(value, operation)
    cdef Device device = (<Array>sibling).storage.device
    if real_part((<Array>sibling).code) != FLOAT64 or isinstance(value, Array):
        return operand(value, operation, device)
    token = LOCAL_DTYPE.set(dtype_of(FLOAT64))
    try:
        return operand(value, operation, device)
    finally:
        LOCAL_DTYPE.reset(token)


def convert(data, dtype, device, copy, str operation):
    return to_array(
        data,
        NO_DTYPE if dtype is None else parse_dtype(dtype, operation),
        None if copy is None else bool(copy),
        operation,
        None if device is None else parse_device(device, operation),
    )


def as_tensor(data, str operation, Device device=None):
    if device is None and isinstance(data, Array):
        check_open(<Array>data)
        return data
    return operand(data, operation, device)


def tensor_beside(data, sibling, str operation):
    return operand_beside(data, sibling, operation)
