"""Exponentials, logarithms, roots and related functions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import Elementwise
from .._runtime.names import axis_rules
from .._runtime.op import op
from .categories import ORDERED
from .comparison import where
from .derivatives import backward_kernel, snapshot
from .rescaling import SMALLEST_NORMAL, in_range, rescaling

if TYPE_CHECKING:
    from .._core import Operand, Tensor


def _logaddexp_derivative(a: Tensor, b: Tensor) -> Tensor:
    """The share of exp(a) in exp(a) + exp(b): none if both are -inf."""
    return sigmoid(where(a.isinf() & (a == b), a, a - b))


def _sigmoid_vjp(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return g * sigmoid(x) * sigmoid(-x)
    return _SIGMOID_BACKWARD.binary(g, x, None)


def over_radius(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return a and hypot(a, b), with 1 at the origin, and the factors that bring both in range."""
    radius = hypot(a, b)
    factors = rescaling(radius)
    if factors is not None:
        a = a * factors
        radius = hypot(a, b * factors)
    return a, where(radius == 0, 1, radius), factors


def _hypot_vjp(g: Tensor, a: Tensor, b: Tensor, out: Tensor) -> Tensor:
    if in_range(out, SMALLEST_NORMAL["float16"]):  # which `out` may have been rounded to
        return g * (a / where(out == 0, 1, out))
    a, radius, _ = over_radius(a, b)
    return g * (a / radius)


_LN2, _LN10 = math.log(2), math.log(10)
EXP = Elementwise("exp", "to_floating", vjp=[lambda g, out: g * out])
EXP2 = Elementwise("exp2", "to_floating", vjp=[lambda g, out: g * out * _LN2])
EXPM1 = Elementwise("expm1", "to_floating", vjp=[lambda g, x: g * x.exp()])
LOG = Elementwise("log", "to_floating", vjp=[lambda g, x: g / x])
LOG1P = Elementwise("log1p", "to_floating", vjp=[lambda g, x: g / (x + 1)])
LOG2 = Elementwise("log2", "to_floating", vjp=[lambda g, x: g / x / _LN2])
LOG10 = Elementwise("log10", "to_floating", vjp=[lambda g, x: g / _LN10 / x])
LOGADDEXP = Elementwise(
    "logaddexp",
    "to_floating",
    takes=ORDERED,
    vjp=[
        lambda g, a, b: g * _logaddexp_derivative(a, b),
        lambda g, a, b: g * _logaddexp_derivative(b, a),
    ],
)
SQRT = Elementwise("sqrt", "to_floating", vjp=[lambda g, out: g / (2 * out)])
_RSQRT = Elementwise("rsqrt", "to_floating", vjp=[lambda g, out: -0.5 * g * out * out * out])
CBRT = Elementwise("cbrt", "to_floating", takes=ORDERED, vjp=[lambda g, out: g / (3 * out * out)])
HYPOT = Elementwise(
    "hypot",
    "to_floating",
    takes=ORDERED,
    vjp=[_hypot_vjp, lambda g, a, b, out: _hypot_vjp(g, b, a, out)],
)
_SIGMOID_BACKWARD = backward_kernel(
    "sigmoid", "sigmoid", lambda x: _sigmoid_vjp((x / -2).tanh(), x)
)
_SIGMOID = Elementwise("sigmoid", "to_floating", vjp=[_sigmoid_vjp], widens=False)
_ERF = Elementwise(
    "erf",
    "to_floating",
    takes=ORDERED,
    vjp=[lambda g, x: g * (-x * x).exp() * (2 / math.sqrt(math.pi))],
)


@op(axis_rules.elementwise, method="exp exp_")
def exp(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return e to the power x."""
    return EXP.unary(x, out)


@op(axis_rules.elementwise, method="exp2 exp2_")
def exp2(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return 2 to the power x."""
    return EXP2.unary(x, out)


@op(axis_rules.elementwise, method="expm1 expm1_")
def expm1(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return exp(x) - 1, accurate for small x."""
    return EXPM1.unary(x, out)


@op(axis_rules.elementwise, method="log log_")
def log(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the natural logarithm."""
    return LOG.unary(x, out)


@op(axis_rules.elementwise, method="log1p log1p_")
def log1p(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return log(1 + x), accurate for small x."""
    return LOG1P.unary(x, out)


@op(axis_rules.elementwise, method="log2 log2_")
def log2(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm to base 2."""
    return LOG2.unary(x, out)


@op(axis_rules.elementwise, method="log10 log10_")
def log10(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm to base 10."""
    return LOG10.unary(x, out)


@op(axis_rules.elementwise)
def logaddexp(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return log(exp(x1) + exp(x2)) without overflow."""
    return LOGADDEXP.binary(x1, x2, out)


@op(axis_rules.elementwise, method="sqrt sqrt_")
def sqrt(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the principal square root."""
    return SQRT.unary(x, out)


@op(axis_rules.elementwise, method="rsqrt rsqrt_")
def rsqrt(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return 1 / sqrt(x)."""
    return _RSQRT.unary(x, out)


@op(axis_rules.elementwise, method="cbrt cbrt_")
def cbrt(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the real cube root."""
    return CBRT.unary(x, out)


@op(axis_rules.elementwise)
def hypot(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return sqrt(x1**2 + x2**2) without overflow or underflow."""
    return HYPOT.binary(x1, x2, out)


@op(axis_rules.elementwise, method="sigmoid sigmoid_")
def sigmoid(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return 1 / (1 + exp(-x))."""
    return _SIGMOID.unary(snapshot(x, "sigmoid"), out)


@op(axis_rules.elementwise, method="erf erf_")
def erf(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the error function."""
    return _ERF.unary(x, out)
