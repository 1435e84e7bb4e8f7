"""The default floating dtype and device: for the process, and for a thread or task."""

from cpython.contextvars cimport get_value

from contextvars import ContextVar

from .device cimport host_device, parse_device
from .dtypes cimport (
    BOOL, BOOLEAN, COMPLEX, FLOAT32, FLOATING, INT64, INTEGER, NO_DTYPE, DType, category,
    complex_of, dtype_of, parse_dtype,
)
from .scalars cimport scalar_category

cdef object local_dtype = ContextVar("tensorx_dtype"), local_device = ContextVar("tensorx_device")
cdef int process_dtype = FLOAT32
cdef Device process_device = None
LOCAL_DTYPE, LOCAL_DEVICE = local_dtype, local_device


cdef int default_dtype(int of_category) except -1:
    if of_category <= INTEGER:
        return BOOL if of_category == BOOLEAN else INT64
    chosen = get_value(local_dtype)
    cdef int code = process_dtype if chosen is None else (<DType?>chosen).code
    return code if of_category == FLOATING else complex_of(code)


cdef Device choose_device(object device, str operation):
    if device is None:
        device = get_value(local_device, process_device)
    return host_device() if device is None else parse_device(device, operation)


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


def set_process_defaults(DType dtype, Device device):
    global process_dtype, process_device
    if dtype is not None:
        process_dtype = dtype.code
    if device is not None:
        process_device = device


def default_device():
    return choose_device(None, "default_device")


def default_float():
    return dtype_of(default_dtype(FLOATING))


def promote_scalar(DType dtype not None, scalar):
    return dtype_of(promote_weak(dtype.code, scalar_category(scalar)))
