"""A matrix's positions as compressed rows.

Kernels trust these tensors. So each is a checked copy or is derived from one, and none is ever
handed out. They outlast a trace of `jit`, so whoever makes one does so within a `Capture()`.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ..._core import Capture, as_constant, copied, new_tensor, search, true_positions
from ..comparison import greater
from ..concat import concat
from ..ranges import arange
from ..unique import unique_inverse
from .kernels import GROUP, INT32, INT32_LIMIT, INT64, RANGES, as_dtype
from .ordering import packed_keys, sorted_runs

if TYPE_CHECKING:
    from ..._core import DType, Tensor

_NAME = "SparseTensor"


def index_dtype(size: int) -> DType:
    return INT32 if size <= INT32_LIMIT else INT64


def is_mostly_empty(size: int, count: int) -> bool:
    """Whether an axis is so long that nothing may be allocated by its size."""
    return size > min(4 * count + 1024, INT32_LIMIT)


def starts_of(lengths: Tensor) -> Tensor:
    return lengths.cumulative_sum(include_initial=True)


def ranges(starts: Tensor, firsts: Tensor | None, step: int, dtype: DType = INT64) -> Tensor:
    """Return firsts[r] + i * step at each starts[r] + i. By default `firsts` numbers the rows."""
    height, count, device = starts.size - 1, int(starts[-1]), starts.device
    if device.type != "cpu":
        firsts = arange(height, device=device) if firsts is None else firsts
        out = (firsts - starts[:-1] * step).repeat(starts[1:] - starts[:-1])
        return as_dtype(out.add_(arange(count, device=device), alpha=step), dtype, _NAME)
    out = new_tensor(count, dtype, device, False, _NAME)
    if count:
        RANGES.launch(
            _NAME,
            dtype,
            out=out,
            starts=starts,
            firsts=firsts,
            height=height,
            count=count,
            step=step,
        )
    return out


class Compressed:
    """Row r has the entries from `starts[r]` up to `starts[r + 1]`, whose `columns` ascend.

    `order` says where the value of each is, or is None if they are stored so. If there are `rows`,
    which ascend, only those are stored and the others are empty.
    """

    def __init__(
        self,
        starts: Tensor,
        columns: Tensor,
        shape: tuple[int, int],
        order: Tensor | None = None,
        rows: Tensor | None = None,
    ) -> None:
        self.height, self.width = shape
        self.count, self.stored_rows = columns.size, starts.size - 1
        self.starts = as_constant(starts)
        self.columns = as_constant(as_dtype(columns, index_dtype(self.width), _NAME))
        self.order = self.rows = None
        if order is not None:
            self.order = as_constant(as_dtype(order, index_dtype(self.count), _NAME))
        if rows is not None:
            self.rows = as_constant(rows)
        self.has_kernels = starts.device.type == "cpu" and self.count <= INT32_LIMIT

    def lengths(self) -> Tensor:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def longest(self) -> int:
        with Capture():
            return int(self.lengths().max()) if self.count else 0

    def entry_rows(self, dtype: DType = INT64) -> Tensor:
        return ranges(self.starts, self.rows, 0, dtype)

    def all_starts(self) -> Tensor:
        """Return the starts of the rows that are not stored too."""
        if self.rows is None:
            return self.starts
        every = arange(self.height + 1, device=self.rows.device)
        return self.starts.take(search(self.rows, every, False, _NAME))

    def in_order(self, values: Tensor) -> Tensor:
        return values if self.order is None else values.take(self.order)

    def without_order(self) -> Compressed:
        return Compressed(self.starts, self.columns, (self.height, self.width), None, self.rows)

    def transposed(self, stores_all: bool = False) -> Compressed:
        rows = self.entry_rows(index_dtype(self.height))
        found = grouped(self.columns, rows, (self.width, self.height), stores_all)
        if self.order is not None:
            found.order = as_constant(found.in_order(self.order))
        return found

    @cached_property
    def narrowed(self) -> tuple[Tensor, Compressed]:
        """The columns that have entries, and the matrix of those alone."""
        with Capture():
            used, columns = unique_inverse(self.columns)
            narrow = Compressed(
                self.starts, columns, (self.height, used.size), self.order, self.rows
            )
            return as_constant(as_dtype(used, INT64, _NAME)), narrow


def columns_ascend(starts: Tensor, columns: Tensor) -> bool:
    rises = new_tensor(columns.size + 1, "bool", columns.device, False, _NAME)
    greater(columns[1:], columns[:-1], out=rises[1:-1])
    rises[starts] = True
    return bool(rises.all())


def _counted(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Compressed:
    """Group the entries by a counting sort, which keeps their order within a row."""
    starts = new_tensor(shape[0] + 1, INT64, rows.device, False, _NAME)
    moved = order = None
    if (rows[1:] < rows[:-1]).any():
        moved, order = (new_tensor(rows.size, INT32, rows.device, False, _NAME) for _ in range(2))
    GROUP.launch(
        _NAME,
        INT32,
        starts=starts,
        columns=moved,
        order=order,
        given_rows=rows,
        given_columns=columns,
        height=shape[0],
        count=rows.size,
    )
    return Compressed(starts, columns if moved is None else moved, shape, order)


def _sorted(rows: Tensor, columns: Tensor, shape: tuple[int, int], stores_all: bool) -> Compressed:
    rows = as_dtype(rows, INT64, _NAME)
    order, _ = sorted_runs(packed_keys([rows, as_dtype(columns, INT64, _NAME)], shape), _NAME)
    if order is not None:
        rows, columns = rows.take(order), columns.take(order)
    if stores_all:
        starts = search(rows, arange(shape[0] + 1, device=rows.device), False, _NAME)
        return Compressed(starts, columns, shape, order)
    begins = true_positions(sorted_runs([rows], _NAME)[1], _NAME)
    starts = concat([begins, begins.new_zeros(1) + rows.size])
    return Compressed(starts, columns, shape, order, rows.take(begins))


def grouped(
    rows: Tensor, columns: Tensor, shape: tuple[int, int], stores_all: bool = False
) -> Compressed:
    """The columns of a row must be given in order."""
    stores_all = stores_all or not is_mostly_empty(shape[0], rows.size)
    if (
        stores_all
        and rows.device.type == "cpu"
        and rows.size
        and max(*shape, rows.size) <= INT32_LIMIT
    ):
        return _counted(as_dtype(rows, INT32, _NAME), as_dtype(columns, INT32, _NAME), shape)
    return _sorted(rows, columns, shape, stores_all)


def _changed() -> ValueError:
    return ValueError(f"{_NAME}: its read-only indices have been written to; make it again")


def compress(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Compressed:
    """Return the form of distinct positions, in any order, which a user may have had in hand."""
    rows = copied(rows, index_dtype(shape[0]), False, _NAME)
    columns = copied(columns, index_dtype(shape[1]), False, _NAME)
    for index, size in zip((rows, columns), shape, strict=True):
        if index.size and not 0 <= int(index.min()) <= int(index.max()) < size:
            raise _changed()
    found = grouped(rows, columns, shape)
    if not columns_ascend(found.starts, found.columns):
        found = _sorted(rows, columns, shape, found.rows is None)
        if not columns_ascend(found.starts, found.columns):
            raise _changed()
    return found
