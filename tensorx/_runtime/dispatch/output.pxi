"""The rules for writing into a tensor that exists."""


cdef int check_writable(Array array, str operation) except -1:
    if array.readonly and array.storage.holds == ELEMENT:
        raise ValueError(
            f"{operation}: the element x[i] is a value, so this cannot reach x; write x[i] = v or "
            "x[i] += v, or change the view x[i, ...]"
        )
    if array.readonly:
        raise ValueError(f"{operation}: the tensor is read-only or broadcast; copy() it first")
    return 0


cdef int check_kind(int result, int target, str operation) except -1:
    if category(result) > category(target):
        raise TypeError(
            f"{operation}: cannot write a result of {dtype_of(result)} "
            f"into a tensor of {dtype_of(target)}"
        )
    return 0


cdef Storage open_output(object out, View* view, int dtype, str operation):
    """Describe `out`, if it can take results of that dtype."""
    if not isinstance(out, Array):
        raise TypeError(f"{operation}: out must be a tensor, not {type(out).__name__}")
    check_writable(<Array>out, operation)
    storage = get_view(<Array>out, view)
    check_kind(dtype, view.dtype, operation)
    return storage


cdef int broadcast_into(View* source, const View* out, str operation) except -1:
    if not broadcast(source, out):
        raise ValueError(
            f"{operation}: cannot write the shape {shape_of(source)} into {shape_of(out)}"
        )
    return 0


cdef Storage separate(View* source, const View* out, Storage storage, str operation):
    """Broadcast `source` to `out`, from a copy if writing would change what is still to be read."""
    cdef View spread
    cdef int axis
    copy_view(&spread, source)
    broadcast_into(&spread, out, operation)
    if storage is not None and not same_elements(&spread, out) and may_overlap(source, out):
        for axis in range(source.ndim):
            if source.strides[axis] == 0:
                source.shape[axis] = 1
        storage = copy_to_new(source, storage, source.dtype, operation, True)
    broadcast(source, out)
    return storage
