"""Runs a routine on CUDA, by cuSOLVER and cuBLAS through CuPy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.linalg import LinAlgError

from ..._core import current_trace
from ..concat import stack as stacked
from ..dtypes import astype, complex_dtype
from ..library import at_replay, call_library
from .routines import (
    COMPLETE,
    FAILURES,
    ITERATIVE,
    UNIT_DIAGONAL,
    UPPER,
    check_finite,
    refuse_at,
    refuse_first,
)

if TYPE_CHECKING:
    from ..._core import Tensor

_SCIPY = "cupyx.scipy.linalg"


def by_library(
    operation: str, routine: str, a: Tensor, b: Tensor | None, options: int
) -> list[Tensor]:
    operands = [a] if b is None else [a, b]
    if current_trace() is not None:
        return at_replay(lambda *given: _checked(operation, routine, given, options), operands)
    return _checked(operation, routine, operands, options)


def _checked(
    operation: str, routine: str, operands: Sequence[Tensor], options: int
) -> list[Tensor]:
    a = operands[0]
    # The iterations may never end on these, and the libraries disagree on what they give.
    if routine in ITERATIVE:
        check_finite(operation, routine, a)
    divides = routine == "solve_triangular" and not options & UNIT_DIAGONAL
    if divides and (wrong := (a.diagonal() == 0).any(-1)).any():
        refuse_first(operation, FAILURES[routine], wrong)
    try:
        return _call(operation, routine, operands, options)
    except LinAlgError:
        position = _first_failure(operation, routine, operands, options)
    refuse_at(operation, FAILURES.get(routine, "cannot be factorised"), position, a.shape[:-2])


def _first_failure(operation: str, routine: str, operands: Sequence[Tensor], options: int) -> int:
    """CuPy does not say which matrix failed, so bisect the stack."""
    flat = [x.reshape(-1, *x.shape[-2:]) for x in operands]
    begin, end = 0, len(flat[0])
    while end - begin > 1:
        middle = (begin + end) // 2
        try:
            _call(operation, routine, [x[begin:middle] for x in flat], options)
            begin = middle
        except LinAlgError:
            end = middle
    return begin


def _call(operation: str, routine: str, operands: Sequence[Tensor], options: int) -> list[Tensor]:
    def call(function: str, **keywords: Any) -> list[Tensor]:
        return call_library(operation, function, *operands, **keywords)

    match routine:
        case "lu":
            return _lu(operation, operands[0])
        case "solve_triangular":
            lower, unit = not options & UPPER, bool(options & UNIT_DIAGONAL)
            return call(f"{_SCIPY}.{routine}", lower=lower, unit_diagonal=unit, check_finite=False)
        case "qr":
            return call("linalg.qr", mode="complete" if options & COMPLETE else "reduced")
        case "qr_r":
            return call("linalg.qr", mode="r")
        case "svd":
            return call("linalg.svd", full_matrices=bool(options & COMPLETE))
        case "svdvals":
            return call("linalg.svd", compute_uv=False)
        case "eig" | "eigvals":  # which are real if all the values are
            return [
                astype(y, complex_dtype(y.dtype), copy=False) for y in call(f"linalg.{routine}")
            ]
    return call(f"linalg.{routine}")


def _lu(operation: str, a: Tensor) -> list[Tensor]:
    """CuPy takes one matrix at a time, and counts pivots from 0."""
    matrices = a.reshape(math.prod(a.shape[:-2]), *a.shape[-2:])
    found = [
        call_library(operation, f"{_SCIPY}.lu_factor", x, check_finite=False) for x in matrices
    ]
    lu, pivots = (stacked(each) for each in zip(*found, strict=True))
    return [lu.reshape(a.shape), (pivots + 1).reshape(*a.shape[:-2], -1)]
