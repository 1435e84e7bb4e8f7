"""NumPy's functions for shapes, views, concatenation and indexing."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

import tensorx as tx

from .fallback import Function, Table, require
from .promotion import as_operand, promoted, result_type


def _reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    require(order == "C")
    return tx.reshape(a, shape, copy=copy)


def _copy(a: Any, order: str = "K", subok: bool = False) -> Any:
    require(order != "F")
    return a.copy()


def _at_least(rank: int) -> Function:
    def at_least(*arrays: Any) -> Any:
        tensors = [tx.asarray(each) for each in arrays]
        views = [x.reshape((1,) * (rank - x.ndim) + x.shape) for x in tensors]
        return views[0] if len(views) == 1 else tuple(views)

    return at_least


def _concat_like(ours: Function) -> Function:
    def concat(arrays: Any, axis: Any = 0, out: None = None, *, dtype: Any = None) -> Any:
        require(out is None)
        return ours(promoted(arrays, dtype, weak=False), axis)

    return concat


def _array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    length = ary.shape[axis]
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, length]
    else:
        require(indices_or_sections > 0)
        each, extra = divmod(length, int(indices_or_sections))
        cuts = [i * each + min(i, extra) for i in range(int(indices_or_sections) + 1)]
    before = (slice(None),) * (axis % ary.ndim)
    return [ary[(*before, slice(start, stop))] for start, stop in pairwise(cuts)]


def _split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    require(np.ndim(indices_or_sections) or ary.shape[axis] % indices_or_sections == 0)
    return _array_split(ary, indices_or_sections, axis)


def _take(a: Any, indices: Any, axis: Any = None, out: None = None, mode: str = "raise") -> Any:
    require(out is None and mode == "raise" and np.result_type(as_operand(indices)).kind in "iu")
    if axis is None:
        a, axis = tx.reshape(a, -1), 0
    return tx.asarray(a)[(*[slice(None)] * range(a.ndim)[axis], as_operand(indices))]


def _triangle(ours: Function) -> Function:
    return lambda m, k=0: ours(m.expand(len(m), -1) if m.ndim == 1 else m, k)


def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    return tx.pad(array, pad_width, mode, constant_values=constant_values)


FUNCTIONS: Table = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.isrealobj: lambda x: x.dtype.kind != "c",
    np.result_type: result_type,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag if val.dtype.kind == "c" else tx.zeros_like(val),
    np.astype: tx.astype,
    np.copy: _copy,
    np.reshape: _reshape,
    np.ravel: lambda a, order="C": _reshape(a, -1, order),
    np.transpose: lambda a, axes=None: tx.transpose(a, axes),
    np.swapaxes: lambda a, axis1, axis2: tx.transpose(a, axis1, axis2),
    np.matrix_transpose: tx.matrix_transpose,
    np.moveaxis: lambda a, source, destination: tx.moveaxis(a, source, destination),
    np.expand_dims: lambda a, axis: tx.expand_dims(a, axis),
    np.squeeze: tx.squeeze,
    np.atleast_1d: _at_least(1),
    np.atleast_2d: _at_least(2),
    np.flip: lambda m, axis=None: tx.flip(m, axis),
    np.flipud: lambda m: tx.flip(m, 0),
    np.fliplr: lambda m: tx.flip(m, 1),
    np.broadcast_to: lambda array, shape, subok=False: tx.broadcast_to(array, shape),
    np.broadcast_arrays: lambda *args, subok=False: tuple(tx.broadcast_arrays(*args)),
    np.meshgrid: lambda *xi, indexing="xy": tuple(
        grid.copy() for grid in tx.meshgrid(*xi, indexing=indexing)
    ),
    np.diagonal: lambda a, offset=0, axis1=0, axis2=1: tx.diagonal(a, offset, axis1, axis2),
    np.tril: _triangle(tx.tril),
    np.triu: _triangle(tx.triu),
    np.concatenate: _concat_like(tx.concat),
    np.stack: _concat_like(tx.stack),
    np.hstack: lambda tup, *, dtype=None: tx.hstack(promoted(tup, dtype, weak=False)),
    np.vstack: lambda tup, *, dtype=None: tx.vstack(promoted(tup, dtype, weak=False)),
    np.array_split: _array_split,
    np.split: _split,
    np.take: _take,
    np.take_along_axis: lambda arr, indices, axis=-1: tx.take_along_axis(arr, indices, axis),
    np.roll: lambda a, shift, axis=None: tx.roll(a, shift, axis),
    np.tile: lambda A, reps: tx.tile(A, reps),
    np.repeat: lambda a, repeats, axis=None: tx.repeat(a, repeats, axis),
    np.diff: lambda a, n=1, axis=-1: tx.diff(a, n, axis),
    np.pad: _pad,
    **({np.unstack: tx.unstack} if hasattr(np, "unstack") else {}),
}
