from .array cimport Storage
from .layout cimport View


cdef bint is_aligned(const View* view) noexcept
cdef Storage copy_aligned(View* view, Storage storage, str operation)
