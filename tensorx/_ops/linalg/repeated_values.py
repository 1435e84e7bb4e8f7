"""The terms of a gradient that divide by the gap between two eigenvalues or singular values.

The vectors of a repeated value are fixed only up to a rotation. A loss that has a gradient there
does not change under that rotation, so its term is 0 / 0, or rounding error over rounding error.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..._core import across_batch, primitive, tracks
from ..comparison import maximum, where
from ..creation import eye
from ..dtypes import finfo
from .parts import in_pairs

if TYPE_CHECKING:
    from ..._core import Tensor


def _noise_in(values: Tensor) -> float:
    """Return the relative error to expect of a factorisation with these values."""
    return 16 * math.sqrt(values.shape[-1]) * finfo(values).eps


def _is_negligible(x: Tensor, values: Tensor) -> Tensor:
    """Return where the matrices x are rounding error beside the greatest of the values."""
    greatest = values.detach().abs().max(-1)[..., None, None]
    return x.detach().abs() <= greatest * _noise_in(values)


def is_tied(values: Tensor) -> Tensor:
    """Return which values equal another but for rounding."""
    first, second = in_pairs(values.detach())
    return _is_negligible(second - first, values).sum(-1) > 1 if values.size else values != 0


def _lengths(grad_vectors: list[Tensor]) -> Tensor:
    first, *rest = (each.detach().norm(2, -2) for each in grad_vectors)
    return sum(rest, first)


def divide_by_sums(
    numerators: Tensor, values: Tensor, grad_values: Tensor, grad_vectors: list[Tensor], pairs: bool
) -> Tensor:
    """Return numerators[i, j] / values[j], or with `pairs` over values[i] + values[j].

    A singular value of 0 is tied with its own negative, and with the rest of a null space. Its
    term is 0 if the loss uses neither the value nor the choice of its vectors.
    """
    first, second = in_pairs(values)
    divisors, null = first + second if pairs else second, _is_negligible(second, values)
    if not across_batch(null).any():
        return numerators / divisors
    null = null & _is_negligible(grad_values[..., None, :], grad_values)
    floor = _lengths(grad_vectors)[..., None, :] * _noise_in(values)
    if pairs:
        null, floor = null & null.mT, floor + floor.mT
        if numerators.dtype.kind != "c":  # whose diagonal is always 0
            null = null | eye(values.shape[-1], dtype="bool", device=values.device)
    idle = null & (numerators.detach().abs() <= floor)
    return where(idle, 0, numerators / where(idle, 1, divisors))


def divide_by_gaps(
    numerators: Tensor,
    values: Tensor,
    grad_values: Tensor | None,
    projected: Tensor,
    grad_vectors: list[Tensor],
    other_terms: Tensor | None = None,
    orthogonal: bool = True,
) -> Tensor:
    """Return numerators[i, j] / (values[j] - values[i]), and its limit where that is 0 / 0.

    `projected` is the gradient of the vectors in their own basis. Where the gradients do not settle
    the limit it is NaN, unless the quotient's error is small beside the rest of the gradient,
    which includes `other_terms`.
    """
    if values.shape[-1] < 2 or not values.size:
        return numerators
    first, second = in_pairs(values)
    gaps = second - first
    tied = _is_negligible(gaps, values)
    if int(across_batch(tied).sum()) * values.shape[-1] == across_batch(tied).size:
        # Only the diagonal is tied, which the caller replaces.
        return numerators / where(tied, 1, gaps)
    diagonal = eye(values.shape[-1], dtype="bool", device=values.device)
    tied, gaps = tied & ~diagonal, where(diagonal, 1, gaps)
    size, noise = maximum(*in_pairs(_lengths(grad_vectors))), _noise_in(values)
    if grad_values is not None and not orthogonal:
        # In V f(values) inv(V), terms of about this size cancel before they reach the rule.
        cancelled = maximum(*in_pairs((grad_values.detach() * values.detach()).abs()))
        size = where(size == 0, 0, maximum(size, cancelled))
    tied = tied & (numerators.detach().abs() <= size * noise)

    rest = where(tied | diagonal, 0, numerators.detach() / gaps.detach()).norm(2, (-2, -1), True)
    if other_terms is not None:
        rest = rest + other_terms.detach().norm(2, (-2, -1), True)
    settled = tied
    limits: Tensor | float = 0
    if grad_values is not None:
        rest = rest + grad_values.detach().norm(2, -1)[..., None, None]
        settled, limits = _limits(tied, grad_values.detach(), projected, where(size == 0, 1, size))
    # A numerator's error is about eps * size / sqrt(n). Here that costs half of the digits.
    lost = tied & (size * math.sqrt(finfo(values).eps / values.shape[-1]) > rest * gaps.abs())
    unknown = lost & ((projected != 0) | (projected.mT != 0)) if orthogonal else lost
    found = where(settled, limits, numerators / where(settled, 1, where(unknown, math.nan, gaps)))
    if grad_values is not None and tracks(values) and across_batch(lost).any():
        # A limit of 0 may have a non-zero derivative.
        found = found + _zero_without_derivative(values, lost)
    return found


def without_second_derivative(inner: Tensor, values: Tensor, grad_values: Tensor) -> Tensor:
    """Return `inner`, the gradient in the basis of `eig`, with an error for what is not known.

    Its derivative between tied values is the gap between their gradients over their own gap.
    With vectors that are not orthogonal, nothing shows the limit of that.
    """
    if not tracks(grad_values) or not values.size:
        return inner
    (w_i, w_j), (g_i, g_j) = in_pairs(values.detach()), in_pairs(grad_values.detach())
    lost = _is_negligible(w_j - w_i, values) & ((g_j - g_i).abs() < g_i.abs() * _noise_in(values))
    lost = lost & ~eye(values.shape[-1], dtype="bool", device=values.device)
    return inner + _zero_without_derivative(values, lost) if across_batch(lost).any() else inner


def _limits(
    tied: Tensor, grad_values: Tensor, projected: Tensor, size: Tensor
) -> tuple[Tensor, Tensor | float]:
    """Return where the limit is known when the loss uses the values too, and what it is.

    It is 0 if the loss is a sum of a function of the values and one of the vectors. If it reads
    V f(values) V^H instead, it is the same multiple of `projected` as the values' gradients are of
    the diagonal of that. The two are told apart by whether both gradients give one multiple.
    """
    noise, fixed = _noise_in(grad_values), projected.detach() / size
    g_i, g_j = in_pairs(grad_values)
    alike, unused = _is_negligible(g_i - g_j, grad_values), _is_negligible(g_i, grad_values)
    if grad_values.dtype.kind == "c":  # with vectors that are not orthogonal, no multiple shows
        empty = (fixed == 0).all(-2)
        return tied & alike & (unused | (empty[..., None] & empty[..., None, :])), 0
    t_i, t_j = (each / size for each in in_pairs(projected.detach().diagonal().real))
    differ, squares = (t_i - t_j).abs() > noise**0.5, t_i * t_i + t_j * t_j
    one_multiple = (g_i * t_j - g_j * t_i).abs() <= noise**0.5 * (
        (g_i.abs() + g_j.abs()) * squares.sqrt()
    )
    # A pair that shows neither follows the other pairs of the same repeated value.
    shows_multiple, shows_zero = (
        (tied & differ & each).any(-1, keepdims=True) & ~(tied & ~each).any(-1, keepdims=True)
        for each in (one_multiple, alike)
    )
    differ = differ | shows_zero | (shows_multiple & (squares > noise * noise))
    multiple = tied & differ & one_multiple & ~(alike & unused) & ~shows_zero
    zero = tied & alike & (differ | (fixed.abs() <= noise) | (unused & (squares > noise)))
    if not across_batch(multiple).any():
        return zero, 0
    factor = where(multiple, (g_i * t_i + g_j * t_j) / squares, 0)
    return zero | multiple, _first_order_only(factor / size * projected)


_NO_SECOND = (
    "backward: this use of eigenvalues, singular values or their vectors has no second derivative "
    "at repeated values"
)


def _no_derivative(_: Tensor) -> Tensor:
    raise RuntimeError(_NO_SECOND)


@primitive(vjp=[_no_derivative])
def _first_order_only(x: Tensor) -> Tensor:
    return x.copy()


def _refuse_if_read(g: Tensor, values: Tensor, lost: Tensor) -> None:
    sizes = g.detach().abs()
    if across_batch(lost & (sizes > sizes.max((-2, -1), keepdims=True) * _noise_in(values))).any():
        raise RuntimeError(_NO_SECOND)


@primitive(vjp=[_refuse_if_read])
def _zero_without_derivative(values: Tensor, lost: Tensor) -> Tensor:
    """Return zeros, whose `lost` elements cannot be differentiated by the values' matrix."""
    return values.new_zeros(lost.shape)
