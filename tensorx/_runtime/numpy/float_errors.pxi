"""`numpy.errstate`: finding the overflows, divisions by zero and invalid operations of a call."""

cimport numpy as cnp
from cpython.contextvars cimport get_value
from libc.math cimport isfinite

from numpy._core.umath import _extobj_contextvar

cnp.import_umath()


cdef extern from "_backends/cpu/float_mode.h":
    int take_float_errors()  # those that this thread and its teams have met; NumPy's bits


cdef extern from "numpy/ufuncobject.h":
    int PyUFunc_GiveFloatingpointErrors(const char* name, int errors) except -1

cdef enum:
    UNDERFLOW = 4

cdef enum:  # as in CHECKS
    NEVER_FAILS, BY_FLAGS, BY_RESULT

CHECKS = (None, "flags", "result")

cdef object known_state = None
cdef bint state_is_strict = False


cdef bint is_strict() except -1:
    """Whether `errstate` asks for more than warnings. Reading it anew takes a microsecond."""
    global known_state, state_is_strict
    state = get_value(_extobj_contextvar)
    if state is not known_state:
        strict = not {"ignore", "warn"}.issuperset(np.geterr().values())
        known_state, state_is_strict = state, strict
    return state_is_strict


cdef bint is_all_finite(Array x) except -1:
    """False too if the sum of a large tensor overflows."""
    cdef View view
    cdef Storage storage = get_view(x, &view)
    cdef int64_t i, size = size_of(&view)
    cdef bint finite = True
    if category(view.dtype) < FLOATING or size == 0:
        return True
    check_known(storage)
    if category(view.dtype) == COMPLEX:
        split_complex(&view)
        size *= 2
    if size > 256 or view.dtype < FLOAT32 or not is_contiguous(&view):
        return isfinite(reduce_to_number(SUM, view.dtype, &view, storage))
    for i in range(size):
        finite &= isfinite((<double*>view.data)[i] if view.dtype == FLOAT64 else (<float*>view.data)[i])
    return finite
