"""Distinct elements, membership, and the operations of sets."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, normalize_axis, sort_along, true_positions
from .._arguments.operands import as_array, as_pair, as_vector, cast, promoted, result_type
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import NUMPY_VERSION, implements, require
from .._shapes.joining import concatenate
from .sorting import order_by, sort

_MAX_KEYS = 8  # each costs a sort, where NumPy stops at the first that differs
_MAX_COMPARED = 16  # a pass for each of so many members beats a search; a table is quicker still
_ALL, _COUNTS, _INVERSE = (
    type(function([0])) for function in (np.unique_all, np.unique_counts, np.unique_inverse)
)


def _sorted_with_order(x: Tensor) -> list[Tensor]:
    """Sort a vector, or else the slices along the first axis."""
    if x.ndim == 1 and x.dtype.kind != "c":
        return sort_along(x, 0, -1, False, True, True, "unique")
    order = order_by(x.reshape(len(x), math.prod(x.shape[1:])).unstack(axis=1)[::-1])
    return [x[order], order]


def _begins_run(ordered: Tensor, equal_nan: bool) -> Tensor:
    begins, earlier = ordered.new_ones(len(ordered), dtype=tx.bool), ordered[:-1]
    if ordered.ndim > 1:
        begins[1:] = (ordered[1:] != earlier).any(tuple(range(1, ordered.ndim)))
        return begins
    tx.not_equal(ordered[1:], earlier, out=begins[1:])
    if equal_nan and ordered.dtype.kind in "fc" and ordered[-1:].isnan().any():
        begins[1:] &= earlier == earlier
    return begins


@implements("unique", small=100)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    x = as_array(ar)
    if axis is None:
        items, shape = as_vector(x), x.shape
    else:
        axis = normalize_axis(axis, x.ndim, "unique")
        items, shape = tx.moveaxis(x, axis, 0), (x.shape[axis],)
        require(x.size)
        equal_nan = equal_nan and NUMPY_VERSION >= (2, 4)
        if x.size > _MAX_KEYS * len(items):
            prefer_numpy(x)
    if return_index or return_inverse or items.ndim > 1:
        ordered, order = _sorted_with_order(items)
    else:
        ordered = sort(items)
    begins = _begins_run(ordered, equal_nan)
    values = tx.moveaxis(ordered[begins], 0, axis) if axis else ordered[begins]
    results = [values]
    if return_index:
        results.append(order[begins])
    if return_inverse:
        inverse = tx.empty_like(order)
        inverse[order] = begins.cumsum().sub_(1)
        results.append(inverse.reshape(shape))
    if return_counts:
        starts = true_positions(begins, "unique")
        counts = tx.empty_like(starts)
        counts[:-1], counts[-1:] = starts[1:], len(items)
        results.append(counts.sub_(starts))
    return tuple(results) if len(results) > 1 else values


@implements("unique_values")
def unique_values(x: Any) -> Any:
    return unique(x, equal_nan=False)


@implements("unique_counts")
def unique_counts(x: Any) -> Any:
    return _COUNTS(*unique(x, return_counts=True, equal_nan=False))


@implements("unique_inverse")
def unique_inverse(x: Any) -> Any:
    return _INVERSE(*unique(x, return_inverse=True, equal_nan=False))


@implements("unique_all")
def unique_all(x: Any) -> Any:
    return _ALL(*unique(x, True, True, True, equal_nan=False))


@implements("isin", small=1000)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    x, members = as_pair(element, test_elements)
    are_whole = x.dtype.kind in "biu" and members.dtype.kind in "biu"
    require(kind in (None, "sort") or (kind == "table" and are_whole))
    dtype = result_type(x, members)
    if not x.ndim or (are_whole and dtype.kind == "f") or kind == "table":
        prefer_numpy(x, members)
    x, members = cast(x, dtype), cast(members, dtype)
    if not 0 < members.size <= (_MAX_COMPARED if dtype.kind in "fc" else _MAX_COMPARED // 4):
        return tx.isin(x, members, invert=bool(invert))
    first, *others = as_vector(members)
    found = x == first
    for member in others:
        found |= x == member
    return ~found if invert else found


def _joined(first: Tensor, second: Tensor) -> Tensor:
    return tx.concat(promoted((as_vector(first), as_vector(second))))


@implements("union1d", small=500)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(concatenate((ar1, ar2), None))  # where Python's numbers are weak


@implements("intersect1d", small=200)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    sets = as_pair(ar1, ar2)
    if not return_indices:
        both = sort(_joined(*(sets if assume_unique else map(unique, sets))))
        return both[:-1][both[:-1] == both[1:]]
    if assume_unique:
        found = [(x, tx.arange(x.size, device=x.device)) for x in sets]
    else:
        found = [unique(x, True) for x in sets]
    both, order = _sorted_with_order(_joined(found[0][0], found[1][0]))
    places, is_shared = tx.concat([found[0][1], found[1][1]]), both[:-1] == both[1:]
    return both[:-1][is_shared], places[order[:-1][is_shared]], places[order[1:][is_shared]]


@implements("setxor1d", small=500)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    sets = (ar1, ar2) if assume_unique else tuple(map(unique, as_pair(ar1, ar2)))
    both = sort(concatenate(sets, None))
    differs, is_alone = both[:-1] != both[1:], both.new_ones(both.size, dtype=tx.bool)
    is_alone[1:] = differs
    is_alone[:-1] &= differs
    return both[is_alone]


@implements("setdiff1d", small=200)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    x, others = as_pair(ar1, ar2)
    x = as_vector(x) if assume_unique else unique(x)
    return x[isin(x, others, invert=True)]
