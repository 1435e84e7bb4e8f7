"""The primitives that solve linear systems. A matrix that a stack shares is factorised once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._core import broadcast_view, common_shape, primitive, tracks, unbatched
from ..batching_rules import batch_as_leading_axis, fold_batch
from .dispatch import run_routine
from .parts import adjoint
from .pivots import permuted
from .routines import ADJOINT, UNIT_DIAGONAL, UPPER

if TYPE_CHECKING:
    from ..._core import Tensor

    Solver = Callable[[Tensor, Tensor], Tensor]


def sharing_matrices(solver: Solver, a: Tensor, b: Tensor, name: str) -> Tensor:
    """Broadcast the stacks, but turn the axes along which `a` would repeat into columns of `b`."""
    stack = common_shape([a.shape[:-2], b.shape[:-2]], name)
    b = broadcast_view(b, stack + b.shape[-2:], name)
    own = (1,) * (b.ndim - a.ndim) + a.shape[:-2]
    kept = [axis for axis, size in enumerate(stack) if own[axis] == size]
    shared = [axis for axis in range(len(stack)) if axis not in kept]
    order = [*kept, b.ndim - 2, *shared, b.ndim - 1]
    moved = b.permute(order)
    stack, columns = moved.shape[: len(kept)], moved.shape[len(kept) + 1 :]
    found = solver(
        a.reshape(stack + a.shape[-2:]), moved.reshape((*stack, b.shape[-2], math.prod(columns)))
    )
    found = found.reshape(found.shape[:-1] + columns)
    return found.permute([order.index(axis) for axis in range(b.ndim)]).contiguous()


def solved(name: str, a: Tensor, b: Tensor, triangle: int | None = None) -> Tensor:
    """Return x with a x = b, in their dtype. `triangle` has the options of a triangular matrix."""
    if a.ndim == b.ndim == 2 or a.shape[:-2] == b.shape[:-2]:
        return _solve(a, b, name, triangle)
    return sharing_matrices(lambda a, b: _solve(a, b, name, triangle), a, b, name)


def _part_read(x: Tensor, triangle: int | None) -> Tensor:
    if triangle is None:
        return x
    skipped = int(bool(triangle & UNIT_DIAGONAL))
    return x.triu(skipped) if triangle & UPPER else x.tril(-skipped)


def _solve_vjp(
    g: Tensor,
    a: Tensor,
    name: str,
    triangle: int | None,
    out: Tensor,
    needs: list[bool],
    summed: Any,
) -> tuple[Tensor | None, Tensor]:
    grad_a = None
    grad_b = _solve(adjoint(a), g, name, None if triangle is None else triangle ^ UPPER)
    if needs[0]:
        left, right = (fold_batch(x, summed[0], -1) for x in (grad_b, out))
        grad_a = _part_read(-left @ adjoint(right), triangle)
    for level in summed[1]:
        grad_b = unbatched(grad_b, level).sum(0)
    return grad_a, grad_b


def _solve_jvp(
    tangents: list[Any], a: Tensor, name: str, triangle: int | None, out: Tensor
) -> Tensor:
    tangent_a, tangent_b = tangents[:2]
    if tangent_a is not None:
        change = _part_read(tangent_a, triangle) @ out
        tangent_b = -change if tangent_b is None else tangent_b - change
    return _solve(a, tangent_b, name, triangle)


@primitive(vjp=_solve_vjp, jvp=_solve_jvp, batch=batch_as_leading_axis)
def _solve(a: Tensor, b: Tensor, name: str, triangle: int | None) -> Tensor:
    if a.ndim > 2 and 0 in (steps := a.strides[:-2]):  # broadcast, as by vmap
        distinct = a[tuple(slice(None if step else 1) for step in steps)]
        if distinct.shape != a.shape:
            return solved(name, distinct, b, triangle)
    routine = "solve" if triangle is None else "solve_triangular"
    return run_routine(name, routine, a, b, None, triangle or 0)[0]


def solved_by_lu(name: str, lu: Tensor, pivots: Tensor, b: Tensor, of_adjoint: bool) -> Tensor:
    """As `solved`, for the matrix with these factors, or for its adjoint."""

    def solver(lu: Tensor, b: Tensor) -> Tensor:
        swaps = pivots.reshape(lu.shape[:-1])
        if not b.size:
            return _solve(lu, b, name, UPPER)
        if b.device.type == "cpu" and not (tracks(lu) or tracks(b)):
            return run_routine(name, "lu_solve", lu, b, swaps, ADJOINT * of_adjoint)[0]
        if of_adjoint:
            lu = adjoint(lu)
            b = _solve(lu, _solve(lu, b, name, 0), name, UPPER | UNIT_DIAGONAL)
            return permuted(b, swaps, back=True)
        b = _solve(lu, permuted(b, swaps, back=False), name, UNIT_DIAGONAL)
        return _solve(lu, b, name, UPPER)

    return solver(lu, b) if lu.shape[:-2] == b.shape[:-2] else sharing_matrices(solver, lu, b, name)
