"""Runs a routine by the CPU's kernels, which _backends/scalar/fused/matrix_params.h describes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._core import DTYPES, DType, Kernel, batch_levels, current_trace, new_tensor, refuse_if
from .routines import FAILURES, ITERATIVE, Shape, refuse_failed, results_of

if TYPE_CHECKING:
    from ..._core import Tensor

_BOOL = DTYPES["bool"]
_SMALL = 16  # kSmallMatrix
# The kernel, and the output that each result is, where those are not the routine's name and order.
_OUTPUTS = {
    "slogdet": ("det", (1, 2)),
    "qr_r": ("qr", (1,)),
    "eigvalsh": ("eigh", (0,)),
    "svd": ("svd", (1, 0, 2)),
    "svdvals": ("svd", (0,)),
    "eigvals": ("eig", (0,)),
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


def _fills_lanes(kernel: str, count: int, size: int, sides: int) -> bool:
    """Whether a matrix in each SIMD lane is faster than one matrix after another."""
    return size <= _SMALL and kernel != "eig" and sides <= _SMALL * count


class _Plan(NamedTuple):
    launch: Callable[..., None]
    sizes: tuple[int, int, int]  # the count, rows and columns
    results: list[tuple[int, Shape, Shape, DType]]  # the output, its shape, and the result's
    refuse: Callable[..., None] | None


@lru_cache(256)
def _plan(
    operation: str, routine: str, shape: Shape, sides: int, dtype: DType, options: int
) -> _Plan:
    stack, (rows, columns), count = shape[:-2], shape[-2:], math.prod(shape[:-2])
    name, outputs = _OUTPUTS.get(routine, (routine, (0, 1)))
    if _fills_lanes(name, count, max(rows, columns), sides):
        name = f"small_{name}"
    results = zip(outputs, results_of(routine, rows, columns, sides, dtype, options), strict=False)
    return _Plan(
        matrix_kernel(name).launch,
        (count, rows, columns),
        [(output, (count, *item), stack + item, kind) for output, (item, kind) in results],
        partial(refuse_failed, operation, routine, stack) if routine in FAILURES else None,
    )


def by_kernel(
    operation: str, routine: str, a: Tensor, b: Tensor | None, pivots: Tensor | None, options: int
) -> list[Tensor]:
    sides, dtype, device = 0 if b is None else b.shape[-1], a.dtype, a.device
    launch, sizes, wanted, refuse = _plan(operation, routine, a.shape, sides, dtype, options)
    count, rows, columns = sizes
    outputs: list[Any] = [None, None, None]
    results = []
    for output, shape, whole, kind in wanted:
        y = outputs[output] = new_tensor(shape, kind, device, False, operation)
        results.append(y.reshape(whole))
    failed: Any = refuse and new_tensor(count, _BOOL, device, False, operation)
    launch(
        operation,
        dtype,
        first=outputs[0],
        second=outputs[1],
        third=outputs[2],
        failed=failed,
        a=a.reshape(sizes),
        b=None if b is None else b.reshape((count, rows, sides)),
        pivots=None if pivots is None else pivots.reshape((count, rows)),
        count=count,
        rows=rows,
        columns=columns,
        sides=sides,
        options=options,
    )
    # One flag that can be read at once is cheaper than any reduction.
    if refuse is not None and (count > 1 or current_trace() or batch_levels(failed) or failed):
        refuse_if(failed, refuse, failed, *([a] if routine in ITERATIVE else ()))
    return results
