"""Guards: what must hold of a function's inputs for a trace to serve a call.

Each guard fetches one value from an earlier one, and checks it. `inputs.py` makes them.
"""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE
from libc.stdint cimport int64_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from numpy import inexact

cdef enum:  # as in SOURCES
    ROOT, FIXED, ITEM, KEY, ATTRIBUTE, APPLIED, GRAD

cdef enum:  # as in CHECKS
    ANY, SAME, EQUAL, TYPE, LENGTH, KEYS, LAYOUT, REPEAT

cdef tuple SOURCES = ("root", "fixed", "item", "key", "attribute", "applied", "grad")
cdef tuple CHECKS = ("any", "same", "equal", "type", "length", "keys", "layout", "repeat")
cdef object missing = object()
MISSING = missing


cdef inline int64_t flags_of(Array x) noexcept:
    """All but its layout that decides what operations do with a tensor."""
    cdef Storage storage = x.storage
    cdef int64_t flags = x.code << 8 | x.closed << 7 | x.readonly << 6 | storage.hides_history << 5
    flags |= is_batched(storage) << 4 | (x.gradient is not None) << 3
    if x.rank == 0 or storage.holds == ELEMENT:
        flags |= storage.holds
    if requires_grad(x):
        flags |= (1 + (<Node>storage.node).guarded + 2 * ((<Node>storage.node).kind == LEAF)) << 16
    return flags


cdef inline bint are_equal(object a, object b) except -1:
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is float:
        return bits_of(PyFloat_AS_DOUBLE(a)) == bits_of(PyFloat_AS_DOUBLE(b))
    return repr(a) == repr(b) if isinstance(a, (float, complex, inexact)) else a == b


@cython.final
@cython.auto_pickle(False)
cdef class Guard:
    """`source` says how `key` leads from the value `parent` to this one, whose sample is `value`.

    For the check "repeat", `value` is the number of the earlier value that this must be.
    """

    cdef int origin, test
    cdef readonly str source, check
    cdef readonly Py_ssize_t parent
    cdef readonly object key, expected
    cdef type kind
    cdef int64_t number
    cdef vector[int64_t] dims
    cdef Device device
    cdef tuple hooks

    def __cinit__(self, str source, Py_ssize_t parent, key, str check, value):
        self.source, self.check, self.parent, self.key = source, check, parent, key
        self.origin, self.test, self.kind = SOURCES.index(source), CHECKS.index(check), type(value)
        if self.test == SAME or self.test == EQUAL:
            self.expected = value
        elif self.test == LENGTH or self.test == KEYS:
            self.number = len(value)
            self.expected = tuple(dict.keys(value)) if isinstance(value, dict) else None
        elif self.test == REPEAT:
            self.number = value
        elif self.test == LAYOUT:
            self.number, self.expected = flags_of(<Array?>value), (<Array>value).labels
            self.dims.assign((<Array>value).dims, (<Array>value).dims + 2 * (<Array>value).rank)
            self.device = (<Array>value).storage.device
            self.hooks = tuple((<Array>value).hooks or ())

    cdef object fetch(self, list values, Py_ssize_t position):
        if self.origin == ROOT:
            return values[position]
        if self.origin == FIXED:
            return self.key
        return self.current(values[self.parent])

    cpdef current(self, parent):
        """Return the value that the parent has now, or MISSING."""
        cdef PyObject* found
        if self.origin == ITEM:
            if <Py_ssize_t>self.key >= PySequence_Fast_GET_SIZE(parent):
                return missing
            return <object>PySequence_Fast_GET_ITEM(parent, <Py_ssize_t>self.key)
        if self.origin == KEY:
            found = PyDict_GetItemWithError(parent, self.key)
            return <object>found if found else missing
        if self.origin == GRAD:
            return (<Array>parent).gradient if isinstance(parent, Array) else None
        try:
            return self.key(parent) if self.origin == APPLIED else getattr(parent, self.key)
        except Exception:  # which a new trace will raise, if the function meets it
            return missing

    cdef bint passes(self, object value, list values) except -1:
        if self.test == SAME:
            return value is self.expected
        if self.test == REPEAT:
            return value is values[self.number]
        if self.test == EQUAL:
            return are_equal(value, self.expected)
        if self.test == ANY or type(value) is not self.kind:
            return self.test == ANY
        if self.test == LAYOUT:
            return self.fits(<Array>value)
        if self.test == TYPE or len(value) != self.number:
            return self.test == TYPE
        return self.test == LENGTH or self.has_keys(value)

    cdef bint has_layout(self, Array x) noexcept:
        if x.closed or x.code != self.number >> 8 & 0xFF or 2 * x.rank != <int>self.dims.size():
            return False
        if x.storage.device is not self.device or is_batched(x.storage) != self.number >> 4 & 1:
            return False
        return not x.rank or not memcmp(x.dims, self.dims.data(), 16 * x.rank)

    cdef bint fits(self, Array x) except -1:
        if flags_of(x) != self.number or not (x.closed or self.has_layout(x)):
            return False
        if (x.hooks or self.hooks) and tuple(x.hooks or ()) != self.hooks:
            return False
        return x.labels is self.expected or x.labels == self.expected

    cdef bint has_keys(self, object mapping) except -1:
        cdef Py_ssize_t i = 0, position = 0
        cdef PyObject* key
        while PyDict_Next(mapping, &position, &key, NULL):
            if i == self.number or not are_equal(<object>key, (<tuple>self.expected)[i]):
                return False
            i += 1
        return True


cpdef Py_ssize_t first_failure(list guards, list values, bint tensors) except -2:
    """Fetch into `values`, which has the roots. Return which guard fails first, or -1.

    Without `tensors`, any tensor or `grad` passes.
    """
    cdef Guard guard
    cdef Py_ssize_t i
    if len(values) < len(guards):
        raise ValueError("there must be room for a value for each guard")
    for i in range(len(guards)):
        guard = <Guard?>guards[i]
        values[i] = value = guard.fetch(values, i)
        if not tensors and (guard.test == LAYOUT or guard.origin == GRAD):
            continue
        if not guard.passes(value, values):
            return i
    return -1


def span_of(Array x not None):
    """Return a tensor's address, and those at which its bytes start and end."""
    cdef View view
    get_view(x, &view)
    cdef Reach span = reach(&view)
    return <size_t>view.data, <size_t>span.low, <size_t>span.high


def hooks_of(Array x not None):
    return [hook for _, _, hook in (x.hooks or {}).values()]


def state_of(Array x not None):
    """Return what a function can change in a tensor, other than its elements."""
    return x.storage, x.storage.node, x.gradient


def set_state(Array x not None, Storage storage not None, Node node, Array gradient):
    storage.node, x.gradient = node, gradient
