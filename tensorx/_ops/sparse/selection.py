"""Indexing a sparse tensor, one axis at a time. Each step visits only what it selects."""

from __future__ import annotations

import operator
from bisect import bisect_left
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..._core import (
    Capture,
    Tensor,
    as_constant,
    as_indices,
    as_tensor,
    new_tensor,
    plain,
    search,
    true_positions,
)
from ..comparison import where
from ..ranges import arange
from .base import SparseBase, unsupported
from .compressed import Compressed, ranges, starts_of
from .entries import Entries, to_dense, unnamed
from .positions import Positions, row_major

if TYPE_CHECKING:
    from ..._core import Device

_NAME = "index"
Index: TypeAlias = "int | range | Tensor"  # within its axis, and not negative


def _out_of_range(index: int, axis: int, size: int) -> IndexError:
    return IndexError(f"{_NAME}: {index} is out of range for axis {axis} of size {size}")


def _read_array(key: Any, axis: int, size: int, device: Device) -> Index:
    first = key[0] if isinstance(key, list | tuple) and key else key
    if isinstance(first, bool | np.bool_) or str(getattr(key, "dtype", "")) == "bool":
        mask = as_tensor(key, _NAME, device)
        if mask.dtype.kind == "b":
            if mask.ndim != 1:
                raise unsupported(_NAME, "a sparse tensor and a mask that is not a vector")
            if mask.size != size:
                raise IndexError(f"{_NAME}: a mask of {mask.size} for axis {axis} of size {size}")
            return true_positions(unnamed(mask), _NAME)
    index = unnamed(as_indices(key, device, _NAME))
    if index.ndim > 1:
        raise unsupported(_NAME, "a sparse tensor and an index of several axes")
    least, most = (int(index.min()), int(index.max())) if index.size else (0, -1)
    if least < -size or most >= size:
        raise _out_of_range(least if least < -size else most, axis, size)
    if not index.ndim:
        return least % size
    return where(index < 0, index + size, index) if least < 0 else index


def _read_index(key: Any, axis: int, size: int, device: Device) -> Index:
    if isinstance(key, slice):
        found = range(size)[key]
        return found if len(found) > 1 else range(found[0], found[0] + 1) if found else range(0)
    if key is None:
        raise unsupported(_NAME, "a sparse tensor and None")
    if isinstance(key, int | np.integer) and not isinstance(key, bool):
        if not -size <= (index := operator.index(key)) < size:
            raise _out_of_range(index, axis, size)
        return index % size
    return _read_array(key, axis, size, device)


def _read_key(x: SparseBase, key: Any) -> list[Index]:
    keys = list(key) if isinstance(key, tuple) else [key]
    gaps = [place for place, each in enumerate(keys) if each is Ellipsis]
    if len(gaps) > 1:
        raise IndexError(f"{_NAME}: there can be only one ellipsis")
    gap, given = gaps[0] if gaps else len(keys), len(keys) - len(gaps)
    if given > x.ndim and not any(each is None for each in keys):
        raise IndexError(f"{_NAME}: {given} indices for {x.ndim} axes")
    keys[gap : gap + 1] = [slice(None)] * (x.ndim - given)
    sizes = x.shape + (1,) * len(keys)
    indices = [
        _read_index(plain(each), axis, sizes[axis], x.device) for axis, each in enumerate(keys)
    ]
    if arrays := sum(isinstance(each, Tensor) for each in indices):
        joint = [axis for axis, each in enumerate(indices) if not isinstance(each, range)]
        # A dense tensor would pair their elements, or move the axis to the front.
        if arrays > 1 or joint[-1] - joint[0] >= len(joint):
            raise unsupported(_NAME, "a sparse tensor and arrays on several axes at once")
    return indices


def _stored_within(rows: Tensor, index: range) -> tuple[Tensor, Tensor]:
    """Return the places in `rows` of those that a range has, and their places in the range."""
    low, high = sorted((index[0], index[-1])) if index else (0, -1)
    bounds = as_indices([low, high + 1], rows.device, _NAME)
    first, last = search(rows, bounds, False, _NAME).tolist()
    places = true_positions((rows[first:last] - index.start) % index.step == 0, _NAME) + first
    places = places if index.step > 0 else places[::-1]
    return places, (rows.take(places) - index.start) // index.step


def _take_rows(form: Compressed, index: range | Tensor) -> tuple[Compressed, Tensor | slice]:
    """Return the matrix of some rows, and where its values are among those of the whole."""
    shape, rows = (len(index), form.width), None
    entries: Tensor | slice
    if form.rows is None and isinstance(index, range) and index.step == 1:
        starts = form.starts[index.start : index.stop + 1]
        entries = slice(int(starts[0]), int(starts[-1]))
        starts, columns = starts - entries.start, form.columns[entries].copy()
    else:
        if form.rows is not None and isinstance(index, range):
            index, rows = _stored_within(form.rows, index)
        elif isinstance(index, range):
            index = arange(index.start, index.stop, index.step, device=form.starts.device)
        if form.rows is None or rows is not None:
            begins, ends = form.starts.take(index), form.starts[1:].take(index)
        else:
            begins, ends = (
                form.starts.take(search(form.rows, index, s, _NAME)) for s in (False, True)
            )
        starts = starts_of(ends - begins)
        entries = as_constant(ranges(starts, begins, 1))
        columns = form.columns.take(entries)
    taken = Compressed(starts, columns, shape, None, rows)
    return taken, entries if form.order is None else as_constant(form.order[entries])


def _select(at: Positions, values: Tensor, axis: int, index: Index) -> Entries:
    drops, is_matrix = isinstance(index, int), len(at.shape) == 2
    index = range(index, index + 1) if isinstance(index, int) else index
    shape = at.shape[:axis] + (() if drops else (len(index),)) + at.shape[axis + 1 :]
    form, order = at.compressed([axis], [1 - axis] if is_matrix else None), None
    with Capture():
        form, entries = _take_rows(form, index)
        if is_matrix:
            if axis and not drops:
                form = form.transposed()
                form, order = form.without_order(), form.order
            positions = Positions(form, shape)
        else:
            matrix = new_tensor((len(shape), form.count), "int64", at.device, False, _NAME)
            for row, own in enumerate(n for n in range(len(at.shape)) if n != axis or not drops):
                matrix[row] = form.entry_rows() if own == axis else at.along(own)[entries]
            positions, order = row_major(matrix, shape, _NAME)
    values = values[entries].copy() if isinstance(entries, slice) else values.take(entries)
    return positions, values if order is None else values.take(order)


def _place_of(index: int, ascending: Tensor, begin: int, end: int) -> int | None:
    place = bisect_left(range(end), index, begin, key=lambda i: int(ascending[i]))
    return place if place < end and int(ascending[place]) == index else None


def _element(at: Positions, values: Tensor, row: int, column: int) -> Tensor:
    """Return one element of a matrix, by a search of its row."""
    form = at.compressed([0], [1])
    with Capture():
        place = row if form.rows is None else _place_of(row, form.rows, 0, form.stored_rows)
        if place is not None:
            place = _place_of(column, form.columns, *form.starts[place : place + 2].tolist())
        if place is not None and form.order is not None:
            place = int(form.order[place])
    if place is None:  # a zero that has the history of the values
        return values[:0].sum().astype(values.dtype, copy=False)
    return values[place].copy()


def select(x: SparseBase, key: Any) -> Any:
    """Return a sparse tensor with a copy of the values; or a dense one, if no axis is left."""
    entries, names = (x._positions, x.values), list[str | None]()
    indices = _read_key(x, key)
    if len(indices) == 2 and isinstance(indices[0], int) and isinstance(indices[1], int):
        return _element(*entries, indices[0], indices[1])
    for index, size, name in zip(indices, x.shape, x.names, strict=True):
        if not isinstance(index, range) or index != range(size):
            entries = _select(*entries, len(names), index)
        if not isinstance(index, int):
            names.append(name)
    positions, values = entries
    result = x._of(positions, values.copy() if values is x._values else values, names, _NAME)
    return result if names else to_dense(result)
