"""Solutions and inverses in `numpy.linalg`."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, refuse_if
from .._arguments.operands import as_array, as_pair
from .._dispatch.registry import ABSENT, implements, require
from .matrices import WRITTEN_OUT, as_matrices, as_system, mirrored, rounded

_EPS = 2.0**-52


@implements("linalg.solve", small=WRITTEN_OUT)
def solve(a: Any, b: Any) -> Tensor:
    a, b, precision = as_system(a, b, True)
    require(b.size)
    return rounded(tx.linalg.solve(a, b), precision)


@implements("linalg.inv", small=WRITTEN_OUT)
def inv(a: Any) -> Tensor:
    a, precision = as_matrices(a, True)
    return rounded(tx.linalg.inv(a), precision)


@implements("linalg.tensorsolve", small=WRITTEN_OUT)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Tensor:
    a, b = as_pair(a, b)
    if axes is not None:
        require(all(axis >= 0 for axis in axes))
        a = tx.moveaxis(a, tuple(axes), tuple(range(-len(axes), 0)))
    shape = a.shape[b.ndim :]
    size = math.prod(shape)
    require(shape and a.size == size * size)
    return solve(a.reshape(size, size), b.reshape(-1)).reshape(shape)


@implements("linalg.tensorinv", small=WRITTEN_OUT)
def tensorinv(a: Any, ind: int = 2) -> Tensor:
    a = as_array(a)
    require(ind > 0 and a.ndim and a.size)
    rows, columns = a.shape[:ind], a.shape[ind:]
    return inv(a.reshape(math.prod(columns), -1)).reshape(columns + rows)


@implements("linalg.matrix_power", checks=True)
def matrix_power(a: Any, n: Any) -> Tensor:
    x, n = as_array(a), operator.index(n)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise np.linalg.LinAlgError(f"matrix_power: expected square matrices, not {x.shape}")
    if n < 0:
        x, n = inv(x), -n
    return x if n == 1 else x @ x if n == 2 else tx.linalg.matrix_power(x, n)


@implements("linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = ABSENT) -> Tensor:
    given = as_array(a)
    a, precision = as_matrices(given)
    require(a.size and (rcond is None or rtol is ABSENT))
    if rcond is None:
        rcond = 1e-15 if rtol is ABSENT else rtol
    if rcond is None:
        require(given.dtype.kind in "fc")
        rcond = max(a.shape[-2:]) * tx.finfo(precision).eps
    if type(rcond) is not float:
        rcond = as_array(rcond, a.device)
    return rounded(tx.linalg.pinv(mirrored(a) if hermitian else a, rtol=rcond), precision)


def least_squares(a: Any, b: Any, rcond: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return what `lstsq` does, but with the residuals whatever the rank."""
    a, b, precision = as_system(a, b)
    require(a.size and b.size)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(f"lstsq: {a.shape} and {b.shape} are not a system")
    if rcond is not None:
        rcond = float(rcond) if 0 < rcond < 1 else _EPS / 2  # as in LAPACK
    x, residuals, rank, values = tx.linalg.lstsq(a, b, rcond)
    x, residuals, values = (rounded(each, precision) for each in (x, residuals, values))
    return x, residuals, rank.astype(tx.int32)[()], values


def decides_shape(condition: Tensor, problem: str) -> bool:
    """Read a condition that decides a shape. Where that cannot be, it is an error if it holds."""
    if not (condition._traced or condition._batched):
        return bool(condition)
    refuse_if(condition, f"{problem}, which changes a shape under jit or vmap")
    return False


def reported_residuals(residuals: Tensor, rank: Tensor, rows: int, columns: int) -> Tensor:
    problem = "lstsq: the matrix is rank-deficient and so has no residuals"
    return (
        residuals[:0] if rows <= columns or decides_shape(rank != columns, problem) else residuals
    )


@implements("linalg.lstsq", small=600)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    x, residuals, rank, values = least_squares(a, b, rcond)
    return x, reported_residuals(residuals, rank, len(a), len(x)), rank, values
