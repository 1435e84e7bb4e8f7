"""Matrix products of a sparse tensor and a dense one, and their gradients of every order."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ..._core import LINEAR, new_tensor, primitive, promote_types, set_names, take_along, unify
from ..dtypes import astype, computing_dtype, double_dtype
from .arithmetic import dense_beside
from .base import SparseBase, unsupported
from .entries import unnamed
from .pattern import Pattern

if TYPE_CHECKING:
    from ..._core import Tensor

_NAME = "matmul"
_WORTH_A_COPY = 4  # rows of a strided matrix for each that is read


def _with_whole_rows(x: Tensor, pattern: Pattern) -> Tensor:
    """Return x with each row's elements adjacent, unless few rows will be read."""
    scattered = x.shape[1] > 1 and x.strides[1] != x.itemsize
    return x.copy() if scattered and x.shape[0] <= _WORTH_A_COPY * pattern.positions.count else x


def _weighted_sum(weights: Tensor, rows: Tensor) -> Tensor:
    """Return at [i, k] the sum over j of weights[i, j] * rows[i, j, k]."""
    return weights * rows[:, 0] if weights.shape[1] == 1 else (weights[:, None] @ rows)[:, 0]


def _product_vjp_values(g: Tensor, x: Tensor, pattern: Pattern) -> Tensor:
    return _sampled(g, x, pattern)


def _product_vjp_dense(g: Tensor, values: Tensor, pattern: Pattern) -> Tensor:
    return _product(values, g, pattern.transposed())


@primitive(vjp=[_product_vjp_values, _product_vjp_dense], jvp=LINEAR, holomorphic=True)
def _product(values: Tensor, x: Tensor, pattern: Pattern) -> Tensor:
    """Return the matrix that has these values in the pattern, times x."""
    dtype = promote_types(values.dtype, x.dtype, _NAME)
    result = new_tensor((pattern.height, x.shape[1]), dtype, x.device, True, _NAME)
    if not result.size:
        return result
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


@primitive(
    vjp=[
        lambda g, b, pattern: _product(g, b, pattern),
        lambda g, a, pattern: _product(g, a, pattern.transposed()),
    ],
    jvp=LINEAR,
    holomorphic=True,
)
def _sampled(a: Tensor, b: Tensor, pattern: Pattern) -> Tensor:
    """Return the elements of a @ b.T that lie in the pattern."""
    dtype = promote_types(a.dtype, b.dtype, _NAME)
    result = new_tensor(pattern.positions.count, dtype, a.device, True, _NAME)
    b = _with_whole_rows(b, pattern)
    for piece in pattern.pieces(b.shape[1] * b.itemsize):
        own, others = a[piece.rows], take_along(b, piece.columns, 0, _NAME)
        found = others[..., 0] * own if b.shape[1] == 1 else others @ own[..., None]
        result[piece.entries] = found.reshape(found.size)
    return result


def _result_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    rank = max(len(a), len(b))
    stack = list(zip(*(((1,) * (rank - len(each)) + each)[:-2] for each in (a, b)), strict=True))
    if not (a and b):
        problem = "an operand has no dimensions"
    elif a[-1] != b[-2:][0]:
        problem = "inner sizes differ"
    elif any(m != n and 1 not in (m, n) for m, n in stack):
        problem = "the leading sizes do not broadcast"
    else:
        return (*(n if m == 1 else m for m, n in stack), *a[-2:-1], *b[1:][-1:])
    raise ValueError(f"{_NAME}: {problem}: {a} and {b}")


def _roles(
    shape: tuple[int, ...], is_left: bool, result: tuple[int, ...], stack: int
) -> tuple[int, dict[int, int]]:
    """Return an operand's inner axis, and its axis for each of the result's that it spans."""
    ndim = len(shape)
    leading = enumerate(range(ndim - 2), stack - (ndim - 2))
    spanned = {place: axis for place, axis in leading if shape[axis] == result[place]}
    if ndim == 1:
        return 0, spanned
    if is_left:
        return ndim - 1, spanned | {stack: ndim - 2}
    return ndim - 2, spanned | {len(result) - 1: ndim - 1}


def matmul(x1: Any, x2: Any, /) -> Tensor:
    """Fold a stack into one product: a block diagonal matrix where both operands have an axis."""
    sparse_first = isinstance(x1, SparseBase)
    x, other = (x1, x2) if sparse_first else (x2, x1)
    if isinstance(other, SparseBase):
        raise unsupported(_NAME, "two sparse tensors")
    other = dense_beside(x, other, _NAME)
    a, b = (x, other) if sparse_first else (other, x)
    shape, stack = _result_shape(a.shape, b.shape), max(a.ndim - 2, b.ndim - 2, 0)
    unify(_NAME, a.names[-1:], b.names[-2:][:1])
    names = unify(_NAME, a.names[:-2], b.names[:-2]) + a.names[-2:-1] + b.names[1:][-1:]

    inner, own = _roles(x.shape, sparse_first, shape, stack)
    depth, given = _roles(other.shape, not sparse_first, shape, stack)
    shared = [place for place in own if place in given]
    free = [place for place in given if place not in own]
    pattern = Pattern(x._positions, list(own.values()), [*(own[place] for place in shared), inner])
    down = [*(given[place] for place in shared), depth]
    across = [axis for axis in range(other.ndim) if axis not in down]
    sizes = [math.prod(other.shape[axis] for axis in axes) for axes in (down, across)]
    result = _product(x.values, unnamed(other).permute(down + across).reshape(sizes), pattern)

    places = [*own, *free]
    result = result.reshape([shape[place] for place in places])
    result = result.permute([places.index(place) for place in range(len(shape))])
    return set_names(result.contiguous(), names, _NAME)
