"""Elementwise functions that are not ufuncs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, given_names, numpy_can_take, tracks
from ..._ops.comparison import CLIP
from ..._ops.dtypes import integer_range
from .._arguments.operands import (
    as_array,
    as_floating,
    as_operand,
    cast,
    in_dtype,
    not_scalar,
    promoted,
    result_type,
    single,
    store,
)
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import ABSENT, NUMPY_VERSION, implements, require, ufunc

_MULTIPLY, _DIVIDE, _SUBTRACT = ufunc("multiply"), ufunc("divide"), ufunc("subtract")
_MAXIMUM, _MINIMUM, _EQUAL = ufunc("maximum"), ufunc("minimum"), ufunc("equal")
_WEAK_BESIDE = {"f": (int, float), "i": (int,), "u": (int,)}  # the numbers that keep a dtype
_EXACT_DECIMALS = 22  # the last power of ten that a double holds


def _clamp(x: Tensor, low: Any, high: Any, out: Tensor | None = None) -> Tensor:
    """All have one dtype, or are weak. `tx.clip` costs microseconds more, and follows names."""
    if given_names(x) or given_names(low) or given_names(high) or given_names(out):
        return tx.clip(x, low, high, out=out)
    return CLIP.ternary(x, low, high, out)


@implements("ndarray.clip", small=0)
def clip_method(
    a: Any, /, min: Any = None, max: Any = None, out: Any = None, **options: Any
) -> Any:
    x = a if type(a) is Tensor else as_array(a)
    kind, out = x.dtype.kind, None if out is None else single(out)
    if kind in "iu":  # a limit that no element can pass is no limit
        lowest, highest = integer_range(x.dtype)
        min = None if type(min) is int and min <= lowest else min
        max = None if type(max) is int and max >= highest else max
    if min is None and max is None:
        return ufunc("positive").ours(x, out=out, **options)  # type: ignore[misc]
    if min is None or max is None:
        bound, limit = (_MINIMUM, max) if min is None else (_MAXIMUM, min)
        return bound.ours(x, limit, out=out, **options) if options else bound.compute(x, limit, out)  # type: ignore[misc]
    weak = _WEAK_BESIDE.get(kind, ())
    if type(min) not in weak or type(max) not in weak:
        x, min, max = promoted([x, min, max])
    if options or x.dtype.kind == "c":
        prefer_numpy(x, min, max, out, *options.values())
        return clip_method(_MAXIMUM.compute(x, min), None, max, out, **options)
    if out is not None and getattr(out, "dtype", None) is not x.dtype:
        require(isinstance(out, Tensor) and np.can_cast(x.dtype, out.dtype, "same_kind"))
    return _clamp(x, min, max, out)


@implements("clip", small=0)
def clip(
    a: Any,
    a_min: Any = ABSENT,
    a_max: Any = ABSENT,
    out: Any = None,
    *,
    min: Any = ABSENT,
    max: Any = ABSENT,
    **options: Any,
) -> Any:
    if a_min is ABSENT and a_max is ABSENT:
        require(NUMPY_VERSION >= (2, 1))
        a_min, a_max = None if min is ABSENT else min, None if max is ABSENT else max
    else:
        require(a_min is not ABSENT and a_max is not ABSENT and min is max is ABSENT)
    return clip_method(a, a_min, a_max, out, **options)


def _rounded(x: Tensor, decimals: int) -> Tensor:
    if decimals == 0:
        return x.round()
    if x.dtype.kind == "c":
        result = tx.empty_like(x)
        result.real[...], result.imag[...] = _rounded(x.real, decimals), _rounded(x.imag, decimals)
        return result if x.ndim else result[()]
    scale, undo = (_MULTIPLY, _DIVIDE) if decimals > 0 else (_DIVIDE, _MULTIPLY)
    factor = 10.0 ** abs(decimals)
    y = scale.compute(x, factor)
    return undo.compute(y.round_(), factor, y) if y.ndim else undo.compute(y.round(), factor)


@implements("round around ndarray.round", small=0)
def round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    x = a if type(a) is Tensor else as_array(a)
    if type(decimals) is not int:
        require(isinstance(decimals, int | np.integer))
        decimals = int(decimals)
    kind = x.dtype.kind
    if kind in "biu" or abs(decimals) > _EXACT_DECIMALS or (out is not None and not x.ndim):
        prefer_numpy(x, out)
    if out is not None and getattr(out, "dtype", None) is not x.dtype:
        prefer_numpy(x, out)
    if kind == "b":
        require(decimals == 0)
        return store(x.astype(tx.float16), out)
    if kind in "iu":
        return store(x.copy() if decimals >= 0 else _rounded(x, decimals).astype(x.dtype), out)
    return store(_rounded(x, decimals), out)


@implements("fix", small=0)
def fix(x: Any, out: Any = None) -> Any:
    x = as_array(x)
    if NUMPY_VERSION >= (2, 5):
        prefer_numpy(x, out)  # which says that it is deprecated
    return ufunc("trunc").compute(x, None, out)


def _finite_part(x: Tensor, nan: Any, posinf: Any, neginf: Any) -> Tensor:
    def like_x(value: Any) -> Any:
        if type(value) is float:
            return value
        value = as_operand(value, x.device)
        require(result_type(x, value).kind == "f")
        if isinstance(value, Tensor):
            value = value.broadcast_to(x.shape)
        return in_dtype(value, x.dtype, x.device)

    largest = tx.finfo(x.dtype).max
    result = _clamp(x, -largest, largest)
    for value, infinity in ((posinf, math.inf), (neginf, -math.inf)):
        if value is not None:
            result = tx.where(x == infinity, like_x(value), result)
    in_place = result if result.ndim else None
    return tx.where(x.isnan(), like_x(nan), result, out=in_place)


@implements("nan_to_num")
def nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    require(type(copy) is bool and (copy or isinstance(x, Tensor)))
    x = as_array(x)
    if not copy and not x.ndim:
        prefer_numpy(x)
    if x.dtype.kind == "c":
        result = tx.empty_like(x)
        result.real[...] = _finite_part(x.real, nan, posinf, neginf)
        result.imag[...] = _finite_part(x.imag, nan, posinf, neginf)
    elif x.dtype.kind == "f":
        result = _finite_part(x if copy or not tracks(x) else x.copy(), nan, posinf, neginf)
    else:
        result = x.copy() if copy else x
    if not x.ndim:
        return result[()]
    return result if copy or result is x else x.copy_(result)


def _is_infinity(x: Any, infinity: float, out: Any) -> Tensor:
    x = as_array(x)
    require(x.dtype.kind != "c")
    return _EQUAL.compute(x, infinity, out)


@implements("isposinf", small=0)
def isposinf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, math.inf, out)


@implements("isneginf", small=0)
def isneginf(x: Any, out: Any = None) -> Any:
    return _is_infinity(x, -math.inf, out)


@implements("unwrap")
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * math.pi) -> Any:
    x = as_array(p)
    require(x.dtype.kind in "if" and x.ndim and type(axis) is int)
    period = as_operand(period, x.device)
    dtype = result_type(x, period)
    steps = tx.diff(x, axis=axis)
    x, steps = cast(x, dtype), cast(steps, dtype)
    half = period / 2 if dtype.kind == "f" else period // 2
    wrapped = ufunc("remainder").compute(steps + half, period) - half
    # A step of exactly half a period keeps its sign.
    rises = (wrapped == -in_dtype(half, dtype, x.device)) & (steps > 0)
    wrapped = tx.where(rises if dtype.kind == "f" else rises & (period % 2 == 0), half, wrapped)
    is_small = ufunc("less").compute(steps.abs(), period / 2 if discont is None else discont)
    corrections = tx.stop_gradient(tx.where(is_small, 0, wrapped - steps))
    if tracks(period):
        turns = (corrections / tx.stop_gradient(period)).round()
        corrections = corrections + turns * (period - tx.stop_gradient(period))
    if not x.shape[axis]:
        return x.copy()
    return x + tx.cumulative_sum(corrections, axis=axis, dtype=dtype, include_initial=True)


@implements("sinc", small=0, checks=True)
def sinc(x: Any) -> Any:
    y = _MULTIPLY.compute(as_array(x), math.pi)
    is_zero = y == 0
    nonzero = tx.where(is_zero, 1, y)
    # The series gives the derivatives at 0.
    return tx.where(is_zero, 1 - y * y / 6 if tracks(y) else 1, nonzero.sin() / nonzero)


@implements("i0")
def i0(x: Any) -> Any:
    x = as_array(x)
    require(x.dtype.kind != "c")
    x = as_floating(x)
    if numpy_can_take(x) and x.size:  # NumPy's overflows as early as exp does, and warns
        require(x.dtype is not tx.float16 and x.abs().max() < math.log(tx.finfo(x.dtype).max) - 1)
    return not_scalar(tx.special.i0(x))
