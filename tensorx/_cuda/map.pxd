from .._runtime.backend cimport Number
from .._runtime.layout cimport View
from .launch cimport Launcher


cdef int run_map(
    Launcher launcher, int functor, int dtype, const View* views, int count, int constants
) except -1
cdef int run_copy(Launcher launcher, const View* to, const View* source) except -1
cdef int run_iota(
    Launcher launcher, const View* out, Number start, Number step, bint whole
) except -1
