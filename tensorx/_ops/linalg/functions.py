"""Norms, ranks, powers and traces of stacks of matrices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

from ..._core import (
    as_tensor,
    copied,
    diagonal_view,
    integer_argument,
    new_tensor,
    normalize_axis,
)
from ..._runtime.names import axis_rules, product_rules
from ..._runtime.op import op
from ..dtypes import astype, computing_dtype, real_dtype
from ..moments import FLOAT64, floating_result
from ..norms import p_norm
from ..reductions import SUM, count_nonzero, sum_or_prod
from ..triangles import as_matrices, diagonal
from . import pseudo_inverse
from .dispatch import rounded, widened
from .factorisations import factorise, singular_values

if TYPE_CHECKING:
    from ..._core import Axes, DTypeLike, Operand, Tensor

# An order is a vector norm of the singular values, or of the 1-norms along an axis.
_SINGULAR_VALUE_ORDERS = {"nuc": 1, 2: math.inf, -2: -math.inf}
_ABS_SUM_ORDERS = {1: (-2, math.inf), -1: (-2, -math.inf), math.inf: (-1, math.inf)}
_ABS_SUM_ORDERS[-math.inf] = (-1, -math.inf)


@op(product_rules.per_matrix(""), module="linalg")
def trace(x: Operand, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    """Return the `sum` of the diagonal that lies `offset` above the main one."""
    offset = integer_argument(offset, "offset", "trace")
    x = as_tensor(x, "trace", precise=dtype is not None)
    elements = diagonal_view(x, offset, -2, -1, "trace")
    return sum_or_prod("trace", SUM, elements, -1, dtype, False)


@op(product_rules.per_matrix(""), module="linalg")
def matrix_norm(
    x: Operand, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Tensor:
    """Return the Frobenius norm, the nuclear norm, or that of the order ±1, ±2 or ±inf."""
    norms = _matrix_norm("matrix_norm", as_matrices(x, "matrix_norm"), ord)
    return norms[..., None, None] if keepdims else norms


def _matrix_norm(name: str, x: Tensor, ord: float | str | None) -> Tensor:
    result = real_dtype(floating_result(x.dtype))
    key = ord if isinstance(ord, str | int | float) else math.nan
    if ord is None or key == "fro":
        return p_norm(name, x, None, 2, (-2, -1), False)
    if key in _SINGULAR_VALUE_ORDERS:
        values, p = singular_values(x, name), _SINGULAR_VALUE_ORDERS[key]
    elif key in _ABS_SUM_ORDERS:
        axis, p = _ABS_SUM_ORDERS[key]
        values = p_norm(name, x, None, 1, axis, False, FLOAT64)
    else:
        raise ValueError(f"{name}: ord must be 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}")
    return p_norm(name, values, None, p, -1, False, result)


@op(axis_rules.reduction, module="linalg")
def norm(
    x: Operand,
    /,
    ord: float | Literal["fro", "nuc"] | None = None,
    axis: Axes = None,
    keepdims: bool = False,
) -> Tensor:
    """Return `vector_norm` over one axis or `matrix_norm` over two, as NumPy's `linalg.norm` does.

    Args:
        x: A tensor.
        ord: The order. By default the result is the root of the sum of squares.
        axis: One axis or two. By default all, of which there may be more only without `ord`.
        keepdims: Whether those axes stay, with size 1.

    Example:
        >>> tx.linalg.norm([[3.0, 4.0], [0.0, 0.0]]).item(), tx.linalg.norm([[3.0, 4.0]], 1).item()
        (5.0, 4.0)
    """
    x = as_tensor(x, "norm")
    if ord is None and axis is None:
        return p_norm("norm", x, None, 2, None, keepdims)
    given: Any = range(x.ndim) if axis is None else axis
    given = given if isinstance(given, list | tuple | range) else [given]
    axes = [normalize_axis(each, x.ndim, "norm") for each in given]
    if len(axes) == 1 and not isinstance(ord, str):
        return p_norm("norm", x, None, 2 if ord is None else ord, axes, keepdims)
    if len(set(axes)) != 2 or len(axes) != 2:
        raise ValueError(f"norm: the order {ord!r} is not defined over the axes {tuple(axes)}")
    others = [each for each in range(x.ndim) if each not in axes]
    norms = _matrix_norm("norm", x.permute(others + axes), ord)
    kept = [1 if each in axes else size for each, size in enumerate(x.shape)]
    return norms.reshape(kept) if keepdims else norms


def _significant(x: Tensor, values: Tensor, rtol: Operand | None, operation: str) -> Tensor:
    return pseudo_inverse.significant(values, rtol, max(x.shape[-2:]), x.dtype, operation)


@op(product_rules.per_matrix(""), module="linalg")
def matrix_rank(x: Operand, /, *, rtol: Operand | None = None) -> Tensor:
    """Count the singular values above `rtol` times the largest; by default max(M, N) * eps."""
    x = as_matrices(x, "matrix_rank")
    values = singular_values(x, "matrix_rank")
    return count_nonzero(_significant(x, values, rtol, "matrix_rank"), -1)


@op(axis_rules.matrices_swapped, module="linalg")
def pinv(x: Operand, /, *, rtol: Operand | None = None) -> Tensor:
    """Return the pseudo-inverses, from the singular values that `matrix_rank` counts."""
    x = as_matrices(x, "pinv")
    wide = widened(x)
    u, values, vh = factorise("pinv", "svd", wide.detach())
    kept = _significant(x, values, rtol, "pinv")
    return rounded(pseudo_inverse.pinv(wide, [u, values, vh, kept]), x.dtype)


@op(axis_rules.matrix_power, module="linalg")
def matrix_power(x: Operand, n: int, /) -> Tensor:
    """Return the product of n copies of x, or of -n copies of its inverse."""
    name = "matrix_power"
    x = as_matrices(x, name, True)
    n = n if type(n) is int else integer_argument(n, "n", name)
    if n == 0:
        identity = new_tensor(x.shape, x.dtype, x.device, True, name)
        diagonal(identity).fill_(1)
        return identity
    if n == 1:
        return copied(x, x.dtype, False, name)
    base = (
        astype(x, computing_dtype(x.dtype), copy=False) if n > 0 else factorise(name, "inv", x)[0]
    )
    power = base
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power
        if bit == "1":
            power = power @ base
    return astype(power, x.dtype if n > 0 else floating_result(x.dtype), copy=False)
