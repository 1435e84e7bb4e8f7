cimport cython
from libc.stdint cimport int64_t

from .array cimport Array, Storage
from .graph cimport Node
from .layout cimport View


@cython.final
@cython.no_gc
cdef class Saved:
    cdef Array tensor  # on the same memory, without history
    cdef Array snapshot  # a copy of it, if it could be changed unnoticed
    cdef int64_t version
    cdef Node root  # its storage's node at the time
    cdef int result  # which of the operation's results it is, or -1
    cdef void* older  # in the list of what is saved of one block
    cdef void** link  # what points to it there; null once the block's changes no longer matter


@cython.final
cdef class Export:
    cdef View view
    cdef Storage storage


cdef object saved(object value, list results)
cdef bint is_stale(object value) noexcept
cdef Node result_node(Node node, int index, const View* view)
cdef object restored(object value, Node node)
cdef int preserve(Array result, Storage target) except -1
cdef Storage exported(Storage storage, bint readonly)
cdef int export_for_good(Storage storage, bint readonly) except -1
cdef Storage imported(object array, const View* view)
