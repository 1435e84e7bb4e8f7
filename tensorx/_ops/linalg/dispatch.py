"""Chooses how a routine runs, and in which dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import DTYPES
from ..dtypes import astype, complex_dtype, computing_dtype, real_dtype
from ..moments import FLOAT64, floating_result
from .cusolver import by_library
from .kernels import by_kernel
from .routines import of_nothing

if TYPE_CHECKING:
    from ..._core import DType, Tensor

FACTORISED = {DTYPES[name] for name in ("float32", "float64", "complex64", "complex128")}


def factorising_dtype(dtype: DType) -> DType:
    return computing_dtype(dtype) if dtype.kind in "fc" else FLOAT64


def widened(x: Tensor) -> Tensor:
    return x if x.dtype in FACTORISED else astype(x, factorising_dtype(x.dtype))


def rounded(result: Tensor, source: DType) -> Tensor:
    """Return a result in the precision that operands of the dtype `source` give."""
    if result.dtype is source:
        return result
    dtype = floating_result(source)
    dtype = complex_dtype(dtype) if result.dtype.kind == "c" else real_dtype(dtype)
    return astype(result, dtype, copy=False)


def run_routine(
    operation: str, routine: str, a: Tensor, b: Tensor | None, pivots: Tensor | None, options: int
) -> list[Tensor]:
    """Return the results that `results_of` lists. The operands have one stack and one dtype."""
    if b is not None and not b.size:
        return [b.copy()]
    if not a.size:
        return of_nothing(operation, routine, a, options)
    if a.device.type == "cpu":
        return by_kernel(operation, routine, a, b, pivots, options)
    return by_library(operation, routine, a, b, options)
