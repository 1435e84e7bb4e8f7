"""The objects that make arrays when they are indexed: `mgrid`, `ogrid`, `r_` and `c_`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy import index_exp, s_

import tensorx as tx

from ..._core import DType, Symbolic, Tensor, fill_steps, join, new_tensor, plain
from .._arguments.operands import as_array, cast, device_among, is_weak, result_type
from .._dispatch.handover import ANY_SIZE
from .._dispatch.registry import implements, require, routine_at
from .conversion import convert_array
from .patterns import along, full, full_grid
from .ranges import linspace

__all__ = ["c_", "index_exp", "ix_", "mgrid", "ogrid", "r_", "s_"]


def _is_complex(step: Any) -> bool:
    return isinstance(step, complex | np.complexfloating)


def _has_tensors(part: slice) -> bool:
    return any(isinstance(x, Tensor | Symbolic) for x in (part.start, part.stop, part.step))


def _points(part: slice) -> Any:
    """The values of a slice, with the gradient of its bounds. An imaginary step is a count."""
    start, stop = plain(0 if part.start is None else part.start), plain(part.stop)
    if _is_complex(part.step):
        return linspace(start, stop, int(abs(part.step)))
    arange: Any = routine_at("arange")
    return as_array(arange(start, stop, part.step))


def _axis_of_numbers(part: slice, dtype: DType) -> Tensor:
    start, step = 0 if part.start is None else part.start, 1 if part.step is None else part.step
    if type(step) is complex:
        count = int(abs(step))
        step = 1 if count == 1 else (part.stop - start) / (count - 1)
    else:
        count = math.ceil((part.stop - start) / step)
    require(abs(start) + abs(part.stop) + abs(step) < 2**53)
    kind = int if dtype is tx.int64 else float
    return fill_steps(new_tensor(count, dtype, None, False, "mgrid"), kind(start), kind(step))


def _grid_axes(key: Any) -> list[Tensor]:
    require(type(key) is tuple and key and all(type(part) is slice for part in key))
    kinds = {type(x) for part in key for x in (part.start, part.stop, part.step)} - {type(None)}
    if kinds <= {int, float, complex}:
        return [_axis_of_numbers(part, tx.int64 if kinds == {int} else tx.float64) for part in key]
    require(any(map(_has_tensors, key)))
    vectors = [_points(part) for part in key]
    dtype, device = result_type(tx.int64, *vectors), device_among(vectors)
    return [x.to(device=device, dtype=dtype) for x in vectors]


@implements("mgrid.__getitem__")
def _full_grid(key: Any) -> Any:
    if type(key) is slice and _has_tensors(key):
        return _points(key)
    vectors = _grid_axes(key)
    return full_grid(vectors, vectors[0].dtype)


@implements("ogrid.__getitem__")
def _open_grid(key: Any) -> Any:
    if type(key) is slice and _has_tensors(key):
        return _points(key)
    return tuple([along(x, axis, len(key)) for axis, x in enumerate(_grid_axes(key))])


def _with_rank(x: Tensor, ndmin: int, place: int) -> Tensor:
    """Add axes of size 1, with the array's own from `place`; -1 puts those last."""
    added = ndmin - x.ndim
    if added <= 0:
        return x
    before = place + added + 1 if place < 0 else place
    require(0 <= before <= added)
    return x.reshape((1,) * before + x.shape + (1,) * (added - before))


def _piece(item: Any, device: Any) -> Tensor:
    return convert_array(_points(item) if type(item) is slice else item, device=device)


def _concatenate(key: Any, axis: int, ndmin: int, place: int) -> Tensor:
    items = key if type(key) is tuple else (key,)
    if type(key) is tuple and key and type(key[0]) is str:  # "axis", or "axis,ndmin,place"
        given = [int(part) for part in key[0].split(",")]
        axis, ndmin, place = *given, *(axis, ndmin, place)[len(given) :]
        items = key[1:]
    require(items and ndmin <= 64)
    device = device_among(items)
    parts = [x if type(x) is Tensor or is_weak(x) else _piece(x, device) for x in items]
    dtype = result_type(*parts)
    arrays = [
        cast(x, dtype) if type(x) is Tensor else full((), x, dtype, device=device) for x in parts
    ]
    return join([_with_rank(x, ndmin, place) for x in arrays], axis, False, 0, "concatenate")


@implements("r_.__getitem__")
def _rows(key: Any) -> Tensor:
    return _concatenate(key, 0, 1, -1)


@implements("c_.__getitem__")
def _columns(key: Any) -> Tensor:
    return _concatenate(key, -1, 2, 0)


@implements("ix_", small=ANY_SIZE)
def _open_mesh(*args: Any) -> tuple[Tensor, ...]:
    device = device_among(args)
    vectors = [as_array(x, device) for x in args]
    require(all(x.ndim == 1 and x.size for x in vectors))
    vectors = [x.nonzero()[0] if x.dtype is tx.bool else x for x in vectors]
    return tuple([along(x, axis, len(args)) for axis, x in enumerate(vectors)])


class _Indexed:
    """Stands for the object of that name in NumPy."""

    def __init__(self, name: str) -> None:
        self._name, self.__doc__ = name, getattr(np, name).__doc__
        self._routine: Any = routine_at(f"{name}.__getitem__")

    def __getitem__(self, key: Any) -> Any:
        return self._routine(key)

    def __reduce__(self) -> str:
        return self._name


mgrid, ogrid, r_, c_ = map(_Indexed, ("mgrid", "ogrid", "r_", "c_"))
ix_ = routine_at("ix_")
