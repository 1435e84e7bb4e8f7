from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t


cdef extern from "Python.h":
    # With a null error, an integer beyond 64 bits gives the nearest one within.
    Py_ssize_t saturated_index "PyNumber_AsSsize_t"(object, PyObject* error) except? -1

cdef enum:
    MAX_RANK = 32
    RANK_ROOM = MAX_RANK + 1  # one more to tell the parts of a complex number apart


cdef struct View:
    char* data
    int dtype
    int ndim
    int64_t shape[RANK_ROOM]
    int64_t strides[RANK_ROOM]  # in bytes


cdef struct Reach:
    char* low
    char* high


cdef tuple as_tuple(const int64_t* values, int count)
cdef int parse_shape(View* view, object shape, str operation, bint unknown=*) except -1
cdef int parse_axis(object axis, int ndim, str operation) except -1
cdef int64_t parse_axes(object axis, int ndim, str operation) except -1
cdef int64_t checked_bytes(const View* view, str operation) except -1
cdef bint is_contiguous(const View* view) noexcept nogil
cdef bint is_aligned(const View* view) noexcept nogil
cdef void set_row_major(View* view) noexcept nogil
cdef bint merge_shapes(View* into, const View* other) noexcept nogil
cdef bint broadcast(View* view, const View* target) noexcept nogil
cdef Reach reach(const View* view) noexcept nogil
cdef bint is_dense(const View* view) noexcept nogil
cdef int overlapping_axis(const View* view) noexcept nogil
cdef bint same_layout(const View* a, const View* b) noexcept nogil
cdef bint may_overlap(const View* a, const View* b) noexcept nogil
cdef bint same_elements(const View* a, const View* b) noexcept nogil
cdef void split_complex(View* view) noexcept nogil


cdef inline tuple shape_of(const View* view):
    return as_tuple(view.shape, view.ndim)


cdef inline int64_t size_of(const View* view) noexcept nogil:
    cdef int64_t size = 1
    cdef int axis
    for axis in range(view.ndim):
        size *= view.shape[axis]
    return size


cdef inline void append_axis(View* view, int64_t size, int64_t stride) noexcept nogil:
    view.shape[view.ndim] = size
    view.strides[view.ndim] = stride
    view.ndim += 1


cdef inline void copy_view(View* to, const View* source) noexcept nogil:
    cdef int axis
    to.data, to.dtype, to.ndim = source.data, source.dtype, 0
    for axis in range(source.ndim):
        append_axis(to, source.shape[axis], source.strides[axis])


cdef inline void as_vector(View* view) noexcept nogil:
    """For a contiguous view."""
    view.shape[0], view.strides[0], view.ndim = size_of(view), itemsize(view.dtype), 1


cdef inline void swap_in_view(View* view, int a, int b) noexcept nogil:
    view.shape[a], view.shape[b] = view.shape[b], view.shape[a]
    view.strides[a], view.strides[b] = view.strides[b], view.strides[a]


cdef inline int64_t magnitude(int64_t stride) noexcept nogil:
    return -stride if stride < 0 else stride


cdef inline uint64_t axis_bit(int axis) noexcept nogil:
    return (<uint64_t>1) << axis
