"""Reordering the axes of a sparse tensor, and summing over them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from ..._core import AxisError, Capture, new_tensor, normalize_axes, normalize_axis, set_names
from ..dtypes import astype
from .base import SparseBase
from .kernels import INT32_LIMIT
from .positions import merging
from .products import matmul

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..._core import DTypeLike

_S = TypeVar("_S", bound=SparseBase)


def _numbered(x: SparseBase, axis: Any, operation: str) -> Any:
    if not isinstance(axis, str):
        return axis
    if axis not in x.names:
        raise AxisError(f"{operation}: no axis is named {axis!r} in {x.names}")
    return x.names.index(axis)


def _reordered(x: _S, order: list[int], operation: str) -> _S:
    names = [x.names[axis] for axis in order]
    return x._of(x._positions.permuted(order), x.values, names, operation)


def permuted(x: _S, axes: object, operation: str) -> _S:
    if not isinstance(axes, list | tuple | range):
        raise TypeError(f"{operation}: expected a sequence of axes, not {type(axes).__name__}")
    order = [normalize_axis(_numbered(x, axis, operation), x.ndim, operation) for axis in axes]
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"{operation}: {tuple(axes)} is not an order of {x.ndim} axes")
    return _reordered(x, order, operation)


def swapped(x: _S, first: int | str, second: int | str, operation: str) -> _S:
    i, j = (normalize_axis(_numbered(x, n, operation), x.ndim, operation) for n in (first, second))
    order = list(range(x.ndim))
    order[i], order[j] = j, i
    return _reordered(x, order, operation)


def _has_plain_rows(x: SparseBase) -> bool:
    """Whether it is a matrix whose rows a product sums faster than a scatter."""
    is_by_rows = x.ndim == 2 and x._positions.stored_axes([0]) == (0,)
    return is_by_rows and x.device.type == "cpu" and max(x.shape) <= INT32_LIMIT


def sum(
    x: SparseBase,
    /,
    axis: int | str | Sequence[int | str] | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Any:
    """Return the sum: a dense tensor if it leaves one axis or none, and otherwise a sparse one."""
    if isinstance(axis, list | tuple):
        axis = [_numbered(x, each, "sum") for each in axis]
    summed = normalize_axes(_numbered(x, axis, "sum"), x.ndim, "sum")
    kept = [each for each in range(x.ndim) if each not in summed]
    axes = range(x.ndim) if keepdims else kept
    shape = tuple(1 if each in summed else x.shape[each] for each in axes)
    names = [x.names[each] for each in axes]
    if not kept:
        return set_names(x.values.sum(dtype=dtype).reshape(shape), names, "sum")
    values = astype(x.values, x.values[:0].sum(dtype=dtype).dtype, copy=False)
    # A product with complex ones would spread NaN from one part to the other.
    if kept == [0] and _has_plain_rows(x) and values.dtype.kind != "c":
        ones = values.new_zeros(1).fill_(1).broadcast_to(x.shape[1:])
        totals = matmul(x._of(x._positions, values, None, "sum"), ones)
        return set_names(totals.reshape(shape), names, "sum")
    if len(kept) == 1:
        totals = new_tensor(x.shape[kept[0]], values.dtype, x.device, True, "sum")
        totals.scatter_reduce_(0, x._positions.along(kept[0]), values, "sum")
        return set_names(totals.reshape(shape), names, "sum")
    with Capture():
        matrix = new_tensor((len(axes), x.nnz), "int64", x.device, False, "sum")
        for row, each in enumerate(axes):
            matrix[row] = 0 if each in summed else x._positions.along(each)
        positions, add_up = merging(matrix, shape, "sum")
    return x._of(positions, add_up(values), names, "sum")
