"""Keys that are equal for calls that one trace can serve."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t

from numbers import Complex

cdef enum:
    MAX_PARTS = 1 << 16  # of a key

cdef object MISSING = object()
LENGTH = object()  # the key of a link to its container's length


cdef int add_layout(list key, Array x) except -1:
    cdef int64_t words[2 * RANK_ROOM + 2]
    cdef int i
    check_open(x)
    words[0] = x.code << 4 | x.storage.holds << 2 | requires_grad(x) << 1 | x.readonly
    words[1] = <int64_t><void*>x.storage.device
    for i in range(2 * x.rank):
        words[i + 2] = x.dims[i]
    key.append(PyBytes_FromStringAndSize(<char*>words, (2 * x.rank + 2) * sizeof(int64_t)))
    if x.labels is not None:
        key.append(x.labels)
    return 0


cdef list ambient():
    device = choose_device(None, "fuse")
    cdef int64_t flags = default_dtype(FLOATING) << 1 | recording()
    flags |= (creation_defaults() is not None) << 7
    return [<int64_t><void*>device << 8 | flags]


def settings():
    """The default device and dtype, which any operation may consult."""
    return choose_device(None, "fuse"), default_dtype(FLOATING)


def layouts(list tensors not None):
    cdef list key = ambient()
    for x in tensors:
        add_layout(key, <Array?>x)
    return tuple(key)


cdef int add_value(list key, list tensors, object value, int depth) except -1:
    if isinstance(value, Array):
        tensors.append(value)
        return add_layout(key, <Array>value)
    if depth > 32 or len(key) > MAX_PARTS:
        raise TypeError("the arguments are too many, or nested too deeply")
    key.append(type(value))
    if type(value) is dict:
        key.append(tuple(value))
        for item in (<dict>value).values():
            add_value(key, tensors, item, depth + 1)
    elif is_sequence(value):
        key.append(len(value))
        for item in value:
            add_value(key, tensors, item, depth + 1)
    elif value is None or isinstance(value, (int, str)):
        key.append(value)
    else:  # 0.0 equals -0.0, and NaN nothing
        key.append(repr(value) if isinstance(value, (float, Complex)) else value)
    return 0


cpdef bint is_sequence(object value) except -1:
    """Whether it is a list, a tuple or a named tuple."""
    return type(value) in (list, tuple) or isinstance(value, tuple) and hasattr(value, "_fields")


def signature(tuple arguments not None, dict options not None):
    """Return the key of a call, and its tensors in order."""
    cdef list key = ambient(), tensors = []
    for value in arguments:
        add_value(key, tensors, value, 0)
    if options:
        key.append(MISSING)
        add_value(key, tensors, options, 0)
    return tuple(key), tensors


def still_hold(list links not None):
    """Whether each (container, key, value) is as it was."""
    cdef object length = LENGTH
    for container, key, value in links:
        if key is length:
            if len(container) != value:
                return False
            continue
        if type(container) is dict:
            found = (<dict>container).get(key, MISSING)
        elif isinstance(container, dict):
            found = dict.get(container, key, MISSING)
        elif isinstance(key, str):  # a cell's contents, or a slot
            found = getattr(container, key, MISSING)
        else:
            found = container[key] if key < len(container) else MISSING
        if found is not value:
            if type(value) not in (int, float, str) or type(found) is not type(value):
                return False
            if repr(found) != repr(value):
                return False
    return True
