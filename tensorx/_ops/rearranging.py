"""Copies with the elements shifted, repeated or differenced."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._core import (
    as_tensor,
    broadcast_view,
    copied,
    integer_argument,
    join,
    new_tensor,
    normalize_axis,
    normalize_shape,
    operands_together,
    reshaped,
)
from .._runtime.arguments import is_listed
from .._runtime.names import axis_rules
from .._runtime.op import op
from .arithmetic import subtract
from .comparison import not_equal
from .dtypes import astype, common_dtype, double_dtype, operand_like

if TYPE_CHECKING:
    from .._core import Axes, Axis, Operand, Shape, Tensor

_ALL = slice(None)
_AXES_ROLLED_AT_ONCE = 4  # each doubles the number of blocks to copy


def _rolled(x: Tensor, shifts: dict[int, int]) -> Tensor:
    """Each shift lies between 0 and the size of its axis."""
    moves = [[(_ALL, _ALL)]] * x.ndim
    for axis in list(shifts)[:_AXES_ROLLED_AT_ONCE]:
        by = shifts.pop(axis)
        moves[axis] = [(slice(by, None), slice(-by)), (slice(by), slice(-by, None))]
    result = new_tensor(x.shape, x.dtype, x.device, False, "roll")
    for block in itertools.product(*moves):
        target, source = zip(*block, strict=True)
        result[target] = x[source]
    return _rolled(result, shifts) if shifts else result


@op(axis_rules.like(0), method=True)
def roll(x: Operand, /, shift: int | Sequence[int], axis: Axes = None) -> Tensor:
    """Shift elements along axes, wrapping around at the ends.

    With no axis, the elements are shifted in row-major order.
    """
    x = as_tensor(x, "roll")
    if axis is None:
        return roll(x.reshape(x.size), shift, 0).reshape(x.shape)
    amounts, axes = (list(each) if is_listed(each) else [each] for each in (shift, axis))
    if len(amounts) != len(axes) and 1 not in (len(amounts), len(axes)):
        raise ValueError(f"roll: the shifts {shift} and the axes {axis} differ in number")
    shifts: dict[int, int] = {}
    for i in range(len(axes) if len(amounts) == 1 else len(amounts)):
        along = normalize_axis(axes[i % len(axes)], x.ndim, "roll")
        by = amounts[i % len(amounts)]
        by = by if type(by) is int else integer_argument(by, "a shift", "roll")
        shifts[along] = (shifts.get(along, 0) + by) % (x.shape[along] or 1)
    shifts = {along: by for along, by in shifts.items() if by}
    return _rolled(x, shifts) if shifts else copied(x, x.dtype, False, "roll")


@op(axis_rules.like(0), method=True)
def tile(x: Operand, repetitions: Shape, /) -> Tensor:
    """Repeat the whole of x `repetitions` times along each axis, aligned at the last axis."""
    x, counts = as_tensor(x, "tile"), normalize_shape(repetitions, "tile")
    counts = (1,) * (x.ndim - len(counts)) + counts
    axes = list(zip(counts, (1,) * (len(counts) - x.ndim) + x.shape, strict=True))
    result = new_tensor([count * size for count, size in axes], x.dtype, x.device, False, "tile")
    if result.size:
        # Each axis is seen as two, less those of size 1, which could pass the limit on rank.
        halves = [half for count, size in axes for half in ((count, 1), (size, size))]
        target = reshaped(result, [whole for whole, _ in halves if whole > 1], False, "tile")
        target[...] = x.reshape([given for whole, given in halves if whole > 1])
    return result


def _end_piece(piece: Tensor, x: Tensor, axis: int) -> Tensor:
    if piece.ndim:
        return piece
    return broadcast_view(piece, (*x.shape[:axis], 1, *x.shape[axis + 1 :]), "diff")


@op(axis_rules.differencing, method=True)
def diff(
    x: Operand,
    /,
    n: int = 1,
    axis: Axis = -1,
    *,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Tensor:
    """Return the n-th discrete difference, x[i + 1] - x[i], along an axis; for bools, `!=`.

    `prepend` and `append` are joined on first, and may be single numbers.
    """
    x = as_tensor(x, "diff")
    axis, n = normalize_axis(axis, x.ndim, "diff"), integer_argument(n, "n", "diff")
    if n < 0:
        raise ValueError(f"diff: n must be 0 or more, not {n}")
    if prepend is not None or append is not None or n == 0:
        given = [each for each in (prepend, x, append) if each is not None]
        dtype = common_dtype(operands_together(given, "diff"), "diff")
        listed = any(not hasattr(each, "dtype") for each in given)
        if listed and dtype.kind in "fc" and (x.dtype.kind in "iu" or dtype.itemsize == 2):
            # Either the integers or the Python numbers would be rounded before they are subtracted.
            wide = astype(x, double_dtype(dtype))
            return astype(diff(wide, n, axis, prepend=prepend, append=append), dtype, copy=False)
        pieces = [_end_piece(operand_like(each, x, "diff"), x, axis) for each in given]
        x = join(pieces, axis, False, 0, "diff")
    leading = (_ALL,) * axis
    if n >= x.shape[axis] or x.size == 0:
        return copied(x[(*leading, slice(n, None))], x.dtype, False, "diff")
    later, earlier = (*leading, slice(1, None)), (*leading, slice(-1))
    difference = not_equal if x.dtype.kind == "b" else subtract
    for _ in range(n):
        x = difference(x[later], x[earlier])
    return x
