"""NumPy's reductions, scans, sorts and searches."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from .fallback import Function, Table, require
from .promotion import as_operand, promoted


def _sum_like(ours: Function) -> Function:
    def reduce(
        a: Any, axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False
    ) -> Any:
        require(out is None)
        return ours(a, axis, dtype=dtype, keepdims=keepdims)

    return reduce


def _max_like(ours: Function) -> Function:
    def reduce(a: Any, axis: Any = None, out: None = None, keepdims: bool = False) -> Any:
        require(out is None)
        return ours(a, axis, keepdims=keepdims)

    return reduce


def _floating(a: Any, dtype: Any) -> Any:
    if dtype is None:
        return a
    require(np.dtype(dtype).kind == ("c" if a.dtype.kind == "c" else "f"))
    return tx.astype(a, dtype, copy=False)


def _mean(ours: Function) -> Function:
    return _sum_like(
        lambda a, axis, dtype, keepdims: ours(_floating(a, dtype), axis, keepdims=keepdims)
    )


def _var_like(ours: Function) -> Function:
    def var(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        correction: float = 0,
    ) -> Any:
        require(out is None and (dtype is None or a.dtype.kind != "c"))
        return ours(_floating(a, dtype), axis, correction=correction, ddof=ddof, keepdims=keepdims)

    return var


def _scan(ours: Function) -> Function:
    def scan(a: Any, axis: Any = None, dtype: Any = None, out: None = None) -> Any:
        require(out is None)
        return ours(a, axis, dtype=dtype)

    return scan


def _sort_like(ours: Function) -> Function:
    def sort(
        a: Any, axis: Any = -1, kind: Any = None, order: None = None, *, stable: Any = None
    ) -> Any:
        require(order is None)
        return ours(a.reshape(-1), -1) if axis is None else ours(a, axis)

    return sort


def _where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return tx.nonzero(condition)
    condition = as_operand(condition)
    require(type(condition) is not float)
    return tx.where(tx.astype(condition, tx.bool, copy=False), *promoted(choices))


def _clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    require(out is None or isinstance(out, tx.Tensor))
    limits = [min if a_min is None else a_min, max if a_max is None else a_max]
    a, *given = promoted([a, *(limit for limit in limits if limit is not None)])
    return tx.clip(a, *(None if limit is None else given.pop(0) for limit in limits), out=out)


def _round(a: Any, decimals: int = 0, out: None = None) -> Any:
    require(decimals == 0 and out is None and a.dtype.kind != "b")
    return tx.round(a)


def _isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> Any:
    return tx.isin(*promoted([element, test_elements], weak=False), invert=invert)


def _searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    return tx.searchsorted(*promoted([a, v], weak=False), side=side, sorter=sorter)


def _unique(ar: Any) -> Any:
    values = tx.unique_values(ar)
    require(values.dtype.kind != "c")
    # NumPy keeps one NaN, where the array API standard keeps them all.
    return values[: len(values) - int(values.isnan().sum()) + 1]


def _isclose_like(ours: Function) -> Function:
    def isclose(
        a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> Any:
        return ours(*promoted([a, b]), rtol, atol, equal_nan)

    return isclose


def _same(ours: Function) -> Function:
    return ours


def _table(adapt: Function, names: str) -> Table:
    """Adapt our function for each of the names, skipping those that this NumPy lacks."""
    known = [name for name in names.split() if hasattr(np, name)]
    return {getattr(np, name): adapt(getattr(tx, name)) for name in known}


FUNCTIONS: Table = {
    **_table(_sum_like, "sum prod nansum nanprod"),
    **_table(_max_like, "max min argmax argmin any all nanmax nanmin nanargmax nanargmin"),
    **_table(_mean, "mean nanmean"),
    **_table(_var_like, "var std nanvar nanstd"),
    **_table(_scan, "cumsum cumprod nancumsum nancumprod"),
    **_table(_sort_like, "sort argsort"),
    **_table(_isclose_like, "isclose allclose"),
    **_table(_same, "count_nonzero nonzero cumulative_sum cumulative_prod"),
    **_table(_same, "unique_all unique_counts unique_inverse unique_values"),
    np.amax: _max_like(tx.max),
    np.amin: _max_like(tx.min),
    np.where: _where,
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.isin: _isin,
    np.searchsorted: _searchsorted,
    np.unique: _unique,
}
