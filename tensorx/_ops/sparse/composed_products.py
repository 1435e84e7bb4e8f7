"""Products of a pattern's pieces and dense matrices, which are not empty, on any device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import new_tensor, take_along
from ..dtypes import astype, computing_dtype, double_dtype

if TYPE_CHECKING:
    from ..._core import DType, Tensor
    from .pattern import Pattern

_NAME = "matmul"
_WORTH_A_COPY = 4  # rows of a strided matrix for each that is read


def _with_whole_rows(x: Tensor, pattern: Pattern) -> Tensor:
    """Return x with each row's elements adjacent, unless few rows will be read."""
    scattered = x.shape[1] > 1 and x.strides[1] != x.itemsize
    return x.copy() if scattered and x.shape[0] <= _WORTH_A_COPY * pattern.positions.count else x


def _weighted_sum(weights: Tensor, rows: Tensor) -> Tensor:
    """Return at [i, k] the sum over j of weights[i, j] * rows[i, j, k]."""
    return weights * rows[:, 0] if weights.shape[1] == 1 else (weights[:, None] @ rows)[:, 0]


def product(values: Tensor, x: Tensor, pattern: Pattern, dtype: DType) -> Tensor:
    result = new_tensor((pattern.height, x.shape[1]), dtype, x.device, True, _NAME)
    x, wide = _with_whole_rows(x, pattern), double_dtype(dtype) if dtype.kind in "fc" else dtype
    for piece in pattern.pieces(x.shape[1] * x.itemsize):
        weights = values[piece.entries].reshape(piece.columns.shape)
        rows = take_along(x, piece.columns, 0, _NAME)
        if piece.is_first and piece.is_last:
            result[piece.rows] = _weighted_sum(weights, rows)
            continue
        if piece.is_first:
            total = result.new_zeros(1, x.shape[1], dtype=wide)
        total += _weighted_sum(astype(weights, computing_dtype(dtype), copy=False), rows)
        if piece.is_last:
            result[piece.rows] = total
    return result


def sampled(a: Tensor, b: Tensor, pattern: Pattern, dtype: DType) -> Tensor:
    result = new_tensor(pattern.positions.count, dtype, a.device, True, _NAME)
    b = _with_whole_rows(b, pattern)
    for piece in pattern.pieces(b.shape[1] * b.itemsize):
        own, others = a[piece.rows], take_along(b, piece.columns, 0, _NAME)
        found = others[..., 0] * own if b.shape[1] == 1 else others @ own[..., None]
        result[piece.entries] = found.reshape(found.size)
    return result
