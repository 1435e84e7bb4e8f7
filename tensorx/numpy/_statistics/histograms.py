"""Histograms of one or more dimensions, and `bincount`."""

from __future__ import annotations

import math
from typing import Any

import tensorx as tx

from ..._core import Tensor, detached, integer_argument, refuse_if
from .._arguments.operands import as_array, cast, device_among, promoted
from .._dispatch.handover import ANY_SIZE, finite, prefer_numpy
from .._dispatch.registry import NUMPY_VERSION, implements, require

# Stone's rule may warn, and NumPy 2.3 changed "auto" to ours.
_THEIR_RULES = ("stone",) if NUMPY_VERSION >= (2, 3) else ("stone", "auto")


def _is_count(bins: Any) -> bool:
    return not isinstance(bins, list | tuple | range) and getattr(bins, "ndim", 0) == 0


@implements("histogram", small=500)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    device = device_among((a, bins, weights))
    x = as_array(a, device)
    bins = bins if _is_count(bins) else as_array(bins, device)
    weights = None if weights is None else as_array(weights, device)
    require(weights is None or weights.dtype is not tx.bool)
    if x.dtype is tx.bool or (isinstance(bins, str) and bins in _THEIR_RULES):
        prefer_numpy(x, weights)
    if NUMPY_VERSION < (2, 1) and isinstance(bins, str) and x.dtype.kind in "iu":
        prefer_numpy(x, weights)  # whose bins may be narrower than 1
    hist, edges = tx.histogram(x, bins, range, weights=weights)
    hist = hist if weights is None else cast(hist, weights.dtype)
    if density:
        hist = finite(tx.divide(*promoted((hist, cast(edges.diff(), tx.float64)))) / hist.sum())
    return hist, edges


@implements("histogram_bin_edges", small=ANY_SIZE)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    return histogram(a, bins, range, weights=weights)[1]


def _edges(x: Tensor, bins: Any, ends: Any) -> Tensor:
    from ..._ops.statistics.histograms import even_edges, range_of

    if _is_count(bins):
        span = range_of(x, ends)  # unlike those of `histogram`, these keep the dtype of the ends
        count = integer_argument(bins, "bins", "histogramdd")
        return even_edges(span._replace(dtype=span.first.dtype), count)
    edges = as_array(bins, x.device)
    require(edges.ndim == 1 and edges.size > 1)
    refuse_if(~(edges[:-1] <= edges[1:]), "histogramdd: the edges must not fall, or be NaN")
    return edges.copy()


def _cells(columns: list[Tensor], edges: list[Tensor]) -> Tensor:
    """Number the cell of each point, in a grid that has one more bin at each end for outliers."""
    cells = None
    for column, along in zip(columns, edges, strict=True):
        x, bounds = promoted((detached(column), detached(along)))
        places = tx.searchsorted(bounds[:-1], x, side="right").add_(x > bounds[-1])
        places = places.masked_fill_(x != x, 0)
        cells = places if cells is None else places.add_(cells * (along.size + 1))
    assert cells is not None
    return cells


def _histogram_of(
    columns: list[Tensor], bins: Any, ranges: Any, density: Any, weights: Any
) -> tuple[Tensor, list[Tensor]]:
    from ..._ops.statistics.counting import tally

    first = columns[0]
    require(first.dtype.kind in "iuf" and all(x.shape == (first.size,) for x in columns))
    bins = [bins] * len(columns) if _is_count(bins) else bins
    ranges = [None] * len(columns) if ranges is None else ranges
    edges = [_edges(*each) for each in zip(columns, bins, ranges, strict=True)]
    if weights is not None:
        weights = as_array(weights, first.device)
        require(weights.shape == first.shape and weights.dtype.kind != "c")
        weights = cast(weights, tx.float64)
    shape = [along.size + 1 for along in edges]
    require(math.prod(shape) < 2**31 - 2)
    totals = tally(weights, _cells(columns, edges), None, math.prod(shape), "histogramdd")
    hist = totals.reshape(shape)[(slice(1, -1),) * len(shape)].astype(tx.float64)
    if density:
        total = hist.sum()
        for axis, along in enumerate(edges):
            hist = hist / along.diff().reshape(-1, *[1] * (len(edges) - 1 - axis))
        hist = finite(hist / total)
    return hist, edges


@implements("histogramdd", small=4000)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if isinstance(sample, list | tuple) and sample and as_array(sample[0]).ndim:
        columns = promoted(sample, weak=False)
    else:
        x = as_array(sample, device_among((weights,)))
        require(x.ndim in (1, 2) and x.size)
        columns = [x] if x.ndim == 1 else list(x.unstack(axis=1))
    return _histogram_of(columns, bins, range, density, weights)


@implements("histogram2d", small=4000)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    bins = [bins, bins] if not _is_count(bins) and len(bins) > 2 else bins
    columns = promoted([as_array(each, device_among((x, y, weights))) for each in (x, y)])
    hist, edges = _histogram_of(columns, bins, range, density, weights)
    return hist, *edges


@implements("bincount", small=5000)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    values = as_array(x, device_among((weights,)))
    if not values.size or values.dtype is tx.uint64:
        prefer_numpy(values, weights)
    if weights is not None:
        weights = cast(as_array(weights, values.device), tx.float64)
    return tx.bincount(values, weights, minlength)
