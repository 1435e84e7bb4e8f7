"""Shapes, and views in other shapes and orders.

The commonest calls never come here: see `_runtime/numpy/shape_shortcuts.pxi`.
"""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import (
    RANK_LIMIT,
    Tensor,
    common_shape,
    given_names,
    normalize_axes,
    normalize_axis,
    normalize_shape,
    numpy_can_take,
    permute,
    window_view,
)
from .._arguments.memory_order import axis_order, is_column_major, read_order
from .._arguments.operands import as_array, device_among
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import ABSENT, NUMPY_VERSION, implements, require

# For each axis, the start of a key that passes over the earlier ones.
BEFORE = [(slice(None),) * axis for axis in range(RANK_LIMIT + 1)]
_BACKWARDS = slice(None, None, -1)
_ARRAYS = (Tensor, np.ndarray, np.generic)


def viewed(a: Any) -> Tensor:
    """Read an array to take a view of. NumPy's own arrays and scalars are left to NumPy."""
    if type(a) is Tensor:
        return a
    require(isinstance(a, Tensor | list | tuple))
    return as_array(a)


def axis_number(x: Tensor, axis: Any, operation: str) -> int:
    """Read an axis, which may be given by its name."""
    return x.names.index(axis) if type(axis) is str else normalize_axis(axis, x.ndim, operation)


def read_only(x: Tensor) -> Tensor:
    return tx.broadcast_to(x, x.shape)


@implements("shape")
def shape(a: Any) -> tuple[int, ...]:
    return viewed(a).shape


@implements("ndim")
def ndim(a: Any) -> int:
    return viewed(a).ndim


@implements("size")
def size(a: Any, axis: Any = None) -> int:
    x = viewed(a)
    if axis is None:
        return x.size
    return math.prod([x.shape[each] for each in normalize_axes(axis, x.ndim, "size")])


def _reads_columns(x: Tensor, order: str) -> bool:
    return order == "F" or (order == "A" and is_column_major(x))


@implements("reshape")
def reshape(
    a: Any, shape: Any = ABSENT, order: Any = "C", *, newshape: Any = ABSENT, copy: Any = None
) -> Tensor:
    if shape is ABSENT or newshape is not ABSENT:  # the name of `shape` that 2.4 removed
        require(NUMPY_VERSION < (2, 4) and shape is ABSENT and newshape is not ABSENT)
        prefer_numpy(a)
        shape = newshape
    x, order = viewed(a), read_order(order, "C")
    require(order != "K" and (copy is None or type(copy) is bool))
    if not _reads_columns(x, order):
        return x.reshape(shape, copy=copy)
    sizes = shape[::-1] if np.ndim(shape) else shape
    return tx.transpose(tx.transpose(x).reshape(sizes, copy=copy))


@implements("ndarray.reshape")
def reshape_method(x: Tensor, /, *shape: Any, order: Any = "C", copy: Any = None) -> Tensor:
    require(shape)
    return reshape(x, shape[0] if len(shape) == 1 else shape, order, copy=copy)


def _read_in_order(x: Tensor, order: Any) -> Tensor:
    """Return a view whose row-major order is that order of x."""
    if (order := read_order(order, "C")) != "K":
        return tx.transpose(x) if _reads_columns(x, order) else x
    if x.is_contiguous():
        return x
    require(all(x.strides) or not numpy_can_take(x))  # a broadcast axis has no clear place
    axes = axis_order([x])
    return x if axes is None else tx.permute_dims(x, axes)


@implements("ravel ndarray.ravel")
def ravel(a: Any, order: Any = "C") -> Tensor:
    x = _read_in_order(viewed(a), order)
    return x.reshape(-1) if x.is_contiguous() else x.reshape(-1, copy=True)


@implements("ndarray.flatten")
def flatten(x: Tensor, /, order: Any = "C") -> Tensor:
    return _read_in_order(x, order).reshape(-1, copy=True)


@implements("transpose permute_dims")
def transpose(a: Any, axes: Any = None) -> Tensor:
    axes = plain_numbers(axes)
    return tx.transpose(viewed(a), (axes,) if isinstance(axes, int) else axes)


@implements("ndarray.transpose")
def transpose_method(x: Tensor, /, *axes: Any) -> Tensor:
    return transpose(x, axes[0] if len(axes) == 1 else axes or None)


@implements("swapaxes ndarray.swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Tensor:
    return tx.swapaxes(viewed(a), axis1, axis2)


@implements("matrix_transpose linalg.matrix_transpose")
def matrix_transpose(x: Any, /) -> Tensor:
    return viewed(x).mT


@implements("moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Tensor:
    x = viewed(a)
    if type(source) is type(destination) is int and given_names(x) is None:
        order = list(range(x.ndim))
        moved = order.pop(normalize_axis(source, x.ndim, "moveaxis"))
        order.insert(normalize_axis(destination, x.ndim, "moveaxis"), moved)
        return permute(x, order, "moveaxis")
    return tx.moveaxis(x, plain_numbers(source), plain_numbers(destination))


def plain_numbers(value: Any) -> Any:
    """Python's numbers in place of an array that gives axes, sizes or the like."""
    return value.tolist() if isinstance(value, _ARRAYS) else value


@implements("rollaxis")
def rollaxis(a: Any, axis: Any, start: Any = 0) -> Tensor:
    require(isinstance(a, Tensor) and -a.ndim <= start <= a.ndim)
    axis, start = normalize_axis(axis, a.ndim, "rollaxis"), start + a.ndim * (start < 0)
    return moveaxis(a, axis, start - (axis < start))


@implements("squeeze ndarray.squeeze")
def squeeze(a: Any, axis: Any = None) -> Tensor:
    x = viewed(a)
    if axis is None and 1 not in x.shape:
        return x
    require(not isinstance(axis, list | range))
    return tx.squeeze(x, axis)


@implements("expand_dims")
def expand_dims(a: Any, axis: Any) -> Tensor:
    x = viewed(a)
    if type(axis) is int:
        return x[(*BEFORE[normalize_axis(axis, x.ndim + 1, "expand_dims")], None)]
    return tx.expand_dims(x, axis)


def with_1d(x: Tensor) -> Tensor:
    return x if x.ndim else x[None]


def with_2d(x: Tensor) -> Tensor:
    return x if x.ndim > 1 else x[None] if x.ndim else x[None, None]


def with_3d(x: Tensor) -> Tensor:
    return x if x.ndim > 2 else with_2d(x)[..., None]


def _at_least(widened: Any) -> Any:
    def at_least(*arys: Any) -> Any:
        if len(arys) == 1:
            return widened(viewed(arys[0]))
        return tuple([widened(as_array(each)) for each in arys])

    return at_least


implements("atleast_1d")(_at_least(with_1d))
implements("atleast_2d")(_at_least(with_2d))
implements("atleast_3d")(_at_least(with_3d))


@implements("broadcast_to")
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> Tensor:
    return tx.broadcast_to(viewed(array), shape)


@implements("broadcast_arrays")
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Tensor, ...]:
    device = device_among(args)
    tensors = [as_array(each, device) for each in args]
    if any(map(given_names, tensors)):
        return tx.broadcast_arrays(*tensors)
    shape = common_shape([x.shape for x in tensors], "broadcast_arrays")
    count = math.prod(shape)
    return tuple(
        [x.reshape(shape) if x.size == count > 0 else tx.broadcast_to(x, shape) for x in tensors]
    )


@implements("flip")
def flip(m: Any, axis: Any = None) -> Tensor:
    flipped = tx.flip(viewed(m), plain_numbers(axis))
    return flipped if flipped.ndim else flipped[()]


@implements("flipud")
def flipud(m: Any) -> Tensor:
    return viewed(m)[::-1]


@implements("fliplr")
def fliplr(m: Any) -> Tensor:
    return viewed(m)[:, ::-1]


@implements("rot90")
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Tensor:
    x, turns = viewed(m), operator.index(k) % 4
    first, second = (normalize_axis(axis, x.ndim, "rot90") for axis in axes)
    require(first != second)
    if turns in (1, 2):
        x = x[(*BEFORE[second], _BACKWARDS)]
    if turns in (2, 3):
        x = x[(*BEFORE[first], _BACKWARDS)]
    return swapaxes(x, first, second) if turns % 2 else x[...]


@implements("diagonal ndarray.diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Tensor:
    return read_only(tx.diagonal(viewed(a), offset, axis1, axis2))


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Tensor:
    name = "sliding_window_view"
    windows, sizes = viewed(x), normalize_shape(window_shape, name)
    rank = windows.ndim
    axes = range(rank) if axis is None else axis if np.iterable(axis) else [axis]
    for along, length in zip(axes, sizes, strict=True):
        windows = window_view(windows, normalize_axis(along, rank, name), length, 1, 1)
    return windows[...] if writeable else read_only(windows)
