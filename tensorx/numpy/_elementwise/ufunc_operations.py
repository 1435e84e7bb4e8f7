"""The ufuncs that tensorx itself lacks: those with a functor, and those composed of others."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import tensorx as tx

from ..._core import Elementwise, Tensor, exact_difference, numpy_can_take
from ..._ops.arithmetic import pow_vjp_base, pow_vjp_exponent
from ..._ops.categories import ORDERED, REAL_NUMBERS
from ..._ops.derivatives import divide_vjp_rhs, identity_vjp, zero_vjp
from ..._ops.dtypes import integer_range
from .._dispatch.registry import Function, require


def _fmax_vjp(g: Tensor, x: Tensor, other: Tensor) -> Tensor:
    return tx.where(x == other, g / 2, tx.where((x > other) | other.isnan(), g, 0))


def _fmin_vjp(g: Tensor, x: Tensor, other: Tensor) -> Tensor:
    return tx.where(x == other, g / 2, tx.where((x < other) | other.isnan(), g, 0))


def _logaddexp2_vjp(g: Tensor, x: Tensor, other: Tensor) -> Tensor:
    return g * tx.sigmoid(tx.where(x.isinf() & (x == other), x, x - other) * math.log(2))


def _symmetric(name: str, vjp: Function, *, selects: bool = False) -> Elementwise:
    rules = [lambda g, a, b: vjp(g, a, b), lambda g, a, b: vjp(g, b, a)]
    return Elementwise(name, "to_floating", takes=ORDERED, selects=selects, vjp=rules)


def _ldexp_vjp(g: Tensor, b: Tensor) -> Tensor:
    return LDEXP.binary(g, b, None)


FMAX = _symmetric("fmax", _fmax_vjp, selects=True)
FMIN = _symmetric("fmin", _fmin_vjp, selects=True)
LOGADDEXP2 = _symmetric("logaddexp2", _logaddexp2_vjp)
# These take an integer divisor of 0, which tensorx refuses.
FLOOR_DIVIDE = Elementwise(
    "floor_divide",
    takes=REAL_NUMBERS,
    functor={"real": "python_floor_divide"},
    vjp=[zero_vjp, zero_vjp],
)
REMAINDER = Elementwise(
    "remainder", takes=REAL_NUMBERS, vjp=[identity_vjp, lambda g, a, b: -g * (a // b)]
)
FMOD = Elementwise(
    "fmod", takes=REAL_NUMBERS, vjp=[identity_vjp, lambda g, a, b: -g * (a / b).trunc()]
)
COMPLEX_POWER = Elementwise(
    "pow", functor="multiplied_power", vjp=[pow_vjp_base, pow_vjp_exponent], widens=True
)
COMPLEX_DIVIDE = Elementwise(
    "divide", functor="smith_divide", vjp=[lambda g, b: g / b, divide_vjp_rhs]
)
COMPLEX_RECIPROCAL = Elementwise(
    "reciprocal", functor="smith_reciprocal", vjp=[lambda g, out: -g * out * out]
)
HEAVISIDE = Elementwise("heaviside", vjp=[zero_vjp, lambda g, a: tx.where(a == 0, g, 0)])
RADIANS = Elementwise("radians", vjp=[lambda g: g * math.radians(1)])
DEGREES = Elementwise("degrees", vjp=[lambda g: g * math.degrees(1)])
LDEXP = Elementwise("ldexp", vjp=[_ldexp_vjp, zero_vjp])
GCD = Elementwise("gcd", takes=["integer"])
LCM = Elementwise("lcm", takes=["integer"])
_FRACTION = Elementwise("modf", functor="fraction", vjp=[identity_vjp])
_EXPONENT = Elementwise("frexp", functor="binary_exponent")
_BIT_COUNT = Elementwise("bitwise_count", takes=["integer"], functor="bit_count")


def _divmod(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    if a.dtype.kind == "f" or not (numpy_can_take(a) and numpy_can_take(b)):
        return FLOOR_DIVIDE.binary(a, b, None), REMAINDER.binary(a, b, None)
    # NumPy is to warn of a zero divisor, which this refuses, and of an overflow.
    quotient = a // b
    require(a.dtype.kind == "u" or quotient.min() > integer_range(a.dtype)[0])
    return quotient, tx.subtract(a, quotient, alpha=b)


def _frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    exponent = _EXPONENT.unary(tx.stop_gradient(x), None).astype(tx.int32)
    return LDEXP.binary(x, -exponent, None), exponent


def _compare(compare: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
    """Orders int64 against uint64, or complex numbers by their real and then imaginary parts."""
    if a.dtype.kind != "c":
        return compare(exact_difference(a, b), 0)
    by_real = compare(a.real, b.real) & ~(a.imag.isnan() | b.imag.isnan())
    return tx.where(a.real == b.real, compare(a.imag, b.imag), by_real)


def _extreme(compare: Function, skips_nan: bool, a: Tensor, b: Tensor) -> Tensor:
    return tx.where((b if skips_nan else a).isnan() | _compare(compare, a, b), a, b)


# These take tensors of the dtypes that NumPy computes in, and serve where there is no loop.
COMPOSED: dict[str, Function] = {
    "divmod": _divmod,
    "modf": lambda x: (_FRACTION.unary(x, None), x.trunc()),
    "bitwise_count": lambda x: _BIT_COUNT.unary(x, None).astype(tx.uint8, copy=False),
}
# These are slower than NumPy's own code, so they serve only what NumPy cannot take.
LAST_RESORT: dict[str, Function] = {
    "frexp": _frexp,
    "reciprocal": lambda x: tx.where(x.abs() == 1, x, 0),
    "maximum": partial(_extreme, tx.greater_equal, False),
    "minimum": partial(_extreme, tx.less_equal, False),
    "fmax": partial(_extreme, tx.greater_equal, True),
    "fmin": partial(_extreme, tx.less_equal, True),
    **{
        name: partial(_compare, getattr(tx, name))
        for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
    },
}
