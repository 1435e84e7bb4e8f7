"""Python's numbers as operands, which keep their precision beside a narrower dtype.

Each `store_` function writes one to a 0-d view, and may give the view a wider dtype.
"""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, NAN, ceil, fabs, floor, isnan, signbit
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t


cdef int excess(const View* view, object value, int of_category) except -2:
    """The sign of a real number less the float that was stored for it."""
    cdef double number, stored = get_real(view.data, view.dtype)
    cdef int64_t whole
    if of_category == FLOATING:
        number = PyFloat_AS_DOUBLE(value)
    elif small_int(<PyObject*>value, &whole) and -(1LL << 53) < whole < 1LL << 53:
        number = whole
    else:
        value = int.__index__(value)
        return (value > stored) - (value < stored)
    return (number > stored) - (number < stored)


cdef inline bint underflows(float stored, double number) noexcept:
    return fabs(stored) < FLT_MIN and stored != number


cdef int store_operand(View* view, object value, int of_category, str operation) except -1:
    """The dtype must hold the number exactly, except that float32 may round a float in range."""
    cdef int outcome = store_scalar(view.data, view.dtype, value, of_category)
    cdef bint lost = outcome != STORED
    cdef const float* parts = <const float*>view.data
    if category(view.dtype) == FLOATING and itemsize(view.dtype) == 2:
        if lost or excess(view, value, of_category):
            view.dtype = FLOAT32
            return store_operand(view, value, of_category, operation)
    elif view.dtype == FLOAT32 or view.dtype == COMPLEX64:
        if of_category == FLOATING:
            lost |= underflows(parts[0], PyFloat_AS_DOUBLE(value))
        elif of_category == INTEGER and view.dtype == FLOAT32:
            lost = lost or excess(view, value, of_category) != 0
        elif of_category == COMPLEX:
            lost |= underflows(parts[0], value.real) or underflows(parts[1], value.imag)
        if lost:
            view.dtype = FLOAT64 if view.dtype == FLOAT32 else COMPLEX128
            return store_operand(view, value, of_category, operation)
    elif lost:
        raise refusal(outcome, value, view.dtype, operation)
    return 0


cdef int store_rounded(
    View* view, object value, int of_category, bint saturates, str operation
) except -1:
    """Keep the dtype. With `saturates`, an integer beyond a float's range becomes infinite."""
    cdef int outcome = store_scalar(view.data, view.dtype, value, of_category)
    if outcome == OUT_OF_RANGE and saturates and category(view.dtype) >= FLOATING:
        put_real(view.data, view.dtype, INFINITY if value > 0 else -INFINITY)
    elif outcome != STORED and outcome != BECAME_INFINITE:
        raise refusal(outcome, value, view.dtype, operation)
    return 0


cdef void step(View* view, int direction) noexcept:
    """Move a float to its neighbour above or below."""
    cdef int change = 1 if (direction > 0) != <bint>signbit(get_real(view.data, view.dtype)) else -1
    if itemsize(view.dtype) == 2:
        (<uint16_t*>view.data)[0] += change
    elif itemsize(view.dtype) == 4:
        (<uint32_t*>view.data)[0] += change
    else:
        (<uint64_t*>view.data)[0] += change


cdef int store_bound(
    View* view, object value, int of_category, int rounding, str operation
) except -1:
    """Store what every element of the dtype compares with as it does with the number.

    That is the number rounded up or down, as `rounding` is 1 or -1. With 0, for a test of
    equality, it is NaN unless it is exact.
    """
    cdef double real
    cdef int rest
    if category(view.dtype) == INTEGER:
        if of_category == FLOATING:
            real = PyFloat_AS_DOUBLE(value)
            if isnan(real) or rounding == 0 and real != floor(real):
                view.dtype = FLOAT64
                put_real(view.data, FLOAT64, NAN)
                return 0
            value = ceil(real) if rounding > 0 else floor(real)
        if store_scalar(view.data, view.dtype, value, of_category) != STORED:
            view.dtype = FLOAT64
            put_real(view.data, FLOAT64, INFINITY if value > 0 else -INFINITY)
        return 0
    store_rounded(view, value, of_category, True, operation)
    if category(view.dtype) == COMPLEX:
        rest = load_scalar(view.data, view.dtype) != value
    else:
        rest = excess(view, value, of_category)
    if rest and not rounding:
        put_real(view.data, view.dtype, NAN)
    elif rest and rest == rounding:
        step(view, rest)
    return 0


cdef tuple split(object x):
    """Two float64 tensors, or one and None, that add up to a real tensor exactly."""
    whole = x.astype("float64", copy=False)
    if x.dtype.kind not in "iu" or x.itemsize < 8:
        return whole, None
    low = (x & 0x7FF) * (abs(whole) >= 2.0**53)
    return (x - low).astype("float64"), low.astype("float64")


def exact_difference(a, b):
    """Return a - b of two real tensors as float64, with the true sign even for 64-bit integers."""
    (a_high, a_low), (b_high, b_low) = split(a.detach()), split(b.detach())
    if a_low is None and b_low is None:
        return a_high - b_high
    return (a_high - b_high) + ((0 if a_low is None else a_low) - (0 if b_low is None else b_low))


def reaches(x, magnitude):
    """Return whether the real part of any element is at least so large."""
    values = across_batch(x.real if x.dtype.kind == "c" else x)
    return bool((values >= magnitude).any() or (values <= -magnitude).any())


def is_beyond_double(x):
    """Return whether a tensor reaches to where float64 no longer holds every integer."""
    return reaches(x, 2**53)


def nearest_bound(value, DType dtype not None, bint upwards):
    """Return a real number rounded up or down to the dtype, or None if no integer of it serves."""
    cdef Element element
    cdef View view
    view.data, view.dtype = <char*>&element, dtype.code
    store_bound(&view, value, scalar_category(value), 1 if upwards else -1, "searchsorted")
    return load_scalar(view.data, view.dtype) if view.dtype == dtype.code else None
