from .._runtime.array cimport Array, Storage
from .._runtime.device cimport Device
from .._runtime.layout cimport View


cdef Storage read_value(View* view, object value, const View* target, Device device, str operation)
cdef int write(View* views, Storage target, object value, str operation) except -1
cdef object write_result(object out, Array result, str operation)
