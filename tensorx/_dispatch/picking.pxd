from .._runtime.array cimport Array, Storage
from .._runtime.layout cimport View


cdef struct Taking:
    # An index, of any shape, stands in for one axis of a view.
    View view
    int axis
    int named_axis  # as errors should call it
    bint in_range, distinct


cdef int spread(
    View* indexed, View* indices, const Taking* taking, const View* index, str operation
) except -1
cdef Array take(const Taking* taking, Storage storage, Array index, str operation)
cdef int put(const Taking* taking, Storage target, Array index, value, str operation) except -1
cdef object recorded(str key, Array result, Array x, Array index, int axis, str operation)
