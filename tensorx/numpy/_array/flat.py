"""`ndarray.flat`: the elements in row-major order, as one sequence."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ..._core import Tensor, as_ndarray, current_trace, fill, plain
from .._arguments.values import cycled
from .._creation.conversion import convert_array
from .._dispatch.handover import is_lossless
from .._dispatch.registry import require, routine_for


def _numpy_read(a: Any, key: Any) -> Any:
    return a.flat[key]


def _numpy_write(a: Any, key: Any, values: Any) -> None:
    a.flat[key] = values


def _check_key(key: Any) -> None:
    parts = key if type(key) is tuple else (key,)
    require(len(parts) == 1 and parts[0] is not None and type(parts[0]) is not bool)


def _read(a: Tensor, key: Any) -> Any:
    if type(key) is slice and a.is_contiguous():
        return a.view(-1)[key].copy()
    require(not is_lossless((a, key)))
    _check_key(key)
    return plain(as_ndarray(a.reshape(-1))[key]).copy()


def _write(a: Tensor, key: Any, values: Any) -> None:
    """Too few values are repeated, and of too many the first are taken."""
    if type(key) is slice and isinstance(values, float | int) and a.is_contiguous():
        as_ndarray(a.view(-1))[key] = values
        return
    require(current_trace() is not None or not is_lossless((a, key, values)))
    _check_key(key)
    require(not a._readonly)
    vector = as_ndarray(a.reshape(-1) if a.is_contiguous() else a.copy().reshape(-1))
    if type(values) in (int, float, bool):
        vector[key] = values
    else:
        values = convert_array(values, a.dtype, device=a.device).reshape(-1)
        if values.size == 0:
            return
        if values.size > 1:
            shape = vector[key].shape
            require(shape)
            vector[key] = cycled(values, math.prod(shape)).reshape(shape)
        else:
            vector[key] = values.reshape(())
    if not a.is_contiguous():
        fill(a, plain(vector).reshape(a.shape), "flat")


read_flat = routine_for(_numpy_read, "ndarray.flat")
write_flat = routine_for(_numpy_write, "ndarray.flat")
read_flat.ours, write_flat.ours, write_flat.writes = _read, _write, True


def _coordinates(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) == 2:
        return divmod(position, shape[1] or 1)
    found: tuple[int, ...] = ()
    for size in shape[:0:-1]:
        position, rest = divmod(position, size or 1)
        found = (rest, *found)
    return (position, *found) if shape else ()


def _comparison(name: str) -> Any:
    compare = getattr(operator, name)
    return lambda self, other: compare(self.copy(), other)


class FlatIterator:
    """Stands for `numpy.flatiter`, and keeps gradients."""

    __slots__ = ("base", "index")

    def __init__(self, array: Any) -> None:
        self.base, self.index = array, 0

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` takes it for NumPy's."""
        return np.flatiter

    @property
    def coords(self) -> tuple[int, ...]:
        return _coordinates(self.index, self.base.shape)

    def copy(self) -> Any:
        return self[:]

    def __len__(self) -> int:
        return int(self.base.size)

    def __iter__(self) -> FlatIterator:
        return self

    def __next__(self) -> Any:
        x, position = self.base, self.index
        if position >= x.size:
            raise StopIteration
        self.index = position + 1
        return x[position] if x.ndim == 1 else x[_coordinates(position, x.shape)]

    def __getitem__(self, key: Any) -> Any:
        x, self.index = self.base, 0
        if type(key) is int and -x.size <= key < x.size:
            return x[_coordinates(key, x.shape)]
        return read_flat(x, key)

    def __setitem__(self, key: Any, values: Any) -> None:
        x, self.index = self.base, 0
        if type(key) is int and -x.size <= key < x.size and isinstance(values, int | float):
            x[_coordinates(key, x.shape)] = values
        else:
            write_flat(x, key, values.copy() if type(values) is FlatIterator else values)

    def __delitem__(self, _key: Any) -> None:
        raise TypeError("Cannot delete iterator elements")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.base.numpy().flat, dtype, copy=copy)

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, ("eq", "ne", "lt", "le", "gt", "ge")
    )
