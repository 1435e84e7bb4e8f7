"""Sorts, partitions, and searches in sorted vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorx as tx

from ..._core import Tensor, normalize_axis, numpy_can_take, refuse_if
from .._arguments.memory_order import along_keeping_order
from .._arguments.operands import as_array, cast, device_among, promoted
from .._dispatch.handover import ANY_SIZE, prefer_numpy
from .._dispatch.registry import implements, require

_FEW_COMPLEX = 2000  # which NumPy sorts before our three passes have started
_KINDS = ("quicksort", "mergesort", "heapsort", "stable")


def order_by(keys: Sequence[Tensor], axis: Any = -1) -> Tensor:
    """Return the stable order of the last key, with ties settled by those before it."""
    first, *others = (part for key in keys for part in _real_keys(key))
    order = tx.argsort(first, axis)
    for key in others:
        ranks = tx.argsort(tx.take_along_axis(key, order, axis=axis), axis)
        order = tx.take_along_axis(order, ranks, axis=axis)
    return order


def _real_keys(x: Tensor) -> list[Tensor]:
    """Complex numbers with no NaN come first, then those with it in the imaginary part alone."""
    if x.dtype.kind != "c":
        return [x]
    return [x.imag, x.real, x.real.isnan().astype(tx.uint8) * 2 + x.imag.isnan()]


def _lines(a: Any, axis: Any, kind: Any, order: Any, *flags: Any) -> tuple[Tensor, Any]:
    if kind is not None or order is not None:
        require(order is None and kind in _KINDS and all(flag is None for flag in flags))
    x = a if type(a) is Tensor else as_array(a)
    return (x.reshape(x.size), 0) if axis is None else (x, axis)


def _order(x: Tensor, axis: Any, descending: Any) -> Tensor:
    if x.dtype.kind in "biu":
        return tx.argsort(x, axis, descending=bool(descending))
    x = -x if descending else x  # since NaN stays last
    return order_by([x], axis) if x.dtype.kind == "c" else tx.argsort(x, axis)


@implements("sort", small=100)
def sort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = None,
) -> Any:
    x, axis = _lines(a, axis, kind, order, stable, descending)
    if x.dtype.kind == "c":
        if x.size <= _FEW_COMPLEX and descending is None:
            prefer_numpy(x)
        return tx.take_along_axis(x, _order(x, axis, descending), axis=axis)
    if not descending:
        return tx.sort(x, axis) if x.ndim < 2 else along_keeping_order(tx.sort, x, axis)
    return -tx.sort(-x, axis) if x.dtype.kind == "f" else tx.sort(x, axis, descending=True)


@implements("argsort ndarray.argsort", small=300)
def argsort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    descending: Any = None,
) -> Any:
    x, axis = _lines(a, axis, kind, order, stable, descending)
    if x.dtype.kind == "c" and x.size <= _FEW_COMPLEX and descending is None:
        prefer_numpy(x)
    return _order(x, axis, descending)


@implements("ndarray.sort", small=1000, writes=True)
def sort_in_place(a: Tensor, /, axis: Any = -1, *arguments: Any, **options: Any) -> None:
    require(axis is not None)
    a.copy_(sort(a, axis, *arguments, **options))


@implements("sort_complex", small=2000)
def sort_complex(a: Any) -> Any:
    x = sort(a)
    if x.dtype.kind == "c":
        return x
    return cast(x, tx.complex64 if x.dtype.kind in "iu" and x.itemsize < 4 else tx.complex128)


def _partitioned_lines(a: Any, kth: Any, axis: Any, kind: Any, order: Any) -> tuple[Tensor, Any]:
    """A sorted line is partitioned at every rank, so the ranks need only be checked."""
    require(kind == "introselect")
    x, axis = _lines(a, axis, None, order)
    ranks, size = as_array(kth), x.shape[normalize_axis(axis, x.ndim, "partition")]
    require(ranks.dtype.kind in "iu" and ranks.ndim < 2)
    if x.size:
        refuse_if((ranks < -size) | (ranks >= size), f"partition: kth is out of bounds ({size})")
    return x, axis


@implements("partition", small=ANY_SIZE)
def partition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Any:
    return sort(*_partitioned_lines(a, kth, axis, kind, order))


@implements("argpartition ndarray.argpartition", small=ANY_SIZE)
def argpartition(
    a: Any, kth: Any, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> Any:
    return argsort(*_partitioned_lines(a, kth, axis, kind, order))


@implements("ndarray.partition", small=ANY_SIZE, writes=True)
def partition_in_place(
    a: Tensor, kth: Any, /, axis: Any = -1, kind: Any = "introselect", order: Any = None
) -> None:
    require(axis is not None)
    a.copy_(partition(a, kth, axis, kind, order))


@implements("lexsort", small=1000)
def lexsort(keys: Any, axis: Any = -1) -> Any:
    device = device_among(keys) if isinstance(keys, list | tuple) else None
    keys = [as_array(key, device) for key in keys]
    require(keys and all(key.shape == keys[0].shape and key.dtype.kind != "c" for key in keys))
    return order_by(keys, axis)


@implements("searchsorted ndarray.searchsorted", small=3000, query=1)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    table, keys = promoted((a, v), weak=False)
    if sorter is not None:
        sorter = as_array(sorter, table.device)
        require(sorter.dtype.kind in "iu" and sorter.dtype is not tx.uint64)
        refuse_if(sorter < 0, "searchsorted: the sorter has a negative index")
    return tx.searchsorted(table, keys, side=side, sorter=sorter)


@implements("digitize", small=2000)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, bins = promoted((x, bins), weak=False)
    require(bins.ndim == 1)
    side: Any = "left" if right else "right"
    rises = (bins[:-1] <= bins[1:]).all()
    if numpy_can_take(rises) and rises:
        return tx.searchsorted(bins, x, side=side)
    refuse_if(~(rises | (bins[:-1] >= bins[1:]).all()), "digitize: the bins must rise or fall")
    found = tx.searchsorted(tx.where(rises, bins, bins.flip(0)), x, side=side)
    return tx.where(rises, found, bins.size - found)
