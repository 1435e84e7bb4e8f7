"""The VJPs of the scatter operations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import new_tensor
from .axis_gradients import divide_by_count
from .comparison import where
from .product_gradients import scatter_prod_vjp
from .ranges import arange

if TYPE_CHECKING:
    from .._core import Tensor


def scatter_vjp_target(g: Tensor, index: Tensor, axis: int) -> Tensor:
    return g.scatter(axis, index, 0)


def last_writes(index: Tensor, axis: int, size: int) -> tuple[Tensor, Tensor]:
    """Return each index's position along the axis, and that of the last to name the same place."""
    repeats = [each != axis and stride == 0 for each, stride in enumerate(index.strides)]
    index = index[tuple(slice(1) if repeated else slice(None) for repeated in repeats)]
    order = arange(index.shape[axis], device=index.device)
    order = order.reshape(-1, *[1] * (index.ndim - axis - 1)).broadcast_to(index.shape)
    shape = (*index.shape[:axis], size, *index.shape[axis + 1 :])
    last = new_tensor(shape, index.dtype, index.device, False, "scatter")
    return order, last.scatter_(axis, index, order).gather(axis, index)


def scatter_vjp(g: Tensor, index: Tensor, axis: int) -> list[Tensor]:
    """Of the writes to one place, only the last has a gradient."""
    order, last = last_writes(index, axis, g.shape[axis])
    grad_source = where(last == order, g.gather(axis, index), 0)
    g.scatter_(axis, index, 0)
    return [grad_source]


def scatter_add_vjp(g: Tensor, index: Tensor, axis: int) -> list[Tensor]:
    return [g.gather(axis, index)]


def scatter_sum_mean_vjp(
    g: Tensor, index: Tensor, axis: int, reduce: str, include_self: bool
) -> tuple[Tensor, Tensor]:
    if reduce == "mean":
        g = divide_by_count(
            g, index.new_ones(g.shape).scatter_reduce_(axis, index, 1, "sum", include_self)
        )
    return g if include_self else scatter_vjp_target(g, index, axis), g.gather(axis, index)


def scatter_prod_min_max_vjp(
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
        grad_target, grad_source = scatter_prod_vjp(g, own, source, index, axis)
        return grad_target if include_self else scatter_vjp_target(
            grad_target, index, axis
        ), grad_source
    target_ties = (target == out) | target.isnan()
    target_ties = target_ties if include_self else target_ties.scatter(axis, index, False)
    source_ties = (source == out.gather(axis, index)) | source.isnan()
    g = divide_by_count(
        g, target_ties.astype("int64").scatter_reduce_(axis, index, source_ties, "sum")
    )
    return where(target_ties, g, 0), where(source_ties, g.gather(axis, index), 0)
