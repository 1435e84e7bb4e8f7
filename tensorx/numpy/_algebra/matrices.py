"""The dtypes of `numpy.linalg`, which computes in double precision and rounds its results."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import DType, Tensor
from ..._ops.dtypes import double_dtype
from .._arguments.operands import as_array, as_pair, cast
from .._dispatch.registry import require

# Whether a pivot is exactly 0 depends on the order of the roundings, and decides errors and signs.
# Up to so many elements, as in a matrix that was written out, that is left to LAPACK.
WRITTEN_OUT = 100


def _precision(dtype: DType) -> DType:
    require(dtype is not tx.float16)
    if dtype is tx.float32 or dtype is tx.complex64:
        return tx.float32
    return tx.bfloat16 if dtype is tx.bfloat16 else tx.float64


def _in_double(x: Tensor) -> Tensor:
    return cast(x, double_dtype(x.dtype))  # type: ignore[no-any-return]


def as_matrices(a: Any, square: bool = False) -> tuple[Tensor, DType]:
    """Return a stack of matrices in double precision, and the real dtype of the results."""
    if type(a) is not Tensor:
        a = as_array(a)
    shape = a.shape
    if len(shape) < 2 or (square and shape[-1] != shape[-2]):
        raise np.linalg.LinAlgError(f"expected {'square ' * square}matrices, not the shape {shape}")
    return (a, tx.float64) if a.dtype is tx.float64 else (_in_double(a), _precision(a.dtype))


def as_system(a: Any, b: Any, square: bool = False) -> tuple[Tensor, Tensor, DType]:
    """As `as_matrices`, with right-hand sides."""
    if type(a) is not Tensor or type(b) is not Tensor:
        a, b = as_pair(a, b)
    a, precision = as_matrices(a, square)
    if b.dtype is tx.float64:
        return a, b, tx.float64
    return a, _in_double(b), tx.result_type(precision, _precision(b.dtype))


def rounded(x: Tensor, precision: DType) -> Tensor:
    if precision is tx.float64:
        return x
    return x.astype(tx.complex64 if x.dtype.kind == "c" else precision)


def mirrored(a: Tensor) -> Tensor:
    """Return the Hermitian matrices that have this lower triangle."""
    require(a.shape[-1] == a.shape[-2])
    lower = a.tril(-1)
    whole = lower + lower.mT.conj()
    whole.diagonal().copy_(a.diagonal().real)
    return whole
