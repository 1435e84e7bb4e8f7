from .._runtime.layout cimport View
from .launch cimport Launcher


cdef bint multiply_with_blas(Launcher launcher, int dtype, const View* views) except -1
