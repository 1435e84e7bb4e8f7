"""`numpy.errstate`: finding the overflows, divisions by zero and invalid operations of a call."""

cimport numpy as cnp
from cpython.contextvars cimport get_value
from libc.math cimport isfinite, isnan

from numpy._core.umath import _extobj_contextvar

cnp.import_umath()


cdef extern from "_backends/cpu/float_mode.h":
    int take_float_errors()  # those that this thread and its teams have met; NumPy's bits


cdef extern from "numpy/ufuncobject.h":
    int PyUFunc_GiveFloatingpointErrors(const char* name, int errors) except -1

cdef enum:
    OVERFLOW = 2
    UNDERFLOW = 4

cdef enum:  # as in CHECKS
    NEVER_FAILS, BY_FLAGS, BY_RESULT

CHECKS = (None, "flags", "result")

cdef enum:
    PROBED = 256  # the elements of a result that are looked at without a launch

cdef object known_state = None
cdef bint state_is_strict = False
cdef int state_watches = 0


cdef int watched_errors() except -1:
    """The bits of the errors that `errstate` does not ignore. Reading it takes a microsecond."""
    global known_state, state_is_strict, state_watches
    state = get_value(_extobj_contextvar)
    if state is not known_state:
        modes = np.geterr()
        bits = {"divide": 1, "over": 2, "under": 4, "invalid": 8}
        watches = sum([bits[name] for name in bits if modes[name] != "ignore"])
        strict = not {"ignore", "warn"}.issuperset(modes.values())
        known_state, state_is_strict, state_watches = state, strict, watches
    return state_watches


cdef bint is_strict() except -1:
    """Whether `errstate` asks for more than warnings."""
    watched_errors()
    return state_is_strict


cdef inline double float_at(const char* data, int dtype, int64_t i) noexcept:
    return (<const double*>data)[i] if dtype == FLOAT64 else (<const float*>data)[i]


cdef const char* elements_like(object value, const View* result) except? NULL:
    """The elements of an operand, if they lie as those of the contiguous result do."""
    cdef View view
    if not isinstance(value, Array):
        return NULL
    get_view(<Array>value, &view)
    if view.dtype != result.dtype or size_of(&view) != size_of(result):
        return NULL
    return view.data if is_contiguous(&view) else NULL


cdef bint may_have_failed(Array result, object a, object b) except -1:
    """Whether an element is not finite, for a reason other than a NaN in an operand."""
    cdef View view
    cdef Storage storage = get_view(result, &view)
    cdef int64_t i, first = 0, size = size_of(&view)
    cdef int dtype = view.dtype
    cdef bint found = False
    cdef const char* x
    cdef const char* y
    if category(dtype) < FLOATING or size == 0:
        return False
    check_known(storage)
    if category(dtype) == COMPLEX:
        split_complex(&view)
        size *= 2
    if view.dtype >= FLOAT32 and is_contiguous(&view):
        # A long result is only sampled, which spares the sum if it has many NaNs.
        while first < (size if size <= PROBED else PROBED // 8) and not found:
            found = not isfinite(float_at(view.data, view.dtype, first))
            first += 1
        if size <= PROBED:
            if not found:
                return False
            if dtype == view.dtype:
                x, y = elements_like(a, &view), elements_like(b, &view)
                for i in range(first - 1, size):
                    if not isfinite(float_at(view.data, dtype, i)):
                        if not (x and isnan(float_at(x, dtype, i))):
                            if not (y and isnan(float_at(y, dtype, i))):
                                return True
                return False
    if not found and isfinite(reduce_to_number(SUM, view.dtype, &view, storage)):
        return False
    cdef Elementwise test = <Elementwise?>numpy_hooks().UNEXPLAINED
    for value in (a, b):
        if isinstance(value, Array) and category((<Array>value).code) == COMPLEX:
            dtype = max(dtype, (<Array>value).code)
    wrong = test.apply_to_views(result, a, a if b is None else b, 3, None, dtype)
    storage = get_view(<Array>wrong, &view)
    return reduce_to_number(kernel_id("any"), BOOL, &view, storage) != 0
