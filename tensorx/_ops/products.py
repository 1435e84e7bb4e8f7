"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._core import (
    RANK_LIMIT,
    Elementwise,
    Level,
    Reduce,
    common_shape,
    integer_argument,
    matmul_p,
    new_tensor,
    normalize_axis,
    permute,
    reduce,
    reshaped,
    slices_along,
)
from .._core import matmul as multiply_matrices
from .._runtime.names import axis_rules, product_rules
from .._runtime.op import op
from .arithmetic import MULTIPLY_VJP, subtract
from .batching_rules import fold_batch
from .categories import NUMBERS
from .dtypes import astype, computing_dtype, promoted_pair
from .reductions import SUM
from .rounding import conj

if TYPE_CHECKING:
    from .._core import Axis, Operand, Tensor

_OUTER = Elementwise(
    "outer", functor={"bool": "bitwise_and"} | dict.fromkeys(NUMBERS, "multiply"), vjp=MULTIPLY_VJP
)


def _as_matrices(g: Tensor, a_rank: int, b_rank: int) -> Tensor:
    """Put back the axes that a vector operand leaves out of a product."""
    g = g[..., None] if b_rank == 1 else g
    return g[..., None, :] if a_rank == 1 else g


def _summed_product(
    left: Tensor, right: Tensor, rank: int, by_columns: bool, summed: Sequence[Level]
) -> Tensor:
    """left.mT @ right, laid out like the operand. For a lone matrix, a stack is more rows."""
    if rank <= 2 < right.ndim and left.shape[:-1] == right.shape[:-1]:
        left, right = left.flatten(0, -2), right.flatten(0, -2)
    if summed:
        left, right = fold_batch(left, summed, -2), fold_batch(right, summed, -2)
    return (right.mT @ left).mT if by_columns else left.mT @ right


def _matmul_vjp_lhs(
    g: Tensor, b: Tensor, a_rank: int, b_rank: int, a_by_columns: bool, summed: Sequence[Level]
) -> Tensor:
    g, b = _as_matrices(g, a_rank, b_rank), b[:, None] if b_rank == 1 else b
    return _summed_product(g.mT, b.mT, a_rank, a_by_columns, summed)


def _matmul_vjp_rhs(
    g: Tensor, a: Tensor, a_rank: int, b_rank: int, b_by_columns: bool, summed: Sequence[Level]
) -> Tensor:
    g, a = _as_matrices(g, a_rank, b_rank), a[None] if a_rank == 1 else a
    gradient = _summed_product(a, g, b_rank, b_by_columns, summed)
    return gradient[..., 0] if b_rank == 1 else gradient


matmul_p.define(
    vjp=[_matmul_vjp_lhs, _matmul_vjp_rhs],
    jvp=[lambda t, b: t @ b, lambda t, a: a @ t],
    holomorphic=True,
)
DOT = Reduce(
    "sum",
    "multiply",
    vjp=[lambda g, other, kept: g.reshape(kept) * other, lambda g, x, kept: g.reshape(kept) * x],
)
_ANY_BOTH = Reduce("any", "bitwise_and")


@op(product_rules.matmul, method=True)
def matmul(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 @ x2. Leading axes broadcast, and a vector acts as a row or a column."""
    return multiply_matrices(x1, x2, out)


@op(product_rules.outer, method=True)
def outer(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the matrix of x1[i] * x2[j], for two vectors."""
    x1, x2, _ = promoted_pair(x1, x2, "outer")
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer: expected vectors, not the shapes {x1.shape} and {x2.shape}")
    return _OUTER.binary(x1[:, None], x2, out)


def _vector_axis(x1: Tensor, x2: Tensor, axis: Axis, operation: str) -> int:
    """Return the axis counted from the end, if both have it in one size."""
    rank = min(x1.ndim, x2.ndim)
    back = normalize_axis(axis, rank, operation) - rank
    if x1.ndim != x2.ndim and int(axis) >= 0:
        raise ValueError(f"{operation}: for {x1.shape} and {x2.shape} count the axis from the end")
    if x1.shape[back] != x2.shape[back]:
        raise ValueError(f"{operation}: sizes differ along axis {axis}: {x1.shape} and {x2.shape}")
    return back


@op(axis_rules.reduction_of_pair)
def vecdot(x1: Operand, x2: Operand, /, axis: Axis = -1) -> Tensor:
    """Return the sums of conj(x1) * x2 along an axis. The other axes broadcast."""
    name = "vecdot"
    x1, x2, dtype = promoted_pair(x1, x2, name)
    axis = _vector_axis(x1, x2, axis, name)
    if dtype.kind == "c":
        common_shape([x1.shape, x2.shape], name)
        return reduce(name, SUM, conj(x1) * x2, axis, False, dtype, dtype)
    reducer, wide = _ANY_BOTH if dtype.kind == "b" else DOT, computing_dtype(dtype)
    return reduce(name, reducer, x1, axis, False, wide, dtype, other=x2)


@op(axis_rules.elementwise, module="linalg")
def cross(x1: Operand, x2: Operand, /, *, axis: Axis = -1) -> Tensor:
    """Return the cross products of vectors of size 3 along an axis. The other axes broadcast."""
    x1, x2, dtype = promoted_pair(x1, x2, "cross")
    axis = _vector_axis(x1, x2, axis, "cross")
    if dtype.kind == "b":
        raise TypeError("cross: not defined for bool")
    if x1.shape[axis] != 3:
        raise ValueError(f"cross: the size of axis {axis} in {x1.shape} is not 3")
    shape = common_shape([x1.shape, x2.shape], "cross")
    result = new_tensor(shape, dtype, x1.device, False, "cross")
    wide = computing_dtype(dtype)
    a, b = (slices_along(astype(x, wide, copy=False), axis, "cross") for x in (x1, x2))
    for i, part in enumerate(slices_along(result, axis, "cross")):
        subtract(a[i - 2] * b[i - 1], a[i - 1] * b[i - 2], out=part)
    return result


def _summed_axes(
    x1: Tensor, x2: Tensor, axes: Axis | Sequence[Axis | Sequence[Axis]]
) -> list[list[int]]:
    if not isinstance(axes, list | tuple):
        if isinstance(axes, str):  # a name that reaches this point is on no axis
            normalize_axis(axes, 0, "tensordot")
        count = integer_argument(axes, "axes", "tensordot")
        if not 0 <= count <= min(x1.ndim, x2.ndim):
            raise ValueError(f"tensordot: cannot sum {count} axes of {x1.shape} and {x2.shape}")
        return [list(range(x1.ndim - count, x1.ndim)), list(range(count))]
    if len(axes) != 2:
        raise ValueError(f"tensordot: expected a count or two lists of axes, not {axes}")
    summed = []
    for x, given in zip((x1, x2), axes, strict=True):
        listed = given if isinstance(given, list | tuple | range) else [given]
        summed.append([normalize_axis(axis, x.ndim, "tensordot") for axis in listed])
        if len(set(summed[-1])) != len(listed):
            raise ValueError(f"tensordot: an axis is repeated in {given}")
    return summed


@op(product_rules.tensordot)
def tensordot(
    x1: Operand, x2: Operand, /, axes: Axis | Sequence[Axis | Sequence[Axis]] = 2
) -> Tensor:
    """Contract the last `axes` axes of x1 with the first `axes` of x2, or two lists of axes."""
    name = "tensordot"
    x1, x2, dtype = promoted_pair(x1, x2, name)
    left, right = _summed_axes(x1, x2, axes)
    inner = [x1.shape[axis] for axis in left]
    if inner != [x2.shape[axis] for axis in right]:
        raise ValueError(
            f"tensordot: axes {left} of {x1.shape} and {right} of {x2.shape} differ in size"
        )
    x1 = permute(x1, [*(axis for axis in range(x1.ndim) if axis not in left), *left], name)
    x2 = permute(x2, [*right, *(axis for axis in range(x2.ndim) if axis not in right)], name)
    rows, columns = x1.shape[: x1.ndim - len(inner)], x2.shape[len(inner) :]
    if len(rows + columns) > RANK_LIMIT:
        raise ValueError(f"tensordot: a tensor has at most {RANK_LIMIT} dimensions")
    a = reshaped(x1, (math.prod(rows), math.prod(inner)), None, name)
    b = reshaped(x2, (math.prod(inner), math.prod(columns)), None, name)
    product = astype(multiply_matrices(a, b, None), dtype, copy=False)
    return reshaped(product, rows + columns, None, name)
