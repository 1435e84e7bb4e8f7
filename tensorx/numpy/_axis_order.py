"""The order of an array's axes in memory, which NumPy often passes on to a result."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorx as tx

from .._core import Tensor, given_names
from ._memory_order import is_fortran


def is_column_major(x: Tensor) -> bool:
    """Whether it is contiguous in Fortran's order, and not in C's."""
    return not x.is_contiguous() and is_fortran(x)


def axis_order(tensors: Sequence[Tensor]) -> list[int] | None:
    """Return the axes from the outermost in memory, or None for row-major, which wins a dispute."""
    layouts = {(x.shape, x.strides) for x in tensors}
    order: list[int] = []
    for axis in range(tensors[0].ndim):
        place = axis
        for earlier in range(axis - 1, -1, -1):
            other = order[earlier]
            votes = [
                abs(strides[axis]) > abs(strides[other])
                for shape, strides in layouts
                if shape[axis] != 1 and shape[other] != 1
            ]
            if not all(votes):
                break
            place = earlier if votes else place
        order.insert(place, axis)
    return None if order == sorted(order) else order


def restored(x: Tensor, order: list[int]) -> Tensor:
    """Undo `permute_dims(x, order)`."""
    return tx.permute_dims(x, [order.index(axis) for axis in range(len(order))])


def along_keeping_order(function: Callable[..., Tensor], x: Tensor, axis: object) -> Tensor:
    """Return `function(x, axis)`, which has the shape of x, with its axes in the same order."""
    if x.is_contiguous() or type(axis) is not int or not -x.ndim <= axis < x.ndim:
        return function(x, axis)
    if given_names(x) or 0 in x.strides or (order := axis_order([x])) is None:
        return function(x, axis)
    return restored(function(tx.permute_dims(x, order), order.index(axis % x.ndim)), order)
