"""Products of vectors, matrices and tensors, and traces."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, given_names, numpy_can_take
from .._arguments.casting import casts_alike
from .._arguments.memory_order import in_order
from .._arguments.operands import (
    as_array,
    as_pair,
    as_vector,
    cast,
    device_among,
    not_scalar,
    our_dtype,
    promoted,
    result_type,
    single,
    store,
)
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import ABSENT, Function, implements, require, ufunc
from .._shapes.views import diagonal, plain_numbers

_MULTIPLY = ufunc("multiply")
_common_dtype = functools.cache(result_type)
_CASTS = {"casting", "dtype"}
_SHORT_ROW = 16  # below which a reduction across the rows is quicker than a product for each


def pair(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """Return two Tensors of NumPy's common dtype. A Python number counts as an array."""
    if type(a) is not Tensor or type(b) is not Tensor:
        a, b = promoted((a, b), weak=False)
        require(a.size and b.size)  # `dot` gives an empty list the other operand's dtype
    elif a.dtype is not b.dtype:
        dtype = _common_dtype(a.dtype, b.dtype)
        a, b = cast(a, dtype), cast(b, dtype)
    return a, b


@implements("dot ndarray.dot", small=20, checks=True)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = pair(a, b)
    if out is not None:
        require(isinstance(out, Tensor) and out.dtype is a.dtype and out.is_contiguous())
    if not a.ndim or not b.ndim:
        return store(a & b if a.dtype is tx.bool else a * b, out)
    if b.ndim > 2 and a.ndim > 1:
        return store(tx.tensordot(a, b, ([-1], [-2])), out)
    return a @ b if out is None else tx.matmul(a, b, out=out)


def _leave_long_conjugates(a: Tensor, b: Tensor) -> None:
    """BLAS conjugates as it reads, where we would copy."""
    require(a.size < 1000 or not (numpy_can_take(a) and numpy_can_take(b)))


@implements("vdot")
def vdot(a: Any, b: Any, /) -> Tensor:
    a, b = pair(a, b)
    if a.dtype.kind == "c":
        _leave_long_conjugates(a, b)
        a = a.conj()
    return as_vector(a) @ as_vector(b)


@implements("inner")
def inner(a: Any, b: Any, /) -> Any:
    a, b = pair(a, b)
    if not a.ndim or not b.ndim:
        return dot(a, b)
    if b.ndim == 1:
        return a @ b
    return a @ b.mT if b.ndim == 2 else tx.tensordot(a, b, ([-1], [-1]))


@implements("outer")
def outer(a: Any, b: Any, out: Any = None) -> Any:
    a, b = pair(a, b)
    require(out is None or isinstance(out, Tensor))
    if given_names(a) or given_names(b):
        return store(tx.outer(as_vector(a), as_vector(b)), out)
    return _MULTIPLY.compute(a.reshape(-1, 1), b.reshape(1, -1), out)


@implements("linalg.outer")
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    x1, x2 = pair(x1, x2)
    require(x1.ndim == x2.ndim == 1)
    return outer(x1, x2)


def _ufunc_operands(
    x1: Any, x2: Any, out: Any, dtype: Any, casting: Any
) -> tuple[Tensor, Tensor, Tensor | None]:
    out = single(out)
    require(out is None or isinstance(out, Tensor))
    if dtype is None and casting == "same_kind":
        return *pair(x1, x2), out
    operands = as_pair(x1, x2)
    dtype = pair(*operands)[0].dtype if dtype is None else our_dtype(dtype)
    require(all(np.can_cast(x.dtype, dtype, casting) for x in operands))
    require(all(casts_alike(x.dtype, dtype) for x in operands))
    require(out is None or casts_alike(dtype, out.dtype))
    return cast(operands[0], dtype), cast(operands[1], dtype), out


def matmul(
    x1: Any, x2: Any, /, out: Any = None, *, casting: Any = "same_kind", dtype: Any = None
) -> Any:
    x1, x2, out = _ufunc_operands(x1, x2, out, dtype, casting)
    if out is not None and out.dtype is x1.dtype:
        return tx.matmul(x1, x2, out=out)
    return store(x1 @ x2, out, casting)


@implements("linalg.matmul", checks=True)
def matmul_without_options(x1: Any, x2: Any, /) -> Any:
    x1, x2 = pair(x1, x2)
    return x1 @ x2


def _row_products(x1: Tensor, x2: Tensor) -> Tensor:
    """Return the sums of x1 * x2 along the last axis, for nameless operands."""
    if x1.ndim == 1 == x2.ndim:
        return x1 @ x2
    if x1.dtype.kind != "c" and x1.size > 4096 and x1.shape[-1] < _SHORT_ROW:
        return tx.vecdot(x1, x2)
    return (x1[..., None, :] @ x2[..., None]).squeeze((-2, -1))


def vecdot(
    x1: Any,
    x2: Any,
    /,
    out: Any = None,
    *,
    casting: Any = "same_kind",
    dtype: Any = None,
    axis: Any = -1,
    keepdims: bool = False,
) -> Any:
    x1, x2, out = _ufunc_operands(x1, x2, out, dtype, casting)
    require(type(keepdims) is bool)
    if given_names(x1) or given_names(x2):
        require(not keepdims)
        return store(tx.vecdot(x1, x2, axis), out, casting)
    if x1.dtype.kind == "c":
        _leave_long_conjugates(x1, x2)
    if type(axis) is not int or axis != -1:
        axis = operator.index(axis)
        x1, x2 = tx.moveaxis(x1, axis, -1), tx.moveaxis(x2, axis, -1)
    is_adjacent = x1.dtype.kind != "c" and x1.strides[-1] == x1.itemsize
    sums = _row_products(x1, x2) if is_adjacent and x2.ndim else tx.vecdot(x1, x2)
    return store(tx.expand_dims(sums, axis=axis) if keepdims else sums, out, casting)


@implements("linalg.vecdot", small=10_000, checks=True)
def vecdot_without_options(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    return vecdot(x1, x2, axis=axis)


def matvec(
    x1: Any, x2: Any, /, out: Any = None, *, casting: Any = "same_kind", dtype: Any = None
) -> Any:
    x1, x2, out = _ufunc_operands(x1, x2, out, dtype, casting)
    require(x1.ndim > 1 and x2.ndim)
    return store(x1 @ x2 if x2.ndim == 1 else (x1 @ x2[..., None])[..., 0], out, casting)


def vecmat(
    x1: Any, x2: Any, /, out: Any = None, *, casting: Any = "same_kind", dtype: Any = None
) -> Any:
    x1, x2, out = _ufunc_operands(x1, x2, out, dtype, casting)
    require(x1.ndim and x2.ndim > 1)
    x1 = x1.conj() if x1.dtype.kind == "c" else x1
    return store(x1 @ x2 if x1.ndim == 1 else (x1[..., None, :] @ x2)[..., 0, :], out, casting)


def _generalised(product: Function, *ranks: int) -> Function:
    """Add the keywords that all generalised ufuncs take. `ranks` counts the axes of each core."""

    def call(
        x1: Any,
        x2: Any,
        /,
        out: Any = None,
        *,
        axes: Any = ABSENT,
        order: Any = "K",
        subok: Any = True,
        **options: Any,
    ) -> Any:
        if axes is ABSENT and order == "K" and subok is True:
            return product(x1, x2, out, **options)
        prefer_numpy(x1, x2, out)
        require(type(subok) is bool and order in ("K", "C", "F") and set(options) <= _CASTS)
        if axes is ABSENT:
            result = product(x1, x2, **options)
        else:
            require(type(axes) is list and len(axes) in (3, 3 - (ranks[2] == 0)))
            cores = [each if type(each) is tuple else (each,) for each in [*axes, ()][:3]]
            require(tuple(map(len, cores)) == ranks)
            last = [range(-rank, 0) for rank in ranks]
            x1, x2 = map(tx.moveaxis, as_pair(x1, x2), cores, last)
            result = product(x1, x2, **options)
            result = tx.moveaxis(result, last[2], cores[2]) if ranks[2] else result
        result = result if order == "K" or result.ndim < 2 else in_order(result, order)
        return store(result, single(out), options.get("casting", "same_kind"))

    return call


implements("matmul", checks=True)(_generalised(matmul, 2, 2, 2))
implements("vecdot", small=10_000, checks=True)(_generalised(vecdot, 1, 1, 0))
implements("matvec", checks=True)(_generalised(matvec, 2, 1, 1))
implements("vecmat", checks=True)(_generalised(vecmat, 1, 2, 1))


@implements("tensordot", checks=True)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = pair(a, b)
    if type(axes) is not int:
        axes = plain_numbers(axes)
        axes = list(map(plain_numbers, axes)) if isinstance(axes, list | tuple) else axes
    if type(axes) is int and axes > 0 and a.size and not (given_names(a) or given_names(b)):
        rows, summed = a.shape[:-axes], a.shape[-axes:]
        if len(summed) == axes and summed == b.shape[:axes] and b.size:
            depth = math.prod(summed)
            return (a.reshape(-1, depth) @ b.reshape(depth, -1)).reshape(rows + b.shape[axes:])
    return not_scalar(tx.tensordot(a, b, axes))


@implements("linalg.tensordot", checks=True)
def tensordot_by_keyword(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return tensordot(x1, x2, axes)


@functools.lru_cache(256)
def _cheapest_splits(sizes: tuple[int, ...]) -> dict[tuple[int, int], tuple[int, int]]:
    """For the matrices from i up to j, the least cost and where the last product divides them."""
    best = {(i, i + 1): (0, i) for i in range(len(sizes) - 1)}
    for length in range(2, len(sizes)):
        for i in range(len(sizes) - length):
            j = i + length
            best[i, j] = min(
                (best[i, k][0] + best[k, j][0] + sizes[i] * sizes[k] * sizes[j], k)
                for k in range(i + 1, j)
            )
    return best


@implements("linalg.multi_dot", checks=True)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    require(len(arrays) > 1)
    if len(arrays) == 2:
        return dot(arrays[0], arrays[1], out)
    device = device_among(arrays)
    first, *middle, last = chain = [as_array(x, device) for x in arrays]
    require(0 < first.ndim < 3 and 0 < last.ndim < 3 and all(x.ndim == 2 for x in middle))
    require(out is None or first.ndim == last.ndim == 2)
    rows = [first.shape[0] if first.ndim == 2 else 1, *(x.shape[0] for x in chain[1:])]
    splits = _cheapest_splits((*rows, last.shape[1] if last.ndim == 2 else 1))
    return _chain_product(chain, splits, 0, len(chain), out)


def _chain_product(chain: list[Tensor], splits: Any, i: int, j: int, out: Any = None) -> Any:
    if j == i + 1:
        return chain[i]
    k = splits[i, j][1]
    return dot(_chain_product(chain, splits, i, k), _chain_product(chain, splits, k, j), out)


@implements("kron")
def kron(a: Any, b: Any) -> Any:
    a, b = pair(a, b)
    if not a.ndim or not b.ndim:
        return _MULTIPLY.compute(a, b)
    left, right = (1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape
    a = a.reshape([size for each in left for size in (each, 1)])
    b = b.reshape([size for each in right for size in (1, each)])
    return _MULTIPLY.compute(a, b).reshape(list(map(operator.mul, left, right)))


@implements("cross", checks=True)
def cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Tensor:
    a, b = pair(a, b)
    if isinstance(axis, str):
        return tx.linalg.cross(a, b, axis=axis)
    if axis is not None:
        axisa = axisb = axisc = axis
    if axisa == axisb == axisc == -1:
        return tx.linalg.cross(a, b)
    product = tx.linalg.cross(tx.moveaxis(a, axisa, -1), tx.moveaxis(b, axisb, -1))
    return tx.moveaxis(product, -1, axisc)


@implements("linalg.cross", checks=True)
def cross_along(x1: Any, x2: Any, /, *, axis: Any = -1) -> Tensor:
    return cross(x1, x2, axis=axis)


@implements("trace ndarray.trace", checks=True)
def trace(
    a: Any, offset: int = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None, out: Any = None
) -> Any:
    elements = tx.diagonal(as_array(a), offset, axis1, axis2)
    if dtype is None:
        sums = elements.sum(-1)
        require(out is None or getattr(out, "dtype", None) is sums.dtype)  # or that is summed in
    else:
        dtype = our_dtype(dtype)
        require(casts_alike(elements.dtype, dtype))
        sums = cast(elements, dtype).sum(-1, dtype=dtype)
    return store(sums, out)


@implements("linalg.trace", checks=True)
def trace_of_matrices(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@implements("linalg.diagonal")
def diagonal_of_matrices(x: Any, /, *, offset: int = 0) -> Any:
    return diagonal(as_array(x), offset, -2, -1)
