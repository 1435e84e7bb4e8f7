from .array cimport Storage
from .layout cimport View


cdef Storage copy_aligned(View* view, Storage storage, str operation)
