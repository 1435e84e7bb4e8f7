"""Discrete Fourier transforms.

`n` and `s` give the length of the signal, to which the input is cut or padded with zeros. `norm`
says which direction is divided by that length; "ortho" divides both by its root.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from .._core import (
    LINEAR,
    Level,
    Primitive,
    as_dtype,
    as_tensor,
    default_float,
    fill_steps,
    integer_argument,
    new_tensor,
    normalize_axes,
    normalize_axis,
    primitive,
    unbatched,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .arithmetic import divide
from .dtypes import astype, complex_dtype, real_dtype
from .library import aligned, call_library
from .moments import FLOAT64, float_argument, floating_result
from .rearranging import roll

if TYPE_CHECKING:
    from .._core import Axes, Axis, DeviceLike, DTypeLike, Operand, Tensor

Norm: TypeAlias = Literal["backward", "ortho", "forward"]
Sizes: TypeAlias = Sequence[int] | None
AxisList: TypeAlias = "Sequence[Axis] | None"

_NORMS = get_args(Norm)
_OPPOSITE: dict[Norm, Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
_FROM_REAL = ("rfft", "rfftn", "ihfft")
_TO_REAL = ("irfft", "irfftn", "hfft")


def _signal_lengths(
    name: str, x: Tensor, given: Sequence[int | None], axes: Sequence[int]
) -> list[int]:
    lengths = []
    for length, axis in zip(given, axes, strict=True):
        if length is None:
            is_half = name in _TO_REAL and axis == axes[-1]
            length = 2 * (x.shape[axis] - 1) if is_half else x.shape[axis]
        lengths.append(integer_argument(length, "a length", name))
        if lengths[-1] < 1:
            raise ValueError(
                f"{name}: cannot transform {length} points on axis {axis} of {x.shape}"
            )
    return lengths


def _transform(
    name: str, x: Tensor, given: Sequence[int | None], axes: Sequence[int], norm: Norm
) -> Tensor:
    if not isinstance(norm, str) or norm not in _NORMS:
        raise ValueError(f"{name}: norm must be one of {', '.join(_NORMS)}, not {norm!r}")
    if name in _FROM_REAL and x.dtype.kind == "c":
        raise TypeError(f"{name}: not defined for {x.dtype}")
    lengths, spectrum = (
        _signal_lengths(name, x, given, axes),
        complex_dtype(floating_result(x.dtype)),
    )
    result = real_dtype(floating_result(x.dtype)) if name in _TO_REAL else spectrum
    shape = list(x.shape)
    for axis, length in zip(axes, lengths, strict=True):
        shape[axis] = length // 2 + 1 if name in _FROM_REAL and axis == axes[-1] else length
    if x.size == 0:  # which cuFFT refuses
        return new_tensor(shape, result, x.device, True, name).fill_(x.real.sum())
    if math.prod(shape) * spectrum.itemsize >= 2**63:
        raise ValueError(f"{name}: the shape {tuple(shape)} is too large to address")
    x = astype(x, real_dtype(spectrum) if name in _FROM_REAL else spectrum, copy=not axes)
    if not axes:
        return x
    y = _by_library(x, name, tuple(lengths), tuple(axes), norm, x.shape)
    return astype(y, result, copy=False)


def _fft_vjp(
    g: Tensor,
    name: str,
    lengths: Sequence[int],
    axes: Sequence[int],
    norm: Norm,
    shape: tuple[int, ...],
) -> Tensor:
    other = _OPPOSITE[norm]
    if name == "hfft":
        return _fft_vjp(g, "irfft", lengths, axes, other, shape).conj()
    if name == "ihfft":
        return _fft_vjp(g.conj(), "rfft", lengths, axes, other, shape)
    inverse = "rfftn" if name in _TO_REAL else "fftn" if name[0] == "i" else "ifftn"
    g = _transform(inverse, g, lengths, axes, other)
    if name in _TO_REAL:  # these frequencies each stand for two
        g[(slice(None),) * axes[-1] + (slice(1, (lengths[-1] + 1) // 2),)] *= 2
    return g if g.shape == shape else _resized(g, shape)


def _resized(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Return a copy that is cut, or padded with zeros, at the end of each axis."""
    both = tuple(map(slice, map(min, x.shape, shape)))
    if x[both].shape == tuple(shape):
        return x[both].copy()
    return x.new_zeros(shape).index_put_(both, x[both])


def _to_real_by_cufft(
    x: Tensor, name: str, lengths: Sequence[int], axes: Sequence[int], norm: Norm
) -> Tensor:
    """cuFFT assumes a Hermitian spectrum, and at some sizes reads the parts that NumPy ignores."""
    (*outer_lengths, n), (*outer_axes, axis), shape = lengths, axes, list(x.shape)
    for each, length in zip(axes, (*outer_lengths, n // 2 + 1), strict=True):
        shape[each] = length
    x = _resized(x, shape)
    if outer_axes:
        x = call_library(name, "fft.ifftn", x, axes=tuple(outer_axes), norm=norm)[0]
    ends = slice(None, None, n // 2) if n % 2 == 0 else slice(1)
    x.imag[(slice(None),) * axis + (ends,)] = 0
    return call_library(name, f"fft.{name.removesuffix('n')}", x, n=n, axis=axis, norm=norm)[0]


def _fft_batch(_: Primitive, level: Level, x: Tensor, name: str, *rest: Any) -> Tensor:
    lengths, axes, norm = rest[:3]
    return _transform(name, unbatched(x, level), lengths, [axis + 1 for axis in axes], norm)


@primitive(vjp=[_fft_vjp], jvp=LINEAR, batch=_fft_batch)
def _by_library(
    x: Tensor,
    name: str,
    lengths: Sequence[int],
    axes: Sequence[int],
    norm: Norm,
    shape: tuple[int, ...],
) -> Tensor:
    if x.device.type == "cuda":
        if name in _TO_REAL:
            return _to_real_by_cufft(x, name, lengths, axes, norm)
        if name in _FROM_REAL:
            x = aligned(x, 2 * x.itemsize)  # cuFFT reads real numbers in pairs
    if name.endswith("n"):  # before 14.3, CuPy ignores a tuple that equals the shape
        return call_library(name, f"fft.{name}", x, s=list(lengths), axes=axes, norm=norm)[0]
    return call_library(name, f"fft.{name}", x, n=lengths[0], axis=axes[0], norm=norm)[0]


def _along_axis(name: str, x: Operand, n: int | None, axis: Axis, norm: Norm) -> Tensor:
    x = as_tensor(x, name)
    return _transform(name, x, [n], [normalize_axis(axis, x.ndim, name)], norm)


def _along_axes(name: str, x: Operand, s: Sizes, axes: AxisList, norm: Norm) -> Tensor:
    x = as_tensor(x, name)
    if not all(each is None or isinstance(each, list | tuple | range) for each in (s, axes)):
        raise TypeError(f"{name}: s and axes must be sequences of integers")
    if axes is None:
        axes = range(-x.ndim if s is None else -len(s), 0)
    normalize_axes(axes, x.ndim, name)
    numbers = [normalize_axis(axis, x.ndim, name) for axis in axes]
    if not axes and name in _FROM_REAL + _TO_REAL:
        raise ValueError(f"{name}: no axis to transform in the shape {x.shape}")
    if s is None:
        return _transform(name, x, [None] * len(axes), numbers, norm)
    if len(s) != len(axes):
        raise ValueError(f"{name}: the lengths {s} and the axes {axes} differ in number")
    given = [
        x.shape[axis] if length == -1 else length for length, axis in zip(s, numbers, strict=True)
    ]
    return _transform(name, x, given, numbers, norm)


@op(axis_rules.like(0), module="fft")
def fft(x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward") -> Tensor:
    """Return the discrete Fourier transform along an axis."""
    return _along_axis("fft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def ifft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `fft`."""
    return _along_axis("ifft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def rfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the first n // 2 + 1 values of `fft`, for real input."""
    return _along_axis("rfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def irfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `rfft`. Unless `n` is given, the length is even."""
    return _along_axis("irfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def hfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the real transform of a Hermitian signal, given its first half."""
    return _along_axis("hfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def ihfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `hfft`."""
    return _along_axis("ihfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def fftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return the n-dimensional transform over `axes`: by default all, or the last len(s)."""
    return _along_axes("fftn", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def ifftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `fftn`."""
    return _along_axes("ifftn", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def rfftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return `fftn` of real input, halved along the last of the axes as `rfft` is."""
    return _along_axes("rfftn", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def irfftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `rfftn`."""
    return _along_axes("irfftn", x, s, axes, norm)


def _frequencies(
    name: str, n: int, d: float, dtype: DTypeLike | None, device: DeviceLike | None
) -> Tensor:
    n, d = integer_argument(n, "n", name), float_argument(d, "d", name)
    dtype = default_float() if dtype is None else as_dtype(dtype, name)
    if dtype.kind != "f":
        raise TypeError(f"{name}: expected a real floating dtype, not {dtype}")
    if n < 1 or d == 0:
        raise ValueError(f"{name}: n must be positive and d non-zero, not {n} and {d}")
    cycles = new_tensor(n if name == "fftfreq" else n // 2 + 1, FLOAT64, device, False, name)
    fill_steps(cycles, 0, 1)
    if name == "fftfreq":
        fill_steps(cycles[(n + 1) // 2 :], -(n // 2), 1)
    return astype(divide(cycles, n * d, out=cycles), dtype, copy=False)


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """Return the frequencies of `fft`, for n samples that lie d apart."""
    return _frequencies("fftfreq", n, d, dtype, device)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """Return the frequencies of `rfft`, for n samples that lie d apart."""
    return _frequencies("rfftfreq", n, d, dtype, device)


def _shifted(name: str, x: Operand, axes: Axes, direction: int) -> Tensor:
    x = as_tensor(x, name)
    axes = normalize_axes(axes, x.ndim, name)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


@op(axis_rules.like(0), module="fft")
def fftshift(x: Operand, /, *, axes: Axes = None) -> Tensor:
    """Move the zero frequency to the middle of these axes."""
    return _shifted("fftshift", x, axes, 1)


@op(axis_rules.like(0), module="fft")
def ifftshift(x: Operand, /, *, axes: Axes = None) -> Tensor:
    """Return the inverse of `fftshift`."""
    return _shifted("ifftshift", x, axes, -1)
