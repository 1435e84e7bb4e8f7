"""Derivative rules that many operations share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._core import Elementwise, copied, tracks

if TYPE_CHECKING:
    from .._core import Operand, Tensor


def identity_vjp(g: Tensor) -> Tensor:
    return g


def negative_vjp(g: Tensor) -> Tensor:
    return -g


def zero_vjp(g: Tensor) -> Tensor:
    return g.new_zeros(g.shape)


def backward_kernel(
    name: str, functor: str, second_derivative: Callable[[Tensor], Tensor]
) -> Elementwise:
    """Return the kernel for a * f'(b), the VJP of a real function f, in one pass.

    `second_derivative` is f''.
    """
    backward: Elementwise = Elementwise(
        name,
        "to_floating",
        functor=f"{functor}_backward",
        vjp=[
            lambda g, b: backward.binary(g, b, None),
            lambda g, a, b: g * a * second_derivative(b),
        ],
    )
    return backward


def snapshot(x: Operand, name: str) -> Operand:
    """Return a copy of x if a gradient will read it, so that `h += tanh(h)` stays allowed."""
    return copied(x, x.dtype, True, name) if tracks(x) else x  # type: ignore[arg-type, union-attr]


_DIVISOR_BACKWARD = Elementwise(
    "divide",
    "to_floating",
    functor="divisor_backward",
    vjp=[
        lambda g, b, c: divide_vjp_rhs(g, b, c),
        lambda g, a, c: divide_vjp_rhs(a, g, c),
        lambda g, a, b, c: -2 * g * (divide_vjp_rhs(a, b, c) / c),
    ],
)


def divide_vjp_rhs(g: Tensor, a: Tensor | complex, b: Tensor) -> Tensor:
    """Return -g * a / b**2. For real numbers, nothing overflows or underflows on the way."""
    if g.dtype.kind == "c" or (not isinstance(a, complex | float | int) and a.dtype.kind == "c"):
        return -(g / b) * (a / b)
    return _DIVISOR_BACKWARD.ternary(g, a, b, None)
