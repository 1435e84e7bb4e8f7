"""Whether arrays are equal, exactly or within a tolerance."""

from __future__ import annotations

import math
from typing import Any

import tensorx as tx

from ..._core import Tensor
from .._arguments.operands import as_operand, as_pair, cast, device_among, in_dtype, result_type
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import implements, ufunc

_ADD, _MULTIPLY = ufunc("add"), ufunc("multiply")
_EQUAL, _LESS_EQUAL = ufunc("equal"), ufunc("less_equal")


def _everywhere(found: Tensor) -> Any:
    """A Python bool, unless a trace or a batch keeps the answer from Python."""
    answer = found.all()
    return answer if answer._traced or answer._batched else bool(answer)


def _is_ordinary(tolerance: Any) -> bool:
    return type(tolerance) in (float, int) and 0 <= tolerance < math.inf


@implements("isclose")
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    device = device_among((a, b, rtol, atol))
    x, y = as_operand(a, device), as_operand(b, device)
    is_ordinary = _is_ordinary(rtol) and _is_ordinary(atol)
    if not is_ordinary:
        prefer_numpy(x, y, rtol, atol)
    if isinstance(y, Tensor):
        y = cast(y, result_type(y, 1.0))
    dtype = result_type(x, y, 1.0)
    x = in_dtype(x, dtype, device)
    if is_ordinary and dtype in (tx.float32, tx.float64) and getattr(y, "dtype", dtype) is dtype:
        return tx.isclose(x, in_dtype(y, dtype, device), rtol, atol, equal_nan)
    if isinstance(y, Tensor):
        tolerance = _ADD.compute(_MULTIPLY.compute(y.abs(), rtol), atol)
    else:
        tolerance = atol + rtol * abs(y)
    y = in_dtype(y, dtype, device)
    close = (_LESS_EQUAL.compute((x - y).abs(), tolerance) & y.isfinite()) | (x == y)
    return close | (x.isnan() & y.isnan()) if equal_nan else close


@implements("allclose")
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return _everywhere(isclose(a, b, rtol, atol, equal_nan))


@implements("array_equal", small=10_000)
def array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    x, y = as_pair(a1, a2)
    if x.shape != y.shape:
        return False
    equal = _EQUAL.compute(x, y)
    return _everywhere(equal | (x.isnan() & y.isnan()) if equal_nan else equal)


@implements("array_equiv", small=10_000)
def array_equiv(a1: Any, a2: Any) -> Any:
    x, y = as_pair(a1, a2)
    sizes = zip(x.shape[::-1], y.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in sizes) and _everywhere(_EQUAL.compute(x, y))
