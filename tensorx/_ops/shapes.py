"""Views in other shapes and orders."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._core import (
    RANK_LIMIT,
    as_tensor,
    broadcast_view,
    common_shape,
    normalize_axes,
    normalize_axis,
    reshaped,
    swap_axes,
)
from .._core import permute as permute_axes
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Axes, Axis, Operand, Shape, Tensor


@op(axis_rules.reshaping)
def reshape(x: Operand, /, shape: Shape, *, copy: bool | None = None) -> Tensor:
    """Return the elements in another shape, in which one size may be -1.

    The result is a view if the strides allow. `copy=False` insists on one, and True on a copy.
    """
    return reshaped(as_tensor(x, "reshape"), shape, copy, "reshape")


@op(axis_rules.flattening, method=True)
def flatten(x: Operand, /, start: Axis = 0, end: Axis = -1) -> Tensor:
    """Merge the axes from `start` to `end`, both included."""
    x = as_tensor(x, "flatten")
    shape = x.shape or (1,)
    start, end = (normalize_axis(axis, len(shape), "flatten") for axis in (start, end))
    if start > end:
        raise ValueError(f"flatten: axis {start} comes after axis {end}")
    merged = (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :])
    return reshaped(x, merged, None, "flatten")


@op(axis_rules.permuting)
def permute_dims(x: Operand, /, axes: Sequence[Axis]) -> Tensor:
    """Return a view whose axis i is axis `axes[i]` of x."""
    return permute_axes(as_tensor(x, "permute_dims"), axes, "permute_dims")


@op(axis_rules.permuting)
def permute(x: Operand, axes: Sequence[Axis], /) -> Tensor:
    """Return `permute_dims`, in PyTorch's spelling."""
    return permute_axes(as_tensor(x, "permute"), axes, "permute")


@op(axis_rules.swapping, method=True)
def transpose(
    x: Operand, first: Axis | Sequence[Axis] | None = None, second: Axis | None = None, /
) -> Tensor:
    """Return a view with two axes swapped, as in PyTorch.

    As in NumPy, one sequence gives the new order of all axes, and nothing reverses them.
    """
    x = as_tensor(x, "transpose")
    if second is not None:
        return swap_axes(x, first, second, "transpose")
    if isinstance(first, int | str):
        raise TypeError("transpose: expected two axes, or a sequence of all, not one axis")
    return permute_axes(x, range(x.ndim)[::-1] if first is None else first, "transpose")


@op(axis_rules.swapping_pair, method=True)
def swapaxes(x: Operand, /, axis1: Axis, axis2: Axis) -> Tensor:
    """Return a view with two axes swapped: `swapaxes(x, 0, 2)` turns (2, 3, 4) into (4, 3, 2)."""
    return swap_axes(as_tensor(x, "swapaxes"), axis1, axis2, "swapaxes")


@op(axis_rules.matrices_swapped)
def matrix_transpose(x: Operand, /) -> Tensor:
    """Return a view with the last two axes swapped."""
    return swap_axes(as_tensor(x, "matrix_transpose"), -2, -1, "matrix_transpose")


def _listed(axes: object) -> list[Any]:
    return list(axes) if isinstance(axes, list | tuple | range) else [axes]


@op(axis_rules.moving)
def moveaxis(
    x: Operand, source: Axis | Sequence[Axis], destination: Axis | Sequence[Axis], /
) -> Tensor:
    """Return a view with some axes moved to new places, and the others in their order."""
    x = as_tensor(x, "moveaxis")
    sources, places = _listed(source), _listed(destination)
    moved, taken = (normalize_axes(axes, x.ndim, "moveaxis") for axes in (sources, places))
    if len(moved) != len(taken):
        raise ValueError(f"moveaxis: {source} and {destination} differ in length")
    order = [axis for axis in range(x.ndim) if axis not in moved]
    for place, axis in sorted(zip((place % x.ndim for place in places), sources, strict=True)):
        order.insert(place, axis)
    return permute_axes(x, order, "moveaxis")


@op(axis_rules.expanding)
def expand_dims(x: Operand, /, axis: Axis | Sequence[Axis] = 0) -> Tensor:
    """Return a view with new axes of size 1 at these places of the result."""
    x = as_tensor(x, "expand_dims")
    places = _listed(axis)
    ndim = x.ndim + len(places)
    if ndim > RANK_LIMIT:
        raise ValueError(f"expand_dims: a tensor has at most {RANK_LIMIT} dimensions")
    added = normalize_axes(places, ndim, "expand_dims")
    return x[(*(None if place in added else slice(None) for place in range(ndim)), ...)]


@op(axis_rules.squeezing, method=True)
def squeeze(x: Operand, /, axis: Axes = None) -> Tensor:
    """Return a view without these axes of size 1; None means all such axes."""
    x = as_tensor(x, "squeeze")
    axes = normalize_axes(axis, x.ndim, "squeeze")
    if axis is not None and any(x.shape[each] != 1 for each in axes):
        raise ValueError(f"squeeze: the size of axis {axis} in {x.shape} is not 1")
    kept = [size for each, size in enumerate(x.shape) if size != 1 or each not in axes]
    return reshaped(x, kept, False, "squeeze")


@op(axis_rules.like(0), method=True)
def flip(x: Operand, /, axis: Axes = None) -> Tensor:
    """Return a view with these axes reversed."""
    x = as_tensor(x, "flip")
    axes = normalize_axes(axis, x.ndim, "flip")
    return x[(*(slice(None, None, -1 if each in axes else 1) for each in range(x.ndim)), ...)]


@op(axis_rules.like(0), method=True)
def broadcast_to(x: Operand, /, shape: Shape) -> Tensor:
    """Return a read-only view that repeats x to fill `shape`."""
    return broadcast_view(as_tensor(x, "broadcast_to"), shape, "broadcast_to")


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """Return the shape that all of these broadcast to."""
    return common_shape(shapes, "broadcast_shapes")


@op(axis_rules.elementwise)
def broadcast_arrays(*arrays: Operand) -> tuple[Tensor, ...]:
    """Return read-only views of the tensors in their common shape."""
    tensors = [as_tensor(x, "broadcast_arrays") for x in arrays]
    shape = common_shape([x.shape for x in tensors], "broadcast_arrays")
    return tuple(broadcast_view(x, shape, "broadcast_arrays") for x in tensors)
