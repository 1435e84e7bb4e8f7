"""Covariances and correlations of variables, and sliding products of vectors."""

from __future__ import annotations

from typing import Any

import tensorx as tx

from .._arguments.operands import (
    as_array,
    cast,
    device_among,
    not_scalar,
    our_dtype,
    promoted,
    result_type,
)
from .._dispatch.handover import finite, prefer_numpy
from .._dispatch.registry import NUMPY_VERSION, implements, require


def _variables(x: Any, y: Any, rowvar: bool, dtype: Any) -> list[Any]:
    device = device_among((x, y))
    given = [as_array(each, device) for each in (x, y) if each is not None]
    dtype = result_type(*given, tx.float64) if dtype is None else our_dtype(dtype)
    require(dtype.kind in "fc" and x is not None and all(each.size for each in given))
    if not rowvar and given[0].shape[:-1] == (1,):  # one observation, from NumPy 2.2 on
        prefer_numpy(*given)
        require(NUMPY_VERSION >= (2, 2))
    return [*(cast(each, dtype) for each in given), None][:2]


@implements("cov")
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    x, y = _variables(m, y, rowvar, dtype)
    if x.dtype is not result_type(x, tx.float64) and not (fweights is None and aweights is None):
        prefer_numpy(x, y, fweights, aweights)  # whose dtype then depends on its version
    return not_scalar(finite(tx.cov(x, y, rowvar, bias, ddof, fweights, aweights)))


@implements("corrcoef")
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    x, y = _variables(x, y, rowvar, dtype)
    return finite(tx.corrcoef(x, y, rowvar))


@implements("convolve", small=2000)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = promoted((a, v), weak=False)
    return tx.convolve(a, v, mode)


@implements("correlate", small=4000)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    a, v = promoted((a, v), weak=False)
    require(a.ndim == v.ndim == 1)
    if mode == "valid" and abs(a.size - v.size) < 8:  # so few sums leave our lanes empty
        prefer_numpy(a, v)
    v = v.conj() if v.dtype.kind == "c" else v
    if a.size < v.size and mode == "same":  # whose middle NumPy counts from the other end
        return tx.convolve(a[::-1], v, mode)[::-1].copy()
    return tx.convolve(a, v[::-1], mode)
