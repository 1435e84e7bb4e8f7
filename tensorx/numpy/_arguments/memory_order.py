"""NumPy's `order=`: how the axes of an array lie in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorx as tx

from ..._core import DType, Tensor, copied, given_names, new_tensor, normalize_shape, permute
from .._dispatch.registry import require


def read_order(order: Any, default: str) -> str:
    if order is None:
        return default
    require(type(order) is str and order.upper() in ("C", "F", "A", "K"))
    return str(order).upper()


def _reversed(x: Tensor) -> Tensor:
    return permute(x, tuple(range(x.ndim - 1, -1, -1)), "transpose")


def is_fortran(x: Tensor) -> bool:
    return (x if x.ndim < 2 else _reversed(x)).is_contiguous()


def has_order(x: Tensor, order: str) -> bool:
    """Whether it needs no copy to have that order. "A" is either of "C" and "F"."""
    if order == "K" or (order != "F" and x.is_contiguous()):
        return True
    return order != "C" and is_fortran(x)


def in_order(x: Tensor, order: str) -> Tensor:
    """Return it in the order "C" or "F", which may take a copy."""
    axes = range(x.ndim)[::-1]
    return x.contiguous() if order == "C" else x.permute(axes).contiguous().permute(axes)


def copy_in_order(x: Tensor, dtype: DType, order: str, operation: str) -> Tensor:
    if order == "F" or (order == "A" and is_column_major(x)):
        return _reversed(copied(_reversed(x), dtype, False, operation))
    return copied(x, dtype, order == "K", operation)


def new_in_order(
    shape: Any, dtype: DType | None, device: Any, zeroed: bool, order: str, model: Tensor | None
) -> Tensor:
    """Return a new tensor. The orders "A" and "K" follow `model`."""
    shape = normalize_shape(shape, "empty")
    axes: Sequence[int] = range(len(shape))  # from the outermost
    if order == "F":
        axes = axes[::-1]
    elif order != "C":
        require(model is not None)
        if (
            model is not None
            and not model.is_contiguous()
            and (order == "A" or model.ndim == len(shape))
        ):
            if is_fortran(model):
                axes = axes[::-1]
            elif order == "K":
                axes = sorted(axes, key=[-abs(each) for each in model.strides].__getitem__)
    x = new_tensor([shape[axis] for axis in axes], dtype, device, zeroed, "empty")
    return permute(x, [axes.index(axis) for axis in range(len(shape))], "empty")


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
