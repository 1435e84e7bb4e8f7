"""The gradients that many operations share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._core import Elementwise, copied, tracks

if TYPE_CHECKING:
    from .._core import Operand, Tensor


def passed(g: Tensor) -> Tensor:
    return g


def negated(g: Tensor) -> Tensor:
    return -g


def flat(g: Tensor) -> Tensor:
    return g.new_zeros(g.shape)


def backward_kernel(name: str, functor: str, curvature: Callable[[Tensor], Tensor]) -> Elementwise:
    """Return the gradient a times a real function's slope at b, in one pass.

    `curvature` is the function's second derivative.
    """
    backward: Elementwise = Elementwise(
        name,
        "to_floating",
        functor=f"{functor}_backward",
        vjp=[lambda g, b: backward.binary(g, b, None), lambda g, a, b: g * a * curvature(b)],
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
        lambda g, b, c: of_divisor(g, b, c),
        lambda g, a, c: of_divisor(a, g, c),
        lambda g, a, b, c: -2 * g * (of_divisor(a, b, c) / c),
    ],
)


def of_divisor(g: Tensor, a: Tensor | complex, b: Tensor) -> Tensor:
    """Return -g * a / b**2. For real numbers, nothing overflows or underflows on the way."""
    if g.dtype.kind == "c" or (not isinstance(a, complex | float | int) and a.dtype.kind == "c"):
        return -(g / b) * (a / b)
    return _DIVISOR_BACKWARD.ternary(g, a, b, None)
