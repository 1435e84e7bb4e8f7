from .._runtime.array cimport Storage
from .._runtime.layout cimport View


cdef int write(View* views, Storage target, object value, str operation) except -1
