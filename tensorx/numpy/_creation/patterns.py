"""New arrays: filled, like another, and in patterns."""

from __future__ import annotations

import operator
from typing import Any

import tensorx as tx

from ..._core import (
    Symbolic,
    Tensor,
    as_ndarray,
    broadcast_view,
    fill,
    fill_steps,
    given_names,
    new_tensor,
    normalize_shape,
    set_names,
    window_view,
)
from .._arguments.memory_order import new_in_order, read_order
from .._arguments.nesting import NUMBERS
from .._arguments.operands import as_array, cast, device_among, our_dtype, result_type
from .._dispatch.handover import ANY_SIZE
from .._dispatch.registry import NUMPY_VERSION, implements, require
from .._shapes.assignment import assign
from .conversion import convert_array, device_like

_DTYPES_OF_NUMBERS = {float: tx.float64, bool: tx.bool, complex: tx.complex128}


def _new(shape: Any, dtype: Any, order: Any, device: Any, like: Any, zeroed: bool) -> Tensor:
    if dtype is not None:
        dtype = our_dtype(dtype)
    if order == "C" and like is None:
        return new_tensor(shape, dtype, device, zeroed, "empty")
    device = device_like(like, device)
    return new_in_order(shape, dtype, device, zeroed, read_order(order, "C"), None)


@implements("empty")
def empty(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None
) -> Tensor:
    return _new(shape, dtype, order, device, like, False)


@implements("zeros")
def zeros(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None
) -> Tensor:
    return _new(shape, dtype, order, device, like, True)


@implements("ones")
def ones(
    shape: Any, dtype: Any = None, order: Any = "C", *, device: Any = None, like: Any = None
) -> Tensor:
    return fill(_new(shape, dtype, order, device, like, False), 1, "ones")


@implements("full", checks=True)
def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Tensor:
    kind = type(fill_value)
    if kind not in NUMBERS and not isinstance(fill_value, Symbolic):
        fill_value = convert_array(fill_value, device=device_like(like, device))
        dtype, device = fill_value.dtype if dtype is None else dtype, fill_value.device
    elif dtype is None:
        dtype = _DTYPES_OF_NUMBERS.get(fill_value.__class__, tx.int64)
    return assign(_new(shape, dtype, order, device, like, False), fill_value)


def _like(a: Any, dtype: Any, order: Any, shape: Any, device: Any, zeroed: bool) -> Tensor:
    if type(a) is not Tensor:
        a = as_array(a)
    dtype = a.dtype if dtype is None else our_dtype(dtype)
    sizes, device = a.shape if shape is None else shape, a.device if device is None else device
    if order == "C" or (order == "K" and a.is_contiguous()):
        x = new_tensor(sizes, dtype, device, zeroed, "empty_like")
    else:
        x = new_in_order(sizes, dtype, device, zeroed, read_order(order, "K"), a)
    names = given_names(a)
    return x if names is None or shape is not None else set_names(x, names, "empty_like")


@implements("empty_like")
def empty_like(
    prototype: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    return _like(prototype, dtype, order, shape, device, False)


@implements("zeros_like")
def zeros_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    return _like(a, dtype, order, shape, device, True)


@implements("ones_like")
def ones_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    return fill(_like(a, dtype, order, shape, device, False), 1, "ones_like")


@implements("full_like", checks=True)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Tensor:
    return assign(_like(a, dtype, order, shape, device, False), fill_value)


@implements("eye")
def eye(
    N: Any,
    M: Any = None,
    k: Any = 0,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: Any = None,
    like: Any = None,
) -> Tensor:
    if order != "C":
        require(read_order(order, "C") == "F")
        return eye(N if M is None else M, N, -operator.index(k), dtype, device=device, like=like).T
    x, k = _new((N, N if M is None else M), dtype, order, device, like, True), operator.index(k)
    rows, columns = x.shape
    first, count = (k, min(rows, columns - k)) if k >= 0 else (-k * columns, min(rows + k, columns))
    if count > 0:
        x.view(-1)[first : first + count * (columns + 1) : columns + 1] = 1
    return x


@implements("identity")
def identity(n: Any, dtype: Any = None, *, like: Any = None) -> Tensor:
    return eye(n, dtype=dtype, like=like)


@implements("tri")
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None, *, like: Any = None) -> Tensor:
    x, k = _new((N, N if M is None else M), dtype, "C", None, like, False), operator.index(k)
    rows, columns = x.shape
    if x.size:  # each row is a window on one value for each diagonal, from the lowest
        diagonals = x.new_zeros(rows + columns - 1)
        diagonals[: max(k + rows, 0)] = 1
        fill(x, window_view(diagonals, 0, columns, 1, 1)[::-1], "tri")
    return x


@implements("vander", small=ANY_SIZE)
def vander(x: Any, N: Any = None, increasing: Any = False) -> Tensor:
    x = as_array(x)
    require(x.ndim == 1)
    dtype, count = result_type(x, tx.int64), x.size if N is None else operator.index(N)
    result = fill(new_tensor((x.size, count), dtype, x.device, False, "vander"), 1, "vander")
    if count > 1:
        factors = broadcast_view(cast(x, dtype)[:, None], (x.size, count - 1), "vander")
        (result if increasing else result[:, ::-1])[:, 1:] = tx.cumprod(factors, 1)
    return result


def along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    """Return the elements along that axis, with all other axes of size 1."""
    return vector.reshape((1,) * axis + (vector.size,) + (1,) * (ndim - axis - 1))


@implements("meshgrid")
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    require(indexing in ("xy", "ij"))
    device = device_among(xi)
    vectors = [as_array(x, device) for x in xi]
    if copy and not sparse and any(map(given_names, vectors)):
        return tx.meshgrid(*vectors, indexing=indexing)
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = [along(x, axis, len(axes)) for x, axis in zip(vectors, axes, strict=True)]
    if not sparse:
        shape = [vectors[axis].size for axis in axes]
        grids = [broadcast_view(x, shape, "meshgrid") for x in grids]
    if copy:
        return tuple([x.copy() for x in grids])
    return grids if sparse and NUMPY_VERSION < (2, 5) else tuple(grids)


def full_grid(vectors: list[Tensor], dtype: tx.DType) -> Tensor:
    """Return the coordinates of a grid, stacked along a new first axis."""
    shape = (len(vectors), *[x.size for x in vectors])
    result = new_tensor(shape, dtype, device_among(vectors), False, "indices")
    for axis, x in enumerate(vectors):
        result[axis] = along(x, axis, len(vectors))
    return result


@implements("indices")
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    dtype, shape = our_dtype(dtype), normalize_shape(tuple(dimensions), "indices")
    require(dtype.kind in "iuf" and dtype is not tx.float16)
    vectors = [fill_steps(new_tensor(n, dtype, None, False, "indices"), 0, 1) for n in shape]
    if sparse:
        return tuple([along(x, axis, len(shape)) for axis, x in enumerate(vectors)])
    return full_grid(vectors, dtype)


@implements("fromfunction")
def fromfunction(
    function: Any, shape: Any, *, dtype: Any = float, like: Any = None, **kwargs: Any
) -> Any:
    positions = indices(shape, dtype).to(device=device_like(like))
    return function(*as_ndarray(positions), **{key: as_ndarray(x) for key, x in kwargs.items()})
