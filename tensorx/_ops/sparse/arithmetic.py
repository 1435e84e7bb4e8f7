"""Scaling and addition, in which one operand at least is sparse."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._core import (
    Tensor,
    as_tensor,
    checked_names,
    common_shape,
    set_names,
    tensor_beside,
    unify,
)
from .. import arithmetic as dense
from ..dtypes import astype, is_python_scalar
from .base import SparseBase, unsupported
from .entries import to_dense, unnamed
from .sums import added

if TYPE_CHECKING:
    from ..._core import Names


def dense_beside(x: SparseBase, other: object, operation: str) -> Tensor:
    return as_tensor(tensor_beside(other, x.values, operation), operation, x.device)


def _joint_names(operation: str, a: SparseBase | Tensor, b: SparseBase | Tensor) -> Names | None:
    names = unify(operation, a.names, b.names)
    return checked_names(names, len(names), operation)


def _at_entries(x: SparseBase, other: Tensor) -> Tensor:
    """Return what lies at x's positions in a tensor that broadcasts to its shape."""
    if other.size == 1:
        return unnamed(other).reshape(())
    sizes = enumerate(other.shape, x.ndim - other.ndim)
    return unnamed(other)[tuple(0 if n == 1 else x._positions.along(axis) for axis, n in sizes)]


def _scaled(function: Callable[..., Tensor], x: SparseBase, factor: Any) -> Any:
    name = function.__name__
    if isinstance(factor, SparseBase):
        raise unsupported(name, "two sparse tensors")
    if is_python_scalar(factor):
        return x._holding(function(x.values, factor))
    factor = dense_beside(x, factor, name)
    if common_shape([x.shape, factor.shape], name) != x.shape:
        raise ValueError(f"{name}: {factor.shape} does not broadcast to the sparse shape {x.shape}")
    names = _joint_names(name, x, factor)
    return x._of(x._positions, function(x.values, _at_entries(x, factor)), names, name)


def multiply(x1: Any, x2: Any, /) -> Any:
    return _scaled(dense.multiply, *((x1, x2) if isinstance(x1, SparseBase) else (x2, x1)))


def divide(x1: Any, x2: Any, /) -> Any:
    if isinstance(x2, SparseBase):
        raise unsupported("divide", "a sparse divisor")
    return _scaled(dense.divide, x1, x2)


def _combine_sparse(
    function: Callable[..., Tensor], a: SparseBase, b: SparseBase, alpha: Any
) -> SparseBase:
    name = function.__name__
    if a.shape != b.shape:
        raise ValueError(f"{name}: sparse tensors do not broadcast: {a.shape} and {b.shape}")
    names = _joint_names(name, a, b)
    if a._positions.is_same(b._positions):
        return a._of(a._positions, function(a.values, b.values, alpha=alpha), names, name)
    right = function(a.values.new_zeros(()), b.values, alpha=alpha)
    left = astype(a.values, right.dtype, copy=False)
    return a._of(*added(a._positions, left, b._positions, right, name), names, name)


def _with_dense(
    apply: Callable[..., Tensor], name: str, x: SparseBase, other: Tensor, out: Any, updates: bool
) -> Tensor:
    """`apply(sparse, dense, out)` has the operands in that order, whichever was written first."""
    names, shape = _joint_names(name, x, other), common_shape([x.shape, other.shape], name)
    if out is not None:
        names = checked_names(unify(name, names or (), out.names), out.ndim, name)
    if shape != x.shape or x.size == 1 or (out is not None and out.shape != shape):
        return set_names(apply(unnamed(to_dense(x)), unnamed(other), out), names, name)
    stored = _at_entries(x, other)
    stored = apply(x.values, stored, stored if updates else None)
    zeros = x.values.new_zeros(()).broadcast_to(shape)
    result = other if updates else apply(zeros, unnamed(other), out)
    unnamed(result)[tuple(map(x._positions.along, range(x.ndim)))] = stored
    return set_names(result, names, name)


def _combined(function: Callable[..., Tensor], x1: Any, x2: Any, alpha: Any, out: Any) -> Any:
    name, sparse_first = function.__name__, isinstance(x1, SparseBase)
    x, other = (x1, x2) if sparse_first else (x2, x1)
    if not isinstance(x, SparseBase) or not isinstance(out, Tensor | None):
        raise TypeError(f"{name}: only an operand may be sparse, and out= must be a dense tensor")
    if alpha is not None and not is_python_scalar(alpha):
        alpha = dense_beside(x, alpha, name)
        if alpha.ndim:
            raise ValueError(f"{name}: alpha must be one number, not the shape {alpha.shape}")

    def apply(own: Tensor, given: Any, into: Tensor | None) -> Tensor:
        return function(*((own, given) if sparse_first else (given, own)), alpha=alpha, out=into)

    if isinstance(other, SparseBase) or (is_python_scalar(other) and other == 0):
        if out is not None:
            raise TypeError(f"{name}: the result is sparse, and cannot be written to out=")
        if isinstance(other, SparseBase):
            return _combine_sparse(function, x, other, alpha)
        return x._holding(apply(x.values, other, None))  # Python's sum() begins with a zero
    other = dense_beside(x, other, name)
    if x.ndim and not other.ndim:
        raise unsupported(name, "a sparse tensor and a number, which would fill it")
    return _with_dense(apply, name, x, other, out, updates=out is x1)


def add(x1: Any, x2: Any, /, *, alpha: Any = None, out: Tensor | None = None) -> Any:
    return _combined(dense.add, x1, x2, alpha, out)


def subtract(x1: Any, x2: Any, /, *, alpha: Any = None, out: Tensor | None = None) -> Any:
    return _combined(dense.subtract, x1, x2, alpha, out)
