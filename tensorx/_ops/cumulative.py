"""Cumulative maxima, minima and sums of exponentials."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .. import _core
from .._core import DTYPES, Scan, as_dtype, as_tensor, convert, new_tensor, primitive, scan
from .._runtime.names import axis_rules
from .._runtime.op import op
from .comparison import isnan, where
from .dtypes import astype, computing_dtype
from .exponential import exp
from .moments import floating_result, working_dtype
from .ranges import arange
from .rounding import imag, real

if TYPE_CHECKING:
    from .._core import Axis, DTypeLike, Operand, Tensor


def _sources(x: Tensor, out: Tensor, axis: int) -> Tensor:
    """Return the position that each running extreme comes from: the latest of those that tie."""
    places = arange(x.shape[axis], device=x.device).reshape(-1, *[1] * (x.ndim - 1 - axis))
    attained = where((x == out) | isnan(x), places, 0)
    return scan("backward", _MAX, attained, axis, attained.dtype, False)


def _extreme_vjp(g: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    return g.new_zeros(g.shape).scatter_reduce(axis, _sources(x, out, axis), g, "sum")


def _extreme_jvp(t: Tensor, x: Tensor, out: Tensor, name: str, axis: int) -> Tensor:
    return _core.gather(t, _sources(x, out, axis), axis, name)


def _decayed_sum_vjp(g: Tensor, tops: Tensor, axis: int) -> Tensor:
    return _decayed_sum(g.flip(axis), -tops.flip(axis), axis).flip(axis)


def _decayed_sum_jvp(t: Tensor, tops: Tensor, axis: int) -> Tensor:
    return _decayed_sum(t, tops, axis)


@primitive(vjp=[_decayed_sum_vjp, None], jvp=[_decayed_sum_jvp, None])
def _decayed_sum(terms: Tensor, tops: Tensor, axis: int) -> Tensor:
    """Return at j the sum over i <= j of terms[i] * exp(tops[i] - tops[j]). No top may fall."""
    pairs = new_tensor(terms.shape, DTYPES["complex128"], terms.device, False, "backward")
    real(pairs)[...], imag(pairs)[...] = tops, terms
    return astype(imag(scan("backward", _SCALED_SUM, pairs, axis, pairs.dtype, False)), terms.dtype)


def _softmax_parts(x: Tensor, axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the running maxima, and in units of their exponentials the terms and their totals.

    exp(x - result) would magnify the rounding of a large result.
    """
    x = astype(x, computing_dtype(x.dtype), copy=False)
    tops = scan("backward", _MAX, x.detach(), axis, x.dtype, False)
    terms = exp(where(x == math.inf, 0, x - where(tops == -math.inf, 0, tops)))
    totals = _decayed_sum(terms, tops, axis)
    return tops, terms, where(totals == 0, 1, totals)


def _logsumexp_vjp(g: Tensor, x: Tensor, axis: int) -> Tensor:
    tops, terms, totals = _softmax_parts(x, axis)
    return terms * _decayed_sum_vjp(g / totals, tops, axis)


def _logsumexp_jvp(t: Tensor, x: Tensor, axis: int) -> Tensor:
    tops, terms, totals = _softmax_parts(x, axis)
    return _decayed_sum(t * terms, tops, axis) / totals


_MAX = Scan("max", vjp=[_extreme_vjp], jvp=[_extreme_jvp])
_MIN = Scan("min", vjp=[_extreme_vjp], jvp=[_extreme_jvp])
_LOGSUMEXP = Scan("logsumexp", vjp=[_logsumexp_vjp], jvp=[_logsumexp_jvp])
_SCALED_SUM = Scan("scaled_sum")


def _line_operand(
    name: str, x: Operand, axis: Axis | None, dtype: DTypeLike | None
) -> tuple[Tensor, Axis]:
    x = as_tensor(x, name, precise=dtype is not None)
    for each in (x.dtype, x.dtype if dtype is None else as_dtype(dtype, name)):
        if each.kind == "c":
            raise TypeError(f"{name}: not defined for {each}")
    if dtype is not None:
        x = convert(x, dtype, None, None, name)
    return (x.reshape(x.size), 0) if axis is None else (x, axis)


@op(axis_rules.like(0), method=True)
def cummax(x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the greatest element so far. The gradient goes to the latest of equal ones.

    Args:
        x: The values. From a NaN on, the results are NaN.
        axis: The axis to run along. With none, x is flattened.
        dtype: What x is cast to first.

    Example:
        >>> tx.cummax(tx.tensor([1, 3, 2, 5])).tolist()
        [1, 3, 3, 5]
    """
    x, axis = _line_operand("cummax", x, axis, dtype)
    return scan("cummax", _MAX, x, axis, x.dtype, False)


@op(axis_rules.like(0), method=True)
def cummin(x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the least element so far. The gradient goes to the latest of equal ones.

    Args:
        x: The values. From a NaN on, the results are NaN.
        axis: The axis to run along. With none, x is flattened.
        dtype: What x is cast to first.

    Example:
        >>> tx.cummin(tx.tensor([4, 2, 3, 1])).tolist()
        [4, 2, 2, 1]
    """
    x, axis = _line_operand("cummin", x, axis, dtype)
    return scan("cummin", _MIN, x, axis, x.dtype, False)


@op(axis_rules.like(0), method=True)
def logcumsumexp(
    x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return log(cumsum(exp(x))), without overflow and without losing small terms.

    Args:
        x: Real values. From a NaN on, the results are NaN. Integers give the default float.
        axis: The axis to run along. With none, x is flattened.
        dtype: The floating dtype that x is cast to first.

    Example:
        >>> tx.logcumsumexp(tx.tensor([-tx.inf, 1000.0, 0.0])).tolist()
        [-inf, 1000.0, 1000.0]
    """
    name = "logcumsumexp"
    x, axis = _line_operand(name, x, axis, dtype)
    if dtype is not None and x.dtype.kind != "f":
        raise TypeError(f"{name}: dtype must be floating, not {x.dtype}")
    found = scan(name, _LOGSUMEXP, x, axis, working_dtype(x.dtype), False)
    return astype(found, floating_result(x.dtype), copy=False)
