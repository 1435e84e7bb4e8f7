from .._runtime.array cimport Array, Storage
from .._runtime.layout cimport View


cdef Storage open_output(object out, View* view, int dtype, str operation)
cdef int broadcast_into(View* source, const View* out, str operation) except -1
cdef Storage separate(View* source, const View* out, Storage storage, str operation)
cdef int check_writable(Array array, str operation) except -1
cdef int check_kind(int result, int target, str operation) except -1
