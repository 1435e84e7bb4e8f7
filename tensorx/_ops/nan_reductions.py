"""Reductions that skip NaN. A complex number is skipped if either part is NaN."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import DTYPES, Elementwise, Rule, as_dtype, as_tensor, convert, differentiable, reduce
from .axis_gradients import REDUCTION, shared_among, with_axes_kept
from .comparison import isnan, where
from .dtypes import astype, computing_dtype, double_dtype, real_dtype
from .exponential import sqrt
from .moments import (
    FLOAT64,
    average,
    divide_parts,
    either_correction,
    float_argument,
    spread,
    spread_gradient,
)
from .product_gradients import of_product
from .reductions import extreme, running, total
from .rescaling import rescaling

if TYPE_CHECKING:
    from .._tensor import Tensor
    from .annotations import Axes, Axis, DTypeLike, Operand

_NEUTRAL = {"sum": "nan_to_zero", "prod": "nan_to_one"}
_WITHOUT_NAN = {
    kind: Elementwise(f"nan{kind}", functor=each, grads=[lambda g, x: where(isnan(x), 0, g)])
    for kind, each in _NEUTRAL.items()
}
_OUTDONE = {"max": "nan_to_lowest", "min": "nan_to_highest"}
_BOOL, _INT64 = DTYPES["bool"], DTYPES["int64"]


def _of_sum(g: Tensor, x: Tensor, kept: tuple[int, ...]) -> Tensor:
    return where(isnan(x), 0, g.reshape(kept))


def _of_product(g: Tensor, x: Tensor, axes: tuple[int, ...], kept: tuple[int, ...]) -> Tensor:
    return where(isnan(x), 0, of_product(g, _neutralised(x, "prod"), axes, kept))


def _of_extreme(
    g: Tensor, x: Tensor, out: Tensor, axes: tuple[int, ...], kept: tuple[int, ...]
) -> Tensor:
    return shared_among(g.reshape(kept), x == out.reshape(kept), axes)


Rule("nansum", REDUCTION, [_of_sum], key="sum of nan_to_zero")
Rule("nanprod", REDUCTION, [_of_product], key="prod of nan_to_one")
Rule("nanmean", REDUCTION, [None], key="sum of is_number")
Rule("nanmax", REDUCTION, [_of_extreme], key="max of nan_to_lowest")
Rule("nanmin", REDUCTION, [_of_extreme], key="min of nan_to_highest")


def _neutralised(x: Tensor, reducer: str) -> Tensor:
    return _WITHOUT_NAN[reducer].unary(x, None) if x.dtype.kind in "fc" else x


def _total(reducer: str, x: Operand, axis: Axes, dtype: DTypeLike | None, keepdims: bool) -> Tensor:
    name = f"nan{reducer}"
    x = as_tensor(x, name, precise=dtype is not None)
    if x.dtype.kind == "f" and dtype is None:
        return reduce(name, reducer, x, axis, keepdims, x.dtype, x.dtype, functor=_NEUTRAL[reducer])
    return total(name, reducer, _neutralised(x, reducer), axis, dtype, keepdims)


def nansum(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return `sum`, taking NaN as 0."""
    return _total("sum", x, axis, dtype, keepdims)


def nanprod(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return `prod`, taking NaN as 1."""
    return _total("prod", x, axis, dtype, keepdims)


def _running(scanner: str, x: Operand, axis: Axis | None, dtype: DTypeLike | None) -> Tensor:
    name = f"nancum{scanner}"
    x = _neutralised(as_tensor(x, name, precise=dtype is not None), scanner)
    return running(name, scanner, x.reshape(x.size) if axis is None else x, axis, dtype, False)


def nancumsum(x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the running sums, taking NaN as 0; with no axis, of the flattened elements."""
    return _running("sum", x, axis, dtype)


def nancumprod(
    x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the running products, taking NaN as 1; with no axis, of the flattened elements."""
    return _running("prod", x, axis, dtype)


def _mean_and_count(name: str, x: Tensor, axis: Axes, keepdims: bool) -> tuple[Tensor, Tensor]:
    """Both are in double precision."""
    count = reduce(name, "sum", x, axis, keepdims, x.dtype, FLOAT64, functor="is_number")
    wide = double_dtype(x.dtype)
    if x.dtype.kind == "c":
        mean = reduce(name, "sum", _neutralised(x, "sum"), axis, keepdims, x.dtype, wide)
    else:
        mean = reduce(name, "sum", x, axis, keepdims, x.dtype, wide, functor="nan_to_zero")
    return divide_parts(mean, count), count


def _floating(x: Operand, dtype: DTypeLike | None, name: str) -> Tensor:
    x = as_tensor(x, name, precise=dtype is not None)
    if dtype is None:
        return x
    if as_dtype(dtype, name).kind not in "fc":
        raise TypeError(f"{name}: dtype must be floating, not {as_dtype(dtype, name)}")
    return convert(x, dtype, None, None, name)


def nanmean(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the mean of the elements that are not NaN; NaN if there are none.

    With `dtype`, x is cast to it first.
    """
    x = _floating(x, dtype, "nanmean")
    if x.dtype.kind not in "fc":
        return average("nanmean", x, axis, keepdims)
    return astype(_mean_and_count("nanmean", x, axis, keepdims)[0], x.dtype, copy=False)


def _spread(
    name: str, x: Tensor, axis: Axes, correction: float, ddof: float, keepdims: bool
) -> Tensor:
    correction, root = either_correction(correction, ddof, name), name == "nanstd"
    if x.dtype.kind not in "fc":
        return spread(name, x, axis, correction, keepdims, root)
    correction = float_argument(correction, "correction", name)
    return _spread_of_numbers(x, name, axis, correction, keepdims, root)


def _divisor(count: Tensor, correction: float) -> Tensor:
    return where(count > max(correction, 0), count - correction, math.nan)


def _of_spread(
    g: Tensor, x: Tensor, axis: Axes, correction: float, root: bool, out: Tensor
) -> Tensor:
    x = astype(x, computing_dtype(x.dtype), copy=False)
    if root and (factors := rescaling(out)) is not None:  # the slope ignores the scale
        x = x * with_axes_kept(factors, x, axis)
        out = _spread_of_numbers(x, "backward", axis, correction, False, True)
    x = x - nanmean(x, axis, keepdims=True)
    count = astype((~isnan(x)).sum(axis, keepdims=True), real_dtype(x.dtype))
    divisor, deviations = _divisor(count, correction), _neutralised(x, "sum")
    found = spread_gradient(g, deviations, axis, count, divisor, out if root else None)
    return where(isnan(x), 0, found)


@differentiable([_of_spread])
def _spread_of_numbers(
    x: Tensor, name: str, axis: Axes, correction: float, keepdims: bool, root: bool
) -> Tensor:
    mean, count = _mean_and_count(name, x, axis, True)
    if mean.dtype is x.dtype:  # no bits to spare, so the rounding of a large mean would show
        x = x - mean
        mean, count = _mean_and_count(name, x, axis, True)
    squares = reduce(
        name, "sum", x, axis, keepdims, mean.dtype, FLOAT64, functor="nan_deviation", other=mean
    )
    squares /= _divisor(count.reshape(squares.shape), correction)
    return astype(sqrt(squares, out=squares) if root else squares, real_dtype(x.dtype), copy=False)


def nanvar(
    x: Operand,
    /,
    axis: Axes = None,
    *,
    dtype: DTypeLike | None = None,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """Return `var` of the elements that are not NaN. `ddof` is NumPy's word for `correction`."""
    return _spread("nanvar", _floating(x, dtype, "nanvar"), axis, correction, ddof, keepdims)


def nanstd(
    x: Operand,
    /,
    axis: Axes = None,
    *,
    dtype: DTypeLike | None = None,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """Return `std` of the elements that are not NaN. `ddof` is NumPy's word for `correction`."""
    return _spread("nanstd", _floating(x, dtype, "nanstd"), axis, correction, ddof, keepdims)


def _extreme(name: str, reducer: str, x: Operand, axis: Axes, keepdims: bool) -> Tensor:
    x = as_tensor(x, name)
    if x.dtype.kind != "f":
        return extreme(name, reducer, x, axis, keepdims, None)
    best = reduce(name, reducer, x, axis, keepdims, x.dtype, x.dtype, functor=_OUTDONE[reducer])
    found = reduce(name, "any", x, axis, keepdims, x.dtype, _BOOL, functor="is_number")
    return where(found, best, math.nan)


def nanmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the greatest element that is not NaN; NaN if all are."""
    return _extreme("nanmax", "max", x, axis, keepdims)


def nanmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the least element that is not NaN; NaN if all are."""
    return _extreme("nanmin", "min", x, axis, keepdims)


def _position(reducer: str, x: Operand, axis: Axes, keepdims: bool) -> Tensor:
    name = f"nanarg{reducer}"
    x = as_tensor(x, name)
    if x.dtype.kind != "f":
        return extreme(name, f"arg{reducer}", x, axis, keepdims, _INT64)
    best = _extreme(name, reducer, x, axis, True)
    if isnan(best).any():
        raise ValueError(f"{name}: every element of a slice is NaN")
    # Looking for the value keeps a NaN from tying with an infinity.
    return reduce(name, "argmax", x, axis, keepdims, x.dtype, _INT64, functor="equal", other=best)


def nanargmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the first position of `nanmax`. A slice of only NaN is a ValueError."""
    return _position("max", x, axis, keepdims)


def nanargmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the first position of `nanmin`. A slice of only NaN is a ValueError."""
    return _position("min", x, axis, keepdims)
