"""Piecewise linear interpolation. It is computed in double precision, and rounded once."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ..._core import (
    DType,
    Kernel,
    Level,
    Primitive,
    Tensor,
    are_alike,
    as_tensor,
    convert,
    detached,
    new_tensor,
    operands_together,
    primitive,
    refuse_if,
    take_along,
    unbatched,
)
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..batching_rules import is_batched_at
from ..comparison import where
from ..complexes import view_as_complex
from ..concat import concat, stack
from ..dtypes import astype, real_dtype
from ..searching import searchsorted
from ..sorting import argsort
from .counting import tally
from .operands import BOOL, CODES, FLOAT64, MAX_INTERVALS, as_rows, check_real, floating_dtype
from .selection import blend

if TYPE_CHECKING:
    from ..._core import Operand

_NAME = "interp"
_PLAIN = {type(None), int, float}  # the types of `left` and `right` that the kernel takes
_UNORDERED = f"{_NAME}: xp must not fall, or be NaN; sort xp and fp by xp.argsort()"
_KERNEL = Kernel(
    _NAME,
    outputs=("out", "unordered"),
    inputs=("x", "xp", "fp"),
    records={"dtypes": ("out", "x", "xp", "fp")},
    integers=("rows", "axis", "length", "points", "has_left", "has_right"),
    reals=("left", "right"),
    batch=("rows",),
)


def _doubles(*tensors: Tensor) -> list[Tensor]:
    return [astype(x, FLOAT64, copy=False) for x in tensors]


def _segments(x: Tensor, xp: Tensor, fp: Tensor) -> list[Tensor]:
    """Return the places in xp of the two ends of each element's segment, their xp and their fp."""
    low = searchsorted(xp[1:-1], x, side="right")
    high = (low + 1).clip(None, len(xp) - 1)
    ends = [take_along(table, each, 0, _NAME, True) for table in (xp, fp) for each in (low, high)]
    return [low, high, *ends]


def _composed(x: Tensor, xp: Tensor, fp: Tensor, left: float | None, right: float | None) -> Tensor:
    """What the kernel gives, from other operations."""
    refuse_if(~(xp <= concat([xp[1:], xp[-1:]])), _UNORDERED)
    _, _, x0, x1, y0, y1 = _segments(x, xp, fp)
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    half = where((x1 - x0).isfinite(), x.new_ones(()), 0.5)
    share = (x * half - x0 * half) / (x1 * half - x0 * half)
    careful = blend(y0, y1, share)
    careful = where(x0.isinf() & (x1.isfinite() | (y0 == y1)), y1, careful)
    y = where(y.isfinite() & (slope.abs() >= 2.0**-1022), y, careful)
    y = where(x == xp[-1], fp[-1], where(x == x0, y0, where(x.isnan(), x, y)))
    y = where(x < xp[0], fp[0] if left is None else left, y)
    return where(x > xp[-1], fp[-1] if right is None else right, y)


def _interp_vjp(
    g: Tensor,
    x: Tensor,
    xp: Tensor,
    fp: Tensor,
    left: float | None,
    right: float | None,
    needs: list[bool],
) -> list[Tensor | None]:
    g, x, xp, fp = _doubles(g, x, xp, fp)
    low, high, x0, x1, y0, y1 = _segments(x, xp, fp)
    before, after = x < xp[0], x > xp[-1]
    is_flat = before | after | (x0 == x1)
    width = where(is_flat, 1, x1 - x0)
    share = where(is_flat, x >= xp[-1], where(is_flat, 0, x - x0) / width)

    def to_ends(amounts: Tensor) -> Tensor:
        parts = (amounts * (1 - share), low), (amounts * share, high)
        first, second = (tally(part, places, None, len(xp), _NAME) for part, places in parts)
        return first + second

    of_x = g * where(is_flat, 0, y1 - y0) / width if needs[0] or needs[1] else None
    for value, beyond in ((left, before), (right, after)):
        g = g if value is None else where(beyond, 0, g)
    of_xp = -to_ends(of_x) if needs[1] and of_x is not None else None
    return [of_x if needs[0] else None, of_xp, to_ends(g) if needs[2] else None, None, None, None]


def _batch(
    self: Primitive[..., Tensor], level: Level, x: Tensor, xp: Tensor, fp: Tensor, *rest: Any
) -> Any:
    if is_batched_at(xp, level) or is_batched_at(fp, level):
        return NotImplemented
    examples = unbatched(x, level)
    return self.unrecorded(examples.reshape(examples.size), xp, fp, *rest).reshape(examples.shape)


@primitive(vjp=_interp_vjp, batch=_batch)
def _interp(
    x: Tensor, xp: Tensor, fp: Tensor, left: float | None, right: float | None, dtype: DType
) -> Tensor:
    length, points, device = x.size, xp.size, x.device
    if not length or points > MAX_INTERVALS or not _KERNEL.exists(FLOAT64, device):
        x, xp, fp = _doubles(x, xp, fp)
        return astype(_composed(x, xp, fp, left, right), dtype, copy=False)
    result = new_tensor(length, dtype, device, False, _NAME)
    unordered = new_tensor(1, BOOL, device, False, _NAME)
    axis, out, flag, x, xp, fp = as_rows(result, unordered, x, xp, fp)
    _KERNEL.launch(
        _NAME,
        FLOAT64,
        out=out,
        unordered=flag,
        x=x,
        xp=xp,
        fp=fp,
        dtypes=(CODES[dtype.name], CODES[x.dtype.name], CODES[xp.dtype.name], CODES[fp.dtype.name]),
        rows=1,
        axis=axis,
        length=length,
        points=points,
        has_left=left is not None,
        has_right=right is not None,
        left=0.0 if left is None else left,
        right=0.0 if right is None else right,
    )
    if axis or unordered._traced or unordered:
        refuse_if(unordered, _UNORDERED)
    return result


def _one_number(value: Operand, what: str, dtype: DType, x: Tensor) -> Tensor:
    number = as_tensor(value, _NAME, x.device, precise=True)
    if number.ndim:
        raise ValueError(f"{_NAME}: {what} must be one number, not the shape {number.shape}")
    if dtype.kind != "c":
        check_real(_NAME, what, number)
    return astype(number, dtype, copy=False)


def _one_period(x: Tensor, xp: Tensor, fp: Tensor, period: Operand) -> tuple[Tensor, ...]:
    """Move x and the points into the first period, and repeat a point beyond each end."""
    size = _one_number(period, "period", FLOAT64, x).abs()
    x, xp = _doubles(x, xp)
    refuse_if(~((size > 0) & (size < math.inf)), f"{_NAME}: the period must be finite, and not 0")
    xp = xp % size
    order = argsort(xp)
    xp, fp = xp[order], fp[order]
    return x % size, concat([xp[-1:] - size, xp, xp[:1] + size]), concat([fp[-1:], fp, fp[:1]])


def _of_vector(x: Tensor, xp: Tensor, fp: Tensor, left: Any, right: Any, dtype: DType) -> Tensor:
    if dtype.kind != "c" and type(left) in _PLAIN and type(right) in _PLAIN:
        return _interp(x, xp, fp, left, right, dtype)
    if dtype.kind == "c":
        parts = [_interp(x, xp, part, None, None, real_dtype(dtype)) for part in (fp.real, fp.imag)]
        y = view_as_complex(stack(parts, -1))
    else:
        y = _interp(x, xp, fp, None, None, dtype)
    first, last = _doubles(detached(xp)[:1], detached(xp)[-1:])  # x meets them in double, uncopied
    if left is not None:
        y = where(x < first, _one_number(left, "left", dtype, x), y)
    if right is not None:
        y = where(x > last, _one_number(right, "right", dtype, x), y)
    return y


@op(axis_rules.like(0))
def interp(
    x: Operand,
    xp: Operand,
    fp: Operand,
    left: Operand | None = None,
    right: Operand | None = None,
    period: Operand | None = None,
) -> Tensor:
    """Return the values at x of the straight lines that join the points (xp, fp).

    Args:
        x: Where to evaluate, of any shape.
        xp: A vector that does not fall, unless there is a period.
        fp: The value at each of xp, real or complex.
        left: The result before the first of xp. By default, the first of fp.
        right: The result after the last of xp. By default, the last of fp.
        period: The period of x and xp, as for angles. `left` and `right` are then ignored.

    Example:
        >>> tx.interp(tx.tensor([0.5, 1.5, 9.0]), [0, 1, 2], [0.0, 10.0, 0.0]).tolist()
        [5.0, 5.0, 0.0]
    """
    given: tuple[Any, ...] = (x, xp, fp)
    is_number = type(x) is float
    if isinstance(fp, Tensor) and are_alike(fp, given[is_number:], 3) and fp.dtype.kind == "f":
        (x, xp, fp), dtype = given, fp.dtype
        x = convert(x, FLOAT64, fp.device, None, _NAME) if is_number else x
    else:
        read = operands_together(given, _NAME, numbers=True, precise=True)
        x, xp, fp = (as_tensor(each, _NAME, read[0].device) for each in read)
        check_real(_NAME, "x", x)
        check_real(_NAME, "xp", xp)
        dtype = floating_dtype(_NAME, given, read)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(
            f"{_NAME}: xp and fp must be vectors of one size that is not 0, but have the shapes "
            f"{xp.shape} and {fp.shape}"
        )
    if period is not None:
        (x, xp, fp), left, right = _one_period(x, xp, fp, period), None, None
    if x.ndim == 1:
        return _of_vector(x, xp, fp, left, right, dtype)
    return _of_vector(x.reshape(x.size), xp, fp, left, right, dtype).reshape(x.shape)
