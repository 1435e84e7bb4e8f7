"""The matrix exponential, by scaling and squaring of a Taylor polynomial, which needs no solve."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..._core import current_trace, primitive
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..batching_rules import batch_as_leading_axis
from ..comparison import maximum, minimum, where
from ..concat import concat
from ..creation import zeros_like
from ..dtypes import finfo
from ..library import at_replay
from ..triangles import as_matrices
from .dispatch import rounded, widened
from .parts import adjoint

if TYPE_CHECKING:
    from ..._core import Operand, Tensor

# Up to this norm, these degrees have a backward error under the rounding of a float of that many
# bits (Al-Mohy and Higham, 2011). Each four degrees cost one product.
_RADIUS, _DEGREES = 1.4, {32: 12, 64: 20}


def _powers(x: Tensor) -> list[Tensor]:
    square = x @ x
    return [x, square, square @ x, square @ square]


def _log_norms(x: Tensor) -> Tensor:
    """Return log2 of the 1-norms. The mean cannot overflow."""
    return x.abs().mean(-2).max(-1).log2() + math.log2(x.shape[-1])


def _less_identity(powers: list[Tensor]) -> Tensor:
    """Return the polynomial without its constant term, by Horner's rule in the fourth power."""
    degree = _DEGREES[finfo(powers[0]).bits]
    total = powers[3] * (1 / math.factorial(degree))
    for term in range(degree - 1, 0, -1):
        if term % 4 == 0:
            total = total @ powers[3]
        total.add_(powers[(term - 1) % 4], alpha=1 / math.factorial(term))
    return total


def _squared(rest: Tensor, ones: Tensor) -> tuple[Tensor, Tensor]:
    """Square diag(ones) + rest. An element stays apart from its 1 while it is near that.

    So a slow mode beside a fast one is not rounded away, and one that decays keeps its digits.
    """
    diagonal = rest.diagonal()
    moved = where((diagonal + ones).abs() < 0.5, ones, 0)
    diagonal += moved
    ones = ones - moved
    return (rest @ rest).add_(rest * (ones[..., None] + ones[..., None, :])), ones


def _derivative(x: Tensor, direction: Tensor) -> Tensor:
    """The exponential of [[x, direction], [0, x]] has the derivative in its corner."""
    if not x.size:
        return direction
    size = direction.detach().abs().max((-2, -1), keepdims=True)
    size = where((size > 0) & size.isfinite(), size, 1)  # so that it causes few squarings
    whole = concat([concat([x, direction / size], -1), concat([zeros_like(x), x], -1)], -2)
    return _exponential(whole)[..., : x.shape[-1], x.shape[-1] :] * size


@primitive(
    vjp=[lambda g, x: _derivative(adjoint(x), g)],
    jvp=[lambda t, x: _derivative(x, t)],
    batch=batch_as_leading_axis,
)
def _exponential(x: Tensor) -> Tensor:
    if not x.size:
        return x.copy()
    if current_trace() is not None:  # the number of squarings depends on the values
        return at_replay(lambda given: [_exponential(given)], [x])[0]
    # The norms of the powers can be far below the powers of the norm.
    powers = _powers(x)
    own, third, fourth = (_log_norms(powers[i - 1]) / i for i in (1, 3, 4))
    bound = maximum(third, fourth)
    steps = (where(bound < math.inf, minimum(bound, own), own) - math.log2(_RADIUS)).ceil()
    steps = where(steps.isfinite(), steps, 0).clip(0)
    most = int(steps.max())
    if most:
        powers.clear()
        powers = _powers(x * (-steps).exp2()[..., None, None])
    rest = _less_identity(powers)
    powers.clear()
    ones, least = steps.new_ones(x.shape[:-1]), int(steps.min())
    for step in range(most):
        following, ones = _squared(rest, ones)
        rest = following if step < least else where(steps[..., None, None] > step, following, rest)
    rest.diagonal().add_(ones)
    return rest


@op(axis_rules.like(0), module="linalg")
def matrix_exp(x: Operand, /) -> Tensor:
    """Return the matrix exponential, I + x + x @ x / 2! + ...

    Args:
        x: Square matrices.

    Example:
        >>> tx.linalg.matrix_exp([[0.0, 2.0], [0.0, 0.0]]).tolist()
        [[1.0, 2.0], [0.0, 1.0]]
    """
    x = as_matrices(x, "matrix_exp", True)
    return rounded(_exponential(widened(x)), x.dtype)
