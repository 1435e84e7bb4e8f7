"""Copies with elements shifted, repeated, inserted or left out."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import (
    Tensor,
    copied,
    given_names,
    join,
    normalize_axis,
    normalize_shape,
    numpy_can_take,
    take_along,
)
from .._arguments.memory_order import axis_order, is_column_major, restored
from .._arguments.operands import as_array
from .._arguments.values import as_positions, cycled, on_host, values_for
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import implements, require
from .views import BEFORE, moveaxis, plain_numbers

_CACHED = 1 << 13  # elements; for so few, a second copy costs less than planning to spare it
_QUICKER_IN_NUMPY = 100_000  # elements to repeat


def _rolled(x: Tensor, shift: Any, axis: Any) -> Tensor:
    if type(shift) is type(axis) is int and given_names(x) is None:
        cut, before = -shift % (x.shape[axis] or 1), BEFORE[axis % x.ndim]
        pieces = x[(*before, slice(cut, None))], x[(*before, slice(cut))]
        return join(pieces, axis, False, 0, "roll")
    if type(shift) is type(axis) is tuple and len(shift) == len(axis) == 2 and x.size <= _CACHED:
        return _rolled(_rolled(x, shift[0], axis[0]), shift[1], axis[1])
    return tx.roll(x, shift, axis)


@implements("roll")
def roll(a: Any, shift: Any, axis: Any = None) -> Tensor:
    x = a if type(a) is Tensor else as_array(a)
    require(x.ndim)
    if type(shift) is not int:
        shift = plain_numbers(shift)
    if axis is None and x.ndim == 1:
        return _rolled(x, shift, 0)
    if axis is None:
        return (
            tx.roll(x, shift) if given_names(x) else _rolled(x.reshape(-1), shift, 0).view(x.shape)
        )
    if x.is_contiguous() or given_names(x) or (order := axis_order([x])) is None:
        return _rolled(x, shift, axis if type(axis) is int else plain_numbers(axis))
    axes = [order.index(normalize_axis(each, x.ndim, "roll")) for each in np.ravel(axis).tolist()]
    return restored(tx.roll(tx.permute_dims(x, order), shift, axes), order)


@implements("tile", small=10_000)
def tile(A: Any, reps: Any) -> Tensor:
    x, counts = as_array(A), normalize_shape(reps, "tile")
    require(x.ndim or counts)
    if not x.is_contiguous() and set(counts) <= {1}:
        return copied(x, x.dtype, True, "tile")[(None,) * (len(counts) - x.ndim)]
    return tx.tile(x, counts)


@implements("repeat ndarray.repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Tensor:
    x = as_array(a)
    if type(repeats) is not int:
        counts = plain_numbers(repeats) if np.ndim(repeats) == 0 else repeats
        repeats = counts if type(counts) is int else as_positions(counts, x.device)
    if type(repeats) is int:
        most = repeats
    elif numpy_can_take(repeats):
        most = int(repeats.max()) if repeats.size else 0
    else:
        return tx.repeat(x, repeats, axis)
    if x.size * most >= 1 << 62:  # NumPy's count can overflow here, and then it crashes
        raise MemoryError(f"repeat: cannot allocate {most:,} copies of {x.size:,} elements")
    if x.size <= _QUICKER_IN_NUMPY:
        prefer_numpy(x)
    return tx.repeat(x, repeats, axis)


@implements("resize", small=1000)
def resize(a: Any, new_shape: Any) -> Tensor:
    x, shape = as_array(a), normalize_shape(new_shape, "resize")
    count = math.prod(shape)
    if x.size == 0 or count == 0:
        return x.new_zeros(shape)
    vector = cycled(x, count)
    return vector.reshape(shape, copy=count <= x.size)


def _along(arr: Any, axis: Any, operation: str) -> tuple[Tensor, int]:
    x = as_array(arr)
    return (x.reshape(-1), 0) if axis is None else (x, normalize_axis(axis, x.ndim, operation))


def _spliced(x: Tensor, axis: int, start: int, end: int, *inserted: Tensor) -> Tensor:
    """Return a copy with these pieces in place of a range of an axis."""
    before = BEFORE[axis]
    pieces = [x[(*before, slice(start))], *inserted, x[(*before, slice(end, None))]]
    if is_column_major(x):
        return tx.transpose(tx.concat([tx.transpose(each) for each in pieces], -1 - axis))
    return tx.concat(pieces, axis)


@implements("delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Tensor:
    x, axis = _along(arr, axis, "delete")
    length = x.shape[axis]
    if type(obj) is int or isinstance(obj, np.integer):
        start = range(length)[obj]
        return _spliced(x, axis, start, start + 1)
    if isinstance(obj, slice) and (gone := range(length)[obj]).step == 1:
        return _spliced(x, axis, gone.start, gone.start + len(gone))
    prefer_numpy(x)
    kept = np.delete(np.arange(length), on_host(obj))
    return take_along(x, as_array(kept, x.device), axis, "delete")


@implements("insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Tensor:
    x, axis = _along(arr, axis, "insert")
    length, obj = x.shape[axis], on_host(obj)
    places = np.arange(*obj.indices(length)) if isinstance(obj, slice) else np.asarray(obj)
    if places.dtype == bool:
        require(isinstance(obj, np.ndarray) and obj.ndim == 1 and not numpy_can_take(x))
        places = np.flatnonzero(places)
    require(places.ndim <= 1 and (places.dtype.kind in "iu" or places.size == 0))
    new = values_for(x, values)
    if places.size != 1:
        prefer_numpy(x, new)
        sources = np.insert(np.arange(length), places.astype(int), length + np.arange(places.size))
        both = _spliced(x, axis, length, length, _slab(x, axis, places.size, new))
        return take_along(both, as_array(sources, x.device), axis, "insert")
    start = places.item()
    require(-length <= start <= length and new.ndim <= x.ndim)
    new = new[(*(None,) * (x.ndim - new.ndim), ...)]
    new = new if places.ndim else moveaxis(new, 0, axis)
    return _spliced(x, axis, start, start, _slab(x, axis, new.shape[axis], new))


def _slab(x: Tensor, axis: int, count: int, values: Tensor) -> Tensor:
    return tx.broadcast_to(values, (*x.shape[:axis], count, *x.shape[axis + 1 :]))
