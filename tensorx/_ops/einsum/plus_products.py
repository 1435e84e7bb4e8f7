"""Products that add their operands, and reduce by the maximum or by logsumexp.

Within this file a, b and c are stacks of matrices, with the indices [i, k], [k, j] and [i, j].
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..._core import (
    LINEAR,
    Kernel,
    Reduce,
    across_batch,
    current_trace,
    new_tensor,
    primitive,
    reduce,
    semiring_product,
)
from ..comparison import where
from .pairing import Pairing

if TYPE_CHECKING:
    from ..._core import Tensor

_NAME = "einsum"
_MIN_FOR_TILES = 4096  # sums, below which looking at the operands first does not pay
_MIN_TOTAL = {4: 2.0**-60, 8: 2.0**-500}  # by item size; beside these, underflow is nothing
_MAX_OF_SUMS = Reduce("max", "add")
_TIES_OVER_ROWS, _TIES_OVER_DEPTH, _EXPONENTIALS_OVER_ROWS, _EXPONENTIALS_OVER_DEPTH = (
    Kernel(
        name,
        outputs=("out",),
        inputs=("scalars", "own", "passing", "weights", "scales"),
        integers=("batch", "rows", "columns", "depth"),
        batch=("batch",),
    )
    for name in (
        "ties_over_rows",
        "ties_over_depth",
        "exponentials_over_rows",
        "exponentials_over_depth",
    )
)


def _sums_below_inf(a: Tensor, b: Tensor) -> bool:
    """Whether it is known that no sum is NaN, which the tiles would skip, or inf."""
    if current_trace() is not None:
        return False
    return bool(across_batch(a.max() + b.max() < math.inf).all())


def _max_plus(a: Tensor, b: Tensor) -> Tensor:
    rows, columns = a.shape[1], b.shape[2]
    pays = min(rows, columns) > 1 and a.size * columns >= _MIN_FOR_TILES
    if pays and a.dtype.kind == "f" and _sums_below_inf(a, b):
        return semiring_product(a, b, "max_plus")
    a, b = a[..., None], b[:, None]
    return reduce(_NAME, _MAX_OF_SUMS, a, 2, False, a.dtype, a.dtype, other=b)


def _summed(
    kernel: Kernel,
    scalars: Tensor,
    own: Tensor,
    passing: Tensor,
    weights: Tensor,
    scales: Tensor | None = None,
) -> Tensor:
    """Run a kernel of _backends/scalar/fused/sums_of_terms.h."""
    out = new_tensor(own.shape, own.dtype, own.device, False, _NAME)
    batch, rows, columns = out.shape
    kernel.launch(
        _NAME,
        out.dtype,
        out=out,
        scalars=scalars,
        own=own,
        passing=passing,
        weights=weights,
        scales=scales,
        batch=batch,
        rows=rows,
        columns=columns,
        depth=scalars.shape[2],
    )
    return out


def _ties_vjp(g: Tensor, a: Tensor, b: Tensor, c: Tensor, over_rows: bool) -> Tensor:
    return _ties(g, a, b, c, not over_rows)


@primitive(vjp=[_ties_vjp], jvp=LINEAR)
def _ties(weights: Tensor, a: Tensor, b: Tensor, c: Tensor, over_rows: bool) -> Tensor:
    """Sum weights[i, j] over i, or else weights[k, j] over k, wherever a + b is c."""
    if over_rows:
        return _summed(_TIES_OVER_ROWS, a.mT, b, c, weights)
    return _summed(_TIES_OVER_DEPTH, a, c, b, weights)


def _tropical_vjp(
    g: Tensor, a: Tensor, b: Tensor, pairing: Pairing, out: Tensor, needs: list[bool]
) -> list[Tensor | None]:
    a, b = pairing.left.fold(a.detach()), pairing.right.fold(b.detach())
    g, c = pairing.result.fold(g), pairing.result.fold(out.detach())
    c = where(c == -math.inf, math.nan, c)  # which no sum reaches
    return [
        pairing.left.unfold(_ties(g.mT, b.mT, a.mT, c.mT, True).mT) if needs[0] else None,
        pairing.right.unfold(_ties(g, a, b, c, True)) if needs[1] else None,
    ]


@primitive(vjp=_tropical_vjp)
def tropical(a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
    return pairing.result.unfold(_max_plus(pairing.left.fold(a), pairing.right.fold(b)))


def _finite(maxima: Tensor) -> Tensor:
    return where(maxima.isfinite(), maxima, 0)


def _factored(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor] | None:
    """Return exp(a), exp(b) and their product, all scaled, and the logarithm of the scale.

    None if an element of the product is so small that underflow may have made it inaccurate.
    """
    maxima = a.detach().max(2, keepdims=True), b.detach().max(1, keepdims=True)
    if not _sums_below_inf(*maxima):
        return None
    row_max, column_max = map(_finite, maxima)
    left, right = (a - row_max).exp(), (b - column_max).exp()
    totals = left @ right
    tiny = totals < _MIN_TOTAL[totals.itemsize]
    if across_batch(tiny).any():
        reached = _max_plus(a.detach(), b.detach()) > -math.inf
        if across_batch(tiny & reached).any():
            return None
    return left, right, totals, row_max + column_max


def _exponentials_vjp(
    g: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    x: Tensor | None,
    y: Tensor | None,
    z: Tensor | None,
    out: Tensor,
    needs: list[bool],
) -> list[Tensor | None]:
    """c only keeps the terms in range, and cancels in the end, so it needs no gradient."""
    given = x, y, z
    weights = [g if each is None else each for each in given]
    found: list[Tensor | None] = [None] * len(needs)
    for i in range(3):
        if (i < 2 and needs[i]) or needs[3 + i]:
            others = [None if j == i else each for j, each in enumerate(weights)]
            found[3 + i] = sums = out if given[i] is None else _exponentials(a, b, c, *others)
            found[i] = weights[i] * sums if i < 2 else None
    return [each if needed else None for each, needed in zip(found, needs, strict=True)]


@primitive(vjp=_exponentials_vjp)
def _exponentials(
    a: Tensor, b: Tensor, c: Tensor, x: Tensor | None, y: Tensor | None, z: Tensor | None
) -> Tensor:
    """Return sums of exp(a + b - c) times x[i, k], y[k, j] and z[i, j].

    One of those three is None, and the result has its indices.
    """
    if x is None:
        assert y is not None and z is not None
        return _summed(_EXPONENTIALS_OVER_ROWS, b, a.mT, c.mT, z.mT, y).mT
    if y is None:
        assert z is not None
        return _summed(_EXPONENTIALS_OVER_ROWS, a.mT, b, c, z, x.mT)
    return _summed(_EXPONENTIALS_OVER_DEPTH, a, c, b, y, x)


def _ones(like: Tensor) -> Tensor:
    return like.new_ones(()).broadcast_to(like.shape)


def _max_and_sum_exp(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Return m = max(a + b), or 0 where that is -inf, and the sum of exp(a + b - m)."""
    maxima = _max_plus(a.detach(), b.detach())
    maxima = where(maxima == -math.inf, 0, maxima)
    return maxima, _exponentials(a, b, maxima, _ones(a), _ones(b), None)


def divide_or_zero(g: Tensor, totals: Tensor) -> Tensor:
    """Return g / totals, and 0 where the total is 0."""
    empty = totals == 0
    return where(empty, 0, g / where(empty, 1, totals))


def _log_einsum_vjp(
    g: Tensor, a: Tensor, b: Tensor, pairing: Pairing, needs: list[bool]
) -> list[Tensor | None]:
    g, a, b = pairing.result.fold(g), pairing.left.fold(a), pairing.right.fold(b)
    if factors := _factored(a, b):
        left, right, totals, _ = factors
        weights = divide_or_zero(g, totals)
        grad_a = left * (weights @ right.mT) if needs[0] else None
        grad_b = right * (left.mT @ weights) if needs[1] else None
    else:
        maxima, totals = _max_and_sum_exp(a, b)
        weights = divide_or_zero(g, totals)
        grad_a = _exponentials(a, b, maxima, None, _ones(b), weights) if needs[0] else None
        grad_b = _exponentials(a, b, maxima, _ones(a), None, weights) if needs[1] else None
    return [
        None if grad_a is None else pairing.left.unfold(grad_a),
        None if grad_b is None else pairing.right.unfold(grad_b),
    ]


@primitive(vjp=_log_einsum_vjp)
def log_einsum(a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
    a, b = pairing.left.fold(a), pairing.right.fold(b)
    if factors := _factored(a, b):
        return pairing.result.unfold(factors[2].log_().add_(factors[3]))
    maxima, totals = _max_and_sum_exp(a, b)
    return pairing.result.unfold(totals.log_().add_(maxima))
