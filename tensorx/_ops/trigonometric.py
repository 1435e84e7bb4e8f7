"""Circular and hyperbolic functions. Angles are in radians."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import Elementwise, tracks
from .._runtime.names import axis_rules
from .._runtime.op import op
from .categories import ORDERED
from .derivatives import backward_kernel, divide_vjp_rhs, snapshot
from .exponential import hypot, over_radius, sigmoid

if TYPE_CHECKING:
    from .._core import Operand, Tensor


def _atan2_vjp_rhs(g: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """-g * a / (a**2 + b**2) without overflow, and 0 at the origin."""
    a, radius, factors = over_radius(a, b)
    found = divide_vjp_rhs(g, a, radius)
    return found if factors is None else found * factors


# For complex numbers these keep the factors of 1 - x**2 apart, which could overflow. Subtraction
# keeps the sign of an imaginary zero, and so the side of a branch cut.
def _asin_vjp(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return g * (-(x - 1)).rsqrt() * (x - -1).rsqrt()
    return g * x.fma(-x, 1).rsqrt()


def _atanh_vjp(g: Tensor, x: Tensor) -> Tensor:
    return g / (1 - x) / (1 + x) if x.dtype.kind == "c" else g / x.fma(-x, 1)


def _asinh_vjp(g: Tensor, x: Tensor) -> Tensor:
    return _asin_vjp(g, x * 1j) if x.dtype.kind == "c" else g / hypot(x, 1)


def _atan_vjp(g: Tensor, x: Tensor) -> Tensor:
    return _atanh_vjp(g, x * 1j) if x.dtype.kind == "c" else _ATAN_BACKWARD.binary(g, x, None)


def _tanh_vjp(g: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind == "c":
        return g * (2 * sigmoid(2 * x)) * (2 * sigmoid(-2 * x))
    return _TANH_BACKWARD.binary(g, x, None)


SIN = Elementwise("sin", "to_floating", vjp=[lambda g, x: g * x.cos()])
COS = Elementwise("cos", "to_floating", vjp=[lambda g, x: -g * x.sin()])
TAN = Elementwise("tan", "to_floating", vjp=[lambda g, out: g * (1 + out * out)])
# Far from the real axis, 1 + tan(x)**2 cancels.
COMPLEX_TAN = Elementwise("tan", "to_floating", vjp=[lambda g, x: _tanh_vjp(g, x * 1j)])
ASIN = Elementwise("asin", "to_floating", vjp=[_asin_vjp])
ACOS = Elementwise("acos", "to_floating", vjp=[lambda g, x: _asin_vjp(-g, x)])
_ATAN_BACKWARD = backward_kernel("atan", "atan", lambda x: _atan_vjp(-2 * _atan_vjp(x, x), x))
ATAN = Elementwise("atan", "to_floating", vjp=[_atan_vjp])
ATAN2 = Elementwise(
    "atan2",
    "to_floating",
    takes=ORDERED,
    vjp=[lambda g, a, b: _atan2_vjp_rhs(-g, b, a), _atan2_vjp_rhs],
)
SINH = Elementwise("sinh", "to_floating", vjp=[lambda g, x: g * x.cosh()])
COSH = Elementwise("cosh", "to_floating", vjp=[lambda g, x: g * x.sinh()])
_TANH_BACKWARD = backward_kernel("tanh", "tanh", lambda x: _tanh_vjp(-2 * x.tanh(), x))
TANH = Elementwise("tanh", "to_floating", vjp=[_tanh_vjp], widens=False)
ASINH = Elementwise("asinh", "to_floating", vjp=[_asinh_vjp])
ACOSH = Elementwise(
    "acosh", "to_floating", vjp=[lambda g, x: g * (x - 1).rsqrt() * (x - -1).rsqrt()]
)
ATANH = Elementwise("atanh", "to_floating", vjp=[_atanh_vjp])


@op(axis_rules.elementwise, method="sin sin_")
def sin(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the sine."""
    return SIN.unary(x, out)


@op(axis_rules.elementwise, method="cos cos_")
def cos(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the cosine."""
    return COS.unary(x, out)


@op(axis_rules.elementwise, method="tan tan_")
def tan(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the tangent."""
    if tracks(x) and x.dtype.kind == "c":  # type: ignore[union-attr]
        return COMPLEX_TAN.unary(snapshot(x, "tan"), out)
    return TAN.unary(x, out)


@op(axis_rules.elementwise, method="asin asin_")
def asin(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse sine."""
    return ASIN.unary(x, out)


@op(axis_rules.elementwise, method="acos acos_")
def acos(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse cosine."""
    return ACOS.unary(x, out)


@op(axis_rules.elementwise, method="atan atan_")
def atan(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse tangent."""
    return ATAN.unary(x, out)


@op(axis_rules.elementwise, method="atan2 atan2_")
def atan2(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the angle of the point (x2, x1), from -pi to pi."""
    return ATAN2.binary(x1, x2, out)


@op(axis_rules.elementwise, method="sinh sinh_")
def sinh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic sine."""
    return SINH.unary(x, out)


@op(axis_rules.elementwise, method="cosh cosh_")
def cosh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic cosine."""
    return COSH.unary(x, out)


@op(axis_rules.elementwise, method="tanh tanh_")
def tanh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic tangent."""
    return TANH.unary(snapshot(x, "tanh"), out)


@op(axis_rules.elementwise, method="asinh asinh_")
def asinh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return ASINH.unary(x, out)


@op(axis_rules.elementwise, method="acosh acosh_")
def acosh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    return ACOSH.unary(x, out)


@op(axis_rules.elementwise, method="atanh atanh_")
def atanh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    return ATANH.unary(x, out)
