"""A tensor's elements as nested lists and through the buffer protocol."""

from cpython.buffer cimport (


    PyBUF_ANY_CONTIGUOUS, PyBUF_C_CONTIGUOUS, PyBUF_F_CONTIGUOUS, PyBUF_FORMAT, PyBUF_ND,
    PyBUF_SIMPLE, PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_IsContiguous,
)
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport int64_t

import sys


cdef extern from "Python.h":
    ctypedef struct PyFrameObject
    PyFrameObject* PyEval_GetFrame()
    int PyFrame_GetLasti(PyFrameObject*)
    int PyGC_Disable()
    int PyGC_Enable()
    list PyList_New(Py_ssize_t)
    PyObject** slots_of "PySequence_Fast_ITEMS"(object)
    PyObject* PyFloat_FromDouble(double) except NULL
    PyObject* PyLong_FromLongLong(long long) except NULL

cdef enum:
    ITEMS_BETWEEN_SIGNALS = 256  # items of one list


cdef inline int fill_items(
    PyObject** items, int64_t count, const View* view, int axis, const char* data
) except -1:
    cdef int64_t i, stride = view.strides[axis]
    cdef bint last = axis == view.ndim - 1
    if last and view.dtype == FLOAT32:
        for i in range(count):
            items[i] = PyFloat_FromDouble((<const float*>(data + i * stride))[0])
    elif last and view.dtype == FLOAT64:
        for i in range(count):
            items[i] = PyFloat_FromDouble((<const double*>(data + i * stride))[0])
    elif last and view.dtype == INT64:
        for i in range(count):
            items[i] = PyLong_FromLongLong((<const int64_t*>(data + i * stride))[0])
    else:
        for i in range(count):
            if last:
                item = load_scalar(data + i * stride, view.dtype)
            else:
                item = list_along(view, axis + 1, data + i * stride)
            Py_INCREF(item)
            items[i] = <PyObject*>item
    return 0


cdef list list_along(const View* view, int axis, const char* data):
    cdef int64_t done = 0, some, count = view.shape[axis]
    cdef list result = PyList_New(count)
    if count < ITEMS_BETWEEN_SIGNALS and axis == view.ndim - 1:
        fill_items(slots_of(result), count, view, axis, data)
        return result
    while done < count:
        some = min(count - done, <int64_t>ITEMS_BETWEEN_SIGNALS)
        fill_items(slots_of(result) + done, some, view, axis, data + done * view.strides[axis])
        done += some
        PyErr_CheckSignals()
    return result


cdef object to_list(Array array):
    cdef View view
    cdef Storage _held = on_host(&view, get_view(array, &view), "tolist")
    if view.ndim == 0:
        return load_scalar(view.data, view.dtype)
    # The collector would search the growing result again and again, and find nothing.
    cdef bint collects = PyGC_Disable()
    try:
        return list_along(&view, 0, view.data)
    finally:
        if collects:
            PyGC_Enable()

# NumPy tells long from long long, and its int64 is the former.
cdef tuple formats = tuple(b"? b h i l B H I L e - f d Zf Zd".split())

cdef tuple last_refused = None  # the tensor and the place in Python code, as numbers


cdef int check_typed(Array array, int flags) except -1:
    """Refuse `torch.asarray`, which reads any buffer as flat float32.

    Within one call it asks for writable bytes, and then for any bytes. Files and hashes ask only
    for the latter, and get them.
    """
    global last_refused
    if flags != PyBUF_WRITABLE and flags != PyBUF_SIMPLE or "torch" not in sys.modules:
        return 0
    cdef PyFrameObject* frame = PyEval_GetFrame()
    request = id(array), <size_t>frame, PyFrame_GetLasti(frame) if frame else 0
    refused = flags == PyBUF_WRITABLE or request == last_refused
    last_refused = request if flags == PyBUF_WRITABLE else None
    if refused:
        raise BufferError("the dtype and the shape would be lost; use from_dlpack or memoryview")
    return 0


cdef int export_buffer(Array array, Py_buffer* buffer, int flags) except -1:
    cdef Export export = Export.__new__(Export)
    cdef View* view = &export.view
    cdef char order = 0
    export.storage = get_view(array, view)
    require_host(export.storage, "buffer", BufferError)
    check_exportable(array, "buffer")
    if view.dtype == BFLOAT16:
        raise BufferError("the buffer protocol has no bfloat16")
    check_typed(array, flags)
    if flags & PyBUF_WRITABLE and array.readonly:
        raise BufferError("the tensor is read-only")
    buffer.buf, buffer.readonly, buffer.ndim = view.data, array.readonly, view.ndim
    buffer.itemsize, buffer.len = itemsize(view.dtype), itemsize(view.dtype) * size_of(view)
    buffer.shape, buffer.strides = <Py_ssize_t*>view.shape, <Py_ssize_t*>view.strides
    buffer.suboffsets = NULL
    buffer.format = <char*><bytes>formats[view.dtype] if flags & PyBUF_FORMAT else NULL

    if not asks(flags, PyBUF_STRIDES) or asks(flags, PyBUF_C_CONTIGUOUS):
        order = b"C"
    elif asks(flags, PyBUF_F_CONTIGUOUS):
        order = b"F"
    elif asks(flags, PyBUF_ANY_CONTIGUOUS):
        order = b"A"
    if order and not PyBuffer_IsContiguous(buffer, order):
        raise BufferError("the tensor is not contiguous; call contiguous() first")
    if not asks(flags, PyBUF_STRIDES):
        buffer.strides = NULL
    if not asks(flags, PyBUF_ND):
        buffer.shape = NULL
        buffer.ndim = 1
    export.storage = exported(export.storage, array.readonly)
    Py_INCREF(export)
    buffer.internal = <void*>export
    return 0


cdef inline bint asks(int flags, int feature) noexcept:
    return flags & feature == feature


cdef void release_buffer(Py_buffer* buffer) noexcept:
    Py_DECREF(<object>buffer.internal)
