"""NumPy's `order=`: how the axes of an array lie in memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import DType, Tensor, copied, new_tensor, normalize_shape, permute
from ._registry import require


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


def copy_in_order(x: Tensor, dtype: DType, order: str, operation: str) -> Tensor:
    if order == "F" or (order == "A" and not x.is_contiguous() and is_fortran(x)):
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
        if model is not None and not model.is_contiguous():
            if order == "K" and model.ndim != len(shape):
                pass
            elif is_fortran(model):
                axes = axes[::-1]
            elif order == "K":
                axes = sorted(axes, key=[-abs(each) for each in model.strides].__getitem__)
    x = new_tensor([shape[axis] for axis in axes], dtype, device, zeroed, "empty")
    return permute(x, [axes.index(axis) for axis in range(len(shape))], "empty")
