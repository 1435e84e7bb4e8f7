"""Where elements are not zero, and conversions between flat positions and indices."""

from __future__ import annotations

import math
from typing import Any

import tensorx as tx

from ..._core import Tensor, coordinates, normalize_shape, true_positions
from .._arguments.operands import as_array, device_among
from .._arguments.values import as_positions, bounded
from .._dispatch.registry import implements, require


@implements("nonzero ndarray.nonzero", small=500)
def nonzero(a: Any) -> tuple[Tensor, ...]:
    return tx.nonzero(as_array(a))


@implements("flatnonzero")
def flatnonzero(a: Any) -> Tensor:
    return true_positions(as_array(a), "flatnonzero")


@implements("argwhere")
def argwhere(a: Any) -> Tensor:
    x = as_array(a)
    if x.ndim < 2:
        return true_positions(x, "argwhere")[:, None][:, : x.ndim]
    return tx.stack(tx.nonzero(x)).mT


def _read_shape(shape: Any, order: Any, operation: str) -> tuple[int, ...]:
    """Return the sizes from the axis that changes slowest."""
    sizes = normalize_shape(shape, operation)
    require(order in ("C", "F") and sizes and 0 < math.prod(sizes) < 2**63)
    return sizes if order == "C" else sizes[::-1]


@implements("unravel_index", small=1000)
def unravel_index(indices: Any, shape: Any, order: Any = "C") -> tuple[Tensor, ...]:
    require(isinstance(indices, Tensor))
    sizes, flat = _read_shape(shape, order, "unravel_index"), as_positions(indices, None)
    bounded(flat, math.prod(sizes), "raise", "unravel_index: an index is out of range")
    found = [x.view(flat.shape) for x in coordinates(flat.reshape(-1, copy=True), sizes)]
    found = found if flat.ndim else [x[()] for x in found]
    return tuple(found if order == "C" else found[::-1])


@implements("ravel_multi_index", small=10_000)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: Any = "C") -> Any:
    name = "ravel_multi_index"
    require(isinstance(multi_index, Tensor | list | tuple))
    sizes, indices = _read_shape(dims, order, name), list(multi_index)
    device, modes = device_among(indices), [mode] * len(sizes) if type(mode) is str else mode
    require(device is not None)
    terms = list(zip(indices, modes, strict=True))
    flat: Any = 0
    for size, (index, how) in zip(sizes, terms if order == "C" else terms[::-1], strict=True):
        require(not isinstance(index, list | tuple) or index)
        problem = f"{name}: an index is out of range"
        flat = flat * size + bounded(as_positions(index, device), size, how, problem)
    return flat
