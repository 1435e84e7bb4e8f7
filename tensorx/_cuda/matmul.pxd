from .._runtime.layout cimport View
from .launch cimport Launcher


cdef int run_matmul(Launcher launcher, int semiring, int dtype, const View* views) except -1
