"""Circular and hyperbolic functions. Angles are in radians."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._dispatch.elementwise import Elementwise
from .categories import ORDERED

if TYPE_CHECKING:
    from .._tensor import Tensor
    from .annotations import Operand

_SIN = Elementwise("sin", "to_floating")
_COS = Elementwise("cos", "to_floating")
_TAN = Elementwise("tan", "to_floating")
_ASIN = Elementwise("asin", "to_floating")
_ACOS = Elementwise("acos", "to_floating")
_ATAN = Elementwise("atan", "to_floating")
_ATAN2 = Elementwise("atan2", "to_floating", takes=ORDERED)
_SINH = Elementwise("sinh", "to_floating")
_COSH = Elementwise("cosh", "to_floating")
_TANH = Elementwise("tanh", "to_floating")
_ASINH = Elementwise("asinh", "to_floating")
_ACOSH = Elementwise("acosh", "to_floating")
_ATANH = Elementwise("atanh", "to_floating")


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
