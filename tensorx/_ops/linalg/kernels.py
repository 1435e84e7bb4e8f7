"""Runs a routine by the CPU's kernels, which _backends/scalar/fused/matrix_params.h describes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from ..._core import DTYPES, DType, Kernel, PlannedLaunch, current_trace, refuse_if
from .routines import FAILURES, ITERATIVE, Shape, refuse_failed, results_of

if TYPE_CHECKING:
    from ..._core import Tensor

_SMALL = 16  # kSmallMatrix
_MOST_SIDES = 128  # beyond which moving them into lanes costs more than it saves
# The kernel, and the output that each result is, where those are not the routine's name and order.
_OUTPUTS: dict[str, tuple[str, tuple[str, ...]]] = {
    "slogdet": ("det", ("second", "third")),
    "qr_r": ("qr", ("second",)),
    "eigvalsh": ("eigh", ("first",)),
    "svd": ("svd", ("second", "first", "third")),
    "svdvals": ("svd", ("first",)),
    "eigvals": ("eig", ("first",)),
}


@cache
def matrix_kernel(name: str) -> Kernel:
    return Kernel(
        name,
        outputs=("first", "second", "third", "failed"),
        inputs=("a", "b", "pivots"),
        integers=("count", "rows", "columns", "sides", "options"),
        batch=("count",),
    )


def _uses_lanes(kernel: str, size: int, sides: int) -> bool:
    """Whether to put a matrix in each SIMD lane.

    A lone 16x16 matrix would be a little faster without, but then a stack would give it other
    bits, and its vectors other signs.
    """
    return size <= _SMALL and kernel != "eig" and sides <= _MOST_SIDES


@lru_cache(256)
def _plan(
    operation: str, routine: str, shape: Shape, sides: int, dtype: DType, options: int
) -> tuple[PlannedLaunch, Callable[..., None] | None]:
    """Return the launch, and what raises its error. If it has one, its last result is flags."""
    stack, (rows, columns), count = shape[:-2], shape[-2:], math.prod(shape[:-2])
    name, outputs = _OUTPUTS.get(routine, (routine, ("first", "second")))
    if _uses_lanes(name, max(rows, columns), sides):
        name = f"small_{name}"
    items = zip(outputs, results_of(routine, rows, columns, sides, dtype, options), strict=False)
    results = [(output, (count, *item), stack + item, kind) for output, (item, kind) in items]
    refuse = None
    if routine in FAILURES:
        flags = (count,)
        results.append(("failed", flags, flags, DTYPES["bool"]))
        refuse = partial(refuse_failed, operation, routine, stack)
    shapes = [(count, rows, columns), (count, rows, sides), (count, rows)]
    sizes = {"count": count, "rows": rows, "columns": columns, "sides": sides, "options": options}
    return PlannedLaunch(matrix_kernel(name), operation, dtype, results, shapes, sizes), refuse


def by_kernel(
    operation: str, routine: str, a: Tensor, b: Tensor | None, pivots: Tensor | None, options: int
) -> list[Tensor]:
    sides = 0 if b is None else b.shape[-1]
    launch, refuse = _plan(operation, routine, a.shape, sides, a.dtype, options)
    results = launch.run((a, b, pivots))
    if refuse is not None:
        failed = results.pop()
        # One flag that can be read at once is cheaper than any reduction.
        if failed.size > 1 or current_trace() or failed._batched or failed:
            refuse_if(failed, refuse, failed, *([a] if routine in ITERATIVE else ()))
    return results
