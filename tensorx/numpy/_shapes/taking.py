"""Reading and writing through indices and masks."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import (
    Tensor,
    common_shape,
    gather,
    is_scalar_tensor,
    normalize_axis,
    numpy_can_take,
    true_positions,
)
from .._arguments.operands import (
    as_array,
    cast,
    device_among,
    in_dtype,
    is_weak,
    promoted,
    result_type,
    store,
)
from .._arguments.values import as_positions, bounded, cycled, values_for
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import implements, require

_MAX_CHOICES = 63  # NumPy's limit


def _finished(result: Tensor, out: Any) -> Any:
    if out is None:
        return result if result.ndim else result[()]
    require(isinstance(out, Tensor) and (out.dtype is result.dtype or not numpy_can_take(result)))
    return store(result, out)


@implements("take ndarray.take", small=2000)
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    x = as_array(a, device_among([indices]))
    index = as_positions(indices, x.device)
    if mode != "raise":
        prefer_numpy(x, index)  # NumPy needs one pass only
        size = x.size if axis is None else x.shape[normalize_axis(axis, x.ndim, "take")]
        index = bounded(index, size, mode)
    return _finished(tx.take(x, index, axis), out)


def _index_along(arr: Any, indices: Any, axis: Any) -> Tensor:
    require(isinstance(indices, Tensor | np.ndarray) and indices.dtype.kind in "iu")
    require(indices.ndim == (1 if axis is None else arr.ndim))
    return as_positions(indices, arr.device)


@implements("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Tensor:
    require(isinstance(arr, Tensor | np.ndarray))
    x = as_array(arr, device_among([indices]))
    index = _index_along(x, indices, axis)
    return tx.take(x, index) if axis is None else tx.take_along_axis(x, index, axis)


@implements("choose", small=5000)
def choose(a: Any, choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    if isinstance(choices, list | tuple):
        device = device_among([a, *choices])
        items = promoted(choices)
        dtype = result_type(*items)
        items = [in_dtype(x, dtype, device) if is_weak(x) else x.to(device) for x in items]
        shape = common_shape([x.shape for x in items], "choose")
        table = tx.stack([x.broadcast_to(shape) for x in items])
    else:
        table = as_array(choices, device_among([a]))
    require(0 < len(table) <= _MAX_CHOICES)
    index = as_positions(a, table.device)
    index = bounded(index, len(table), mode, "choose: an index is out of range")
    missing = table.ndim - 1 - index.ndim
    table = table[(slice(None), *(None,) * -missing)]
    index = index[(None,) * (max(missing, 0) + 1)]
    return _finished(gather(table, index, 0, "choose")[0, ...], out)


@implements("ndarray.choose", small=5000)
def choose_method(x: Tensor, /, *choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    require(choices)
    return choose(x, choices[0] if len(choices) == 1 else choices, out, mode)


@implements("compress", small=2000)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    x = as_array(a, device_among([condition]))
    mask = as_array(condition, x.device)
    require(mask.ndim == 1)
    if mask.size == x.size and (axis is None or (x.ndim == 1 and axis in (0, -1))):
        return _finished(x.reshape(-1)[cast(mask, tx.bool)], out)
    return _finished(tx.take(x, true_positions(mask, "compress"), axis), out)


@implements("ndarray.compress", small=2000)
def compress_method(x: Tensor, /, condition: Any, axis: Any = None, out: Any = None) -> Any:
    return compress(condition, x, axis, out)


@implements("extract", small=2000)
def extract(condition: Any, arr: Any) -> Any:
    return compress(as_array(condition, device_among([arr])).reshape(-1), arr)


@implements("put", small=5000, writes=True)
def put(a: Any, ind: Any, v: Any, mode: Any = "raise") -> None:
    require(isinstance(a, Tensor))
    index, values = bounded(as_positions(ind, a.device), a.size, mode), values_for(a, v)
    require(values.size)
    a.put_(index, values.reshape(()) if values.size == 1 else cycled(values, index.size))


@implements("ndarray.put", small=5000, writes=True)
def put_method(x: Tensor, /, indices: Any, values: Any, mode: Any = "raise") -> None:
    put(x, indices, values, mode)


@implements("put_along_axis", small=3000, writes=True)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    require(isinstance(arr, Tensor))
    index, source = _index_along(arr, indices, axis), values_for(arr, values)
    if axis is None:
        prefer_numpy(arr, source)
        arr.put_(index, source.broadcast_to(index.shape))
        return
    axis = normalize_axis(axis, arr.ndim, "put_along_axis")
    shape = (*arr.shape[:axis], index.shape[axis], *arr.shape[axis + 1 :])
    arr.scatter_(axis, index.broadcast_to(shape), source.broadcast_to(shape))


def _mask_and_values(a: Any, mask: Any, values: Any) -> tuple[Tensor, Tensor]:
    require(isinstance(a, Tensor))
    # A scalar with a gradient stands for one of NumPy's, which may be cast in any way.
    source = values_for(a, values, "unsafe" if is_scalar_tensor(values) else "safe")
    require(source.size)
    return cast(as_array(mask, a.device), tx.bool).reshape(a.shape), source


@implements("putmask", small=10_000, writes=True)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    mask, source = _mask_and_values(a, mask, values)
    one = source.size == 1
    a.masked_fill_(mask, source.reshape(()) if one else cycled(source, a.size).reshape(a.shape))


@implements("place", small=20_000, writes=True)
def place(arr: Any, mask: Any, vals: Any) -> None:
    mask, source = _mask_and_values(arr, mask, vals)
    if source.size == 1:
        arr.masked_fill_(mask, source.reshape(()))
    elif numpy_can_take(mask):
        positions = true_positions(mask, "place")
        arr.put_(positions, cycled(source, len(positions)))
    else:  # the mask cannot be counted
        turns = (mask.reshape(-1).cumulative_sum() - 1) % source.size
        arr.masked_fill_(mask, tx.take(source, turns).reshape(arr.shape))
