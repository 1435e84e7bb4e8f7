cimport cython
from libc.stdint cimport int64_t, uint64_t

from .array cimport Array, Storage
from .graph cimport Node


@cython.final
@cython.no_gc
cdef class Saved:
    cdef Array tensor  # on the same memory, without history
    cdef int64_t version
    cdef Node root  # its storage's node at the time
    cdef int result  # which of the operation's results it is, or -1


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
    cdef int check(self, Node node) except -1
    cdef list gradients(self, Node node, object gradient, list needs)


cdef Rule rule_named(str key, str operation)
cdef int preserve(Array result, Storage target) except -1
