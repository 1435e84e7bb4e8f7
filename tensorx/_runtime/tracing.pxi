"""Whether this thread is running a function that `fuse` traces.

While it is, each gate hands its call to the thread's listener.
"""

import threading

cdef object state = threading.local()
listeners = 0


class Untraceable(BaseException):
    """The function does what a trace cannot repeat. Its own `except Exception` lets this pass."""


class ValueUnknown(RuntimeError, TypeError):
    """The function asks for the elements of a traced tensor."""


cdef object listener():
    return getattr(state, "listener", None)


cdef int refuse_tracing() except -1:
    raise Untraceable


cdef int refuse_value() except -1:
    raise ValueUnknown(
        "fuse: a traced tensor has no values, so Python cannot branch on it, convert it or keep "
        "it; choose with tensorx.where, or return the tensor and use it outside"
    )


def set_listener(function):
    """Hand this thread's calls to `function(gate, arguments, options)`, or with None stop that."""
    global listeners
    listeners += (function is not None) - (listener() is not None)
    state.listener = function


def heard(function, *arguments):
    """Call a function that has no gate as if it had one."""
    return listener()(function, arguments, {}) if is_tracing() else function(*arguments)


def is_listening():
    return is_tracing()


def decline_tracing():
    """Called by whatever has an effect that passes no gate."""
    check_untraced()


def count_draws(bint on):
    """Start or stop rehearsing this thread's draws, and return how many there were."""
    before, state.draws = getattr(state, "draws", None), 0 if on else None
    return before


def rehearses_draw():
    """Whether a draw is only being traced, and so must leave its stream as it is."""
    check_untraced()
    if getattr(state, "draws", None) is None:
        return False
    state.draws += 1
    return True
