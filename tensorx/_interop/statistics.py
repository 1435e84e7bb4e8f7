"""NumPy's quantiles, histograms, interpolation, convolution and covariance."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from .._ops.statistics.quantiles import CHOOSING, quantile_as
from .fallback import Table, require
from .promotion import WEAK, as_operand, cast, promoted, result_type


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
    require(type(q) is float or q.dtype != np.float16)  # in which NumPy would round the ranks
    if method not in CHOOSING:
        dtype = result_type(a, q)
        if dtype == np.float64 and not any(any(getattr(each, "names", ())) for each in (a, q)):
            found = quantile_as(tx.float64, a, q, axis, method, keepdims)
            return found if found.ndim else found[()]
        a = cast(a, dtype)
    return tx.quantile(a, q, axis, method=method, keepdims=keepdims)


def _percentile(a: Any, q: Any, *arguments: Any, **options: Any) -> Any:
    q = as_operand(q)
    return _quantile(a, q / 100 if type(q) in WEAK else np.divide(q, 100), *arguments, **options)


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
    require(weights is None or np.size(x))  # NumPy sums no weights as integers
    return tx.bincount(as_operand(x), _in_double(weights), minlength)


def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    require(np.size(xp) > 1)  # with one point NumPy ignores NaN in x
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
    m = _in_double(m)
    observations = m.shape[-1 if rowvar else 0] if m.ndim else 1
    require(m.size and (ddof is None or ddof < observations))  # or NumPy divides by 0
    return tx.cov(m, _in_double(y), rowvar, bias, ddof, fweights, aweights)


def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    x = _in_double(x)
    require(x.size)
    return tx.corrcoef(x, _in_double(y), rowvar)


FUNCTIONS: Table = {
    np.median: _median,
    np.quantile: _quantile,
    np.percentile: _percentile,
    np.histogram: _histogram,
    np.bincount: _bincount,
    np.interp: _interp,
    np.convolve: _convolve,
    np.cov: _cov,
    np.corrcoef: _corrcoef,
}
