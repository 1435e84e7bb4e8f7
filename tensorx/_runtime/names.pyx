"""The names of a tensor's axes. Nothing below the public functions sees them."""

from .array cimport check_open, look, wrap
from .layout cimport View


cdef tuple parse_names(object names, int ndim, str operation):
    """None if no axis has a name."""
    if names is None:
        return None
    if isinstance(names, str):
        names = (names,)
    if not isinstance(names, (tuple, list)):
        raise TypeError(f"{operation}: names must be a tuple, not {type(names).__name__}")
    if len(names) != ndim:
        raise ValueError(f"{operation}: {len(names)} names do not fit {ndim} dimensions")
    cdef list given = [name for name in names if name is not None]
    for name in given:
        if not isinstance(name, str):
            raise TypeError(f"{operation}: a name must be text or None, not {type(name).__name__}")
        if given.count(name) > 1:
            raise ValueError(f"{operation}: the name {name!r} is repeated in {tuple(names)}")
    return tuple([name if name is None else str(name) for name in names]) if given else None


def checked_names(names, int ndim, str operation):
    return parse_names(names, ndim, operation)


cpdef Array renamed(Array array, tuple names):
    """A view with these names, which have been checked."""
    cdef View view
    cdef Array result = wrap(&view, look(<Array?>array, &view), array.readonly)
    result.labels = names
    return result


def given_names(value):
    """Return the names of a tensor that has any, and otherwise None."""
    return (<Array>value).labels if isinstance(value, Array) else None


def set_names(Array array not None, names, str operation):
    """Name a tensor in place, and return it."""
    check_open(array)
    array.labels = parse_names(names, array.rank, operation)
    return array
