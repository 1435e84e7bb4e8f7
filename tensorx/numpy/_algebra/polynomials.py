"""Polynomials as vectors of coefficients, with the highest power first."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, numpy_can_take, refuse_if
from .._arguments.operands import as_array, as_floating, cast, device_among, promoted, result_type
from .._dispatch.handover import ANY_SIZE
from .._dispatch.registry import implements, require, ufunc
from .products import pair
from .solvers import decides_shape, inv, least_squares, reported_residuals

_ADD = ufunc("add")
_SUBTRACT = ufunc("subtract")
_MULTIPLY = ufunc("multiply")


def _horner(p: Tensor, x: Tensor) -> Tensor:
    y = x * 0  # an infinite x gives NaN, as in NumPy
    for i in range(len(p)):
        y = (y * x if i else y) + p[i]
    return y


@implements("polyval", small=10_000, checks=True)
def polyval(p: Any, x: Any) -> Any:
    require(not isinstance(x, np.poly1d))
    p, x = pair(p, x)
    require(p.size and p.ndim and p.dtype is not tx.bool)
    if not (numpy_can_take(p) and numpy_can_take(x)):
        return _horner(p, x)
    return tx.fuse(_horner)(p.copy(), x.copy())  # memory that NumPy shares is not fused


def _coefficients(p: Any, beside: Any = None) -> Tensor:
    require(not isinstance(p, np.poly1d))
    x = as_array(p, device_among([beside]))
    require(x.ndim < 2 and x.size)
    return x if x.ndim else x.reshape(1)


def _powers(p: Tensor) -> Tensor:
    return tx.arange(len(p), 0, -1, dtype=result_type(p, tx.int64), device=p.device)


@implements("polyder", small=ANY_SIZE)
def polyder(p: Any, m: Any = 1) -> Tensor:
    require(as_array(p).ndim == 1)
    x = _coefficients(p)
    require(m >= 0)
    for _ in range(min(int(m), len(x))):
        x = x[:-1]
        x = _MULTIPLY.compute(x, _powers(x))
    return x


@implements("polyint", small=ANY_SIZE)
def polyint(p: Any, m: Any = 1, k: Any = None) -> Tensor:
    require(as_array(p).ndim == 1)
    x, m = _coefficients(p, k), int(m)
    constants = _coefficients(0.0 if k is None else k, x)
    if len(constants) == 1 and m > 1:
        constants = cast(constants, result_type(constants, tx.float64)).broadcast_to((m,))
    require(0 <= m <= len(constants))
    for i in range(m):
        x = cast(x, result_type(x, tx.float64))
        x = tx.concat(promoted([x / _powers(x), constants[i : i + 1]]))
    return x


def _aligned(a1: Any, a2: Any) -> list[Tensor]:
    both = pair(_coefficients(a1, a2), _coefficients(a2, a1))
    size = max(map(len, both))
    return [x if len(x) == size else tx.concat([x.new_zeros(size - len(x)), x]) for x in both]


@implements("polyadd", small=ANY_SIZE)
def polyadd(a1: Any, a2: Any) -> Any:
    return _ADD.compute(*_aligned(a1, a2))


@implements("polysub", small=ANY_SIZE)
def polysub(a1: Any, a2: Any) -> Any:
    return _SUBTRACT.compute(*_aligned(a1, a2))


def _without_leading_zeros(p: Tensor) -> Tensor:
    if len(p) == 1 or not decides_shape(p[0] == 0, "polymul: a leading coefficient is zero"):
        return p
    (places,) = tx.nonzero(p)
    return p[int(places[0]) if len(places) else -1 :]


@implements("polymul")
def polymul(a1: Any, a2: Any) -> Tensor:
    a1, a2 = pair(_coefficients(a1, a2), _coefficients(a2, a1))
    return tx.convolve(_without_leading_zeros(a1), _without_leading_zeros(a2))


def _warn_of_rank() -> None:
    warnings.warn("Polyfit may be poorly conditioned", np.exceptions.RankWarning, stacklevel=3)


def _vandermonde(x: Tensor, order: int) -> Tensor:
    """Return it transposed, so that each power is contiguous."""
    powers = [tx.ones_like(x)]
    for _ in range(order - 1):
        powers.append(powers[-1] * x)
    return tx.stack(powers[::-1])


@implements("polyfit", small=1000)
def polyfit(
    x: Any,
    y: Any,
    deg: Any,
    rcond: Any = None,
    full: bool = False,
    w: Any = None,
    cov: Any = False,
) -> Any:
    device, order = device_among((x, y, w)), int(deg) + 1
    x, y = as_floating(as_array(x, device)), as_floating(as_array(y, device))
    require(deg >= 0 and x.ndim == 1 and x.size and y.ndim in (1, 2) and len(x) == len(y))
    require(x.dtype is not tx.float16 and x.dtype is not tx.bfloat16)
    if rcond is None:
        rcond = len(x) * np.finfo(x.dtype).eps
    powers = _vandermonde(cast(x, result_type(x, tx.float64)), order)
    if w is not None:
        w = as_floating(as_array(w, device))
        require(w.shape == x.shape and w.dtype.kind == "f")
        powers, y = powers * w, cast(y * (w if y.ndim == 1 else w[:, None]), y.dtype)
    scale = (powers * powers).sum(1).sqrt()
    powers = powers / scale[:, None]
    fit, residuals, rank, values = least_squares(powers.mT, y, rcond)
    fit = fit / (scale if y.ndim == 1 else scale[:, None])
    if full:
        return fit, reported_residuals(residuals, rank, len(x), order), rank, values, rcond
    if not cov:
        refuse_if(rank != order, _warn_of_rank)
        return fit
    require(not decides_shape(rank != order, "polyfit: the fit is rank-deficient"))
    require(cov == "unscaled" or len(x) > order)
    covariance = inv(powers @ powers.mT) / (scale[:, None] * scale)
    covariance = covariance if y.ndim == 1 else covariance[..., None]
    return fit, covariance if cov == "unscaled" else covariance * (residuals / (len(x) - order))
