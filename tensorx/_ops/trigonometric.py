"""Circular and hyperbolic functions. Angles are in radians."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._dispatch.elementwise import Elementwise
from .categories import ORDERED
from .comparison import where
from .exponential import hypot

if TYPE_CHECKING:
    from .._tensor import Tensor
    from .annotations import Operand


def _over_squares(a: Tensor, b: Tensor) -> Tensor:
    """a / (a**2 + b**2) without overflow, and 0 at the origin."""
    radius = hypot(a, b)
    radius = where(radius == 0, 1, radius)
    return a / radius / radius


_SIN = Elementwise("sin", "to_floating", grads=[lambda g, x: g * cos(x)])
_COS = Elementwise("cos", "to_floating", grads=[lambda g, x: -g * sin(x)])
_TAN = Elementwise("tan", "to_floating", grads=[lambda g, out: g * (1 + out * out)])
_ASIN = Elementwise("asin", "to_floating", grads=[lambda g, x: g * ((1 - x) * (1 + x)).rsqrt()])
_ACOS = Elementwise("acos", "to_floating", grads=[lambda g, x: -g * ((1 - x) * (1 + x)).rsqrt()])
_ATAN = Elementwise("atan", "to_floating", grads=[lambda g, x: g / (1 + x * x)])
_ATAN2 = Elementwise(
    "atan2",
    "to_floating",
    takes=ORDERED,
    grads=[lambda g, a, b: g * _over_squares(b, a), lambda g, a, b: -g * _over_squares(a, b)],
)
_SINH = Elementwise("sinh", "to_floating", grads=[lambda g, x: g * cosh(x)])
_COSH = Elementwise("cosh", "to_floating", grads=[lambda g, x: g * sinh(x)])
_TANH = Elementwise("tanh", "to_floating", grads=[lambda g, out: g * (1 - out * out)])
_ASINH = Elementwise(
    "asinh",
    "to_floating",
    grads=[lambda g, x: g * (1 + x * x).rsqrt() if x.dtype.kind == "c" else g / hypot(x, 1)],
)
_ACOSH = Elementwise(
    "acosh", "to_floating", grads=[lambda g, x: g * (x - 1).rsqrt() * (x + 1).rsqrt()]
)
_ATANH = Elementwise("atanh", "to_floating", grads=[lambda g, x: g / ((1 - x) * (1 + x))])


def sin(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the sine."""
    return _SIN.unary(x, out)


def cos(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the cosine."""
    return _COS.unary(x, out)


def tan(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the tangent."""
    return _TAN.unary(x, out)


def asin(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse sine."""
    return _ASIN.unary(x, out)


def acos(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse cosine."""
    return _ACOS.unary(x, out)


def atan(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse tangent."""
    return _ATAN.unary(x, out)


def atan2(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the angle of the point (x2, x1), from -pi to pi."""
    return _ATAN2.binary(x1, x2, out)


def sinh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic sine."""
    return _SINH.unary(x, out)


def cosh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic cosine."""
    return _COSH.unary(x, out)


def tanh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the hyperbolic tangent."""
    return _TANH.unary(x, out)


def asinh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic sine."""
    return _ASINH.unary(x, out)


def acosh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic cosine."""
    return _ACOSH.unary(x, out)


def atanh(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse hyperbolic tangent."""
    return _ATANH.unary(x, out)
