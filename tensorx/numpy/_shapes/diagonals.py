"""Diagonals and triangles, and their indices."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, diagonal_view, fill, new_tensor
from .._arguments.operands import as_array
from .._arguments.values import cycled, values_for
from .._dispatch.registry import implements, require
from .views import diagonal, viewed


@implements("diag")
def diag(v: Any, k: Any = 0) -> Tensor:
    x = viewed(v)
    if x.ndim == 2:
        return diagonal(x, k)
    require(x.ndim == 1)
    size = len(x) + abs(operator.index(k))
    result = new_tensor((size, size), x.dtype, x.device, True, "diag")
    fill(diagonal_view(result, k, 0, 1, "diag"), x, "diag")
    return result


@implements("diagflat")
def diagflat(v: Any, k: Any = 0) -> Tensor:
    return diag(as_array(v).reshape(-1), k)


def _as_matrices(m: Any) -> Tensor:
    x = as_array(m)
    return x.broadcast_to((len(x), len(x))) if x.ndim == 1 else x


@implements("tril")
def tril(m: Any, k: Any = 0) -> Tensor:
    return tx.tril(_as_matrices(m), k)


@implements("triu")
def triu(m: Any, k: Any = 0) -> Tensor:
    return tx.triu(_as_matrices(m), k)


@implements("fill_diagonal", writes=True)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    require(isinstance(a, Tensor) and (a.ndim == 2 or (a.ndim > 2 and len(set(a.shape)) == 1)))
    is_number = type(val) in (int, float) and a.dtype.kind in "fc"
    values = val if is_number else values_for(a, val)
    if not is_number and values.size == 0:
        return
    if wrap and a.shape[0] > a.shape[1]:
        places = tx.arange(0, a.size, a.shape[1] + 1, device=a.device)
        a.put_(places, values if is_number else cycled(values, len(places)))
        return
    line = a
    while line.ndim > 1:
        line = diagonal_view(line, 0, 0, 1, "fill_diagonal")
    fill(
        line, values if is_number or not values.ndim else cycled(values, len(line)), "fill_diagonal"
    )


def _from_shape(theirs: Any) -> Any:
    """These read only the shape, so NumPy can have any array of that shape."""

    def indices_from(arr: Any, *arguments: Any, **options: Any) -> tuple[Tensor, ...]:
        require(isinstance(arr, Tensor))
        found = theirs(np.broadcast_to(False, arr.shape), *arguments, **options)
        return tuple([as_array(index, arr.device) for index in found])

    return indices_from


for _name in ("tril_indices_from", "triu_indices_from", "diag_indices_from"):
    implements(_name)(_from_shape(getattr(np, _name)))
