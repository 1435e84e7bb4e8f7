"""Joining arrays into a new one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import RANK_LIMIT, Tensor, given_names, new_tensor, normalize_axis, numpy_can_take
from .._arguments.casting import unsafe_cast
from .._arguments.memory_order import axis_order, restored
from .._arguments.operands import (
    as_array,
    cast,
    device_among,
    in_dtype,
    is_weak,
    our_dtype,
    result_type,
    store,
)
from .._dispatch.registry import implements, require
from .views import expand_dims, with_1d, with_2d, with_3d

_SMALL = 100_000  # below which a copy takes one thread, and NumPy prepares it sooner


def _read(arrays: Any) -> list[Tensor]:
    if isinstance(arrays, Tensor):
        return list(arrays)
    require(isinstance(arrays, list | tuple) and arrays)
    device = device_among(arrays)
    return [x if type(x) is Tensor else as_array(x, device) for x in arrays]


def _joined(
    pieces: Sequence[Tensor],
    axis: Any,
    out: Any = None,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    """Concatenate tensors with NumPy's dtype and order in memory."""
    require(out is None or (dtype is None and isinstance(out, Tensor)))
    given = {x.dtype for x in pieces}
    if out is None and dtype is None and casting == "same_kind":
        dtype = pieces[0].dtype if len(given) == 1 else result_type(*given)
    else:
        dtype = dtype if out is None else out.dtype
        dtype = result_type(*given) if dtype is None else our_dtype(dtype)
        require(all(np.can_cast(each, dtype, casting) for each in given))
    order = None
    if axis is not None and pieces[0].ndim > 1 and not all(map(Tensor.is_contiguous, pieces)):
        order = None if any(map(given_names, pieces)) else axis_order(pieces)
    if len(given) > 1 or pieces[0].dtype is not dtype:
        pieces = [unsafe_cast(x, dtype) for x in pieces]
    if order is None:
        return store(tx.concat(pieces, axis), out)
    along = order.index(normalize_axis(axis, len(order), "concatenate"))
    result = tx.concat([tx.permute_dims(x, order) for x in pieces], along)
    return store(restored(result, order), out)


@implements("concatenate concat", small=_SMALL)
def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    pieces = _read(arrays)
    if axis is None and any(map(is_weak, arrays)):  # only here do Python's numbers stay weak
        require(out is None and dtype is None and casting == "same_kind")
        pairs = list(zip(arrays, pieces, strict=True))
        common = result_type(*[given if is_weak(given) else x for given, x in pairs])
        pieces = [in_dtype(given, common, x.device) if is_weak(given) else x for given, x in pairs]
    return _joined(pieces, axis, out, dtype, casting)


@implements("stack", small=_SMALL)
def stack(
    arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    pieces = _read(arrays)
    if any(map(given_names, pieces)):
        require(casting == "same_kind")
        common = result_type(*pieces) if dtype is None else our_dtype(dtype)
        return store(tx.stack([cast(x, common) for x in pieces], axis), out)
    axis = normalize_axis(axis, pieces[0].ndim + 1, "stack")
    return _joined([expand_dims(x, axis) for x in pieces], axis, out, dtype, casting)


@implements("hstack", small=_SMALL)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    pieces = [with_1d(x) for x in _read(tup)]
    return _joined(pieces, int(pieces[0].ndim > 1), None, dtype, casting)


@implements("vstack", small=_SMALL)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return _joined([with_2d(x) for x in _read(tup)], 0, None, dtype, casting)


@implements("dstack", small=_SMALL)
def dstack(tup: Any) -> Any:
    return _joined([with_3d(x) for x in _read(tup)], 2)


@implements("column_stack", small=_SMALL)
def column_stack(tup: Any) -> Any:
    return _joined([x if x.ndim > 1 else with_1d(x)[:, None] for x in _read(tup)], 1)


@implements("append", small=_SMALL)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return _joined(_read((arr, values)), axis)


def _leaves(nested: Any, depth: int) -> list[Any]:
    """Return the blocks, all of which must lie at that depth."""
    require(not isinstance(nested, tuple) and (type(nested) is list) == (depth > 0))
    if depth == 0:
        return [nested]
    require(nested)
    return [leaf for each in nested for leaf in _leaves(each, depth - 1)]


def _lay_out(nested: Any, depth: int, shapes: Any) -> tuple[tuple[int, ...], list[Any]]:
    """Return the shape of the whole, and the slices of its last axes where each block goes."""
    if depth == 0:
        return next(shapes), [()]
    parts = [_lay_out(each, depth - 1, shapes) for each in nested]
    axis = len(parts[0][0]) - depth
    others = {(shape[:axis], shape[axis + 1 :]) for shape, _ in parts}
    if len(others) > 1:
        raise ValueError(f"block: the shapes {[shape for shape, _ in parts]} do not fit together")
    end, places = 0, []
    for shape, inner in parts:
        start, end = end, end + shape[axis]
        places += [(slice(start, end), *place) for place in inner]
    before, after = others.pop()
    return (*before, end, *after), places


@implements("block", small=_SMALL)
def block(arrays: Any) -> Tensor:
    depth, first = 0, arrays
    while type(first) is list and first and depth < RANK_LIMIT:
        depth, first = depth + 1, first[0]
    require(depth)
    blocks = _read(_leaves(arrays, depth))
    dtypes = {x.dtype for x in blocks}
    # Promotion in stages, which NumPy uses for small results, may be wider for three dtypes.
    require(len(dtypes) < 3 or not all(map(numpy_can_take, blocks)))
    rank = max(depth, *[x.ndim for x in blocks])
    blocks = [x if x.ndim == rank else x[(None,) * (rank - x.ndim)] for x in blocks]
    shape, places = _lay_out(arrays, depth, (x.shape for x in blocks))
    order = None if all(map(Tensor.is_contiguous, blocks)) else axis_order(blocks)
    sizes = shape if order is None else [shape[axis] for axis in order]
    result = new_tensor(sizes, result_type(*dtypes), blocks[0].device, False, "block")
    result = result if order is None else restored(result, order)
    for place, x in zip(places, blocks, strict=True):
        result[(..., *place)] = x
    return result
