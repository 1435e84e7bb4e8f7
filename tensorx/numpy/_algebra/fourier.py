"""`numpy.fft`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, fill_steps, given_names, new_tensor, numpy_can_take
from .._arguments.memory_order import restored
from .._arguments.operands import as_array, cast, store
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import Function, implements, require, ufunc

_MULTIPLY = ufunc("multiply")
_DOUBLES = {tx.float32: tx.float64, tx.complex64: tx.complex128}
_SINGLES = {double: single for single, double in _DOUBLES.items()}


def _in_memory_order(transform: Function, x: Tensor, axes: tuple[int, ...]) -> Any:
    """Give the result the order of the signal's axes, as NumPy does."""
    strides, rank = x.strides, x.ndim
    order = sorted(range(rank), key=lambda axis: -abs(strides[axis]))
    require(all(-rank <= axis < rank for axis in axes))
    result = transform(x.permute(order), tuple(order.index(axis % rank) for axis in axes))
    return restored(result, order)


def _transformed(name: str, transform: Function, a: Any, axes: Any, norm: Any, out: Any) -> Any:
    x = a if type(a) is Tensor else as_array(a)
    require(x.size)
    dtype, widens = x.dtype, False
    if dtype in _DOUBLES:
        # NumPy computes a transform that has no factor in double precision.
        widens = norm == ("forward" if name[0] == "i" else "backward")
        x = cast(x, _DOUBLES[dtype]) if widens else x
    elif dtype is tx.float16:
        prefer_numpy(x)  # whose factor NumPy rounds to float16
    if x.is_contiguous() or given_names(x):
        result = transform(x, axes)
    else:
        result = _in_memory_order(transform, x, axes)
    if out is not None:
        return store(result, out)
    return result.astype(_SINGLES[result.dtype]) if widens else result


def _along_axis(name: str) -> Function:
    def implementation(
        a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None
    ) -> Any:
        function, norm = getattr(tx.fft, name), "backward" if norm is None else norm
        return _transformed(
            name, lambda x, axes: function(x, n=n, axis=axes[0], norm=norm), a, (axis,), norm, out
        )

    return implementation


def _integers(values: Any) -> Any:
    return tuple(x if x is None or type(x) is str else operator.index(x) for x in values)


def _along_axes(name: str, default_axes: tuple[int, ...] | None) -> Function:
    def implementation(
        a: Any, s: Any = None, axes: Any = default_axes, norm: Any = None, out: Any = None
    ) -> Any:
        function, norm = getattr(tx.fft, name), "backward" if norm is None else norm
        x = as_array(a)
        if s is not None:
            s = _integers(s)
            require(not ((axes is None or None in s) and numpy_can_take(x)))  # NumPy warns
        if axes is None:
            axes = tuple(range(-x.ndim if s is None else -len(s), 0))
        elif axes is not default_axes:
            axes = _integers(axes)
        require(axes)
        if s is not None and out is not None and not name.startswith("irfft"):
            # NumPy writes each axis in turn to `out`, so only the last may change its size.
            require(all(n in (-1, x.shape[axis]) for n, axis in zip(s[:-1], axes, strict=False)))
        return _transformed(
            name, lambda x, axes: function(x, s=s, axes=axes, norm=norm), x, axes, norm, out
        )

    return implementation


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    implements(f"fft.{_name}", checks=True)(_along_axis(_name))
for _name in ("fft", "ifft", "rfft", "irfft"):
    implements(f"fft.{_name}n", checks=True)(_along_axes(f"{_name}n", None))
    implements(f"fft.{_name}2", checks=True)(_along_axes(f"{_name}2", (-2, -1)))


def _frequencies(n: Any, d: Any, device: Any, halves: bool) -> Any:
    require(isinstance(n, int | np.integer) and n > 0 and device in (None, "cpu"))
    step = 1.0 / (n * d)
    n, device = int(n), d.device if isinstance(d, Tensor) else device
    cycles = new_tensor(n // 2 + 1 if halves else n, tx.float64, device, False, "fftfreq")
    fill_steps(cycles, 0, 1)
    if not halves:
        fill_steps(cycles[(n + 1) // 2 :], -(n // 2), 1)
    return _MULTIPLY.compute(cycles, step)


@implements("fft.fftfreq")
def fftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Any:
    return _frequencies(n, d, device, False)


@implements("fft.rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0, device: Any = None) -> Any:
    return _frequencies(n, d, device, True)


@implements("fft.fftshift", small=100_000)
def fftshift(x: Any, axes: Any = None) -> Tensor:
    x = as_array(x)
    require(x.ndim)
    return tx.fft.fftshift(x, axes=axes)


@implements("fft.ifftshift", small=100_000)
def ifftshift(x: Any, axes: Any = None) -> Tensor:
    x = as_array(x)
    require(x.ndim)
    return tx.fft.ifftshift(x, axes=axes)
