"""The methods `outer`, `at` and `reduceat` of the ufuncs, which pair elements by their indices."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, Ufunc, flat_view, normalize_axis, numpy_can_take
from ..._ops.scattering import Reducer
from .._arguments.casting import unsafe_cast
from .._arguments.operands import as_array, as_pair, cast, single, store
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import implements, require
from .ufunc_loops import loop_dtypes
from .ufunc_reductions import running_dtype
from .ufuncs import BINARY_UFUNCS, UFUNCS

_REDUCERS: dict[Any, Reducer] = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "amax",
    np.minimum: "amin",
}


def _outer(routine: Ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    if type(a) is not Tensor or type(b) is not Tensor:
        a, b = as_pair(a, b)
    a = a[(..., *[None] * b.ndim)]
    if options or routine.choose is None:
        return routine.ours(a, b, **options)  # type: ignore[misc]
    return routine.compute(a, b)


def _rounds(index: np.ndarray[Any, Any]) -> list[np.ndarray[Any, Any]]:
    """The positions of the first occurrence of each index, then those of the second, and so on."""
    order = np.argsort(index, kind="stable")
    ordered = index[order]
    ranks = np.arange(len(index)) - np.searchsorted(ordered, ordered)
    return np.split(order[np.argsort(ranks, kind="stable")], np.bincount(ranks).cumsum()[:-1])


def _combine(routine: Ufunc, target: Tensor, index: Tensor, values: Tensor | None) -> None:
    """Apply the ufunc to the row target[index[i]] and to values[i], for each i in turn."""
    ufunc = routine.theirs
    kinds = (target.dtype,) if values is None else (target.dtype, values.dtype)
    dtype = loop_dtypes(ufunc, kinds)[-1]
    # Whether the values may be cast first, in place of each result.
    are_integers = dtype.kind in "iu" and target.dtype.kind in "iu"
    wraps = are_integers and ufunc in (np.add, np.subtract, np.multiply)
    fits = dtype is target.dtype or dtype.kind == target.dtype.kind == "f" or wraps
    if values is not None and fits and ufunc is np.subtract:
        ufunc, values = np.add, -cast(values, dtype)
    is_ordered = dtype.kind != "c" or ufunc in (np.add, np.multiply)
    if values is not None and fits and ufunc in _REDUCERS and is_ordered:
        spread = index[(..., *[None] * (target.ndim - 1))].broadcast_to(values.shape)
        target.scatter_reduce_(0, spread, cast(values, target.dtype), _REDUCERS[ufunc])
        return
    prefer_numpy(target, index, values)
    rows = index.to("cpu").numpy()
    require(((-len(target) <= rows) & (rows < len(target))).all())
    for positions in _rounds(rows % max(len(target), 1)):
        chosen = as_array(positions, target.device)
        found = routine.compute(target[index[chosen]], None if values is None else values[chosen])
        target[index[chosen]] = unsafe_cast(found, target.dtype)


def _positions(x: Tensor, key: Any) -> Tensor:
    """The row-major position of each element of x[key]."""
    positions = None
    for axis, size in enumerate(x.shape):
        along = tx.arange(size, device=x.device)[(..., *[None] * (x.ndim - 1 - axis))]
        chosen = along.broadcast_to(x.shape)[key]
        positions = chosen if positions is None else tx.add(chosen, positions, alpha=size)
    return tx.zeros((), dtype=tx.int64, device=x.device)[key] if positions is None else positions


def _at(routine: Ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    ufunc = routine.theirs
    require(isinstance(a, Tensor) and (b is None) == (ufunc.nin == 1))
    index = as_array(indices, a.device) if isinstance(indices, Tensor | list | np.ndarray) else None
    takes_rows = index is not None and index.dtype.kind in "iu" and a.ndim > 0
    # NumPy has a quick loop for vectors, and only NumPy can tell of an overflow on the way.
    is_strict = numpy_can_take(a) and not {"ignore", "warn"}.issuperset(np.geterr().values())
    if is_strict or not (ufunc in _REDUCERS or ufunc is np.subtract):
        prefer_numpy(a, b, indices)
    if index is not None and takes_rows:
        target = a
    else:
        target, index = flat_view(a, _positions(a, indices), "at")
    values = None
    if b is not None:
        values = as_array(b, a.device).broadcast_to(index.shape + target.shape[1:])
        if a.ndim == 1 and values.dtype is a.dtype:
            prefer_numpy(a, index, values)
        values = values.reshape(index.size, *target.shape[1:])
    _combine(routine, target, index.reshape(index.size), values)


def _reduceat(
    routine: Ufunc, /, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    x, out = as_array(array), single(out)
    prefer_numpy(x, out)
    axis = normalize_axis(axis, x.ndim, "reduceat")
    x = tx.moveaxis(unsafe_cast(x, running_dtype(routine.theirs, x, dtype, out)), axis, 0)
    starts = np.asarray(indices.to("cpu") if isinstance(indices, Tensor) else indices, np.int64)
    require(starts.ndim == 1 and ((starts >= 0) & (starts < len(x))).all())
    # Each result starts as the first element of its segment, and then meets the others.
    counts = np.maximum(np.diff(starts, append=len(x)) - 1, 0)
    segments = np.repeat(np.arange(len(starts)), counts)
    others = np.arange(len(segments)) + (starts + 1 - counts.cumsum() + counts)[segments]
    result = x[as_array(starts, x.device)]
    _combine(routine, result, as_array(segments, x.device), x[as_array(others, x.device)])
    return store(tx.moveaxis(result, 0, axis), out)


for _routine in UFUNCS:
    _name = _routine.theirs.__name__
    if _routine.theirs.nin == 2:
        implements(f"{_name}.outer", small=0)(partial(_outer, _routine))
    if _routine.theirs.nout == 1:
        implements(f"{_name}.at", small=10_000, writes=True)(partial(_at, _routine))
    if _routine in BINARY_UFUNCS:
        implements(f"{_name}.reduceat", small=2000)(partial(_reduceat, _routine))
