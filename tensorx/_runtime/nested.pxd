from .array cimport Storage
from .layout cimport View


cdef Storage read_nested(View* view, object data, int dtype, str operation, int floats)
