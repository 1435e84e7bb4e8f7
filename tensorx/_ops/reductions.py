"""Sums, products, max, min, any and all over axes, and cumulative sums and products.

`axis` is an axis, several, or None for all; `()` reduces nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import DTYPES, DType, Reduce, Scan, Tensor, as_dtype, as_tensor, reduce, scan
from .._runtime.names import axis_rules
from .._runtime.op import op
from .axis_gradients import divide_by_count, reverse_cumsum, split_among_ties
from .dtypes import astype, real_dtype
from .product_gradients import cumprod_vjp, prod_vjp

if TYPE_CHECKING:
    from .._core import Axes, Axis, DTypeLike, Operand

_BOOL, _INT64 = DTYPES["bool"], DTYPES["int64"]
_WIDENED = {"b": _INT64, "i": _INT64, "u": DTYPES["uint64"]}


def _sum_vjp(g: Tensor, shape: tuple[int, ...], kept: tuple[int, ...], divisor: float) -> Tensor:
    return (g if divisor == 1 else divide_by_count(g, divisor)).reshape(kept).broadcast_to(shape)


def _min_max_vjp(
    g: Tensor, x: Tensor, out: Tensor, axes: tuple[int, ...], kept: tuple[int, ...]
) -> Tensor:
    return split_among_ties(g.reshape(kept), (x == out.reshape(kept)) | x.isnan(), axes)


def _sum_jvp(t: Tensor, axes: tuple[int, ...], divisor: float, out: Tensor) -> Tensor:
    t = astype(t, out.dtype, copy=False) if out.itemsize > t.itemsize else t
    return (t.sum(axes) if divisor == 1 else t.mean(axes)).reshape(out.shape)


def _after_initial(g: Tensor, axis: int, initial: bool) -> Tensor:
    return g[(slice(None),) * axis + (slice(int(initial), None),)]


def _cumsum_vjp(g: Tensor, axis: int, initial: bool) -> Tensor:
    return reverse_cumsum(_after_initial(g, axis, initial), axis)


def _cumprod_vjp(g: Tensor, x: Tensor, axis: int, initial: bool) -> Tensor:
    return cumprod_vjp(_after_initial(g, axis, initial), x, axis)


def _cumsum_jvp(t: Tensor, name: str, axis: int, initial: bool, out: Tensor) -> Tensor:
    return scan(name, CUMSUM, t, axis, out.dtype, initial)


SUM = Reduce("sum", vjp=[_sum_vjp], jvp=[_sum_jvp])
PROD = Reduce("prod", vjp=[prod_vjp], holomorphic=True)
MAX, MIN = Reduce("max", vjp=[_min_max_vjp]), Reduce("min", vjp=[_min_max_vjp])
ARGMAX, ARGMIN, ANY, _ALL = Reduce("argmax"), Reduce("argmin"), Reduce("any"), Reduce("all")
CUMSUM = Scan("sum", vjp=[_cumsum_vjp], jvp=[_cumsum_jvp])
CUMPROD = Scan("prod", vjp=[_cumprod_vjp], holomorphic=True)


def _total_dtype(x: Tensor, dtype: DTypeLike | None, operation: str) -> DType:
    if dtype is None:
        return _WIDENED.get(x.dtype.kind, x.dtype)
    dtype = as_dtype(dtype, operation)
    if dtype.kind == "b" or (x.dtype.kind == "c" and dtype.kind != "c"):
        raise TypeError(f"{operation}: cannot accumulate {x.dtype} in {dtype}")
    return dtype


def sum_or_prod(
    name: str, reducer: Reduce, x: Operand, axis: Axes, dtype: DTypeLike | None, keepdims: bool
) -> Tensor:
    x = as_tensor(x, name, precise=dtype is not None)
    source, result = x.dtype, _total_dtype(x, dtype, name)
    if source is result or (source.kind in "biu" and result.kind in "iu"):
        # Integers wrap to the same total whether or not they are cast first.
        return reduce(name, reducer, x, axis, keepdims, source, result)
    if source.kind != "c" and result.kind == "c":
        return astype(sum_or_prod(name, reducer, x, axis, real_dtype(result), keepdims), result)
    return reduce(name, reducer, x, axis, keepdims, result, result)


@op(axis_rules.reduction, method=True)
def sum(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the sum. Integers and bools give 64 bits; floats are accumulated in double."""
    if dtype is None and (found := SUM.of_floats(x, axis, keepdims, "sum")) is not None:
        return found
    return sum_or_prod("sum", SUM, x, axis, dtype, keepdims)


@op(axis_rules.reduction, method=True)
def prod(
    x: Operand, /, axis: Axes = None, *, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Tensor:
    """Return the product. A real one overflows only if the result itself does."""
    return sum_or_prod("prod", PROD, x, axis, dtype, keepdims)


def min_or_max(
    name: str, reducer: Reduce, x: Operand, axis: Axes, keepdims: bool, result: DType | None
) -> Tensor:
    x = as_tensor(x, name)
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: not defined for {x.dtype}")
    if axis is not None and type(axis) is not int and isinstance(axis, Tensor) and not result:
        # PyTorch's max(x, tensor(0)) is elementwise.
        raise TypeError(f"{name}: an axis must be an integer, not a tensor")
    return reduce(name, reducer, x, axis, keepdims, x.dtype, result or x.dtype)


@op(axis_rules.reduction, method=True)
def max(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the greatest element. NaN propagates."""
    return min_or_max("max", MAX, x, axis, keepdims, None)


@op(axis_rules.reduction, method=True)
def min(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the least element. NaN propagates."""
    return min_or_max("min", MIN, x, axis, keepdims, None)


@op(axis_rules.reduction, method=True)
def argmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the index of the first maximum or NaN; over several axes, a row-major index."""
    return min_or_max("argmax", ARGMAX, x, axis, keepdims, _INT64)


@op(axis_rules.reduction, method=True)
def argmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the index of the first minimum or NaN; over several axes, a row-major index."""
    return min_or_max("argmin", ARGMIN, x, axis, keepdims, _INT64)


@op(axis_rules.reduction, method=True)
def any(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return whether some element is non-zero."""
    return reduce("any", ANY, as_tensor(x, "any"), axis, keepdims, _BOOL, _BOOL)


@op(axis_rules.reduction, method=True)
def all(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return whether every element is non-zero."""
    return reduce("all", _ALL, as_tensor(x, "all"), axis, keepdims, _BOOL, _BOOL)


@op(axis_rules.reduction, method=True)
def count_nonzero(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the number of non-zero elements."""
    x = as_tensor(x, "count_nonzero")
    return reduce("count_nonzero", SUM, x, axis, keepdims, _BOOL, _INT64)


def cumulative(
    operation: str,
    scanner: Scan,
    x: Operand,
    axis: Axis | None,
    dtype: DTypeLike | None,
    initial: bool,
) -> Tensor:
    x = as_tensor(x, operation, precise=dtype is not None)
    if axis is None:
        if x.ndim > 1:
            raise ValueError(f"{operation}: the shape {x.shape} needs an axis")
        x, axis = x.reshape(x.size), 0
    dtype = _total_dtype(x, dtype, operation)
    return scan(operation, scanner, x, axis, dtype, initial)


@op(axis_rules.like(0), method=True)
def cumulative_sum(
    x: Operand,
    /,
    axis: Axis | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Return the cumulative sums along an axis; `include_initial` puts a 0 first."""
    return cumulative("cumulative_sum", CUMSUM, x, axis, dtype, include_initial)


@op(axis_rules.like(0), method=True)
def cumulative_prod(
    x: Operand,
    /,
    axis: Axis | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """Return the cumulative products along an axis; `include_initial` puts a 1 first."""
    return cumulative("cumulative_prod", CUMPROD, x, axis, dtype, include_initial)


@op(axis_rules.like(0), method=True)
def cumsum(x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return `cumulative_sum`; with no axis, of the flattened elements, as in NumPy."""
    x = as_tensor(x, "cumsum", precise=dtype is not None)
    return cumulative("cumsum", CUMSUM, x.reshape(-1) if axis is None else x, axis, dtype, False)


@op(axis_rules.like(0), method=True)
def cumprod(x: Operand, /, axis: Axis | None = None, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return `cumulative_prod`; with no axis, of the flattened elements, as in NumPy."""
    x = as_tensor(x, "cumprod", precise=dtype is not None)
    return cumulative("cumprod", CUMPROD, x.reshape(-1) if axis is None else x, axis, dtype, False)
