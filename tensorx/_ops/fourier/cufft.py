"""Fourier transforms on CUDA, by cuFFT through CuPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..dtypes import astype, complex_dtype, real_dtype
from ..library import aligned, call_library
from .transform import Transform, resized

if TYPE_CHECKING:
    from ..._core import Tensor


def _call(name: str, function: str, x: Tensor, transform: Transform, axes: Sequence[int]) -> Tensor:
    lengths, norm = [transform.lengths[transform.axes.index(axis)] for axis in axes], transform.norm
    if len(axes) == 1:
        return call_library(name, f"fft.{function}", x, n=lengths[0], axis=axes[0], norm=norm)[0]
    # Before 14.3, CuPy ignores a tuple `s` that equals the shape.
    return call_library(name, f"fft.{function}n", x, s=lengths, axes=axes, norm=norm)[0]


def _to_real(name: str, x: Tensor, transform: Transform) -> Tensor:
    """cuFFT assumes a Hermitian spectrum, and at some sizes reads the parts that NumPy ignores."""
    (*outer_lengths, n), axes, shape = transform.lengths, transform.axes, list(x.shape)
    for axis, length in zip(axes, (*outer_lengths, n // 2 + 1), strict=True):
        shape[axis] = length
    x = resized(x, shape)
    if outer_lengths:
        x = _call(name, "ifft", x, transform, axes[:-1])
    ends = slice(None, None, n // 2) if n % 2 == 0 else slice(1)
    x.imag[(slice(None),) * axes[-1] + (ends,)] = 0
    return _call(name, "irfft", x, transform, axes[-1:])


def transform_by_cufft(name: str, x: Tensor, transform: Transform) -> Tensor:
    spectrum = complex_dtype(x.dtype)
    if transform.halves and transform.inverse:
        return astype(_to_real(name, x, transform), real_dtype(spectrum), copy=False)
    if transform.halves:
        function, x = "rfft", aligned(x, 2 * x.itemsize)  # cuFFT reads real numbers in pairs
    else:
        function, x = "ifft" if transform.inverse else "fft", astype(x, spectrum, copy=False)
    return astype(_call(name, function, x, transform, transform.axes), spectrum, copy=False)
