"""Medians, quantiles and percentiles, and their forms that skip NaN."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import tensorx as tx

from ..._core import Tensor, normalize_axes, numpy_can_take, refuse_if
from .._arguments.operands import as_array, cast, device_among, is_weak, result_type, store
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import ABSENT, NUMPY_VERSION, Function, implements, require
from .nan_reductions import ALL_NAN
from .reductions import store_checked

_MAX_WARNINGS = 100  # NumPy gives one for each slice, which could take longer than the work

# Takes ranks, as float64 with one axis before those of the result, and gives the elements there.
_Picker = Callable[[Tensor], Tensor]


def _read(a: Any, axis: Any, others: tuple[Any, ...] = ()) -> tuple[Tensor, tuple[int, ...]]:
    x = as_array(a, device_among(others))
    require(x.size and x.dtype.kind != "c")
    return x, normalize_axes(axis, x.ndim, "quantile")


def _picker(x: Tensor, axes: tuple[int, ...], skips_nan: bool) -> tuple[_Picker, Any]:
    """Return how to pick from the lines along these axes, and how many elements each line has."""
    from ..._ops.statistics.quantiles import merged_last
    from ..._ops.statistics.selection import at_positions

    lines = merged_last(x, axes)
    if skips_nan and x.dtype.kind == "f":
        is_number = lines == lines
        counts = tx.count_nonzero(is_number, -1)
        is_known = numpy_can_take(counts)
        least = int(counts.min()) if is_known else None
        if least == 0:
            for _ in range(min(int((counts == 0).sum()), _MAX_WARNINGS)):
                warnings.warn(ALL_NAN, RuntimeWarning, stacklevel=3)
        if least and lines.ndim == 1:
            lines = lines if least == x.size else lines[is_number]
        elif least != lines.shape[-1]:
            return _from_sorted(tx.sort(lines)), counts.clip(1)
    return lambda ranks: at_positions(lines, ranks.reshape(ranks.size), x.dtype), lines.shape[-1]


def _from_sorted(ordered: Tensor) -> _Picker:
    def pick(ranks: Tensor) -> Tensor:
        places = tx.moveaxis(ranks.astype(tx.int64), 0, -1)
        return tx.moveaxis(tx.take_along_axis(ordered, places, axis=-1), -1, 0).contiguous()

    return pick


def _neighbours(pick: _Picker, positions: Tensor, count: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Return the elements on both sides of each position, and how far it lies from the first."""
    lower = tx.stop_gradient(positions).floor()
    both = pick(cast(tx.concat([lower, lower + 1]), tx.float64).clip(0, count - 1))
    return both[: len(lower)], both[len(lower) :], positions - lower


def _quantiles(pick: _Picker, count: Any, q: Tensor, method: str, weak: bool) -> Tensor:
    """The blend is NumPy's to the bit, so that next to an infinity it is NaN."""
    from ..._ops.statistics.quantiles import CHOOSING, position_of

    if q.dtype.kind != "f":
        method, q = "lower" if method == "linear" else method, cast(q, tx.float64)
    positions = position_of(q, cast(count, q.dtype), method)
    if method in CHOOSING:
        return pick(cast(tx.stop_gradient(positions), tx.float64).clip(0, count - 1))
    low, high, share = _neighbours(pick, positions, count)
    require(low.dtype is not tx.bool)
    dtype = result_type(low, 1.0 if weak else share)
    rise = cast(high - low, dtype)
    from_low = cast(low, dtype) + rise * cast(share, dtype)
    return tx.where(share < 0.5, from_low, cast(high, dtype) - rise * cast(1 - share, dtype))


def _shaped(
    found: Tensor, front: tuple[int, ...], x: Tensor, axes: tuple[int, ...], keepdims: bool
) -> Tensor:
    kept = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    return found.reshape((*front, *kept)) if front or kept or keepdims else found.reshape(1)[0]


def _stored(result: Tensor, out: Any) -> Any:
    require(out is None or getattr(out, "dtype", None) is result.dtype)
    return store_checked(result, out)


def _in_old_precision(shares: Tensor, q: Any, x: Tensor, whole: int) -> Any:
    """Before 2.4, NumPy reads a number in the dtype of x, and divides by a 100 of that dtype."""
    if is_weak(q) or (whole == 1 and isinstance(q, float)):
        return cast(shares, x.dtype)
    return shares if whole == 1 else cast(shares, result_type(shares, x))


def _quantile(whole: int, skips_nan: bool) -> Function:
    def quantile(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
        interpolation: Any = ABSENT,
    ) -> Any:
        from ..._ops.statistics.quantiles import METHODS

        if interpolation is not ABSENT:  # the name of `method` that 2.4 removed
            prefer_numpy(a, q, out)
            require(NUMPY_VERSION < (2, 4) and method == "linear")
            method = interpolation or method
        require(weights is None and isinstance(method, str) and method in METHODS)
        if isinstance(a, Tensor) and any(a.names) and not skips_nan:
            shares = q if whole == 1 else as_array(q, a.device) / whole
            return store(tx.quantile(a, shares, axis, method=method, keepdims=keepdims), out)
        x, axes = _read(a, axis, (q,))
        shares = as_array(q, x.device)
        require(shares.dtype.kind in "iuf" and shares.ndim < 3 and shares.size)
        if NUMPY_VERSION < (2, 4) and x.dtype in (tx.float16, tx.float32, tx.float64):
            shares = _in_old_precision(shares, q, x, whole)
        if shares.dtype is tx.float16 or (shares.dtype.kind != "f" and method != "linear"):
            prefer_numpy(x, shares, out)
        shares = shares if whole == 1 else shares / whole
        refuse_if(~((shares >= 0) & (shares <= 1)), f"quantile: q must be from 0 to {whole}")
        column = shares.reshape(shares.size, *[1] * (x.ndim - len(axes)))
        found = _quantiles(*_picker(x, axes, skips_nan), column, method, is_weak(q))
        return _stored(_shaped(found, shares.shape, x, axes, keepdims), out)

    return quantile


implements("quantile", checks=True)(_quantile(1, False))
implements("percentile", checks=True)(_quantile(100, False))
implements("nanquantile")(_quantile(1, True))
implements("nanpercentile")(_quantile(100, True))


@implements("median", checks=True)
def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    x = as_array(a)
    require(x.size and (x.ndim or not keepdims))
    return _stored(tx.median(x, axis, keepdims=keepdims), out)


@implements("nanmedian")
def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    x, axes = _read(a, axis)
    if x.dtype.kind != "f":
        return median(x, axis, out, keepdims=keepdims)
    pick, count = _picker(x, axes, True)
    middle = as_array((count - 1) / 2, x.device)[None]
    both = pick(tx.concat([middle.floor(), middle.ceil()]))
    return _stored(_shaped(both.mean(0), (), x, axes, keepdims), out)
