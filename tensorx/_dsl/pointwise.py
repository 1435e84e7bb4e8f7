"""Pointwise operations. Each of the three rows broadcasts on its own, from the right."""

from __future__ import annotations

from .terms import Term, TermLike, pointwise


def add(a: TermLike, b: TermLike) -> Term:
    """Return a + b."""
    return pointwise("add", a, b)


def sub(a: TermLike, b: TermLike) -> Term:
    """Return a - b."""
    return pointwise("sub", a, b)


def pointmul(a: TermLike, b: TermLike) -> Term:
    """Return a * b."""
    return pointwise("pointmul", a, b)


def pointdiv(a: TermLike, b: TermLike) -> Term:
    """Return a / b."""
    return pointwise("pointdiv", a, b)


def pointpow(a: TermLike, b: TermLike) -> Term:
    """Return a ** b."""
    return pointwise("pointpow", a, b)


def neg(a: TermLike) -> Term:
    """Return -a."""
    return pointwise("neg", a)


def fma(a: TermLike, b: TermLike, c: TermLike) -> Term:
    """Return a * b + c."""
    return pointwise("fma", a, b, c)


def where(condition: TermLike, a: TermLike, b: TermLike) -> Term:
    """Return a where the condition is not 0, and b elsewhere."""
    return pointwise("where", condition, a, b)


def lt(a: TermLike, b: TermLike) -> Term:
    """Return 1 where a < b, and 0 elsewhere."""
    return pointwise("lt", a, b)


def eq(a: TermLike, b: TermLike) -> Term:
    """Return 1 where a == b, and 0 elsewhere."""
    return pointwise("eq", a, b)


def ne(a: TermLike, b: TermLike) -> Term:
    """Return 1 where a != b, and 0 elsewhere."""
    return pointwise("ne", a, b)


def logical_not(a: TermLike) -> Term:
    """Return 1 where a is 0, and 0 elsewhere."""
    return pointwise("logical_not", a)


def relu(a: TermLike) -> Term:
    """Return the greater of a and 0."""
    return pointwise("relu", a)


def sat01(a: TermLike) -> Term:
    """Return a clipped to [0, 1]."""
    return pointwise("sat01", a)


def exp(a: TermLike) -> Term:
    """Return e ** a."""
    return pointwise("exp", a)


def log(a: TermLike) -> Term:
    """Return the natural logarithm."""
    return pointwise("log", a)


def log2(a: TermLike) -> Term:
    """Return the logarithm to the base 2."""
    return pointwise("log2", a)


def sin(a: TermLike) -> Term:
    """Return the sine."""
    return pointwise("sin", a)


def cos(a: TermLike) -> Term:
    """Return the cosine."""
    return pointwise("cos", a)


def sqrt(a: TermLike) -> Term:
    """Return the square root."""
    return pointwise("sqrt", a)


def recip(a: TermLike) -> Term:
    """Return 1 / a."""
    return pointwise("recip", a)


def recip_sqrt(a: TermLike) -> Term:
    """Return 1 / sqrt(a)."""
    return pointwise("recip_sqrt", a)


def tanh(a: TermLike) -> Term:
    """Return the hyperbolic tangent."""
    return pointwise("tanh", a)


def stop_gradient(a: TermLike) -> Term:
    """Return a, through which no gradient flows."""
    return pointwise("stop_gradient", a)
