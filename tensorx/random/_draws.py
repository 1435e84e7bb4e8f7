"""The distributions, on a cursor. Each checks its arguments before it takes any block."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._core import (
    DType,
    Elementwise,
    Reduce,
    as_device,
    as_dtype,
    as_tensor,
    common_shape,
    convert,
    default_float,
    fill,
    integer_argument,
    new_tensor,
    normalize_axis,
    normalize_shape,
    reduce,
    refuse_if,
)
from .._ops.comparison import less
from .._ops.dtypes import astype, computing_dtype, finfo, integer_range, is_python_scalar
from .._ops.moments import float_argument
from .._ops.rounding import nextafter
from .._ops.searching import searchsorted
from .._runtime.dtypes import float64, int64, uint32, uint64
from ._window import in_pieces

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Operand, Tensor
    from ._generator import Cursor

_MULTIPLY_HIGH = Elementwise("integers", functor="multiply_high")
_COUNT_BELOW = Reduce("sum", "less_equal")


def floating_dtype(dtype: DTypeLike | None, kinds: str, name: str) -> DType:
    dtype = default_float() if dtype is None else as_dtype(dtype, name)
    if dtype.kind not in kinds:
        raise TypeError(f"{name}: not defined for {dtype}")
    return dtype


def _floats(
    cursor: Cursor,
    name: str,
    kernel: str,
    shape: object,
    dtype: DType,
    device: DeviceLike | None,
    transform: Callable[[Tensor], Tensor],
) -> Tensor:
    """Return the kernel's numbers, transformed in place in float32 or wider, and rounded once."""
    wide = computing_dtype(dtype)
    if wide is dtype:
        return transform(cursor.fill(name, kernel, shape, dtype, device))

    def draw(cursor: Cursor, out: Tensor) -> None:
        fill(out, transform(cursor.fill(name, kernel, out.shape, wide, device)), name)

    return in_pieces(cursor, name, draw, new_tensor(shape, dtype, device, False, name))


def uniform(
    cursor: Cursor,
    name: str,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    low: float = 0.0,
    high: float = 1.0,
) -> Tensor:
    low, high = float_argument(low, "low", name), float_argument(high, "high", name)
    if (low, high) == (0, 1):
        return cursor.fill(name, "uniform", shape, floating_dtype(dtype, "fc", name), device)
    dtype = floating_dtype(dtype, "f", name)
    if not finfo(dtype).min <= low <= high <= finfo(dtype).max:
        raise ValueError(f"{name}: from {low} to {high} is not a range of {dtype}")
    greatest = float(nextafter(*convert([high, low], dtype, "cpu", None, name)))

    def rescaled(x: Tensor) -> Tensor:
        if high - low <= finfo(x).max:
            return x.mul_(high - low).add_(low).clip_(None, greatest)
        return x.mul_(high / 2 - low / 2).add_(low / 2).mul_(2).clip_(None, greatest)

    return _floats(cursor, name, "uniform", shape, dtype, device, rescaled)


def normal(
    cursor: Cursor,
    name: str,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    mean: float = 0.0,
    std: float = 1.0,
) -> Tensor:
    dtype = floating_dtype(dtype, "fc", name)
    mean, std = float_argument(mean, "mean", name), float_argument(std, "std", name)
    if not std >= 0:
        raise ValueError(f"{name}: std must be 0 or more, not {std}")
    std *= math.sqrt(0.5) if dtype.kind == "c" else 1

    def moved(x: Tensor) -> Tensor:
        x = x if std == 1 else x.mul_(std)
        return x if mean == 0 else x.add_(mean)

    return _floats(cursor, name, "normal", shape, dtype, device, moved)


def _log_uniform(x: Tensor) -> Tensor:
    """In place, with the 0 of `uniform` moved half a step up."""
    return x.clip_(finfo(x).eps / 4).log_()


def _to_gumbel(x: Tensor) -> Tensor:
    return _log_uniform(x).neg_().log_().neg_()


def exponential(
    cursor: Cursor, shape: object, dtype: DTypeLike | None, device: DeviceLike | None, rate: float
) -> Tensor:
    name = "exponential"
    dtype, rate = floating_dtype(dtype, "f", name), float_argument(rate, "rate", name)
    if not rate > 0:
        raise ValueError(f"{name}: the rate must be positive, not {rate}")
    return _floats(
        cursor, name, "uniform", shape, dtype, device, lambda x: _log_uniform(x).div_(-rate)
    )


def gumbel(
    cursor: Cursor, shape: object, dtype: DTypeLike | None, device: DeviceLike | None
) -> Tensor:
    dtype = floating_dtype(dtype, "f", "gumbel")
    return _floats(cursor, "gumbel", "uniform", shape, dtype, device, _to_gumbel)


def _wide_integers(
    cursor: Cursor, name: str, shape: object, device: DeviceLike | None, low: int, count: int
) -> Tensor:
    """Multiply-shift with 64 or 128 random bits, which keeps the relative bias under 2**-32."""
    x = cursor.fill(name, "bits", shape, uint64, device)
    if count <= 1 << 32:
        _MULTIPLY_HIGH.binary(x, count, x)
    elif count < 1 << 64:
        finer = cursor.fill(name, "bits", shape, uint64, device)
        rest = x * count
        carry = _MULTIPLY_HIGH.binary(finer, count, finer).add_(rest) < rest
        _MULTIPLY_HIGH.binary(x, count, x).add_(carry)
    return x.add_(low % (1 << 64)) if low else x


def integers(
    cursor: Cursor,
    name: str,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    low: int,
    high: int,
) -> Tensor:
    dtype = int64 if dtype is None else as_dtype(dtype, name)
    if dtype.kind not in "iu":
        raise TypeError(f"{name}: not defined for {dtype}")
    for limit in (low, high):
        integer_argument(limit, "a limit", name)
    low, count = operator.index(low), operator.index(high) - operator.index(low)
    lowest, highest = integer_range(dtype)
    if low < lowest or low + count - 1 > highest:
        raise OverflowError(f"{name}: the range does not fit {dtype}")
    if count < 1:
        raise ValueError(f"{name}: low must be less than high, not {low} and {high}")
    if dtype.itemsize == 8 and count <= 1 << 32:  # all in place
        return _wide_integers(cursor, name, shape, device, low, count).view(dtype)

    def draw(cursor: Cursor, out: Tensor) -> None:
        fill(out, _wide_integers(cursor, name, out.shape, device, low, count), name)

    return in_pieces(cursor, name, draw, new_tensor(shape, dtype, device, False, name))


def probability(p: float, name: str) -> float:
    p = float_argument(p, "p", name)
    if not 0 <= p <= 1:
        raise ValueError(f"{name}: p must be from 0 to 1, not {p}")
    return p


def bernoulli(
    cursor: Cursor,
    name: str,
    shape: object,
    dtype: DTypeLike,
    device: DeviceLike | None,
    p: Operand,
) -> Tensor:
    """1 where a word is below p * 2**32."""
    given: tuple[Tensor, ...] = ()
    if is_python_scalar(p):
        threshold = math.ceil(probability(p, name) * (1 << 32))  # type: ignore[arg-type]
        shape = () if shape is None else shape
    else:
        place = None if device is None else as_device(device, name)
        p = as_tensor(p, name, place, precise=True).detach()
        shape = p.shape if shape is None else normalize_shape(shape, name)
        if common_shape([p.shape, shape], name) != shape:
            raise ValueError(f"{name}: p has the shape {p.shape}, which does not fit {shape}")
        if p.dtype.kind == "c":
            raise TypeError(f"{name}: p must be real, not {p.dtype}")
        if p.size:
            refuse_if(~((p.min() >= 0) & (p.max() <= 1)), f"{name}: every p must be from 0 to 1")
        given, device = (p,), p.device

    def draw(cursor: Cursor, out: Tensor, p: Tensor | None = None) -> None:
        words = cursor.fill(name, "bits", out.shape, uint32, device)
        less(words, threshold if p is None else astype(p, float64) * (1 << 32), out=out)

    out = new_tensor(shape, as_dtype(dtype, name), device, False, name)
    return in_pieces(cursor, name, draw, out, *given)


def permutation(
    cursor: Cursor, name: str, n: object, dtype: DTypeLike | None, device: DeviceLike | None
) -> Tensor:
    n, dtype = integer_argument(n, "n", name), int64 if dtype is None else as_dtype(dtype, name)
    if dtype.kind not in "iu":
        raise TypeError(f"{name}: not defined for {dtype}")
    if n - 1 > integer_range(dtype)[1]:
        raise OverflowError(f"{name}: {n - 1} does not fit {dtype}")
    return astype(cursor.fill(name, "bits", n, uint64, device).argsort(), dtype, copy=False)


def by_weight(cursor: Cursor, name: str, weights: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Sample indices on the last axis in proportion to the weights, which are already checked."""
    cdf = weights.cumulative_sum(-1, dtype=float64)
    if cdf.size == cdf.shape[-1]:
        cdf = cdf.flatten()

        def draw(cursor: Cursor, out: Tensor) -> None:
            points = cursor.fill(name, "uniform", out.shape, float64, out.device).mul_(cdf[-1])
            fill(out, searchsorted(cdf, points, side="right"), name)

        return in_pieces(cursor, name, draw, new_tensor(shape, int64, cdf.device, False, name))
    points = cursor.fill(name, "uniform", shape, float64, cdf.device).mul_(cdf[..., -1])
    return reduce(name, _COUNT_BELOW, cdf, -1, False, float64, int64, other=points[..., None])


def categorical(cursor: Cursor, logits: Operand, shape: object, axis: object) -> Tensor:
    name = "categorical"
    logits = as_tensor(logits, name, precise=True).detach()
    if logits.dtype.kind == "c":
        raise TypeError(f"{name}: not defined for {logits.dtype}")
    axis = normalize_axis(axis, logits.ndim, name)
    logits = logits.permute([*(each for each in range(logits.ndim) if each != axis), axis])
    shape = logits.shape[:-1] if shape is None else normalize_shape(shape, name)
    if common_shape([logits.shape[:-1], shape], name) != shape:
        raise ValueError(f"{name}: {logits.shape[:-1]} distributions do not fit the shape {shape}")
    row_max = logits.max(-1, keepdims=True) if logits.shape[-1] else None
    problem = f"{name}: each distribution needs a finite logit, and no NaN or +inf"
    if row_max is None:
        raise ValueError(problem)
    refuse_if(~row_max.isfinite(), problem)
    return by_weight(cursor, name, astype(logits, float64).sub_(row_max).exp_(), shape)
