"""Entries from the arrays of SciPy's formats, none of which is trusted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..._core import convert, copied, true_positions
from ..concat import stack
from ..ranges import arange
from .compressed import Compressed, columns_ascend, grouped
from .entries import Entries, check_entries, check_range
from .kernels import INT32, INT64, as_dtype
from .positions import Positions, merged

if TYPE_CHECKING:
    from ..._core import Tensor

# The arrays that each format has besides its data. A coo array may have "coords" instead.
INDEX_ARRAYS = {
    "csr": ("indptr", "indices"),
    "csc": ("indptr", "indices"),
    "bsr": ("indptr", "indices"),
    "coo": ("row", "col"),
    "dia": ("offsets",),
}


def _check_rank(x: Tensor, ndim: int, what: str, operation: str) -> None:
    if x.ndim != ndim:
        raise ValueError(f"{operation}: {what} has the shape {x.shape}, and not {ndim} dimensions")


def _read_indices(given: Any, what: str, data: Tensor, operation: str) -> Tensor:
    """Return a copy, which can be checked once and for all."""
    x = convert(given, None, data.device, None, operation)
    if x.dtype.kind not in "iu" and x.size:
        raise ValueError(f"{operation}: {what} must be integers, not {x.dtype}")
    _check_rank(x, 2 if what == "coords" else 1, what, operation)
    return copied(
        x,
        INT32 if x.dtype is INT32 and what in ("indices", "row", "col") else INT64,
        False,
        operation,
    )


def _read_rows(
    arrays: dict[str, Tensor], data: Tensor, shape: tuple[int, int], axis: int, operation: str
) -> tuple[Compressed, Tensor]:
    """The columns of the result are in range, but may be in any order."""
    starts, columns = arrays["indptr"], arrays["indices"]
    if starts.size != shape[0] + 1:
        raise ValueError(f"{operation}: indptr has {starts.size} elements, and not {shape[0] + 1}")
    if len(data) != columns.size:
        raise ValueError(f"{operation}: there are {columns.size} indices for {len(data)} values")
    count = int(starts[-1])
    if int(starts[0]) or count > columns.size or (starts[1:] < starts[:-1]).any():
        raise ValueError(f"{operation}: indptr must ascend from 0 to at most {columns.size}")
    if count:
        check_range(
            int(columns[:count].min()), int(columns[:count].max()), axis, shape[1], operation
        )
    return Compressed(starts, columns[:count], shape), data[:count]


def _from_compressed(
    arrays: dict[str, Tensor], data: Tensor, shape: tuple[int, ...], by_rows: bool, operation: str
) -> Entries:
    sizes = (1, *shape)[-2:] if by_rows else shape[::-1]
    axis = len(shape) - 1 if by_rows else 0
    form, values = _read_rows(arrays, data, (sizes[0], sizes[1]), axis, operation)
    if not columns_ascend(form.starts, form.columns):
        indices = [form.entry_rows(), form.columns][:: 1 if by_rows else -1]
        return merged(
            stack(indices[-len(shape) :]).astype(INT64, copy=False), values, shape, operation
        )
    if by_rows:
        return Positions(form, shape), values.copy()
    form = form.transposed()
    values = values.copy() if form.order is None else values.take(form.order)
    return Positions(form.without_order(), shape), values


def _are_in_order(rows: Tensor, columns: Tensor) -> bool:
    along = (rows[1:] == rows[:-1]) & (columns[1:] > columns[:-1])
    return bool(((rows[1:] > rows[:-1]) | along).all())


def _from_coordinates(
    arrays: dict[str, Tensor], data: Tensor, shape: tuple[int, ...], operation: str
) -> Entries:
    if "coords" in arrays:
        matrix = arrays["coords"]
    else:
        rows, columns = arrays["row"], arrays["col"]
        if rows.size != columns.size:
            raise ValueError(f"{operation}: row and col have different lengths")
        if len(shape) == 2 and 0 < rows.size == data.size and _are_in_order(rows, columns):
            for axis, index in enumerate((rows, columns)):
                check_range(int(index.min()), int(index.max()), axis, shape[axis], operation)
            return Positions(grouped(rows, columns, (shape[0], shape[1])), shape), data.copy()
        matrix = as_dtype(stack([rows, columns]), INT64, operation)
    check_entries(matrix, data, shape, operation)
    return merged(matrix, data, shape, operation)


def _from_blocks(
    arrays: dict[str, Tensor], data: Tensor, shape: tuple[int, ...], operation: str
) -> Entries:
    height, width = data.shape[1:]
    if not (height and width) or shape[0] % height or shape[1] % width:
        raise ValueError(f"{operation}: blocks of {(height, width)} do not tile the shape {shape}")
    form, data = _read_rows(arrays, data, (shape[0] // height, shape[1] // width), 1, operation)
    matrix = data.new_zeros(2, *data.shape, dtype=INT64)
    if data.size:
        down, across = (arange(size, device=data.device) for size in (height, width))
        matrix[0] = (form.entry_rows()[:, None] * height + down)[:, :, None]
        matrix[1] = (form.columns.astype(INT64)[:, None] * width + across)[:, None]
    return merged(matrix.reshape(2, data.size), data.reshape(data.size), shape, operation)


def _from_diagonals(
    offsets: Tensor, data: Tensor, shape: tuple[int, ...], operation: str
) -> Entries:
    """As in SciPy, the zeros of a diagonal are not entries."""
    if offsets.size != len(data):
        raise ValueError(f"{operation}: there are {offsets.size} offsets for {len(data)} diagonals")
    data = data[:, : shape[1]]
    found = true_positions((data != 0).reshape(data.size), operation)
    length = max(data.shape[1], 1)
    columns = found % length
    rows = columns - offsets.take(found // length)  # which is negative if it wraps
    inside = true_positions((rows >= 0) & (rows < shape[0]), operation)
    values = data.reshape(data.size).take(found.take(inside))
    return merged(stack([rows.take(inside), columns.take(inside)]), values, shape, operation)


def format_entries(
    format: str, given: Mapping[str, Any], data: Tensor, shape: tuple[int, ...], operation: str
) -> Entries:
    """Return copies of the entries on the device of `data`, with duplicates summed."""
    arrays = {what: _read_indices(x, what, data, operation) for what, x in given.items()}
    _check_rank(data, {"bsr": 3, "dia": 2}.get(format, 1), "data", operation)
    if format == "coo":
        return _from_coordinates(arrays, data, shape, operation)
    if len(shape) != 2 and (format, len(shape)) != ("csr", 1):
        raise ValueError(f"{operation}: the {format} format cannot have the shape {shape}")
    if format == "dia":
        return _from_diagonals(arrays["offsets"], data, shape, operation)
    if format == "bsr":
        return _from_blocks(arrays, data, shape, operation)
    return _from_compressed(arrays, data, shape, format == "csr", operation)
