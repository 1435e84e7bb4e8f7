cimport cython
from libc.stdint cimport uint64_t

from .graph cimport Node


@cython.final
cdef class SparseGradient:
    cdef object add_to


@cython.final
cdef class Part:
    cdef object function
    cdef tuple slots  # of the values that it is called with, after the gradient
    cdef uint64_t used


cdef class Rule:
    cdef readonly str name
    cdef tuple parts  # a Part or None for each input
    cdef Part joint
    cdef int name_slot
    cdef bint holomorphic, widens

    cpdef record(self, object result, tuple arguments, inputs=*)
    cdef list keep(self, tuple arguments, uint64_t used, list results)
    cdef int check(self, Node node) except -1
    cdef list gradients(self, Node node, object gradient, list needs)


cdef Rule rule_named(str key, str operation)
