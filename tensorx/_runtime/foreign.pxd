from .array cimport Storage
from .layout cimport View


cdef bint is_array_like(object data) except -1
cdef object to_ndarray(object data, str operation)
cdef bint is_shareable(object array) except -1
cdef object make_shareable(object array, int wanted, str operation, str place=*)
cdef int describe(object array, View* view, str operation) except -1
cdef bint is_writable(object array) noexcept
cdef object export_ndarray(const View* view, Storage storage, bint readonly)
