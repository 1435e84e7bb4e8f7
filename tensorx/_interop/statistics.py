"""NumPy's quantiles, histograms, interpolation, convolution and covariance."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from .fallback import Table, require
from .promotion import as_operand, cast, promoted, result_type

_CHOOSING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")


def _in_double(value: Any) -> Any:
    return None if value is None else promoted([value, np.float64(0)], weak=False)[0]


def _median(
    a: Any,
    axis: Any = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    require(out is None)
    return tx.median(as_operand(a), axis, keepdims=keepdims)


def _quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    a, q = as_operand(a), as_operand(q)
    require(out is None and np.size(a) and type(q) is not int)
    require(type(q) is float or (type(q) is not complex and q.dtype.kind == "f"))
    if method not in _CHOOSING:
        a = cast(a, result_type(a, q))
    return tx.quantile(a, q, axis, method=method, keepdims=keepdims)


def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    bins = bins if isinstance(bins, str) else as_operand(bins)
    weights = None if weights is None else as_operand(weights)
    hist, edges = tx.histogram(as_operand(a), bins, range, weights=weights)
    if density:  # in double precision, whatever the dtype of the data
        return _in_double(hist) / _in_double(edges.diff()) / hist.sum(), edges
    return hist if weights is None else cast(hist, weights.dtype), edges


def _bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    return tx.bincount(as_operand(x), _in_double(weights), minlength)


def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    return tx.interp(as_operand(x), as_operand(xp), _in_double(fp), left, right, period)


def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = promoted([a, v], weak=False)
    return tx.convolve(a, v, mode)


def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
) -> Any:
    return tx.cov(_in_double(m), _in_double(y), rowvar, bias, ddof, fweights, aweights)


FUNCTIONS: Table = {
    np.median: _median,
    np.quantile: _quantile,
    np.histogram: _histogram,
    np.bincount: _bincount,
    np.interp: _interp,
    np.convolve: _convolve,
    np.cov: _cov,
    np.corrcoef: lambda x, y=None, rowvar=True: tx.corrcoef(_in_double(x), _in_double(y), rowvar),
}
