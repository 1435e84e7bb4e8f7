"""Sharing device memory with other libraries through `__cuda_array_interface__`."""

from libc.stdint cimport uintptr_t

import numpy as np

cdef str BFLOAT16_TYPE = "<V2"  # the interface has no name for it; this is PyTorch's and CuPy's


cdef int element_type(object owner, object text, str operation) except -1:
    if text[1:] == BFLOAT16_TYPE[1:] and str(getattr(owner, "dtype", "")).endswith("bfloat16"):
        return BFLOAT16
    descriptor = np.dtype(text)
    cdef int code = code_of_numpy(descriptor)
    if code == NO_DTYPE or not descriptor.isnative:
        raise TypeError(f"{operation}: no dtype holds device data of the type {text!r}")
    return code


cdef Array read_interface(object owner, object interface, str operation):
    """A tensor on the owner's memory, for use on the current stream."""
    cdef View view
    cdef int axis
    try:
        shape, text, (address, readonly) = [interface[key] for key in ("shape", "typestr", "data")]
        strides, stream = interface.get("strides"), interface.get("stream")
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{operation}: a malformed __cuda_array_interface__: {error!r}") from None
    if interface.get("mask") is not None:
        raise ValueError(f"{operation}: the device array's mask would be lost")
    parse_shape(&view, shape, operation)
    view.dtype, view.data = element_type(owner, text, operation), <char*><uintptr_t>address
    checked_bytes(&view, operation)
    if strides is not None and len(strides) != view.ndim:
        raise ValueError(f"{operation}: the strides {strides} do not fit the shape {shape}")

    set_row_major(&view)
    for axis in range(0 if strides is None else view.ndim):
        view.strides[axis] = strides[axis]
        if view.shape[axis] > 1:
            readonly = readonly or (view.strides[axis] == 0 and size_of(&view) > 0)
    if not is_aligned(&view):
        raise ValueError(f"{operation}: the device array is not aligned for {dtype_of(view.dtype)}")

    cdef Device device = parse_device("cuda", operation)
    if size_of(&view):
        device = parse_device(f"cuda:{(<object>device.backend).index_at(address)}", operation)
    backend = <object>device.backend
    if stream is not None:
        backend.order_streams(stream, backend.current_stream())
    return wrap(&view, borrow(owner, device, &view), readonly)


def describe_interface(Array array not None):
    """Return the tensor's `__cuda_array_interface__`."""
    cdef View view
    cdef Storage storage = get_view(array, &view)
    if storage.device is host_device():
        raise AttributeError("only a CUDA tensor has a __cuda_array_interface__")
    check_exportable(array, "__cuda_array_interface__")
    export_for_good(storage, array.readonly)
    return {
        "version": 3,
        "shape": shape_of(&view),
        "strides": as_tuple(view.strides, view.ndim),
        "typestr": BFLOAT16_TYPE if view.dtype == BFLOAT16 else dtype_of(view.dtype).dtype.str,
        "data": (<uintptr_t>view.data if size_of(&view) else 0, bool(array.readonly)),
        "stream": (<object>storage.device.backend).current_stream(),
    }
