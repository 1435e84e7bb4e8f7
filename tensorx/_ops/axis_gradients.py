"""Helpers for the VJPs of reductions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import normalize_axes
from .comparison import where

if TYPE_CHECKING:
    from .._core import Axes, Tensor


def with_axes_kept(reduced: Tensor, x: Tensor, axis: Axes) -> Tensor:
    axes = normalize_axes(axis, x.ndim, "backward")
    return reduced.reshape([1 if each in axes else size for each, size in enumerate(x.shape)])


def divide_by_count(g: Tensor, count: Tensor | float) -> Tensor:
    """Return g / count, without rounding the count to a 16-bit float."""
    if g.itemsize > 2:
        return g / count
    return (g.astype("float32") / count).astype(g.dtype)


def split_among_ties(g: Tensor, ties: Tensor, axis: Axes) -> Tensor:
    """Split the gradient of a max or min evenly between the tied elements."""
    return where(ties, divide_by_count(g, ties.sum(axis, keepdims=True).clip(1)), 0)


def reverse_cumsum(g: Tensor, axis: int) -> Tensor:
    return g.flip(axis).cumulative_sum(axis).flip(axis)
