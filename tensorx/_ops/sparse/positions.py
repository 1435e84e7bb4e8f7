"""Where the entries of a sparse tensor lie, and putting entries in order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..._core import Capture, as_constant, coordinates, new_tensor, true_positions
from ..ranges import arange
from .compressed import Compressed, compress
from .ordering import packed_keys, sorted_runs

if TYPE_CHECKING:
    from ..._core import Device, Tensor


def _read_only(matrix: Tensor) -> Tensor:
    return as_constant(matrix.broadcast_to(matrix.shape))


def _row_major_key(ndim: int) -> tuple[str, tuple[int, ...], tuple[int, ...]]:
    return "compressed", tuple(range(ndim - 1)), (ndim - 1,)


class Positions:
    """Distinct places within a shape, which never change. Transposes share all that is stored.

    They begin as a matrix of indices or as compressed rows, and other forms are made on first use.
    """

    __slots__ = ("_stored_axes", "as_matrix", "count", "device", "forms", "shape")

    def __init__(self, given: Tensor | Compressed, shape: tuple[int, ...]) -> None:
        """Take over a matrix with a row for each axis, which nothing else may write to.

        Or take compressed rows with no `order`, whose columns are the last axis.
        """
        self._stored_axes, self.shape = tuple(range(len(shape))), shape
        self.forms: dict[object, Any]  # by `stored_axes`
        self.device: Device
        self.as_matrix: Any = None  # the Pattern of a matrix, once a product has asked for it
        if isinstance(given, Compressed):
            self.forms = {_row_major_key(len(shape)): given}
            self.count, self.device = given.count, given.starts.device
        else:
            self.forms = {"indices": _read_only(given)}
            self.count, self.device = given.shape[1], given.device

    def _stored(self) -> Tensor:
        if "indices" not in self.forms:
            ndim = len(self.shape)
            form = self.forms[_row_major_key(ndim)]
            sizes = tuple(self.shape[self._stored_axes.index(axis)] for axis in range(ndim - 1))
            with Capture():  # a form outlasts a trace
                matrix = new_tensor((ndim, self.count), "int64", self.device, False, "indices")
                if sizes and self.count:
                    for axis, index in enumerate(coordinates(form.entry_rows(), sizes)):
                        matrix[axis] = index
                matrix[-1] = form.columns
                self.forms.setdefault("indices", _read_only(matrix))
        stored: Tensor = self.forms["indices"]
        return stored

    def stored_axes(self, axes: Sequence[int]) -> tuple[int, ...]:
        return tuple([self._stored_axes[axis] for axis in axes])

    def along(self, axis: int) -> Tensor:
        return self._stored()[self._stored_axes[axis]]

    def matrix(self) -> Tensor:
        """Return the indices, read-only; a view unless the axes were shuffled."""
        stored = self._stored()
        for step in (1, -1):
            if self._stored_axes[::step] == tuple(range(len(self.shape))):
                return stored[::step]
        return stored.take(self._stored_axes, 0).broadcast_to(stored.shape)

    def flat(self, axes: Sequence[int]) -> Tensor:
        """Return the row-major positions over these axes, whose sizes' product must fit 63 bits."""
        if not axes:
            return new_tensor(self.count, "int64", self.device, True, "indices")
        flat = self.along(axes[0])
        for axis in axes[1:]:
            flat = self.along(axis).add(flat, alpha=self.shape[axis])
        return flat

    def size_of(self, axes: Sequence[int]) -> int:
        return math.prod([self.shape[axis] for axis in axes])

    def compressed(self, rows: Sequence[int], columns: Sequence[int] | None) -> Compressed:
        """Return the form with these axes flattened. With no columns, each entry has its own."""
        down, across = (
            self.stored_axes(rows),
            None if columns is None else self.stored_axes(columns),
        )
        found: Compressed | None = self.forms.get(("compressed", down, across))
        if found is None:
            with Capture():
                if opposite := self.forms.get(("compressed", across, down)):
                    found = opposite.transposed()
                elif columns is None:
                    numbers = arange(self.count, device=self.device)
                    found = compress(self.flat(rows), numbers, (self.size_of(rows), self.count))
                else:
                    shape = self.size_of(rows), self.size_of(columns)
                    found = compress(self.flat(rows), self.flat(columns), shape)
            self.forms["compressed", down, across] = found
        return found

    def permuted(self, axes: Sequence[int]) -> Positions:
        other = Positions.__new__(Positions)
        other.forms, other.count, other.device = self.forms, self.count, self.device
        other._stored_axes, other.as_matrix = self.stored_axes(axes), None
        other.shape = tuple([self.shape[axis] for axis in axes])
        return other

    def is_same(self, other: Positions) -> bool:
        return self.forms is other.forms and self._stored_axes == other._stored_axes


def _runs(matrix: Tensor, shape: tuple[int, ...], operation: str) -> tuple[Tensor | None, Tensor]:
    keys = packed_keys(list(matrix), shape) if shape else [matrix.new_zeros(matrix.shape[1])]
    return sorted_runs(keys, operation)


def has_repeats(matrix: Tensor, shape: tuple[int, ...], operation: str) -> bool:
    return not _runs(matrix, shape, operation)[1].all()


def row_major(
    matrix: Tensor, shape: tuple[int, ...], operation: str
) -> tuple[Positions, Tensor | None]:
    """Take over distinct positions. Return them sorted, and the order if that moved any."""
    order, _ = _runs(matrix, shape, operation)
    if order is None:
        return Positions(matrix, shape), None
    return Positions(matrix.take(order, 1), shape), as_constant(order)


def merging(
    matrix: Tensor, shape: tuple[int, ...], operation: str
) -> tuple[Positions, Callable[[Tensor], Tensor]]:
    """Return a copy of the positions in row-major order, and what sums the values at each."""
    order, begins = _runs(matrix, shape, operation)
    repeats = true_positions(~begins, operation)
    if order is None and not repeats.size:
        return Positions(matrix.copy(), shape), lambda values: values.copy()
    firsts = as_constant(true_positions(begins, operation) if order is None else order[begins])
    runs = as_constant(repeats - arange(1, repeats.size + 1, device=repeats.device))
    later = as_constant(repeats if order is None else order.take(repeats))

    def summed(values: Tensor) -> Tensor:
        totals = values.take(firsts)
        return totals.scatter_reduce_(0, runs, values.take(later), "sum") if later.size else totals

    return Positions(matrix.take(firsts, 1), shape), summed


def merged(
    matrix: Tensor, values: Tensor, shape: tuple[int, ...], operation: str
) -> tuple[Positions, Tensor]:
    """Return copies of the entries in row-major order, with those of one place summed."""
    positions, summed = merging(matrix, shape, operation)
    return positions, summed(values)
