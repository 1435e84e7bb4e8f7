"""What the gradients of reductions are made of."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._runtime.layout import normalize_axes
from .comparison import where

if TYPE_CHECKING:
    from .._tensor import Tensor
    from .annotations import Axes

# The arguments that the dispatch layer records for a reduction. `kept` is the result's shape with
# the axes kept.
REDUCTION = ("x", "other", "name", "axes", "shape", "kept", "divisor")


def with_axes_kept(reduced: Tensor, x: Tensor, axis: Axes) -> Tensor:
    axes = normalize_axes(axis, x.ndim, "backward")
    return reduced.reshape([1 if each in axes else size for each, size in enumerate(x.shape)])


def per_count(g: Tensor, count: Tensor | float) -> Tensor:
    """Return g / count, without rounding the count to a 16-bit float."""
    if g.itemsize > 2:
        return g / count
    return (g.astype("float32") / count).astype(g.dtype)


def shared_among(g: Tensor, ties: Tensor, axis: Axes) -> Tensor:
    """Split the gradient of an extreme evenly between the elements that reach it."""
    return where(ties, per_count(g, ties.sum(axis, keepdims=True).clip(1)), 0)


def product_of_others(x: Tensor, axes: Sequence[int]) -> Tensor:
    """For each element, the product of the rest. It never divides, so zeros need no care."""
    order = [*(axis for axis in range(x.ndim) if axis not in axes), *axes]
    moved = x.permute(order)
    lines = moved.reshape(*moved.shape[: x.ndim - len(axes)], math.prod(x.shape[a] for a in axes))
    before, after = (
        each.cumulative_prod(-1, include_initial=True)[..., :-1] for each in (lines, lines.flip(-1))
    )
    others = (before * after.flip(-1)).reshape(moved.shape)
    return others.permute([order.index(axis) for axis in range(x.ndim)])


def sums_to_end(g: Tensor, axis: int) -> Tensor:
    return g.flip(axis).cumulative_sum(axis).flip(axis)


def running_product_gradient(g: Tensor, x: Tensor, axis: int) -> Tensor:
    """The product before i, times r[i] = g[i] + x[i + 1] * r[i + 1], which is found by doubling."""
    x, totals = x.transpose(axis, 0), g.transpose(axis, 0).copy()
    factors, reach = x[1:], 1
    while reach < len(x):
        totals[:-reach] += factors * totals[reach:].copy()
        factors, reach = factors[:-reach] * factors[reach:], 2 * reach
    return (x.cumulative_prod(0, include_initial=True)[:-1] * totals).transpose(0, axis)
