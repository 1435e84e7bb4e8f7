"""Diagonals and triangles of matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import (
    DTYPES,
    Elementwise,
    as_tensor,
    diagonal_view,
    integer_argument,
    new_tensor,
    window_view,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .comparison import WHERE_VJP

if TYPE_CHECKING:
    from .._core import Axis, Operand, Tensor

_TRIL = Elementwise("tril", "chooses", functor="where", vjp=WHERE_VJP)
_TRIU = Elementwise("triu", "chooses", functor="where", vjp=WHERE_VJP)


def as_matrices(x: Operand, operation: str, square: bool = False) -> Tensor:
    x = as_tensor(x, operation)
    shape = x.shape
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise ValueError(f"{operation}: expected {kind}, not the shape {shape}")
    return x


@op(axis_rules.diagonal, method=True)
def diagonal(x: Operand, /, offset: int = 0, axis1: Axis = -2, axis2: Axis = -1) -> Tensor:
    """Return a view of the elements [i, i + offset] of two axes, along a new last axis."""
    offset = integer_argument(offset, "offset", "diagonal")
    x = as_tensor(x, "diagonal")
    return diagonal_view(x, offset, axis1, axis2, "diagonal")


def _triangle(choose: Elementwise, x: Operand, k: int, out: Tensor | None) -> Tensor:
    x, k = as_matrices(x, choose.name), integer_argument(k, "k", choose.name)
    if x.size == 0:
        return choose.ternary(False, x, False, out)
    rows, columns = x.shape[-2:]
    # One flag for each diagonal, from the lowest; each row of the mask is a window on them.
    kept = new_tensor(rows + columns - 1, DTYPES["bool"], x.device, True, choose.name)
    kept[slice(max(k + rows - 1, 0), None) if choose is _TRIU else slice(max(k + rows, 0))] = True
    if out is None:
        out = new_tensor(x.shape, x.dtype, x.device, False, choose.name)
    return choose.ternary(window_view(kept, 0, columns, 1, 1)[::-1], x, False, out)


@op(axis_rules.elementwise, method="tril tril_")
def tril(x: Operand, /, k: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Return the lower triangle: zeros above the k-th diagonal. k > 0 is above the main one."""
    return _triangle(_TRIL, x, k, out)


@op(axis_rules.elementwise, method="triu triu_")
def triu(x: Operand, /, k: int = 0, *, out: Tensor | None = None) -> Tensor:
    """Return the upper triangle: zeros below the k-th diagonal. k > 0 is above the main one."""
    return _triangle(_TRIU, x, k, out)
