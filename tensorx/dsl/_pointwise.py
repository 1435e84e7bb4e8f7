"""Pointwise operations. Each of the three rows broadcasts on its own, from the right."""

from __future__ import annotations

from typing import Unpack

from ._arguments import OperationOptions
from ._terms import Term, TermLike, pointwise


def add(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a + b."""
    return pointwise("add", a, b, options=options)


def sub(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a - b."""
    return pointwise("sub", a, b, options=options)


def pointmul(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a * b."""
    return pointwise("pointmul", a, b, options=options)


def pointdiv(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a / b."""
    return pointwise("pointdiv", a, b, options=options)


def pointpow(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a ** b."""
    return pointwise("pointpow", a, b, options=options)


def neg(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return -a."""
    return pointwise("neg", a, options=options)


def fma(a: TermLike, b: TermLike, c: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a * b + c."""
    return pointwise("fma", a, b, c, options=options)


def where(
    condition: TermLike, a: TermLike, b: TermLike, **options: Unpack[OperationOptions]
) -> Term:
    """Return a where the condition is not 0, and b elsewhere."""
    return pointwise("where", condition, a, b, options=options)


def lt(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return 1 where a < b, and 0 elsewhere."""
    return pointwise("lt", a, b, options=options)


def eq(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return 1 where a == b, and 0 elsewhere."""
    return pointwise("eq", a, b, options=options)


def ne(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return 1 where a != b, and 0 elsewhere."""
    return pointwise("ne", a, b, options=options)


def logical_not(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return 1 where a is 0, and 0 elsewhere."""
    return pointwise("logical_not", a, options=options)


def relu(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return the greater of a and 0."""
    return pointwise("relu", a, options=options)


def sat01(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a clipped to [0, 1]."""
    return pointwise("sat01", a, options=options)


def exp(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return e ** a."""
    return pointwise("exp", a, options=options)


def log(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return the natural logarithm."""
    return pointwise("log", a, options=options)


def log2(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return the logarithm to the base 2."""
    return pointwise("log2", a, options=options)


def sin(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return the sine."""
    return pointwise("sin", a, options=options)


def cos(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return the cosine."""
    return pointwise("cos", a, options=options)


def sqrt(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return the square root."""
    return pointwise("sqrt", a, options=options)


def recip(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return 1 / a."""
    return pointwise("recip", a, options=options)


def recip_sqrt(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return 1 / sqrt(a)."""
    return pointwise("recip_sqrt", a, options=options)


def tanh(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return the hyperbolic tangent."""
    return pointwise("tanh", a, options=options)


def stop_gradient(a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a, through which no gradient flows."""
    return pointwise("stop_gradient", a, options=options)
