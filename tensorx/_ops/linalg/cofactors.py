"""The derivatives of the determinant, of any order, at a matrix of any rank."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import combinations, permutations
from typing import TYPE_CHECKING

from ..._core import across_batch, is_recording, primitive
from ..comparison import where
from ..dtypes import astype, finfo
from ..product_gradients import prod_vjp
from ..product_series import for_each_input
from ..ranges import arange
from .parts import adjoint, on_diagonal

if TYPE_CHECKING:
    from ..._core import Tensor

    Factorise = Callable[..., list[Tensor]]


def cofactors(factorise: Factorise, x: Tensor, det: Tensor) -> Tensor:
    """Return the gradient of the determinant, which is not conjugated."""
    sizes, limits = det.detach().abs(), finfo(det)
    if not x.size:
        return x
    if not across_batch((sizes >= limits.smallest_normal) & (sizes <= limits.max)).all():
        return _derivative(x, [], factorise)
    inverse = factorise("det", "inv", x)[0]
    found = det[..., None, None] * inverse.mT
    if not across_batch(found).isfinite().all():
        return _derivative(x, [], factorise)
    if is_recording():  # the derivative of this product cancels by the condition number
        largest, largest_inverse = (y.detach().abs().max((-2, -1)) for y in (x, inverse))
        if across_batch(largest * largest_inverse > limits.eps**-0.25).any():
            return _derivative.record(found.detach().copy(), (x, [], factorise), (x,))
    return found


def _derivative_vjp(
    g: Tensor, x: Tensor, directions: list[Tensor], factorise: Factorise, needs: list[bool]
) -> list[Tensor | None]:
    return for_each_input(lambda v: _derivative(x, [*v, g], factorise), directions, needs)


@primitive(vjp=_derivative_vjp, variadic="directions", holomorphic=True)
def _derivative(x: Tensor, directions: list[Tensor], factorise: Factorise) -> Tensor:
    """Return the derivative of the cofactors in these directions, by way of a diagonal matrix."""
    finite = x.isfinite().all((-2, -1), keepdims=True)
    # In double precision, since a cofactor may rest on a value far below the largest.
    wide = astype(where(finite, x, 0), "complex128" if x.dtype.kind == "c" else "float64")
    u, values, vh = factorise("det", "svd", wide)
    phase = factorise("det", "det", u)[0] * factorise("det", "det", vh)[0]
    rotated = [adjoint(u) @ each @ adjoint(vh) for each in directions]
    found = phase[..., None, None] * (u.conj() @ _at_diagonal(values, rotated, u) @ vh.conj())
    return astype(where(finite, found, math.nan), x.dtype, copy=False)


def _at_diagonal(values: Tensor, directions: list[Tensor], like: Tensor) -> Tensor:
    """Leibniz's formula, in which each direction and the result take a row of their own.

    Each of these rows is an axis, in front of the stack's; the other rows give their values.
    """
    size, count = values.shape[-1], len(directions) + 1
    total = like.new_zeros(like.shape)
    if count > size:
        return total
    values = values.reshape(-1, size)
    steps = arange(size, device=values.device)
    rows = [steps.reshape(-1, *[1] * (count - axis)) for axis in range(count)]
    stack = arange(len(values), device=values.device)
    factors = values.mT.broadcast_to((*[size] * count, len(values)))
    for row in rows[:-1]:
        factors = where(row == rows[-1], 1, factors)
    kept = (*[size] * (count - 1), 1, len(values))
    weights = prod_vjp(values.new_ones(kept), factors, [count - 1], kept)
    for one, other in combinations(rows, 2):
        weights = where(one == other, 0, weights)
    matrices = [each.reshape(-1, size, size) for each in directions]
    for columns in permutations(range(count)):
        sign = (-1) ** sum(a > b for a, b in combinations(columns, 2))
        terms = weights
        for axis, matrix in enumerate(matrices, 1):
            terms = terms * matrix[stack, rows[axis], rows[columns[axis]]]
        terms = terms.sum(tuple(axis for axis in range(1, count) if axis != columns[0]))
        terms = terms.permute([2, 0, 1]) if columns[0] else on_diagonal(terms.mT)
        total = total + sign * terms.reshape(like.shape)
    return total
