"""New views of the same memory: indexing, reshaping, permuting and broadcasting."""

from cpython.number cimport PyIndex_Check
from cpython.object cimport PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from libc.stdint cimport int64_t


cdef extern from "Python.h":
    ctypedef struct PySliceObject:
        PyObject* start
        PyObject* stop
        PyObject* step
    long long PyLong_AsLongLongAndOverflow(PyObject*, int* overflow)


cdef inline int add_axis(View* view, int64_t size, int64_t stride) except -1:
    if view.ndim == MAX_RANK:
        raise ValueError(f"index: a tensor has at most {MAX_RANK} dimensions")
    append_axis(view, size, stride)
    return 0


cdef int64_t position_in(object item, int axis, int64_t size) except -1:
    if type(item) is not int and (
        not PyIndex_Check(item)
        or isinstance(item, bool)
        or getattr(item, "ndim", 0)
        or getattr(getattr(item, "dtype", None), "kind", "i") not in "iu"
    ):
        found = getattr(item, "dtype", type(item).__name__)
        raise IndexError(f"index: expected integers, bools, a slice, None or ..., not {found}")
    cdef int64_t position = saturated_index(item, NULL)
    if not -size <= position < size:
        raise IndexError(f"index: {position} is out of range for axis {axis} of size {size}")
    return position + size if position < 0 else position


cdef inline bint read_bound(PyObject* bound, Py_ssize_t* value) noexcept:
    """Whether the bound is None, which leaves `value`, or a plain integer of modest size."""
    cdef int overflow
    if <object>bound is None:
        return True
    if type(<object>bound) is not int:
        return False
    value[0] = PyLong_AsLongLongAndOverflow(bound, &overflow)
    return not overflow


cdef inline int unpack(item, Py_ssize_t* start, Py_ssize_t* stop, Py_ssize_t* step) except -1:
    """PySlice_Unpack, whose general conversions cost as much as the rest of a slice."""
    cdef PySliceObject* parts = <PySliceObject*>item
    start[0], stop[0], step[0] = 0, PY_SSIZE_T_MAX, 1
    if read_bound(parts.step, step) and step[0] > 0:
        if read_bound(parts.start, start) and read_bound(parts.stop, stop):
            return 0
    return PySlice_Unpack(item, start, stop, step)


cdef int select(View* out, const View* source, object key) except -1:
    """Describe the part of `source` that integers, slices, None and ... pick."""
    cdef tuple items = <tuple>key if isinstance(key, tuple) else (key,)
    cdef Py_ssize_t start, stop, step, length, unnamed = source.ndim, ellipses = 0
    cdef int64_t stride
    cdef int axis = 0, skipped
    for item in items:
        if item is Ellipsis:
            ellipses += 1
        elif item is not None:
            unnamed -= 1
    if ellipses > 1:
        raise IndexError("index: only one ... is allowed")
    if unnamed < 0:
        raise IndexError(
            f"index: {source.ndim - unnamed} indices are too many for the shape {shape_of(source)}"
        )
    out.data, out.dtype, out.ndim = source.data, source.dtype, 0
    for item in items:
        if item is None:
            add_axis(out, 1, 0)
        elif item is Ellipsis:
            for skipped in range(axis, axis + unnamed):
                add_axis(out, source.shape[skipped], source.strides[skipped])
            axis += unnamed
        else:
            stride = source.strides[axis]
            if type(item) is slice:
                unpack(item, &start, &stop, &step)
                length = PySlice_AdjustIndices(source.shape[axis], &start, &stop, step)
                add_axis(out, length, stride * step if length > 1 else stride)
                out.data += start * stride if length else 0
            else:
                out.data += position_in(item, axis, source.shape[axis]) * stride
            axis += 1
    for skipped in range(axis, source.ndim):
        add_axis(out, source.shape[skipped], source.strides[skipped])
    return 0


cdef int resolve_shape(View* target, const View* source, object shape, str operation) except -1:
    cdef int axis, unknown = -1
    cdef int64_t known, size = size_of(source)
    parse_shape(target, shape, operation, True)
    target.dtype = source.dtype
    for axis in range(target.ndim):
        if target.shape[axis] == -1:
            if unknown >= 0:
                raise ValueError(f"{operation}: only one size can be -1 in {shape}")
            unknown, target.shape[axis] = axis, 1
    checked_bytes(target, operation)
    known = size_of(target)
    if unknown >= 0 and known and size % known == 0:
        target.shape[unknown] = size // known
    elif unknown >= 0 or known != size:
        raise ValueError(f"{operation}: cannot arrange the shape {shape_of(source)} as {shape}")
    return 0


cdef bint find_strides(View* target, const View* source) noexcept:
    """Give `target` the strides that visit the source's elements in order, if any do."""
    cdef int axis, old = source.ndim - 1
    cdef int64_t stride = itemsize(source.dtype), run = 1  # what is left of an even run
    cdef bint empty = size_of(source) == 0
    target.data = source.data
    for axis in range(target.ndim - 1, -1, -1):
        while not empty and target.shape[axis] != run and run % target.shape[axis]:
            if source.shape[old] != 1:
                if run == 1:
                    stride = source.strides[old]
                elif source.strides[old] != stride * run:
                    return False
                run *= source.shape[old]
            old -= 1
        target.strides[axis] = stride
        if target.shape[axis] > 1:
            stride *= target.shape[axis]
            run = 1 if run == target.shape[axis] else run // target.shape[axis]
    return True


cdef Array reshape(Array array, object shape, object copy, str operation):
    cdef View source, target
    cdef Storage storage = get_view(array, &source)
    resolve_shape(&target, &source, shape, operation)
    if copy is None and target.ndim and is_scalar(array):  # a write must not reach the value
        copy = True
    if not copy and find_strides(&target, &source):
        return wrap(&target, storage, array.readonly)
    if not copy and copy is not None:
        raise ValueError(
            f"{operation}: these strides cannot give the shape {shape_of(&target)} without a copy"
        )
    storage = tracked_copy(&source, storage, source.dtype, operation)
    find_strides(&target, &source)
    return wrap(&target, storage)


def reshaped(Array array not None, shape, copy, str operation):
    return reshape(array, shape, copy, operation)


cpdef Array permute(Array array, object axes, str operation):
    if array is None:
        raise TypeError(f"{operation}: expected a tensor, not None")
    if not isinstance(axes, (tuple, list, range)) and getattr(axes, "ndim", 0) != 1:
        raise TypeError(f"{operation}: expected a sequence of axes, not {type(axes).__name__}")
    cdef View source, target
    cdef Storage storage = get_view(array, &source)
    cdef tuple order = tuple([parse_axis(item, source.ndim, operation) for item in axes])
    cdef int axis
    parse_axes(order, source.ndim, operation)
    if len(order) != source.ndim:
        raise ValueError(f"{operation}: {order} does not list each axis of {shape_of(&source)}")
    target.data, target.dtype, target.ndim = source.data, source.dtype, 0
    for axis in order:
        append_axis(&target, source.shape[axis], source.strides[axis])
    return wrap(&target, storage, array.readonly)


cpdef Array swap_axes(Array array, object first, object second, str operation):
    cdef View view
    cdef Storage storage = get_view(array, &view)
    cdef int a = parse_axis(first, view.ndim, operation)
    cdef int b = parse_axis(second, view.ndim, operation)
    swap_in_view(&view, a, b)
    return wrap(&view, storage, array.readonly)


def broadcast_view(Array array not None, shape, str operation):
    cdef View view, target
    cdef Storage storage = get_view(array, &view)
    parse_shape(&target, shape, operation)
    if not broadcast(&view, &target):
        raise ValueError(
            f"{operation}: cannot broadcast the shape {shape_of(&view)} to {shape_of(&target)}"
        )
    checked_bytes(&view, operation)
    return wrap(&view, storage, True)


def common_shape(shapes, str operation):
    """Return the shape that all of `shapes` broadcast to."""
    cdef View result, other
    result.ndim = 0
    for shape in shapes:
        parse_shape(&other, shape, operation)
        if not merge_shapes(&result, &other):
            listed = " and ".join([str(shape) for shape in shapes])
            raise ValueError(f"{operation}: the shapes {listed} do not broadcast")
    return shape_of(&result)


def address_of(Array array not None):
    """Return where the first element lies, only to compare with others. It may not be read."""
    check_open(array)
    return <size_t>array.data


def complex_part(Array array not None, bint imaginary):
    """Return a view of the real or the imaginary parts of a complex tensor."""
    cdef View view
    cdef Storage storage = get_view(array, &view)
    if category(view.dtype) != COMPLEX:
        raise TypeError("only a complex tensor has parts")
    view.dtype = real_part(view.dtype)
    view.data += imaginary * itemsize(view.dtype)
    return wrap(&view, storage, array.readonly)
