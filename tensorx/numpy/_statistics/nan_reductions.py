"""The reductions that skip NaN. Those that sort are in `quantiles.py`."""

from __future__ import annotations

import math
import warnings
from typing import Any

import tensorx as tx

from ..._core import Tensor, numpy_can_take
from .._arguments.operands import cast, store
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import ABSENT, Function, implements, require
from . import moments as _moments
from .moments import lost_degrees, moment_dtype, variance_about
from .reductions import extreme, locating, reduced, running, selection, totalling

ALL_NAN = "All-NaN slice encountered"


def _warning_of_nan(find: Function) -> Function:
    def checked(*arguments: Any, **options: Any) -> Any:
        result = find(*arguments, **options)
        is_known = result.dtype.kind == "f" and numpy_can_take(result)
        if is_known and (result.isnan().any() if result.ndim else math.isnan(result)):
            warnings.warn(ALL_NAN, RuntimeWarning, stacklevel=2)
        return result

    return checked


def _greater(a: Tensor, b: Tensor) -> Tensor:
    return tx.where((a < b) | a.isnan(), b, a)


def _lesser(a: Tensor, b: Tensor) -> Tensor:
    return tx.where((a > b) | a.isnan(), b, a)


def _position_of(locate: Function, find: Function, worst: float) -> Function:
    def position(x: Tensor, axis: Any, keepdims: bool) -> Any:
        found = locate(x, axis, keepdims=keepdims)
        if x.dtype.kind != "f":
            return found
        return found * (find(x, axis, keepdims=keepdims) != worst)  # with which NumPy's NaN ties

    return position


implements("nansum", checks=True)(totalling(tx.nansum, tx.add, 0))
implements("nanprod", checks=True)(totalling(tx.nanprod, tx.multiply, 1))
implements("nancumsum", checks=True)(running(tx.nancumsum))
implements("nancumprod", checks=True)(running(tx.nancumprod))
implements("nanmax")(_warning_of_nan(extreme(tx.nanmax, _greater)))
implements("nanmin")(_warning_of_nan(extreme(tx.nanmin, _lesser)))
implements("nanargmax")(locating(_position_of(tx.nanargmax, tx.nanmax, -math.inf)))
implements("nanargmin")(locating(_position_of(tx.nanargmin, tx.nanmin, math.inf)))


def _without_unselected(x: Tensor, where: Any) -> Tensor:
    return x if where is True else tx.where(selection(where, x), x, math.nan)


def _warn_of_short(
    result: Tensor, x: Tensor, axis: Any, keepdims: bool, ddof: Any, message: str
) -> None:
    """Warn of slices with too few numbers. NumPy explains whatever else is not finite."""
    if numpy_can_take(result) and not (is_finite := result.isfinite()).all():
        is_enough = tx.count_nonzero(x == x, axis, keepdims=keepdims) > ddof
        require((is_finite == is_enough).all())
        warnings.warn(message, RuntimeWarning, stacklevel=3)


@implements("nanmean")
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    x = reduced(a, axis)
    if x.dtype.kind in "biu":
        return _moments.mean(x, axis, dtype, out, keepdims, where=where)
    if not x.size:
        prefer_numpy(x, out)
    x = _without_unselected(cast(x, moment_dtype(x, dtype, out)), where)
    result = tx.nanmean(x, axis, keepdims=keepdims)
    _warn_of_short(result, x, axis, keepdims, 0, "Mean of empty slice")
    return store(result, out)


def _spread(reducer: Function, of_integers: Function) -> Function:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = ABSENT,
        correction: Any = ABSENT,
    ) -> Any:
        x, ddof = reduced(a, axis), lost_degrees(ddof, correction)
        if x.dtype.kind in "biu":
            return of_integers(x, axis, dtype, out, ddof, keepdims, where=where, mean=mean)
        if not x.size:
            prefer_numpy(x, out)
        require(dtype is None or x.dtype.kind != "c")
        x = _without_unselected(cast(x, moment_dtype(x, dtype, out)), where)
        if mean is ABSENT:
            result = reducer(x, axis, correction=ddof, keepdims=keepdims)
            _warn_of_short(result, x, axis, keepdims, ddof, "Degrees of freedom <= 0 for slice.")
            return store(result, out)
        result = variance_about(mean, x, x == x, axis, ddof, keepdims, x.real.dtype)
        return store(result.sqrt() if reducer is tx.nanstd else result, out)

    return spread


implements("nanvar")(_spread(tx.nanvar, _moments.var))
implements("nanstd")(_spread(tx.nanstd, _moments.std))
