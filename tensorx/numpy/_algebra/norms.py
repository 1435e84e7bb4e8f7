"""Norms, ranks and condition numbers in `numpy.linalg`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, numpy_can_take
from .._arguments.operands import as_array, as_floating
from .._dispatch.registry import implements, require
from .factorisations import svd
from .matrices import WRITTEN_OUT, as_matrices, rounded

_SPECTRAL = (2, -2, "nuc")
_USUAL = {tx.float32, tx.float64, tx.complex64, tx.complex128}
_SHORT = 1 << 12
_DOT_SIZE = 1 << 16  # up to which a dot product is quicker than the reduction


def _inexact(values: Any) -> Tensor:
    x = as_array(values)
    require(x.size)  # NumPy's versions differ on which empty norms are errors
    return as_floating(x)


def _order(ord: Any) -> Any:
    return "fro" if ord == "f" else ord.item() if isinstance(ord, np.generic | Tensor) else ord


def _vector_norm(x: Tensor, ord: Any, axis: Any, keepdims: bool) -> Tensor:
    ord = 2 if ord is None else _order(ord)
    require(not -math.inf < ord < 0 or not numpy_can_take(x))  # NumPy warns of zeros
    return tx.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def _short_norm(x: Tensor, ord: Any, axis: Any, keepdims: bool) -> Tensor | None:
    """The usual norms by two or three quick operations, which beat one that is slow to start."""
    if type(axis) is int or (axis is None and (ord is None or x.ndim == 1)):
        if ord is None or ord == 2:
            squares = (x * x.conj()).real if x.dtype.kind == "c" else x * x
            return squares.sum(axis, keepdims=keepdims).sqrt()
        if ord == 1:
            return x.abs().sum(axis, keepdims=keepdims)
        if ord == math.inf:
            return x.abs().max(axis, keepdims=keepdims)
    elif axis is None and x.ndim == 2 and not keepdims:
        if ord == "fro":
            return _short_norm(x, None, None, False)
        if ord in (1, math.inf):
            return x.abs().sum(0 if ord == 1 else 1).max()
    return None


@implements("linalg.norm", checks=True)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if type(x) is Tensor and x.dtype in _USUAL and numpy_can_take(x):
        is_real = x.dtype is tx.float64 or x.dtype is tx.float32
        if (
            axis is None
            and is_real
            and not keepdims
            and (ord is None or (ord == 2 and x.ndim == 1))
        ):
            if x.size <= _DOT_SIZE:
                x = x if x.ndim == 1 else x.reshape(-1)
                return (x @ x).sqrt()
        elif 0 < x.size <= _SHORT and (result := _short_norm(x, ord, axis, keepdims)) is not None:
            return result
    x = _inexact(x)
    require(not isinstance(axis, list))
    count = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if count == 1 or (ord is None and axis is None):
        return _vector_norm(x, ord, axis, keepdims)
    ord = _order(ord)
    if ord not in _SPECTRAL:
        return tx.linalg.norm(x, ord, axis, keepdims)
    x, precision = as_matrices(x)
    return rounded(tx.linalg.norm(x, ord, axis, keepdims), precision)


@implements("linalg.vector_norm", small=1000, checks=True)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    require(not isinstance(axis, list))
    return _vector_norm(_inexact(x), ord, axis, keepdims)


@implements("linalg.matrix_norm", small=1000, checks=True)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements("linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    A = as_array(A)
    require(A.ndim > 1 and A.size and (tol is None or rtol is None))
    values = svd(tx.stop_gradient(A), compute_uv=False, hermitian=hermitian)
    if tol is not None:
        least = as_array(tol, A.device)[..., None]
    elif rtol is not None:
        least = values[..., :1].astype(tx.float64) * as_array(rtol, A.device)[..., None]
    else:
        dtype = tx.float32 if values.dtype is tx.bfloat16 else values.dtype
        least = values[..., :1] * (max(A.shape[-2:]) * tx.finfo(dtype).eps)
    return (values > least).sum(-1)


@implements("linalg.cond")
def cond(x: Any, p: Any = None) -> Tensor:
    p = _order(p)
    x, precision = as_matrices(x, p not in (None, 2, -2))
    require(x.size)
    if p in (None, 2, -2):
        values = tx.linalg.svdvals(x)
        largest, smallest = values[..., 0], values[..., -1]
        ratios = smallest / largest if p == -2 else largest / smallest
        return rounded(tx.where(largest == 0, math.inf, ratios), precision)
    require(x.size > WRITTEN_OUT or not numpy_can_take(x))
    norms = [tx.linalg.matrix_norm(each, ord=p) for each in (x, tx.linalg.inv(x))]
    ratios = norms[0] * norms[1]
    overflowed = ratios.isnan() & ~x.isnan().any((-2, -1))
    return rounded(tx.where(overflowed, math.inf, ratios), precision)
