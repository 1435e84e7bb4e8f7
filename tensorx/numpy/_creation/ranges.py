"""Evenly spaced values. They are rounded at the same steps as NumPy's, and so have its bits."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import DType, Symbolic, Tensor, fill_steps, new_tensor, refuse_if, tracks
from ..._runtime.symbol import pinned
from .._arguments.casting import unsafe_cast
from .._arguments.operands import (
    as_array,
    as_pair,
    cast,
    device_among,
    is_weak,
    our_dtype,
    result_type,
)
from .._dispatch.handover import ANY_SIZE, is_lossless
from .._dispatch.registry import implements, require, ufunc
from .conversion import convert_array, device_like

_POWER = ufunc("power")
_REALS = {int: int, float: float, np.int64: int, np.float64: float}


def _real(value: Any) -> Any:
    """A Python number for a value that NumPy would compute with in 64 bits."""
    if isinstance(value, Symbolic):
        value = pinned(value)
    require(type(value) in _REALS)
    return _REALS[type(value)](value)


def _steps(count: int, start: Any, step: Any, dtype: DType, device: Any) -> Tensor:
    return fill_steps(new_tensor(count, dtype, device, False, "arange"), start, step)


def _tracked_range(start: Any, stop: Any, step: Any, dtype: Any) -> Tensor:
    """The count is a constant, so each element varies as start + i * step."""
    device = device_among((start, stop, step))
    limits = [as_array(x, device) for x in (start, stop, step)]
    require(not any(x.ndim for x in limits))
    numbers: list[Any] = [x.detach().to("cpu").numpy()[()] for x in limits]
    y = tx.asarray(np.arange(*numbers, dtype=dtype), device=device)
    if y.dtype.kind not in "fc":
        return y
    start, _, step = (cast(x - x.detach(), y.dtype) for x in limits)
    return y + start + step * tx.arange(len(y), dtype=y.dtype, device=device)  # type: ignore[no-any-return]


@implements("arange")
def arange(
    first: Any = None,
    /,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    start: Any = None,
    device: Any = None,
    like: Any = None,
) -> Tensor:
    if start is None:
        start = 0 if first is None and stop is not None else first
    else:
        require(first is None and stop is not None)
    if stop is None:
        if type(start) is int and step is dtype is like is None and start >= 0:
            return _steps(start, 0, 1, tx.int64, device)
        start, stop = 0, start
    if tracks(start, stop, step):
        return _tracked_range(start, stop, 1 if step is None else step, dtype)
    start, stop, step = _real(start), _real(stop), 1 if step is None else _real(step)
    whole, second = type(start) is type(stop) is type(step) is int, start + step
    count = max(math.ceil((stop - start) / step), 0)
    require(count > 1 and abs(start) < 2**53 and abs(stop) < 2**53)
    dtype = (tx.int64 if whole else tx.float64) if dtype is None else our_dtype(dtype)
    device = device_like(like, device)
    if dtype.kind in "iu":
        bounds = 1 << 8 * dtype.itemsize - (dtype.kind == "i")
        least = -bounds if dtype.kind == "i" else 0
        require(whole and least <= start < bounds and least <= stop <= bounds - (step < 0))
        return _steps(count, start, step, dtype, device)
    # Each element is start + i * (second - start), in the precision of the dtype.
    if dtype is tx.float32:
        require(whole and abs(start) + abs(stop) <= 2**24)  # so that nothing is rounded
    else:
        require(dtype is tx.float64)
    start, second = float(start), float(second)
    x = _steps(count, start, second - start, dtype, device)
    if start + (second - start) != second or (start == 0 and math.copysign(1, start) < 0):
        x[0], x[1] = start, second
    return x


def _as_dtype(y: Tensor, dtype: Any) -> Tensor:
    return y if dtype is None else unsafe_cast(y, our_dtype(dtype))


def _between_numbers(
    start: float, stop: float, num: int, endpoint: bool, device: Any
) -> tuple[Tensor, Any]:
    step = (stop - start) / (num - endpoint)
    require(step != 0 and math.isfinite(step))
    y = _steps(num, start, step, tx.float64, device)
    if endpoint:
        y[-1] = stop
    return y, step


def _between_arrays(
    start: Any, stop: Any, num: int, endpoint: bool, device: Any
) -> tuple[Tensor, Any]:
    device = device_among((start, stop)) if device is None else device
    ends = [x if is_weak(x) else convert_array(x, device=device) for x in (start, stop)]
    dtype = result_type(*ends)
    dtype = dtype if dtype.kind in "fc" else tx.float64
    require(dtype.kind == "f" or not is_lossless(ends))  # its complex division rounds otherwise
    start, stop = (convert_array(x, dtype, device=device) for x in ends)
    delta, intervals = stop - start, num - endpoint
    counts = _steps(num, 0, 1, dtype, delta.device).reshape((num,) + (1,) * delta.ndim)
    if intervals <= 0:
        return counts * delta + start, math.nan
    step = delta / tx.full((), intervals, dtype=dtype, device=delta.device)
    vanishes = (step == 0).any()  # then the division comes first
    fractions = counts / tx.full((), intervals, dtype=dtype, device=delta.device)
    y = tx.where(vanishes, fractions, counts) * tx.where(vanishes, delta, step)
    y += start
    if endpoint:
        y[-1, ...] = stop
    return y, step


@implements("linspace", checks=True)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
    *,
    device: Any = None,
) -> Any:
    num, endpoint = operator.index(num), bool(endpoint)
    if type(start) in _REALS and type(stop) in _REALS:
        require(num > endpoint and (type(start) is float or abs(start) < 2**63))
        y, step = _between_numbers(float(start), float(stop), num, endpoint, device)
        step = np.float64(step) if retstep else None
    else:
        y, step = _between_arrays(start, stop, num, endpoint, device)
    if axis != 0:
        y = tx.moveaxis(y, 0, axis)
    if dtype is not None:
        dtype = our_dtype(dtype)
        y = _as_dtype(y.floor() if dtype.kind in "iu" else y, dtype)
    return (y, step) if retstep else y


# NumPy takes these two where it can, since its powers may differ from ours in the last bit.
@implements("logspace", small=ANY_SIZE)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: Any = 0,
) -> Tensor:
    device = device_among((start, stop, base))
    if not is_weak(base) and (base := as_array(base, device)).ndim:
        arrays = [as_array(start, device), as_array(stop, device), base]
        ndim = max(x.ndim for x in arrays)
        start, stop, base = (x.reshape((1,) * (ndim - x.ndim) + x.shape) for x in arrays)
        base = tx.expand_dims(base, axis)
    exponents = linspace(start, stop, num, endpoint, axis=axis, device=device)
    return _as_dtype(_POWER.compute(base, exponents), dtype)


@implements("geomspace", small=ANY_SIZE)
def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, dtype: Any = None, axis: Any = 0
) -> Tensor:
    start, stop = as_pair(start, stop)
    wide = result_type(start, stop, tx.float64 if dtype is None else our_dtype(dtype), 1.0)
    start, stop = cast(start, wide), cast(stop, wide)
    refuse_if((start == 0) | (stop == 0), "Geometric sequence cannot include zero")
    sign = start.sign()  # which turns the start to the positive reals, and the result back
    start, stop = start / sign, stop / sign
    y = _POWER.compute(10.0, linspace(start.log10(), stop.log10(), num, endpoint)).copy()
    if num > 0:
        y[0, ...] = start
    if num > 1 and endpoint:
        y[-1, ...] = stop
    return _as_dtype(tx.moveaxis(y * sign, 0, axis), dtype)
