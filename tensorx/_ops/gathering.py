"""Reading through tensors of indices. Negative ones count from the end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _core
from .._core import (
    DTYPES,
    as_indices,
    as_tensor,
    assigned,
    flat_view,
    new_tensor,
    normalize_axis,
    reshaped,
)
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Axis, Operand, Tensor


@op(axis_rules.taking, method=True)
def take(x: Operand, indices: Operand, /, axis: Axis | None = None) -> Tensor:
    """Return the slices at these positions of an axis; with None, the row-major elements."""
    x = as_tensor(x, "take")
    if axis is None:
        x, indices = flat_view(x, as_indices(indices, x.device, "take"), "take")
        axis = 0
    return _core.take_along(x, as_indices(indices, x.device, "take"), axis, "take")


@op(axis_rules.gathering, method=True)
def take_along_axis(x: Operand, indices: Operand, /, axis: Axis = -1) -> Tensor:
    """Return x[i, indices[i, j, k], k], where j stands for `axis`. The other axes broadcast."""
    name = "take_along_axis"
    x = as_tensor(x, name)
    return _core.gather(x, as_indices(indices, x.device, name), axis, name)


def covered_part(x: Tensor, index: Tensor, axis: int | None, operation: str) -> Tensor:
    """Return the corner of x that has the index's sizes, but for `axis`, which stays whole."""
    sizes = [None if each == axis else size for each, size in enumerate(index.shape)]
    if x.ndim != index.ndim or any(
        (size or 0) > whole for size, whole in zip(sizes, x.shape, strict=True)
    ):
        outside = "" if axis is None else f" outside axis {axis}"
        raise ValueError(
            f"{operation}: indices of the shape {index.shape} do not fit within {x.shape}{outside}"
        )
    return x if x.shape == index.shape else x[tuple(map(slice, sizes))]


@op(axis_rules.gathering, method=True)
def gather(x: Operand, /, axis: Axis, index: Operand) -> Tensor:
    """Return x[i, index[i, j, k], k] in the shape of the index, where j stands for `axis`.

    The index may be smaller than x along the other axes, and does not broadcast.
    """
    x = as_tensor(x, "gather")
    axis, index = normalize_axis(axis, x.ndim, "gather"), as_indices(index, x.device, "gather")
    return _core.gather(covered_part(x, index, axis, "gather"), index, axis, "gather")


def _repeated_positions(counts: Tensor) -> Tensor:
    if counts.size and float(counts.sum(dtype=DTYPES["float64"])) >= 2**60:
        raise ValueError("repeat: the result is too large to address")
    ends = counts.cumulative_sum()
    total = int(ends[-1]) if counts.size else 0
    steps = new_tensor(total + 1, counts.dtype, counts.device, True, "repeat")
    _core.scatter(steps, ends, 0, assigned(1, steps, "repeat"), "add", "repeat")
    return steps[:total].cumulative_sum()


@op(axis_rules.like(0))
def repeat(x: Operand, repeats: Operand, /, axis: Axis | None = None) -> Tensor:
    """Repeat each slice along an axis, or each element if `axis` is None.

    `repeats` is one count for all, or a count for each.
    """
    x = as_tensor(x, "repeat")
    if axis is None:
        x, axis = reshaped(x, x.size, None, "repeat"), 0
    axis = normalize_axis(axis, x.ndim, "repeat")
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if type(repeats) is int:
        least = repeats
    else:
        counts = as_indices(repeats, x.device, "repeat")
        if counts.shape not in ((), (1,), (length,)):
            raise ValueError(f"repeat: expected 1 or {length} counts, not the shape {counts.shape}")
        least = int(counts.min()) if counts.size else 0
        if counts.size != 1 and least >= 0:
            return _core.take_along(x, _repeated_positions(counts), axis, "repeat")
    if least < 0:
        raise ValueError(f"repeat: a count must be 0 or more, not {least}")
    result = new_tensor((*before, length * least, *after), x.dtype, x.device, False, "repeat")
    if result.size:
        # Axes of size 1 are left out, as one more could pass the limit on rank.
        left, right = ([size for size in part if size > 1] for part in ((*before, length), after))
        target = reshaped(result, (*left, least, *right), False, "repeat")
        target[...] = x.reshape((*left, 1, *right))
    else:  # keeps the result connected to x for autograd
        result.view(0)[...] = x.reshape(x.size)[:0]
    return result
