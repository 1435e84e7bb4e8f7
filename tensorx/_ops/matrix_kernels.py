"""The CPU's kernels of linear algebra, which _backends/scalar/fused/matrix_params.h describes."""

from __future__ import annotations

from functools import cache

from .._core import Kernel

UPPER, UNIT_DIAGONAL, ADJOINT, COMPLETE = 1, 2, 4, 8


@cache
def matrix_kernel(name: str) -> Kernel:
    return Kernel(
        name,
        outputs=("first", "second", "third", "failed"),
        inputs=("a", "b", "pivots"),
        integers=("count", "rows", "columns", "sides", "options"),
        batch=("count",),
    )
