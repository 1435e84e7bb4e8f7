"""Means, weighted averages, variances and standard deviations."""

from __future__ import annotations

from typing import Any

import tensorx as tx

from ..._core import DType, Tensor, normalize_axis, numpy_can_take, refuse_if
from ..._ops.dtypes import double_dtype
from ..._ops.moments import divide_parts
from .._arguments.operands import as_array, cast, promoted, result_type, store
from .._dispatch.handover import finite, prefer_numpy
from .._dispatch.registry import ABSENT, Function, implements, require
from .reductions import reduced, selection, store_checked, total_dtype


def moment_dtype(x: Tensor, dtype: Any, out: Any) -> DType:
    """The floating dtype of a mean. It is complex if x is."""
    if dtype is None and x.dtype.kind in "biu":
        return tx.float64
    found = total_dtype(x, dtype, out) or x.dtype
    require(found.kind == ("c" if x.dtype.kind == "c" else "f"))
    return found


def _masked_mean(x: Tensor, mask: Tensor, axis: Any, keepdims: bool, lost: float = 0) -> Tensor:
    """The sum over the count less `lost`, in double precision."""
    wide = double_dtype(x.dtype)
    total = tx.where(mask, x, False).sum(axis, dtype=wide, keepdims=keepdims)
    count = (mask.sum(axis, dtype=tx.float64, keepdims=keepdims) - lost).clip(0)
    if wide is tx.float64:
        return total / count
    return divide_parts(total[None].copy(), count)[0]


@implements("mean ndarray.mean", checks=True)
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    if type(a) is not Tensor or type(axis) is list:
        a = reduced(a, axis)
    if not a.size:
        prefer_numpy(a, out)
    if dtype is None and out is None and where is True:
        return tx.mean(a, axis, keepdims=keepdims)
    dtype = moment_dtype(a, dtype, out)
    if where is not True:
        result = finite(_masked_mean(a, selection(where, a), axis, keepdims))
    elif dtype is tx.float64 and a.size:  # which spares a copy
        total = a.sum(axis, dtype=dtype, keepdims=keepdims)
        result = total / (a.size // total.size)
    else:
        result = tx.mean(cast(a, dtype), axis, keepdims=keepdims)
    return store_checked(cast(result, dtype), out)


def lost_degrees(ddof: Any, correction: Any) -> Any:
    if correction is ABSENT:
        return ddof
    require(ddof == 0)
    return correction


def variance_about(
    centre: Any, x: Tensor, mask: Tensor, axis: Any, ddof: Any, keepdims: bool, dtype: DType | None
) -> Tensor:
    """The variance of the selected elements, about their mean unless a centre is given."""
    if centre is ABSENT:
        centre = cast(_masked_mean(x, mask, axis, True), x.dtype)
    deviations = tx.subtract(*promoted([x, centre]))
    require(deviations.shape == x.shape and deviations.dtype.kind == x.dtype.kind)
    deviations = tx.where(mask, deviations, 0)  # so that a skipped NaN spoils no gradient
    squares = deviations.real.square()
    if deviations.dtype.kind == "c":
        squares = squares + deviations.imag.square()
    result = finite(_masked_mean(squares, mask, axis, keepdims, ddof))
    return result.astype(dtype or squares.dtype, copy=False)


def _is_mean(centre: Any, x: Tensor, axis: Any) -> bool:
    """Whether it is known to be the mean, as it usually is. Then no deviations need be stored."""
    if not (isinstance(centre, Tensor) and numpy_can_take(centre) and numpy_can_take(x)):
        return False
    own = tx.mean(x, axis, keepdims=True)
    return (own.dtype, own.shape) == (centre.dtype, centre.shape) and bool((own == centre).all())


def _spread(reducer: Function) -> Function:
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
        if not x.size:
            prefer_numpy(x, out)
        if dtype is not None or out is not None:
            require(dtype is None or x.dtype.kind != "c")
            x = cast(x, moment_dtype(x, dtype, out))
        if where is True and (mean is ABSENT or mean is None or _is_mean(mean, x, axis)):
            result = reducer(x, axis, correction=ddof, keepdims=keepdims)
            if ddof:  # NumPy divides by 0 where we give NaN
                require(not x.size or x.size > ddof * result.size)
            return store_checked(result, out)
        dtype = x.dtype if dtype is not None else tx.float64 if x.dtype.kind in "biu" else None
        x, mean = cast(x, dtype or x.dtype), ABSENT if mean is None else mean
        result = variance_about(mean, x, selection(where, x), axis, ddof, keepdims, dtype)
        return store(result.sqrt() if reducer is tx.std else result, out)

    return spread


var = implements("var ndarray.var", checks=True)(_spread(tx.var))
std = implements("std ndarray.std", checks=True)(_spread(tx.std))


def _refuse_weights() -> None:
    raise ZeroDivisionError("average: the weights sum to zero")


def _along(weights: Tensor, x: Tensor, axis: Any) -> Tensor:
    """Give weights for some axes, in the order that those are named, all the axes of x."""
    require(axis is not None)
    given = axis if type(axis) is tuple else (axis,)
    axes = [normalize_axis(each, x.ndim, "average") for each in given]
    require(weights.shape == tuple(x.shape[each] for each in axes))
    weights = weights.permute(sorted(range(len(axes)), key=axes.__getitem__))
    return weights.reshape([size if each in axes else 1 for each, size in enumerate(x.shape)])


@implements("average", checks=True)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    axis = tuple(axis) if type(axis) is list else axis
    if weights is None:
        x = as_array(a)
        result = mean(x, axis, keepdims=keepdims)
        if not returned:
            return result
        total = result.new_ones(()) * (x.size / result.size)
    else:
        x, weights = promoted([a, weights], weak=False)
        if as_array(a).dtype.kind in "biu":
            dtype = result_type(x, tx.float64)
            x, weights = cast(x, dtype), cast(weights, dtype)
        weights = weights if weights.shape == x.shape else _along(weights, x, axis)
        total = weights.sum(axis, keepdims=keepdims)
        refuse_if(total == 0, _refuse_weights)
        result = (x * weights).sum(axis, keepdims=keepdims) / total
    if not returned:
        return result
    return result, total if total.shape == result.shape else total.broadcast_to(result.shape).copy()
