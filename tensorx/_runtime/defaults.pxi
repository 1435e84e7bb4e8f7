"""The defaults of what makes tensors: for the process, and for a thread or task."""

cdef Setting floats = Setting("tensorx_dtype", dtype_of(FLOAT32))
cdef Setting place = Setting("tensorx_device")
cdef Setting layouts = Setting("tensorx_layout")  # None for the strided one
cdef Setting gradients = Setting("tensorx_requires_grad", False)
DTYPE, DEVICE, LAYOUT, REQUIRES_GRAD = floats, place, layouts, gradients
DOUBLE_PRECISION = Override({floats: dtype_of(FLOAT64)})

cdef extern from *:
    "static thread_local int thread_numpy_mode = 0;"
    int thread_numpy_mode

cdef enum:  # inside a function of NumPy's, which was given Tensors or ndarrays
    QUIET_MODE = 1
    WARNING_MODE = 2

cdef int numpy_calls = 0  # in all threads; with none, nothing looks further


cdef inline int numpy_mode() noexcept:
    return thread_numpy_mode if numpy_calls else 0


cdef inline int enter_numpy_mode(bint warns) noexcept:
    """Use NumPy's defaults in place of all but the device. Returns the mode to go back to."""
    global numpy_calls, thread_numpy_mode
    cdef int outer = thread_numpy_mode
    numpy_calls, thread_numpy_mode = numpy_calls + 1, WARNING_MODE if warns else QUIET_MODE
    return outer


cdef inline void leave_numpy_mode(int outer) noexcept:
    global numpy_calls, thread_numpy_mode
    numpy_calls, thread_numpy_mode = numpy_calls - 1, outer


cdef int default_dtype(int of_category) except -1:
    if of_category <= INTEGER:
        return BOOL if of_category == BOOLEAN else INT64
    cdef int code = FLOAT64 if numpy_mode() else (<DType?>value_of(floats)).code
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
    if layout is None and not requires_grad or numpy_mode():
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
