from .._runtime.backend cimport Sorting
from .._runtime.layout cimport View


cdef int run_sort(const Sorting* sorting) except -1
cdef int run_search(const View* views, bint right) except -1
