"""Reductions that skip NaN. A complex number is skipped if either part is NaN."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core import (
    DTYPES,
    Elementwise,
    Reduce,
    Scan,
    as_dtype,
    as_tensor,
    convert,
    primitive,
    reduce,
    refuse_if,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .axis_gradients import split_among_ties, with_axes_kept
from .comparison import isnan, where
from .dtypes import astype, computing_dtype, double_dtype, real_dtype
from .exponential import sqrt
from .moments import (
    FLOAT64,
    average,
    divide_parts,
    either_correction,
    float_argument,
    var_or_std,
    variance_vjp_from_deviations,
)
from .product_gradients import prod_vjp
from .reductions import (
    ARGMAX,
    ARGMIN,
    CUMPROD,
    CUMSUM,
    MAX,
    MIN,
    PROD,
    SUM,
    cumulative,
    min_or_max,
    sum_or_prod,
)
from .rescaling import rescaling

if TYPE_CHECKING:
    from .._core import Axes, Axis, DTypeLike, Operand, Tensor

_BOOL, _INT64 = DTYPES["bool"], DTYPES["int64"]


def _nansum_vjp(g: Tensor, x: Tensor, kept: tuple[int, ...]) -> Tensor:
    return where(isnan(x), 0, g.reshape(kept))


def _nanprod_vjp(g: Tensor, x: Tensor, axes: tuple[int, ...], kept: tuple[int, ...]) -> Tensor:
    return where(isnan(x), 0, prod_vjp(g, _nan_to_identity(x, _PROD), axes, kept))


def _nan_min_max_vjp(
    g: Tensor, x: Tensor, out: Tensor, axes: tuple[int, ...], kept: tuple[int, ...]
) -> Tensor:
    return split_among_ties(g.reshape(kept), x == out.reshape(kept), axes)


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


_SUM = _fold("sum", SUM, CUMSUM, "nan_to_zero", _nansum_vjp)
_PROD = _fold("prod", PROD, CUMPROD, "nan_to_one", _nanprod_vjp)
_SKIPPING = {
    MAX: Reduce("nanmax", vjp=[_nan_min_max_vjp]),
    MIN: Reduce("nanmin", vjp=[_nan_min_max_vjp]),
}
_COUNT = Reduce("sum", "is_number", vjp=[None])
_SQUARES, _FIRST_EQUAL = Reduce("sum", "nan_deviation"), Reduce("argmax", "equal")


def _nan_to_identity(x: Tensor, fold: _Fold) -> Tensor:
    return fold.replace.unary(x, None) if x.dtype.kind in "fc" else x


def _nan_sum_or_prod(
    fold: _Fold, x: Operand, axis: Axes, dtype: DTypeLike | None, keepdims: bool
) -> Tensor:
    name = f"nan{fold.name}"
    x = as_tensor(x, name, precise=dtype is not None)
    if x.dtype.kind == "f" and dtype is None:
        return reduce(name, fold.skipping, x, axis, keepdims, x.dtype, x.dtype)
    return sum_or_prod(name, fold.plain, _nan_to_identity(x, fold), axis, dtype, keepdims)


@op(axis_rules.reduction, method=True)
def nansum(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return `sum`, taking NaN as 0."""
    return _nan_sum_or_prod(_SUM, x, axis, dtype, keepdims)


@op(axis_rules.reduction)
def nanprod(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return `prod`, taking NaN as 1."""
    return _nan_sum_or_prod(_PROD, x, axis, dtype, keepdims)


def _nan_cumulative(fold: _Fold, x: Operand, axis: Axis | None, dtype: DTypeLike | None) -> Tensor:
    name = f"nancum{fold.name}"
    x = _nan_to_identity(as_tensor(x, name, precise=dtype is not None), fold)
    return cumulative(
        name, fold.running, x.reshape(x.size) if axis is None else x, axis, dtype, False
    )


@op(axis_rules.like(0))
def nancumsum(x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the cumulative sums, taking NaN as 0; with no axis, of the flattened elements."""
    return _nan_cumulative(_SUM, x, axis, dtype)


@op(axis_rules.like(0))
def nancumprod(
    x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return the cumulative products, taking NaN as 1; with no axis, of the flattened elements."""
    return _nan_cumulative(_PROD, x, axis, dtype)


def _mean_and_count(name: str, x: Tensor, axis: Axes, keepdims: bool) -> tuple[Tensor, Tensor]:
    """Both are in double precision."""
    count = reduce(name, _COUNT, x, axis, keepdims, x.dtype, FLOAT64)
    wide = double_dtype(x.dtype)
    if x.dtype.kind == "c":
        mean = reduce(name, SUM, _nan_to_identity(x, _SUM), axis, keepdims, x.dtype, wide)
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


def _nanvar_or_nanstd(
    name: str, x: Tensor, axis: Axes, correction: float, ddof: float, keepdims: bool
) -> Tensor:
    correction, root = either_correction(correction, ddof, name), name == "nanstd"
    if x.dtype.kind not in "fc":
        return var_or_std(name, x, axis, correction, keepdims, root)
    correction = float_argument(correction, "correction", name)
    return _nanvar(x, name, axis, correction, keepdims, root)


def _divisor(count: Tensor, correction: float) -> Tensor:
    return where(count > max(correction, 0), count - correction, math.nan)


def _nanvar_vjp(
    g: Tensor, x: Tensor, axis: Axes, correction: float, root: bool, out: Tensor
) -> Tensor:
    x = astype(x, computing_dtype(x.dtype), copy=False)
    if root and (factors := rescaling(out)) is not None:  # scale-invariant gradient
        x = x * with_axes_kept(factors, x, axis)
        out = _nanvar(x, "backward", axis, correction, False, True)
    x = x - nanmean(x, axis, keepdims=True)
    count = astype((~isnan(x)).sum(axis, keepdims=True), real_dtype(x.dtype))
    divisor, deviations = _divisor(count, correction), _nan_to_identity(x, _SUM)
    found = variance_vjp_from_deviations(g, deviations, axis, count, divisor, out if root else None)
    return where(isnan(x), 0, found)


@primitive(vjp=[_nanvar_vjp])
def _nanvar(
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
    return _nanvar_or_nanstd(
        "nanvar", _floating(x, dtype, "nanvar"), axis, correction, ddof, keepdims
    )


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
    return _nanvar_or_nanstd(
        "nanstd", _floating(x, dtype, "nanstd"), axis, correction, ddof, keepdims
    )


def _nan_min_or_max(name: str, reducer: Reduce, x: Operand, axis: Axes, keepdims: bool) -> Tensor:
    x = as_tensor(x, name)
    if x.dtype.kind != "f":
        return min_or_max(name, reducer, x, axis, keepdims, None)
    return reduce(name, _SKIPPING[reducer], x, axis, keepdims, x.dtype, x.dtype)


@op(axis_rules.reduction)
def nanmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the greatest element that is not NaN; NaN if all are."""
    return _nan_min_or_max("nanmax", MAX, x, axis, keepdims)


@op(axis_rules.reduction)
def nanmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the least element that is not NaN; NaN if all are."""
    return _nan_min_or_max("nanmin", MIN, x, axis, keepdims)


def _nan_arg_reduce(reducer: Reduce, x: Operand, axis: Axes, keepdims: bool) -> Tensor:
    name = f"nanarg{reducer.name}"
    x = as_tensor(x, name)
    if x.dtype.kind != "f":
        return min_or_max(name, ARGMAX if reducer is MAX else ARGMIN, x, axis, keepdims, _INT64)
    best = _nan_min_or_max(name, reducer, x, axis, True)
    refuse_if(isnan(best), f"{name}: every element of a slice is NaN")
    # Looking for the value keeps a NaN from tying with an infinity.
    return reduce(name, _FIRST_EQUAL, x, axis, keepdims, x.dtype, _INT64, other=best)


@op(axis_rules.reduction)
def nanargmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the first position of `nanmax`. A slice of only NaN is a ValueError."""
    return _nan_arg_reduce(MAX, x, axis, keepdims)


@op(axis_rules.reduction)
def nanargmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the first position of `nanmin`. A slice of only NaN is a ValueError."""
    return _nan_arg_reduce(MIN, x, axis, keepdims)
