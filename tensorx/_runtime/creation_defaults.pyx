"""The defaults of `layout=` and `requires_grad=`: for the process, and for a thread or task."""

from contextvars import ContextVar

cdef object local = ContextVar("tensorx_creation", default={})
cdef dict process = {}
ever_set = False


cdef dict look_up():
    return {key: value for key, value in (process | local.get()).items() if value} or None


def set_for_process(dict changes not None):
    """Each keyword maps to its new default, or to False for the one in the signatures."""
    global ever_set, process
    ever_set |= any(changes.values())
    process = process | changes


def set_for_context(dict changes not None):
    """As `set_for_process`. Return the token that `reset_context` takes."""
    global ever_set
    ever_set |= any(changes.values())
    return local.set(local.get() | changes)


def reset_context(token):
    local.reset(token)
