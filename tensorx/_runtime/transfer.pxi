"""Moving elements between devices, which happens only when it is asked for."""

from libc.stdint cimport int64_t


cdef Storage move(View* view, Storage storage, Device device, int dtype, str operation):
    """Copy the elements to another device, row-major and in that dtype, as `view` then says."""
    cdef Batching batching
    if is_batched(storage):
        held = leave_levels(view, storage, &batching)
        return enter_levels(view, move(view, held, device, dtype, operation), &batching)
    check_cast(view.dtype, dtype, operation)
    cdef int travelling = dtype if itemsize(dtype) <= itemsize(view.dtype) else view.dtype
    if travelling != view.dtype or not is_contiguous(view):
        storage = copy_to_new(view, storage, travelling, operation)
    check_known(storage)
    cdef const char* source = view.data
    cdef Storage target = allocate(view, device, operation)
    cdef Device mover = storage.device if device is host_device() else device
    if target.nbytes and size_of(view):
        mover.backend.transfer(view.data, source, size_of(view) * itemsize(travelling))
        note_constant(target)
    return target if travelling == dtype else copy_to_new(view, target, dtype, operation)


cdef Storage on_host(View* view, Storage storage, str operation):
    """Make the view one that the host can read."""
    check_known(storage)
    if storage.device is host_device():
        return storage
    return move(view, storage, host_device(), view.dtype, operation)


cdef int require_host(Storage storage, str operation, type error) except -1:
    check_known(storage)
    if storage.device is not host_device():
        raise error(f"{operation}: the tensor is on {storage.device}; call to('cpu') first")
    return 0


cdef object mixed_devices(Device first, Device second, str operation):
    return ValueError(
        f"{operation}: the operands are on {first} and on {second}; "
        "move one with to() or asarray(device=)"
    )


def download_ends(Array array not None, int64_t count):
    """Copy to the host the first and the last `count` positions of each axis."""
    cdef View whole, ends
    cdef Storage storage = get_view(array, &whole)
    cdef int axis
    ends.data, ends.dtype, ends.ndim = whole.data, whole.dtype, 0
    for axis in range(whole.ndim):
        if ends.ndim + 2 > MAX_RANK or count < 1:
            raise ValueError("repr: too many dimensions to show")
        if whole.shape[axis] // 2 > count:
            append_axis(&ends, 2, (whole.shape[axis] - count) * whole.strides[axis])
            append_axis(&ends, count, whole.strides[axis])
            whole.shape[axis] = 2 * count
        elif whole.shape[axis] != 1:
            append_axis(&ends, whole.shape[axis], whole.strides[axis])
    storage = on_host(&ends, copy_to_new(&ends, storage, ends.dtype, "repr"), "repr")
    cdef int64_t stride = itemsize(whole.dtype)
    for axis in range(whole.ndim - 1, -1, -1):
        whole.strides[axis] = stride
        stride *= whole.shape[axis]
    whole.data = ends.data
    return wrap(&whole, storage)


cdef inline int check_device(Storage storage, Device device, str operation) except -1:
    if storage is not None and storage.device is not device:
        raise mixed_devices(device, storage.device, operation)
    return 0
