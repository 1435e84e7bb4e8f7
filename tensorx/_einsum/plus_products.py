"""Products that add their operands, and reduce by the maximum or by logsumexp.

Within this file a, b and c are stacks of matrices, with the indices [i, k], [k, j] and [i, j].
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._dispatch.fill import new_tensor
from .._dispatch.fused import run_kernel
from .._dispatch.matmul import semiring_product
from .._dispatch.reduction import reduce
from .._ops.comparison import where
from .._runtime.graph import is_recording
from .._runtime.rules import differentiable
from .pairing import Pairing

if TYPE_CHECKING:
    from .._tensor import Tensor

_NAME = "einsum"
_LEAST_FOR_TILES = 4096  # sums, below which looking at the operands first does not pay
_LEAST_TOTAL = {4: 2.0**-60, 8: 2.0**-500}  # by item size; beside these, underflow is nothing


def _are_tame(a: Tensor, b: Tensor) -> bool:
    """Whether no sum can be NaN, which the tiles would skip."""
    return bool(a.max().maximum(b.max()) < math.inf)


def _maxima(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind == "f" and a.size * b.shape[2] >= _LEAST_FOR_TILES and _are_tame(a, b):
        return semiring_product(a, b, "max_plus")
    a, b = a[..., None], b[:, None]
    return reduce(_NAME, "max", a, 2, False, a.dtype, a.dtype, functor="add", other=b)


def _weighed(kernel: str, a: Tensor, own: Tensor, passing: Tensor, weights: Tensor) -> Tensor:
    """Run a kernel of _scalar/fused/sums_of_terms.h."""
    out = new_tensor(own.shape, own.dtype, own.device, False, _NAME)
    inputs = (a, own, passing, weights)
    run_kernel(_NAME, kernel, out.dtype, (out,), inputs, (*out.shape, a.shape[2]))
    return out


@differentiable([lambda g, a, b, c: _ties_over_depth(g, a, b, c)])
def _ties_over_rows(weights: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Return at [k, j] the sum of weights[i, j] over the i at which a + b is c."""
    return _weighed("ties_over_rows", a.mT, b, c, weights)


@differentiable([lambda g, a, b, c: _ties_over_rows(g, a, b, c)])
def _ties_over_depth(weights: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Return at [i, j] the sum of weights[k, j] over the k at which a + b is c."""
    return _weighed("ties_over_depth", a, c, b, weights)


def _of_maxima(
    g: Tensor, a: Tensor, b: Tensor, pairing: Pairing, out: Tensor, needs: list[bool]
) -> list[Tensor | None]:
    a, b = pairing.left.fold(a.detach()), pairing.right.fold(b.detach())
    g, c = pairing.result.fold(g), pairing.result.fold(out.detach())
    c = where(c == -math.inf, math.nan, c)  # which no sum reaches
    return [
        pairing.left.unfold(_ties_over_rows(g.mT, b.mT, a.mT, c.mT).mT) if needs[0] else None,
        pairing.right.unfold(_ties_over_rows(g, a, b, c)) if needs[1] else None,
    ]


@differentiable(_of_maxima)
def tropical(a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
    return pairing.result.unfold(_maxima(pairing.left.fold(a), pairing.right.fold(b)))


def _finite(peaks: Tensor) -> Tensor:
    return where(peaks.isfinite(), peaks, 0)


def _factored(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor] | None:
    """Return exp(a), exp(b) and their product, all scaled, and the logarithm of the scale.

    None if an element of the product is so small that underflow may have spoilt it.
    """
    peaks = a.detach().max(2, keepdims=True), b.detach().max(1, keepdims=True)
    if not _are_tame(*peaks):
        return None
    row_peaks, column_peaks = map(_finite, peaks)
    left, right = (a - row_peaks).exp(), (b - column_peaks).exp()
    totals = left @ right
    doubtful = totals < _LEAST_TOTAL[totals.itemsize]
    if doubtful.any() and (doubtful & (_maxima(a.detach(), b.detach()) > -math.inf)).any():
        return None
    return left, right, totals, row_peaks + column_peaks


def _from_peaks(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return the greatest a + b, and the sum of the exponentials of the gaps to it."""
    peaks = _maxima(a, b)
    ones = b.new_ones(()).broadcast_to(b.shape)
    return peaks, _weighed("exponentials_over_depth", a, _above_all(peaks), b, ones)


def _above_all(peaks: Tensor) -> Tensor:
    return where(peaks == -math.inf, 0, peaks)


def _shared_out(g: Tensor, totals: Tensor) -> Tensor:
    empty = totals == 0
    return where(empty, 0, g / where(empty, 1, totals))


def _log_gradients(g: Tensor, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    if factors := _factored(a, b):
        left, right, totals, _ = factors
        weights = _shared_out(g, totals)
        return left * (weights @ right.mT), right * (left.mT @ weights)
    if is_recording():
        peaks = _above_all(_maxima(a.detach(), b.detach()))[:, :, None]
        terms = (a[..., None] + b[:, None] - peaks).exp()
        shares = terms * _shared_out(g, terms.sum(2))[:, :, None]
        return shares.sum(3), shares.sum(1)
    peaks, totals = _from_peaks(a, b)
    c, weights, kernel = _above_all(peaks), _shared_out(g, totals), "exponentials_over_rows"
    return _weighed(kernel, b, a.mT, c.mT, weights.mT).mT, _weighed(kernel, a.mT, b, c, weights)


def _of_logs(g: Tensor, a: Tensor, b: Tensor, pairing: Pairing) -> list[Tensor]:
    left, right = pairing.left, pairing.right
    of_a, of_b = _log_gradients(pairing.result.fold(g), left.fold(a), right.fold(b))
    return [left.unfold(of_a), right.unfold(of_b)]


@differentiable(_of_logs)
def log_einsum(a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
    a, b = pairing.left.fold(a), pairing.right.fold(b)
    if factors := _factored(a, b):
        return pairing.result.unfold(factors[2].log_().add_(factors[3]))
    peaks, totals = _from_peaks(a, b)
    return pairing.result.unfold(totals.log_().add_(peaks))
