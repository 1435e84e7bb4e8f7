"""Reductions that skip NaN. A complex number is skipped if either part is NaN."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core import (
    DTYPES,
    Elementwise,
    Reduce,
    Scan,
    across_batch,
    as_dtype,
    as_tensor,
    convert,
    primitive,
    reduce,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .axis_gradients import shared_among, with_axes_kept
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
from .reductions import (
    ARGMAX,
    ARGMIN,
    MAX,
    MIN,
    PROD,
    RUNNING_PROD,
    RUNNING_SUM,
    SUM,
    extreme,
    running,
    total,
)
from .rescaling import rescaling

if TYPE_CHECKING:
    from .._core import Axes, Axis, DTypeLike, Operand, Tensor

_BOOL, _INT64 = DTYPES["bool"], DTYPES["int64"]


def _of_sum(g: Tensor, x: Tensor, kept: tuple[int, ...]) -> Tensor:
    return where(isnan(x), 0, g.reshape(kept))


def _of_product(g: Tensor, x: Tensor, axes: tuple[int, ...], kept: tuple[int, ...]) -> Tensor:
    return where(isnan(x), 0, of_product(g, _neutralised(x, _PROD), axes, kept))


def _of_extreme(
    g: Tensor, x: Tensor, out: Tensor, axes: tuple[int, ...], kept: tuple[int, ...]
) -> Tensor:
    return shared_among(g.reshape(kept), x == out.reshape(kept), axes)


class _Fold(NamedTuple):
    """The forms of a sum or a product, and of taking NaN as its identity."""

    name: str
    plain: Reduce
    skipping: Reduce
    running: Scan
    replace: Elementwise


def _fold(name: str, plain: Reduce, running: Scan, functor: str, vjp: Any) -> _Fold:
    replace = Elementwise(f"nan{name}", functor=functor, vjp=[lambda g, x: where(isnan(x), 0, g)])
    return _Fold(name, plain, Reduce(name, functor, vjp=[vjp]), running, replace)


_SUM = _fold("sum", SUM, RUNNING_SUM, "nan_to_zero", _of_sum)
_PROD = _fold("prod", PROD, RUNNING_PROD, "nan_to_one", _of_product)
_SKIPPING = {
    MAX: Reduce("max", "nan_to_lowest", vjp=[_of_extreme]),
    MIN: Reduce("min", "nan_to_highest", vjp=[_of_extreme]),
}
_COUNT, _ANY_NUMBER = Reduce("sum", "is_number", vjp=[None]), Reduce("any", "is_number")
_SQUARES, _FIRST_EQUAL = Reduce("sum", "nan_deviation"), Reduce("argmax", "equal")


def _neutralised(x: Tensor, fold: _Fold) -> Tensor:
    return fold.replace.unary(x, None) if x.dtype.kind in "fc" else x


def _total(fold: _Fold, x: Operand, axis: Axes, dtype: DTypeLike | None, keepdims: bool) -> Tensor:
    name = f"nan{fold.name}"
    x = as_tensor(x, name, precise=dtype is not None)
    if x.dtype.kind == "f" and dtype is None:
        return reduce(name, fold.skipping, x, axis, keepdims, x.dtype, x.dtype)
    return total(name, fold.plain, _neutralised(x, fold), axis, dtype, keepdims)


@op(axis_rules.reduction, method=True)
def nansum(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return `sum`, taking NaN as 0."""
    return _total(_SUM, x, axis, dtype, keepdims)


@op(axis_rules.reduction)
def nanprod(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return `prod`, taking NaN as 1."""
    return _total(_PROD, x, axis, dtype, keepdims)


def _running(fold: _Fold, x: Operand, axis: Axis | None, dtype: DTypeLike | None) -> Tensor:
    name = f"nancum{fold.name}"
    x = _neutralised(as_tensor(x, name, precise=dtype is not None), fold)
    return running(name, fold.running, x.reshape(x.size) if axis is None else x, axis, dtype, False)


@op(axis_rules.like(0))
def nancumsum(x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the running sums, taking NaN as 0; with no axis, of the flattened elements."""
    return _running(_SUM, x, axis, dtype)


@op(axis_rules.like(0))
def nancumprod(
    x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the running products, taking NaN as 1; with no axis, of the flattened elements."""
    return _running(_PROD, x, axis, dtype)


def _mean_and_count(name: str, x: Tensor, axis: Axes, keepdims: bool) -> tuple[Tensor, Tensor]:
    """Both are in double precision."""
    count = reduce(name, _COUNT, x, axis, keepdims, x.dtype, FLOAT64)
    wide = double_dtype(x.dtype)
    if x.dtype.kind == "c":
        mean = reduce(name, SUM, _neutralised(x, _SUM), axis, keepdims, x.dtype, wide)
    else:
        mean = reduce(name, _SUM.skipping, x, axis, keepdims, x.dtype, wide)
    return divide_parts(mean, count), count


def _floating(x: Operand, dtype: DTypeLike | None, name: str) -> Tensor:
    x = as_tensor(x, name, precise=dtype is not None)
    if dtype is None:
        return x
    if as_dtype(dtype, name).kind not in "fc":
        raise TypeError(f"{name}: dtype must be floating, not {as_dtype(dtype, name)}")
    return convert(x, dtype, None, None, name)


@op(axis_rules.reduction, method=True)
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
    divisor, deviations = _divisor(count, correction), _neutralised(x, _SUM)
    found = spread_gradient(g, deviations, axis, count, divisor, out if root else None)
    return where(isnan(x), 0, found)


@primitive(vjp=[_of_spread])
def _spread_of_numbers(
    x: Tensor, name: str, axis: Axes, correction: float, keepdims: bool, root: bool
) -> Tensor:
    mean, count = _mean_and_count(name, x, axis, True)
    if mean.dtype is x.dtype:  # no bits to spare, so the rounding of a large mean would show
        x = x - mean
        mean, count = _mean_and_count(name, x, axis, True)
    squares = reduce(name, _SQUARES, x, axis, keepdims, mean.dtype, FLOAT64, other=mean)
    squares /= _divisor(count.reshape(squares.shape), correction)
    return astype(sqrt(squares, out=squares) if root else squares, real_dtype(x.dtype), copy=False)


@op(axis_rules.reduction)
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


@op(axis_rules.reduction)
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


def _extreme(name: str, reducer: Reduce, x: Operand, axis: Axes, keepdims: bool) -> Tensor:
    x = as_tensor(x, name)
    if x.dtype.kind != "f":
        return extreme(name, reducer, x, axis, keepdims, None)
    best = reduce(name, _SKIPPING[reducer], x, axis, keepdims, x.dtype, x.dtype)
    found = reduce(name, _ANY_NUMBER, x, axis, keepdims, x.dtype, _BOOL)
    return where(found, best, math.nan)


@op(axis_rules.reduction)
def nanmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the greatest element that is not NaN; NaN if all are."""
    return _extreme("nanmax", MAX, x, axis, keepdims)


@op(axis_rules.reduction)
def nanmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the least element that is not NaN; NaN if all are."""
    return _extreme("nanmin", MIN, x, axis, keepdims)


def _position(reducer: Reduce, x: Operand, axis: Axes, keepdims: bool) -> Tensor:
    name = f"nanarg{reducer.name}"
    x = as_tensor(x, name)
    if x.dtype.kind != "f":
        return extreme(name, ARGMAX if reducer is MAX else ARGMIN, x, axis, keepdims, _INT64)
    best = _extreme(name, reducer, x, axis, True)
    if across_batch(isnan(best)).any():
        raise ValueError(f"{name}: every element of a slice is NaN")
    # Looking for the value keeps a NaN from tying with an infinity.
    return reduce(name, _FIRST_EQUAL, x, axis, keepdims, x.dtype, _INT64, other=best)


@op(axis_rules.reduction)
def nanargmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the first position of `nanmax`. A slice of only NaN is a ValueError."""
    return _position(MAX, x, axis, keepdims)


@op(axis_rules.reduction)
def nanargmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the first position of `nanmin`. A slice of only NaN is a ValueError."""
    return _position(MIN, x, axis, keepdims)
