"""A sparse tensor's positions as a matrix: compressed rows, or else rectangular pieces.

Pieces serve where there are no kernels. Rows that have the same number of entries form a rectangle,
so that their product is one gather and one stack of dense products, with no padding and no write
that meets another.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..._core import Capture, as_constant, sort_along, true_positions
from ..ranges import arange
from ..unique import unique_counts
from .kernels import INT32_LIMIT
from .ordering import sorted_runs

if TYPE_CHECKING:
    from ..._core import Tensor
    from .compressed import Compressed
    from .positions import Positions

# What a piece gathers: within a CPU's caches, and enough to hide a launch on a GPU.
PIECE_BYTES = {"cpu": 1 << 20, "cuda": 1 << 26}
_MIN_ENTRIES = 8  # in a piece, however wide the dense operand


class Piece(NamedTuple):
    rows: Tensor | slice
    columns: Tensor  # a row of them for each of the rows
    entries: Tensor | slice  # where the values of those are stored, as a vector
    is_first: bool  # a row that is too long takes several pieces, one after another
    is_last: bool


class _Plan(NamedTuple):
    """The entries, ordered by the length of their row and then by the row."""

    order: Tensor | None  # None if they are stored so
    columns: Tensor
    rows: Tensor | None  # None if they are all the rows, in order
    groups: list[tuple[int, int]]  # each length, and how many rows have it


def _plan(rows: Tensor, columns: Tensor, height: int) -> _Plan:
    order, begins = sorted_runs([rows], "matmul")
    starts = true_positions(begins, "matmul")
    lengths = starts.diff(append=rows.size)
    rows = rows.take(starts if order is None else order.take(starts))
    found = unique_counts(lengths)
    groups = list(zip(found.values.tolist(), found.counts.tolist(), strict=True))
    if len(groups) > 1:
        lengths, by_length = sort_along(lengths, 0, -1, False, True, True, "matmul")
        shifts = starts.take(by_length) - (lengths.cumulative_sum() - lengths)
        moved = shifts.repeat(lengths).add_(arange(columns.size, device=rows.device))
        rows, order = rows.take(by_length), moved if order is None else order.take(moved)
    return _Plan(
        None if order is None else as_constant(order),
        as_constant(columns if order is None else columns.take(order)),
        None if len(groups) == 1 and rows.size == height else as_constant(rows),
        groups,
    )


class Pattern:
    """Some axes, flattened, count as the rows and some as the columns. An axis may be in both."""

    def __init__(self, positions: Positions, rows: Sequence[int], columns: Sequence[int]) -> None:
        self.positions, self._rows, self._columns = positions, rows, columns
        self.height = positions.size_of(rows)
        self.has_kernels = positions.device.type == "cpu" and positions.count <= INT32_LIMIT

    def transposed(self) -> Pattern:
        return Pattern(self.positions, self._columns, self._rows)

    @cached_property
    def compressed(self) -> Compressed:
        return self.positions.compressed(self._rows, self._columns)

    def is_stored_by_columns(self) -> bool:
        at = self.positions
        return at.stored_axes(self._rows)[:1] > at.stored_axes(self._columns)[:1]

    def _planned(self) -> _Plan:
        at = self.positions
        key = "pieces", at.stored_axes(self._rows), at.stored_axes(self._columns)
        if key not in at.forms:
            with Capture():  # a plan outlasts a trace
                at.forms[key] = _plan(at.flat(self._rows), at.flat(self._columns), self.height)
        plan: _Plan = at.forms[key]
        return plan

    def pieces(self, row_bytes: int) -> Iterator[Piece]:
        """Cover the entries, each of which will gather so many bytes."""
        plan = self._planned()
        max_entries = max(PIECE_BYTES[self.positions.device.type] // (row_bytes + 8), _MIN_ENTRIES)
        row = entry = 0
        for length, count in plan.groups:
            max_rows = max(max_entries // length, 1)
            for top in range(0, count, max_rows):
                height = min(max_rows, count - top)
                band = slice(row, row := row + height)
                for left in range(0, length, max_entries):
                    width = min(max_entries, length - left)
                    chunk = slice(entry, entry := entry + height * width)
                    yield Piece(
                        band if plan.rows is None else plan.rows[band],
                        plan.columns[chunk].reshape(height, width),
                        chunk if plan.order is None else plan.order[chunk],
                        left == 0,
                        left + width == length,
                    )
