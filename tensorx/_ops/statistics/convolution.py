"""Convolution of vectors, by direct sums: integers are exact, and a NaN spoils only its window."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ..._core import DTYPES, LINEAR, DType, Kernel, Tensor, new_tensor, primitive, window_view
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..comparison import where
from ..concat import concat
from ..dtypes import astype, computing_dtype, promoted, real_dtype
from ..products import vecdot
from .operands import CODES, INT64, as_rows

if TYPE_CHECKING:
    from ..._core import Operand

_NAME = "convolve"
_PRODUCTS_AT_ONCE = 1 << 22
_KERNEL = Kernel(
    _NAME,
    outputs=("out",),
    inputs=("signal", "filter"),
    integers=("rows", "axis", "length", "taps", "start", "count", "dtype"),
    batch=("rows",),
)


def _summing_dtype(dtype: DType) -> DType:
    if dtype.kind in "fc":
        return computing_dtype(real_dtype(dtype))
    return INT64 if dtype.itemsize == 8 else DTYPES["int32"]  # which wrap as the others do


_SUMMING = {name: _summing_dtype(dtype) for name, dtype in DTYPES.items()}


def _windows(x: Tensor, taps: int) -> Tensor:
    """Return the elements that each result of the full convolution meets, with zeros beyond."""
    zeros = x.new_zeros(taps - 1)
    return window_view(concat([zeros, x, zeros]), 0, taps, 1, 1)


def _composed(signal: Tensor, taps: Tensor, start: int, count: int) -> Tensor:
    """What the kernel gives, from other operations."""
    dtype, size, end = signal.dtype, taps.size, start + count
    if dtype.kind not in "fc":
        return vecdot(_windows(signal, size)[start:end], taps.flip(0))
    wide = computing_dtype(dtype)
    windows, taps = _windows(astype(signal, wide, copy=False), size), astype(taps, wide).flip(0)
    present = _windows(signal.new_ones(signal.size, dtype=DTYPES["bool"]), size)
    pieces, rows = [], max(1, _PRODUCTS_AT_ONCE // size)
    while start < end:
        if dtype.kind == "f" and size - 1 <= start < signal.size:
            stop = min(end, signal.size)
            pieces.append(vecdot(windows[start:stop], taps))
        else:  # the zeros must not meet an infinite tap
            stop = min(end, start + rows, size - 1 if start < size - 1 else end)
            pieces.append(where(present[start:stop], windows[start:stop] * taps, 0).sum(1))
        start = stop
    return astype(concat(pieces), dtype, copy=False)


def _transposed(g: Tensor, other: Tensor, start: int, count: int) -> Tensor:
    """Return the gradient of an operand with `count` elements."""
    return _convolve(g, other.flip(0), other.size - 1 - start, count)


@primitive(
    vjp=[
        lambda g, a, v, start: _transposed(g, v, start, a.size),
        lambda g, a, v, start: _transposed(g, a, start, v.size),
    ],
    jvp=LINEAR,
    holomorphic=True,
)
def _convolve(a: Tensor, v: Tensor, start: int, count: int) -> Tensor:
    """Return `count` elements of the full convolution, from `start`."""
    length, taps, dtype = a.size, v.size, a.dtype
    if length < taps:
        a, v, length, taps = v, a, taps, length
    summing = _SUMMING[dtype.name]
    if not _KERNEL.exists(summing, a.device):
        return _composed(a, v, start, count)
    result = new_tensor(count, dtype, a.device, False, _NAME)
    axis, out, a, v = as_rows(result, a, v)
    _KERNEL.launch(
        _NAME,
        summing,
        out=out,
        signal=a,
        filter=v,
        rows=1,
        axis=axis,
        length=length,
        taps=taps,
        start=start,
        count=count,
        dtype=CODES[dtype.name],
    )
    return result


def _as_vector(x: Tensor) -> Tensor:
    if x.ndim > 1 or not x.size:
        raise ValueError(f"{_NAME}: expected a vector that is not empty, not the shape {x.shape}")
    return x.reshape(1)


@op(axis_rules.like(0))
def convolve(a: Operand, v: Operand, /, mode: Literal["full", "same", "valid"] = "full") -> Tensor:
    """Return the convolution of two vectors: element i is the sum over k of a[i - k] * v[k].

    Args:
        a: A vector of any dtype.
        v: Another, which may be the longer.
        mode: "full" gives every element in which they overlap, "same" as many of the middle ones
            as the longer vector has, and "valid" those in which the shorter overlaps entirely.

    Example:
        >>> tx.convolve(tx.tensor([1, 2, 3]), tx.tensor([1, 1])).tolist()
        [1, 3, 5, 3]
    """
    a, v = promoted(_NAME, a, v, required=2)
    if a.ndim != 1 or not (longer := a.size):
        a, longer = _as_vector(a), 1
    if v.ndim != 1 or not (shorter := v.size):
        v, shorter = _as_vector(v), 1
    if longer < shorter:
        longer, shorter = shorter, longer
    if not isinstance(mode, str) or mode not in ("full", "same", "valid"):
        raise ValueError(f"{_NAME}: mode must be 'full', 'same' or 'valid', not {mode!r}")
    if mode == "full":
        return _convolve(a, v, 0, longer + shorter - 1)
    if mode == "same":
        return _convolve(a, v, (shorter - 1) // 2, longer)
    return _convolve(a, v, shorter - 1, longer - shorter + 1)
