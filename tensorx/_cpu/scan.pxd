from .._runtime.layout cimport View


cdef int run_scan(int scanner, const View* views, int axis) except -1
