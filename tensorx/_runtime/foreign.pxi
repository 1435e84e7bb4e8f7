"""Other libraries' host arrays, which all pass through NumPy's."""

cimport numpy as cnp
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.object cimport PyObject, PyTypeObject
from cpython.ref cimport Py_INCREF

import numpy as np

cnp.import_array()


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype descriptor, int ndim, cnp.npy_intp* shape,
        cnp.npy_intp* strides, void* data, int flags, PyObject* parent,
    )


cdef bint is_array_like(object data) except -1:
    if isinstance(data, str):
        return False
    return (
        PyObject_CheckBuffer(data)
        or hasattr(type(data), "__array__")
        or hasattr(data, "__array_interface__")
    )


cdef object to_ndarray(object data, str operation):
    """A plain ndarray on the memory of something array-like, where that has any."""
    if type(data) is cnp.ndarray:
        return data
    if isinstance(data, cnp.ndarray) and np.ma.is_masked(data):
        raise ValueError(f"{operation}: the mask would be lost; use the array's filled() first")
    if isinstance(data, bytes) and not isinstance(data, cnp.generic):
        data = memoryview(data)  # NumPy would read it as text
    return np.asarray(data)


cdef bint is_shareable(object array) except -1:
    cdef cnp.ndarray source = <cnp.ndarray>array
    return cnp.PyArray_ISBEHAVED_RO(source) and code_of_numpy(source.descr) != NO_DTYPE


cdef object make_shareable(object array, int wanted, str operation, str place=""):
    """An aligned copy in native byte order. `wanted` lets long doubles be rounded to it."""
    if code_of_numpy(array.dtype) != NO_DTYPE:
        return array.astype(array.dtype.newbyteorder("="))
    if array.dtype.type in (np.longdouble, np.clongdouble):
        if wanted != NO_DTYPE:
            return array.astype(np.float64 if array.dtype.char == "g" else np.complex128)
        raise TypeError(f"{operation}: no dtype holds {array.dtype}{place}; pass dtype= to round")
    what = "text" if array.dtype.kind in "SUT" else f"data of NumPy's dtype {array.dtype}"
    raise TypeError(f"{operation}: expected numbers{place}, not {what}")


cdef int describe(object array, View* view, str operation) except -1:
    """Describe a shareable ndarray."""
    cdef cnp.ndarray source = <cnp.ndarray>array
    cdef int axis
    if source.ndim > MAX_RANK:
        raise ValueError(f"{operation}: a tensor has at most {MAX_RANK} dimensions")
    view.data, view.dtype, view.ndim = source.data, code_of_numpy(source.descr), 0
    for axis in range(source.ndim):
        append_axis(view, source.shape[axis], source.strides[axis])
    return 0


cdef bint is_writable(object array) noexcept:
    """Whether the memory may be written, and no element is repeated."""
    cdef cnp.ndarray source = <cnp.ndarray>array
    cdef int axis
    for axis in range(source.ndim):
        if source.strides[axis] == 0 and source.shape[axis] > 1 and cnp.PyArray_SIZE(source):
            return False
    return cnp.PyArray_ISWRITEABLE(source)


cdef object export_ndarray(const View* view, Storage storage, bint readonly):
    descriptor = descriptor_of(view.dtype)
    Py_INCREF(descriptor)  # the new array takes this reference
    array = PyArray_NewFromDescr(
        <PyTypeObject*>cnp.ndarray, descriptor, view.ndim, <cnp.npy_intp*>view.shape,
        <cnp.npy_intp*>view.strides, view.data, 0 if readonly else cnp.NPY_ARRAY_WRITEABLE, NULL,
    )
    cnp.set_array_base(array, exported(storage, readonly))
    return array
