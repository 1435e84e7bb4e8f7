"""Any data to a tensor, sharing its memory where that is possible and allowed."""

cimport numpy as cnp

from .array cimport Storage, borrow, copy_to_new, look, wrap
from .device cimport host_device, parse_device
from .dtypes cimport NO_DTYPE, dtype_of, parse_dtype
from .foreign cimport (
    describe, is_array_like, is_shareable, is_writable, make_shareable, to_ndarray,
)
from .layout cimport View
from .nested cimport read_nested
from .scalars cimport NOT_A_SCALAR, scalar_category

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


cdef Array from_python(object data, int dtype, object copy, str operation):
    cdef View view
    if copy is False:
        raise copy_refused(operation, f"to read a {type(data).__name__}")
    cdef Storage storage = read_nested(&view, data, dtype, operation)
    return wrap(&view, storage)


cdef Array to_array(object data, int dtype, object copy, str operation):
    """`copy` is True for always, False for never, and None for only if needed."""
    cdef View view
    cdef Storage storage
    cdef bint readonly = False
    if isinstance(data, Array):
        storage = look(<Array>data, &view)
    elif type(data) is list or scalar_category(data) != NOT_A_SCALAR or not is_array_like(data):
        return from_python(data, dtype, copy, operation)
    else:
        array = to_ndarray(data, operation)
        if not is_shareable(array):
            if array.dtype == object:
                return from_python(array, dtype, copy, operation)
            array = make_shareable(array, dtype, operation)
            if copy is False:
                raise copy_refused(operation, "for unaligned or byte-swapped data")
            if array.flags.c_contiguous:
                copy = None
        describe(array, &view, operation)
        storage, readonly = borrow(array, host_device()), not is_writable(array)

    if dtype == NO_DTYPE:
        dtype = view.dtype
    if dtype == view.dtype and copy is not True:
        return data if isinstance(data, Array) else wrap(&view, storage, readonly)
    if copy is False:
        raise copy_refused(operation, f"from {dtype_of(view.dtype)} to {dtype_of(dtype)}")
    storage = copy_to_new(&view, storage, dtype, operation)
    return wrap(&view, storage)


def convert(data, dtype, device, copy, str operation):
    if device is not None:
        parse_device(device, operation)
    return to_array(
        data,
        NO_DTYPE if dtype is None else parse_dtype(dtype, operation),
        None if copy is None else bool(copy),
        operation,
    )


def as_tensor(data, str operation):
    return operand(data, operation)
