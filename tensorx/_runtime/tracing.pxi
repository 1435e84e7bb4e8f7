"""Whether this thread is running a function that `fuse` traces.

While it is, each `Op` hands its call to the thread's tracer.
"""

import threading

cdef object state = threading.local()
tracers = 0


class Untraceable(BaseException):
    """The function does what a trace cannot repeat. Its own `except Exception` lets this pass."""


class ValueUnknown(RuntimeError, TypeError):
    """The function asks for the elements of a traced tensor."""


cdef object current_tracer():
    return getattr(state, "current_tracer", None)


cdef int refuse_tracing() except -1:
    raise Untraceable


cdef int refuse_value() except -1:
    raise ValueUnknown(
        "fuse: a traced tensor has no values, so Python cannot branch on it, convert it or keep "
        "it; choose with tensorx.where, or return the tensor and use it outside"
    )


def set_tracer(function):
    """Hand this thread's calls to `function(op, arguments, options)`, or with None stop that."""
    global tracers
    tracers += (function is not None) - (current_tracer() is not None)
    state.current_tracer = function


def call_traced(function, *arguments):
    """Call a function that is no `Op` as if it were one."""
    return current_tracer()(function, arguments, {}) if is_tracing() else function(*arguments)


def is_being_traced():
    return is_tracing()


def decline_tracing():
    """Called by whatever has an effect that passes through no `Op`."""
    check_untraced()


def count_draws(bint on):
    """Start or stop rehearsing this thread's draws, and return how many there were."""
    before, state.draws = getattr(state, "draws", None), 0 if on else None
    return before


def traces_draw():
    """Whether a draw is only being traced, and so must leave its stream as it is."""
    check_untraced()
    if getattr(state, "draws", None) is None:
        return False
    state.draws += 1
    return True
