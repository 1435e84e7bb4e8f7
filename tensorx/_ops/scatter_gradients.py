"""The gradients of reading and writing through indices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._runtime.rules import Rule
from .axis_gradients import per_count
from .comparison import where
from .product_gradients import of_scattered_product
from .ranges import arange

if TYPE_CHECKING:
    from .._tensor import Tensor

Shape = tuple[int, ...]


def _gathered(g: Tensor, index: Tensor, axis: int, shape: Shape) -> Tensor:
    whole = (*g.shape[:axis], shape[axis], *g.shape[axis + 1 :])  # the others may be broadcast
    return g.new_zeros(whole).scatter_reduce_(axis, index.broadcast_to(g.shape), g, "sum")


def _taken(g: Tensor, index: Tensor, axis: int, shape: Shape) -> Tensor:
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    slices, index = g.reshape(before, index.size, after), index.reshape(1, index.size, 1)
    return _gathered(slices, index, 1, (before, shape[axis], after)).reshape(shape)


def _taken_flat(g: Tensor, index: Tensor, shape: Shape) -> Tensor:
    return _taken(g, index, 0, (math.prod(shape),)).reshape(shape)


_READING = ("x", "index", "name", "axis", "shape")
Rule("index", _READING, [_gathered], key="gather")
Rule("index", _READING, [_taken], key="take")
Rule("index", _READING, [_taken_flat], key="take flat")


def of_target(g: Tensor, index: Tensor, axis: int) -> Tensor:
    return g.scatter(axis, index, 0)


def of_source(g: Tensor, index: Tensor, axis: int) -> Tensor:
    """Of the writes to one place, only the last has a gradient."""
    turns = arange(index.shape[axis], device=g.device).reshape(-1, *[1] * (g.ndim - axis - 1))
    last = index.new_zeros(g.shape).scatter_(axis, index, turns.broadcast_to(index.shape))
    return where(last.gather(axis, index) == turns, g.gather(axis, index), 0)


def of_sum(
    g: Tensor, index: Tensor, axis: int, reduce: str, include_self: bool
) -> tuple[Tensor, Tensor]:
    if reduce == "mean":
        g = per_count(
            g, index.new_ones(g.shape).scatter_reduce_(axis, index, 1, "sum", include_self)
        )
    return g if include_self else of_target(g, index, axis), g.gather(axis, index)


def of_selection(
    g: Tensor,
    target: Tensor,
    source: Tensor,
    index: Tensor,
    axis: int,
    reduce: str,
    include_self: bool,
    out: Tensor,
) -> tuple[Tensor, Tensor]:
    source = source.broadcast_to(index.shape)
    if reduce == "prod":
        own = target if include_self else target.scatter(axis, index, 1)
        if g.dtype.kind == "c":
            own, source = own.conj(), source.conj()
        of_own, of_given = of_scattered_product(g, own, source, index, axis)
        return of_own if include_self else of_target(of_own, index, axis), of_given
    holds = (target == out) | target.isnan()
    holds = holds if include_self else holds.scatter(axis, index, False)
    reaches = (source == out.gather(axis, index)) | source.isnan()
    g = per_count(g, holds.astype("int64").scatter_reduce_(axis, index, reaches, "sum"))
    return where(holds, g, 0), where(reaches, g.gather(axis, index), 0)
