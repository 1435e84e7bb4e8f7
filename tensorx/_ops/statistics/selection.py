"""The primitive under medians and quantiles: values at positions in the sorted last axis.

Position 2.5 lies halfway between ranks 2 and 3, which count from 0.
"""

from __future__ import annotations

import math
from typing import Any

from ..._core import (
    DType,
    Kernel,
    Level,
    Primitive,
    Tensor,
    convert,
    detached,
    new_tensor,
    primitive,
    sort_along,
    take_along,
    unbatched,
)
from ..axis_gradients import split_among_ties
from ..batching_rules import is_batched_at
from ..comparison import where
from ..dtypes import astype, computing_dtype
from ..shapes import moveaxis
from .operands import CODES, FLOAT64, INT64

_NAME = "quantile"
_MAX_SELECTED = 16  # by one launch, unless the lines are long: kMaxQuantiles
_SHORT = 128  # for many such lines, more launches beat a sort
_MAX_COMPARED = 4  # the gradient of more quantiles than this also sorts
_LONG = 1 << 16  # kLong: the kernel samples such lines, and does not gather them
_SPARSE = 64  # a sort is faster for more quantiles than one in so many elements
_KERNEL = Kernel(
    "quantiles",
    outputs=("out",),
    inputs=("x", "positions"),
    integers=("outer", "inner", "length", "count", "out_dtype"),
    reals=("position",),
)


def _as_vector(positions: Tensor | float, x: Tensor) -> Tensor:
    if isinstance(positions, Tensor):
        return positions
    return convert([positions], FLOAT64, x.device, None, _NAME)


def _as_lines(x: Tensor) -> Tensor:
    """Return x as (outer, inner, length), with as many lines along `inner` as a view allows."""
    *shape, length = x.shape
    inner, step = 1, 0
    for size, stride in zip(shape[::-1], x.strides[-2::-1], strict=True):
        if inner == 1:
            step = stride
        elif size > 1 and stride != inner * step:
            break
        inner *= size
    lines = x.reshape(-1, inner, length)
    is_interleaved = length >= _LONG and inner >= 8 and 0 < abs(step) < abs(lines.strides[2])
    return lines.contiguous() if is_interleaved else lines


def _by_kernel(x: Tensor, positions: Tensor | float, dtype: DType) -> Tensor:
    vector, position = (positions, 0.0) if isinstance(positions, Tensor) else (None, positions)
    front = () if vector is None else vector.shape
    result = new_tensor(front + x.shape[:-1], dtype, x.device, False, _NAME)
    lines = _as_lines(x)
    outer, inner, length = lines.shape
    out = result.reshape(-1, outer, inner).permute(1, 2, 0)
    if inner < min(outer, 32):  # the lanes run along `inner`
        out, lines, outer, inner = out.swapaxes(0, 1), lines.swapaxes(0, 1), inner, outer
    step = out.shape[2] if length >= _LONG else _MAX_SELECTED
    for first in range(0, out.shape[2], step):
        _KERNEL.launch(
            _NAME,
            x.dtype,
            out=out[..., first:] if first else out,
            x=lines,
            positions=vector[first:] if first and vector is not None else vector,
            outer=outer,
            inner=inner,
            length=length,
            count=min(out.shape[2] - first, step),
            out_dtype=CODES[dtype.name],
            position=position,
        )
    return result


def _by_kernel_in_order(x: Tensor, positions: Tensor, dtype: DType) -> Tensor:
    """The kernel takes many positions in a long line if they rise."""
    rising, order = sort_along(positions, 0, -1, False, True, True, _NAME)
    places = sort_along(order, 0, -1, False, False, True, _NAME)[0]
    return take_along(_by_kernel(x, rising, dtype), places, 0, _NAME, True)


def blend(a: Tensor, b: Tensor, share: Tensor) -> Tensor:
    """Return the point at that share of the way from a to b, as `blend` of statistics.h does."""
    rise = b - a
    near = where(share < 0.5, a + rise * share, b - rise * (1 - share))
    near = where(share == 0.5, (a + b) * 0.5, near)
    far = where((a == b) | (share == 0), a, a * (1 - share) + b * share)
    return where(near.isfinite(), near, far)


def _from_sorted(ordered: Tensor, positions: Tensor, blends: bool) -> Tensor:
    low, high = (
        take_along(ordered, astype(ranks, INT64), -1, _NAME, True)
        for ranks in (positions.floor(), positions.ceil())
    )
    if not blends:
        return low
    values = blend(astype(low, FLOAT64), astype(high, FLOAT64), positions - positions.floor())
    return where(ordered[..., -1:].isnan(), math.nan, values)


def _by_sorting(x: Tensor, positions: Tensor | float, dtype: DType) -> Tensor:
    vector = _as_vector(positions, x)
    ordered = sort_along(x, -1, -1, False, True, False, _NAME)[0]
    result = new_tensor(vector.shape + x.shape[:-1], dtype, x.device, False, _NAME)
    # So many positions at a time that the blend's temporaries stay smaller than x, or small.
    step = x.shape[-1] * max(x.size, 1 << 20) // max(16 * x.size, 1) + 1
    for first in range(0, len(vector), step):
        part = _from_sorted(ordered, vector[first : first + step], dtype.kind == "f")
        result[first : first + step] = moveaxis(part, -1, 0)
    return result if vector is positions else result[0]


def _spread_by_sorting(amounts: Tensor, x: Tensor, ranks: Tensor) -> Tensor:
    """Share each amount among the run of equal elements that has its rank."""
    ordered, order = sort_along(x, -1, -1, False, True, True, _NAME)
    earlier = ordered.roll(1, -1)
    begins = (ordered != earlier) & ~earlier.isnan()
    begins[..., 0] = False
    runs = begins.cumulative_sum(-1)
    chosen = where(ordered[..., -1:].isnan(), runs[..., -1:], runs.take(ranks, -1))
    zeros = amounts.new_zeros(x.shape)
    totals = zeros.scatter_reduce(-1, chosen, moveaxis(amounts, 0, -1), "sum")
    sizes = zeros.scatter_reduce(-1, runs, zeros + 1, "sum")
    return zeros.scatter(-1, order, totals.gather(-1, runs) / sizes.gather(-1, runs))


def _spread(amounts: Tensor, x: Tensor, ranks: Tensor) -> Tensor:
    if not 0 < len(ranks) <= _MAX_COMPARED:
        return _spread_by_sorting(amounts, x, astype(ranks, INT64))
    values, missing = at_positions(x, ranks, x.dtype)[..., None], x.isnan()
    first, *others = (
        split_among_ties(amounts[i][..., None], (x == values[i]) | missing, -1)
        for i in range(len(ranks))
    )
    return sum(others, first)


def _vjp_x(g: Tensor, x: Tensor, positions: Tensor | float) -> Tensor:
    x, vector = detached(x), _as_vector(positions, x)
    g = astype(g if vector is positions else g[None], computing_dtype(g.dtype), copy=False)
    lower = detached(vector).floor()
    if isinstance(positions, float) and positions.is_integer():
        return _spread(g, x, lower)
    share = astype(vector - lower, g.dtype).reshape(len(vector), *[1] * (x.ndim - 1))
    upper = (lower + 1).clip(None, x.shape[-1] - 1)
    return _spread(g * (1 - share), x, lower) + _spread(g * share, x, upper)


def _vjp_positions(g: Tensor, x: Tensor, positions: Tensor) -> Tensor:
    upper = (detached(positions).floor() + 1).clip(None, x.shape[-1] - 1)
    low, high = at_positions(x, (upper - 1).clip(0), FLOAT64), at_positions(x, upper, FLOAT64)
    rise = where(high.isinf() & (high == low), 0, high - low)
    return (g * rise).sum(tuple(range(1, g.ndim)))


def _batch(
    self: Primitive[..., Tensor], level: Level, x: Tensor, positions: Any, dtype: DType
) -> Any:
    if is_batched_at(positions, level):
        return NotImplemented
    found = self.unrecorded(unbatched(x, level), positions, dtype)
    return found.swapaxes(0, 1) if isinstance(positions, Tensor) else found


@primitive(vjp=[_vjp_x, _vjp_positions], batch=_batch)
def at_positions(x: Tensor, positions: Tensor | float, dtype: DType) -> Tensor:
    """A float64 vector of positions gives a first axis. They lie within x's last axis."""
    count = len(positions) if isinstance(positions, Tensor) else 1
    length = x.shape[-1]
    if count and x.size and _KERNEL.exists(x.dtype, x.device):
        if count <= _MAX_SELECTED or (length <= _SHORT and x.size >= 32 * length):
            return _by_kernel(x, positions, dtype)
        if length >= _LONG and count <= min(length // _SPARSE, 1 << 29):  # ranks count in 32 bits
            return _by_kernel_in_order(x, _as_vector(positions, x), dtype)
    return _by_sorting(x, positions, dtype)
