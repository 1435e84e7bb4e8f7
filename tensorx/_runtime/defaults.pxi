"""The defaults of what makes tensors: for the process, and for a thread or task."""

cdef Setting floats = Setting("tensorx_dtype", dtype_of(FLOAT32))
cdef Setting place = Setting("tensorx_device")
cdef Setting layouts = Setting("tensorx_layout")  # None for the strided one
cdef Setting gradients = Setting("tensorx_requires_grad", False)
DTYPE, DEVICE, LAYOUT, REQUIRES_GRAD = floats, place, layouts, gradients
DOUBLE_PRECISION = Override({floats: dtype_of(FLOAT64)})


cdef int default_dtype(int of_category) except -1:
    if of_category <= INTEGER:
        return BOOL if of_category == BOOLEAN else INT64
    cdef int code = (<DType?>value_of(floats)).code
    return code if of_category == FLOATING else complex_of(code)


cdef Device choose_device(object device, str operation):
    if device is None:
        device = value_of(place)
    return host_device() if device is None else parse_device(device, operation)


cdef dict creation_defaults():
    """The keywords whose defaults differ from those in the signatures, or None."""
    if not (layouts.open_blocks or gradients.open_blocks):
        if layouts.outside is None and gradients.outside is False:
            return None
    layout, requires_grad = value_of(layouts), value_of(gradients)
    if layout is None and not requires_grad:
        return None
    chosen = {"layout": layout, "requires_grad": requires_grad}
    return {key: value for key, value in chosen.items() if value}


cdef int promote_weak(int dtype, int weak_category) except -1:
    """What `dtype`, or NO_DTYPE, gives with a Python scalar of that category."""
    if dtype != NO_DTYPE and weak_category <= category(dtype):
        return dtype
    if weak_category == COMPLEX and category(dtype) == FLOATING:
        return complex_of(dtype)
    return default_dtype(weak_category)


def floating_default(dtype, str operation):
    """Return `dtype` as a DType, if it can be the default."""
    cdef int code = parse_dtype(dtype, operation)
    if category(code) != FLOATING:
        raise TypeError(
            f"{operation}: the default dtype must be a real floating one, not {dtype_of(code)}"
        )
    return dtype_of(code)


def default_device():
    return choose_device(None, "default_device")


def default_float():
    return dtype_of(default_dtype(FLOATING))


def promote_scalar(DType dtype not None, scalar):
    return dtype_of(promote_weak(dtype.code, scalar_category(scalar)))
