"""Entries from a user's indices, from patterns and from dense tensors, and back to those."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from ..._core import (
    Tensor,
    as_indices,
    as_tensor,
    convert,
    coordinates,
    given_names,
    integer_argument,
    new_tensor,
    normalize_shape,
    plain,
    renamed,
    set_names,
    true_positions,
)
from ..concat import stack
from ..ranges import arange
from .ordering import INDEX_LIMIT
from .positions import Positions

if TYPE_CHECKING:
    from .base import SparseBase

Entries: TypeAlias = "tuple[Positions, Tensor]"


def unnamed(x: Tensor) -> Tensor:
    return x if given_names(x) is None else renamed(x, None)


def checked_shape(shape: object, operation: str) -> tuple[int, ...]:
    sizes = normalize_shape(shape, operation)
    if INDEX_LIMIT in sizes:  # which stands for all that are larger
        raise ValueError(f"{operation}: each size must be less than 2**63 - 1")
    return sizes


def read_entries(
    indices: Any, values: object, dtype: object, device: object, operation: str
) -> tuple[Tensor, Tensor]:
    """Return both as tensors on one device: that named, or else that of a tensor among them."""
    indices = plain(indices)
    if isinstance(indices, list | tuple) and indices and isinstance(indices[0], Tensor):
        indices = stack([unnamed(as_tensor(each, operation)) for each in indices])
    if device is not None and hasattr(indices, "dtype"):
        indices = convert(indices, None, device, None, operation)
    elif isinstance(indices, Tensor):
        device = indices.device
        if hasattr(values, "dtype"):
            values = as_tensor(values, operation, indices.device)
    vector = unnamed(convert(values, dtype, device, None, operation))
    return unnamed(as_indices(indices, vector.device, operation)), vector


def check_range(least: int, most: int, axis: int, size: int, operation: str) -> None:
    if least < 0 or most >= size:
        worst = least if least < 0 else most
        raise IndexError(f"{operation}: {worst} is out of range for axis {axis} of size {size}")


def check_entries(matrix: Tensor, values: Tensor, shape: tuple[int, ...], operation: str) -> None:
    if values.ndim != 1:
        raise ValueError(f"{operation}: the values must be a vector, not the shape {values.shape}")
    if matrix.shape != (len(shape), values.size):
        raise ValueError(
            f"{operation}: {values.size} values in the shape {shape} need indices of the shape "
            f"{(len(shape), values.size)}, not {matrix.shape}"
        )
    if not matrix.size:
        return
    extremes = zip(shape, matrix.min(1).tolist(), matrix.max(1).tolist(), strict=True)
    for axis, (size, least, most) in enumerate(extremes):
        check_range(least, most, axis, size, operation)


def no_entries(shape: object, dtype: object, device: object, operation: str) -> Entries:
    sizes, values = checked_shape(shape, operation), new_tensor(0, dtype, device, True, operation)
    return Positions(values.new_zeros(len(sizes), 0, dtype="int64"), sizes), values


def diagonal_of_ones(shape: object, k: object, dtype: object, device: object) -> Entries:
    rows, columns = checked_shape(shape, "eye")
    k = integer_argument(k, "k", "eye")
    top, left = min(max(-k, 0), rows), min(max(k, 0), columns)
    count = min(rows - top, columns - left)
    matrix = new_tensor((2, count), "int64", device, False, "eye")
    values = new_tensor(count, dtype, device, False, "eye").fill_(1)
    matrix[0] = arange(top, top + count, device=matrix.device)
    matrix[0].add(left - top if count else 0, out=matrix[1])
    return Positions(matrix, (rows, columns)), values


def nonzero_entries(x: Tensor) -> Entries:
    flat = unnamed(x).reshape(x.size)
    found = true_positions(flat, "to_sparse")
    values = flat.take(found)
    if not (x.ndim and found.size):
        return Positions(found.new_zeros(x.ndim, found.size), x.shape), values
    found = found.copy() if values.requires_grad else found  # the gradient has saved it
    return Positions(stack(coordinates(found, x.shape)), x.shape), values


def to_dense(x: SparseBase, /) -> Tensor:
    """Return a strided tensor with the same elements."""
    result = new_tensor(x.shape, x.dtype, x.device, True, "to_dense")
    result.put_(x._positions.flat(range(x.ndim)), x.values)
    return set_names(result, x._names, "to_dense")
