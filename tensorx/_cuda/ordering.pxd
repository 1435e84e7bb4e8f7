from libc.stdint cimport int64_t

from .._runtime.backend cimport Sorting
from .._runtime.layout cimport View
from .launch cimport Launcher


cdef int accumulate(Launcher launcher, char* counts, int64_t rows, int64_t length) except -1
cdef int run_sort(Launcher launcher, const Sorting* sorting, int key_bits) except -1
cdef int run_search(Launcher launcher, const View* views, bint right) except -1
