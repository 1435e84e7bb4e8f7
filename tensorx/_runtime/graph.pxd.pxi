cimport cython
from libc.stdint cimport int64_t

cdef enum Kind:
    LEAF  # a tensor whose `grad` is wanted
    OPERATION  # a rule gives the gradients of its edges
    OUTPUT  # one of an operation's several results
    IDENTITY  # a copy, a cast or a move
    VIEW  # a view of its edge
    OVERWRITE  # the first edge, with the second written over a view of it, or over part of one
    BATCH  # its edge, with the first axis turned into a level of vmap
    UNBATCH  # the reverse


cdef extern from *:
    "static const long long NO_ROOT = 0x7FFFFFFFFFFFFFFF;"
    const int64_t NO_ROOT


@cython.final
cdef class Dual:
    cdef readonly int64_t order
    cdef bint isolated
    cdef int64_t outer_floor
    cdef dict tangents  # by the order of their nodes; None once it has ended


@cython.final
@cython.no_gc
cdef class Node:
    cdef Kind kind
    cdef int64_t order  # greater than that of its edges
    cdef tuple edges  # a Node or None for each input
    cdef Array frame  # the value's layout, without its memory
    cdef Device device
    cdef Array subview  # of an OVERWRITE
    cdef object detail  # a LEAF's weak reference to its tensor; for others their rule, if any
    cdef list values  # what the rule needs; None once freed
    cdef dict hooks  # by key: whether each runs last, the view that it watches, and its function
    cdef int index  # an OUTPUT's; for an OPERATION the number of results, or 0 for a lone one
    cdef bint guarded  # against changes in place
    cdef bint preserved  # whether a gradient still reads its value after a change in place
    cdef bint deferred  # whether it was recorded under `fuse`, so that its gradient is fused too
    cdef int64_t oldest_root  # the least order of what a reverse pass could differentiate it by
    cdef tuple duals  # the levels of jvp at which it has a tangent, or None
    cdef tuple levels  # the levels of vmap at which it has a gradient for each example, or None

cdef int open_duals  # in all threads

cdef Node new_node(Kind kind, const View* view, Device device, tuple edges)
cdef bint is_live(Node node) noexcept
cdef Node edge_at(const View* view, Storage storage)
cdef Node edge_of(object value)
cdef Storage linked(const View* view, Storage copy, Node edge)
cdef Storage tracked_copy(
    View* view, Storage storage, int dtype, str operation, bint keep_order=*
)
cdef Node plan_overwrite(
    const View* subview, Storage target, Node value, str operation, bint partly=*
)
cdef int check_changeable(Storage storage, str operation) except -1
cdef int refuse_export(str operation) except -1
cdef int set_requires_grad(Array array, bint wanted, str operation) except -1
cdef Node own_root(const View* view, Storage storage)


cdef inline bint has_history(Storage storage) noexcept:
    return storage is not None and storage.node is not None


cdef inline bint requires_grad(Array array) noexcept:
    """Or has a tangent. A view of the bytes as another type has no part in the history."""
    if array.storage.node is None:
        return False
    if open_duals or (<Node>array.storage.node).duals is not None:
        if not is_live(<Node>array.storage.node):
            return False
    return real_part(array.code) == real_part((<Node>array.storage.node).frame.code)


cdef inline bint is_tracked(object value) noexcept:
    """Whether an operation on this value must be recorded."""
    return isinstance(value, Array) and requires_grad(<Array>value) and recording()
