"""The gradients of writing through indices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import new_tensor
from .axis_gradients import per_count
from .comparison import where
from .product_gradients import of_scattered_product
from .ranges import arange

if TYPE_CHECKING:
    from .._core import Tensor


def of_target(g: Tensor, index: Tensor, axis: int) -> Tensor:
    return g.scatter(axis, index, 0)


def last_writes(index: Tensor, axis: int, size: int) -> tuple[Tensor, Tensor]:
    """Return each index's position along the axis, and that of the last to name the same place."""
    repeats = [each != axis and stride == 0 for each, stride in enumerate(index.strides)]
    index = index[tuple(slice(1) if repeated else slice(None) for repeated in repeats)]
    turns = arange(index.shape[axis], device=index.device)
    turns = turns.reshape(-1, *[1] * (index.ndim - axis - 1)).broadcast_to(index.shape)
    shape = (*index.shape[:axis], size, *index.shape[axis + 1 :])
    last = new_tensor(shape, index.dtype, index.device, False, "scatter")
    return turns, last.scatter_(axis, index, turns).gather(axis, index)


def of_write(g: Tensor, index: Tensor, axis: int) -> list[Tensor]:
    """Of the writes to one place, only the last has a gradient."""
    turns, last = last_writes(index, axis, g.shape[axis])
    of_source = where(last == turns, g.gather(axis, index), 0)
    g.scatter_(axis, index, 0)
    return [of_source]


def of_addition(g: Tensor, index: Tensor, axis: int) -> list[Tensor]:
    return [g.gather(axis, index)]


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
