"""Matrix products with a sparse operand, and their gradients of every order."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ..._core import (
    LINEAR,
    Capture,
    Tensor,
    coordinates,
    given_names,
    new_tensor,
    primitive,
    promote_types,
    set_names,
    unbatched,
    unify,
)
from ..batching_rules import is_batched_at
from ..concat import stack as stacked
from . import composed_products, native_products
from .arithmetic import dense_beside
from .base import SparseBase
from .entries import to_dense, unnamed
from .ordering import INDEX_LIMIT
from .pattern import Pattern
from .positions import Positions, row_major
from .terms import multiplied

if TYPE_CHECKING:
    from ..._core import Level, Names, Primitive

_NAME = "matmul"
_FOLDED_BYTES = 64  # examples with narrower rows are multiplied together


def _as_matrix(x: Tensor) -> Tensor:
    return x[:, None] if x.ndim == 1 else x


def _product_vjp_values(g: Tensor, x: Tensor, pattern: Pattern) -> Tensor:
    return _sampled(g, x, pattern)


def _product_vjp_dense(g: Tensor, values: Tensor, pattern: Pattern) -> Tensor:
    return _product(values, g, pattern.transposed())


def _product_batch(
    product: Primitive[..., Tensor], level: Level, values: Tensor, x: Tensor, pattern: Pattern
) -> Any:
    """Put the examples side by side, so that each entry is read once for all."""
    sides = math.prod(x.shape[1:])
    if is_batched_at(values, level) or sides * x.itemsize >= _FOLDED_BYTES:
        return NotImplemented
    beside = unbatched(x, level).transpose(0, 1).reshape(x.shape[0], level.size * sides)
    found = product.unrecorded(values, beside, pattern)
    return found.reshape(pattern.height, level.size, *x.shape[1:]).transpose(0, 1)


@primitive(
    vjp=[_product_vjp_values, _product_vjp_dense],
    jvp=LINEAR,
    batch=_product_batch,
    holomorphic=True,
)
def _product(values: Tensor, x: Tensor, pattern: Pattern) -> Tensor:
    """Return the matrix that has these values in the pattern, times a matrix or a vector."""
    dtype = promote_types(values.dtype, x.dtype, _NAME)
    if not (values.size and x.size) or pattern.height >= INDEX_LIMIT:  # which cannot be made
        return new_tensor((pattern.height, *x.shape[1:]), dtype, x.device, True, _NAME)
    if pattern.has_kernels:
        return native_products.product(values, x, pattern.compressed, dtype)
    found = composed_products.product(values, _as_matrix(x), pattern, dtype)
    return found if x.ndim == 2 else found.reshape(pattern.height)


@primitive(
    vjp=[
        lambda g, b, pattern: _product(g, b, pattern),
        lambda g, a, pattern: _product(g, a, pattern.transposed()),
    ],
    jvp=LINEAR,
    holomorphic=True,
)
def _sampled(a: Tensor, b: Tensor, pattern: Pattern) -> Tensor:
    """Return the elements of a @ b.T that lie in the pattern. A vector is a column."""
    dtype, count = promote_types(a.dtype, b.dtype, _NAME), pattern.positions.count
    if not (count and a.size):
        return new_tensor(count, dtype, a.device, True, _NAME)
    if not pattern.has_kernels:
        return composed_products.sampled(_as_matrix(a), _as_matrix(b), pattern, dtype)
    if pattern.is_stored_by_columns():  # so that the result is written in order
        a, b, pattern = b, a, pattern.transposed()
    return native_products.sampled(a, b, pattern.compressed, dtype)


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


def _with_dense(
    x: SparseBase, other: Tensor, sparse_first: bool, shape: tuple[int, ...], stack: int
) -> Tensor:
    """Fold a stack into one product: a block diagonal matrix where both operands have an axis."""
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
    return result.contiguous()


def _both_sparse(
    a: SparseBase, b: SparseBase, shape: tuple[int, ...], stack: int, names: Names
) -> SparseBase | Tensor:
    """Fold stacks likewise. The axes that only b spans become more of its columns."""
    if a.device is not b.device:
        raise ValueError(f"{_NAME}: the operands are on {a.device} and {b.device}")
    (inner, own), (depth, given) = (
        _roles(a.shape, True, shape, stack),
        _roles(b.shape, False, shape, stack),
    )
    shared = [place for place in own if place in given]
    free = [place for place in given if place not in own]
    sides = [
        (a._positions, list(own.values()), [*(own[place] for place in shared), inner]),
        (
            b._positions,
            [*(given[place] for place in shared), depth],
            [given[place] for place in free],
        ),
    ]
    if any(at.size_of(axes) >= INDEX_LIMIT for at, *both in sides for axes in both):
        raise ValueError(
            f"{_NAME}: the stacks of {a.shape} and {b.shape} have 2**63 rows or columns"
        )
    left, right = (at.compressed(rows, columns) for at, rows, columns in sides)
    form, values = multiplied(left, a.values, right, b.values)
    if free == [len(shape) - 1]:
        return a._of(Positions(form, shape), values, names, _NAME)
    with Capture():
        matrix = new_tensor((len(shape), form.count), "int64", a.device, False, _NAME)
        for places, flat in ([*own], form.entry_rows()), (free, form.columns.astype("int64")):
            if places and form.count:
                matrix[places] = stacked(coordinates(flat, tuple(shape[each] for each in places)))
        positions, order = row_major(matrix, shape, _NAME)
    result = a._of(positions, values if order is None else values.take(order), names, _NAME)
    return result if shape else to_dense(result)


def _is_plain(x: SparseBase, other: object, own_axis: int, axis: int) -> bool:
    """Whether a sparse matrix meets a vector or a matrix that fits, and neither has names."""
    if type(other) is not Tensor or x._names is not None or given_names(other) is not None:
        return False
    at, sizes = x._positions, other.shape
    fits = len(at.shape) == 2 and 0 < len(sizes) < 3 and sizes[axis] == at.shape[own_axis]
    return fits and other.device is at.device


def _are_plain_matrices(a: object, b: object) -> bool:
    """Whether both are sparse matrices that fit, and neither has names."""
    if not (isinstance(a, SparseBase) and isinstance(b, SparseBase)) or a._names or b._names:
        return False
    left, right = a._positions, b._positions
    fits = len(left.shape) == len(right.shape) == 2 and left.shape[1] == right.shape[0]
    return fits and left.device is right.device and max(*left.shape, *right.shape) < INDEX_LIMIT


def _matrix_pattern(at: Positions) -> Pattern:
    if at.as_matrix is None:  # of a twin, since a cycle would hold on to the memory
        at.as_matrix = Pattern(at.permuted((0, 1)), (0,), (1,))
    pattern: Pattern = at.as_matrix
    return pattern


def matmul(x1: Any, x2: Any, /) -> Any:
    # The usual cases come first, since the rest takes longer than a small product.
    if _is_plain(x1, x2, 1, 0):
        return _product(x1.values, x2, _matrix_pattern(x1._positions))
    if _is_plain(x2, x1, 0, -1):
        pattern = _matrix_pattern(x2._positions).transposed()
        if x1.ndim == 1:
            return _product(x2.values, x1, pattern)
        return _product(x2.values, x1.T, pattern).T.contiguous()
    if _are_plain_matrices(x1, x2):
        left, right = (_matrix_pattern(x._positions).compressed for x in (x1, x2))
        form, values = multiplied(left, x1.values, right, x2.values)
        return x1._of(Positions(form, (left.height, right.width)), values, None, _NAME)
    a = x1 if isinstance(x1, SparseBase) else dense_beside(x2, x1, _NAME)
    b = x2 if isinstance(x2, SparseBase) else dense_beside(x1, x2, _NAME)
    shape, stack = _result_shape(a.shape, b.shape), max(a.ndim - 2, b.ndim - 2, 0)
    unify(_NAME, a.names[-1:], b.names[-2:][:1])
    names = unify(_NAME, a.names[:-2], b.names[:-2]) + a.names[-2:-1] + b.names[1:][-1:]
    if not isinstance(a, SparseBase):
        return set_names(_with_dense(x2, a, False, shape, stack), names, _NAME)
    if not isinstance(b, SparseBase):
        return set_names(_with_dense(a, b, True, shape, stack), names, _NAME)
    return _both_sparse(a, b, shape, stack, names)
