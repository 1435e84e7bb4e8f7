cimport cython

from .._runtime.array cimport Array
from .._runtime.graph cimport Node


@cython.final
@cython.no_gc
cdef class Total:
    cdef Node node
    cdef Array gradient  # None until something arrives
    cdef list gradients  # instead, for each of an operation's several results
    cdef Py_ssize_t waiting  # for so many edges
    cdef bint needed
    cdef bint escapes  # whether it leads to a gradient other than those of the goals

    cdef int add(self, Array gradient) except -1
    cdef int add_window(self, Array window, Array gradient) except -1
    cdef Array take(self)
    cdef Array take_owned(self)
    cdef Array cut_window(self, Array window, bint wanted, bint clears)
    cdef bint owns_buffer(self) noexcept
    cdef bint open_buffer(self) except -1
    cdef Array part_at(self, Array window)
    cdef Array copy_of(self, Array window)
    cdef int run_hooks(self) except -1
