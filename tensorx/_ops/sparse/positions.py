"""Where the entries of a sparse tensor lie, and putting entries in order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._core import as_constant, new_tensor, sort_along, true_positions
from ..comparison import not_equal
from ..ranges import arange

if TYPE_CHECKING:
    from ..._core import Device, Tensor

INDEX_LIMIT = 2**63 - 1


class Positions:
    """Distinct places within a shape, which never change. Transposes share all that is stored."""

    __slots__ = ("_matrix", "_stored_axes", "plans", "shape")

    def __init__(self, matrix: Tensor, shape: tuple[int, ...]) -> None:
        """Take over a matrix with a row for each axis, which nothing else may write to."""
        self._matrix = as_constant(matrix.broadcast_to(matrix.shape))  # which is read-only
        self._stored_axes, self.shape = tuple(range(len(shape))), shape
        self.plans: dict[object, Any] = {}  # for products, by `stored_axes`

    @property
    def count(self) -> int:
        return self._matrix.shape[1]

    @property
    def device(self) -> Device:
        return self._matrix.device

    def stored_axes(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple(self._stored_axes[axis] for axis in axes)

    def along(self, axis: int) -> Tensor:
        return self._matrix[self._stored_axes[axis]]

    def matrix(self) -> Tensor:
        """Return the indices, read-only; a view unless the axes were shuffled."""
        for step in (1, -1):
            if self._stored_axes[::step] == tuple(range(len(self.shape))):
                return self._matrix[::step]
        return self._matrix.take(self._stored_axes, 0).broadcast_to(self._matrix.shape)

    def flat(self, axes: Sequence[int]) -> Tensor:
        """Return the row-major positions over these axes, whose sizes' product must fit 63 bits."""
        if not axes:
            return self._matrix.new_zeros(self.count)
        flat = self.along(axes[0])
        for axis in axes[1:]:
            flat = self.along(axis).add(flat, alpha=self.shape[axis])
        return flat

    def permuted(self, axes: Sequence[int]) -> Positions:
        other = Positions.__new__(Positions)
        other._matrix, other.plans = self._matrix, self.plans
        other._stored_axes = self.stored_axes(axes)
        other.shape = tuple(self.shape[axis] for axis in axes)
        return other

    def is_same(self, other: Positions) -> bool:
        return self._matrix is other._matrix and self._stored_axes == other._stored_axes


def _keys(positions: Positions) -> list[Tensor]:
    """Return as few vectors as compare like the positions, the most significant first."""
    words: list[list[int]] = [[]]
    for axis, size in enumerate(positions.shape):
        if size * math.prod(positions.shape[each] for each in words[-1]) > INDEX_LIMIT:
            words.append([])
        words[-1].append(axis)
    return [positions.flat(word) for word in words]


def sorted_runs(keys: list[Tensor], operation: str) -> tuple[Tensor | None, Tensor]:
    """Return the stable order by these keys, or None if they are in it, and where runs begin."""
    order = None
    if len(keys) > 1 or (keys[0][1:] < keys[0][:-1]).any():
        for key in reversed(keys):
            key = key if order is None else key.take(order)
            leading, step = sort_along(key, 0, -1, False, True, True, operation)
            order = step if order is None else order.take(step)
        keys = [leading, *(key[order] for key in keys[1:])]
    begins = new_tensor(keys[0].shape, "bool", keys[0].device, False, operation)
    begins[:1] = True
    not_equal(keys[0][1:], keys[0][:-1], out=begins[1:])
    for key in keys[1:]:
        begins[1:] |= key[1:] != key[:-1]
    return order, begins


def has_repeats(matrix: Tensor, shape: tuple[int, ...], operation: str) -> bool:
    return not sorted_runs(_keys(Positions(matrix, shape)), operation)[1].all()


def merged(
    matrix: Tensor, values: Tensor, shape: tuple[int, ...], operation: str
) -> tuple[Positions, Tensor]:
    """Return copies of the entries in row-major order, with those of one place summed."""
    order, begins = sorted_runs(_keys(Positions(matrix, shape)), operation)
    repeats = true_positions(~begins, operation)
    if order is None and not repeats.size:
        return Positions(matrix.copy(), shape), values.copy()
    firsts = true_positions(begins, operation) if order is None else order[begins]
    totals = values.take(firsts)
    if repeats.size:
        runs = repeats - arange(1, repeats.size + 1, device=repeats.device)
        later = values.take(repeats if order is None else order.take(repeats))
        totals.scatter_reduce_(0, runs, later, "sum")
    return Positions(matrix.take(firsts, 1), shape), totals
