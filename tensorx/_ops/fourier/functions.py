"""Discrete Fourier transforms.

`n` and `s` give the length of the signal, to which the input is cut or padded with zeros. `norm`
says which direction is divided by that length; "ortho" divides both by its root.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import (
    as_dtype,
    as_tensor,
    default_float,
    fill_steps,
    integer_argument,
    new_tensor,
    normalize_axes,
)
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..arithmetic import divide
from ..dtypes import astype
from ..moments import FLOAT64, float_argument
from ..rearranging import roll
from .rules import AxisList, Sizes, along_axes, along_axis
from .transform import Norm

if TYPE_CHECKING:
    from ..._core import Axes, Axis, DeviceLike, DTypeLike, Operand, Tensor


@op(axis_rules.like(0), module="fft")
def fft(x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward") -> Tensor:
    """Return the discrete Fourier transform along an axis."""
    return along_axis("fft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def ifft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `fft`."""
    return along_axis("ifft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def rfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the first n // 2 + 1 values of `fft`, for real input."""
    return along_axis("rfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def irfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `rfft`. Unless `n` is given, the length is even."""
    return along_axis("irfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def hfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the real transform of a Hermitian signal, given its first half."""
    return along_axis("hfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def ihfft(
    x: Operand, /, *, n: int | None = None, axis: Axis = -1, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `hfft`."""
    return along_axis("ihfft", x, n, axis, norm)


@op(axis_rules.like(0), module="fft")
def fftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return the n-dimensional transform over `axes`: by default all, or the last len(s)."""
    return along_axes("fftn", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def ifftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `fftn`."""
    return along_axes("ifftn", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def rfftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return `fftn` of real input, halved along the last of the axes as `rfft` is."""
    return along_axes("rfftn", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def irfftn(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = None, norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `rfftn`."""
    return along_axes("irfftn", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def fft2(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = (-2, -1), norm: Norm = "backward"
) -> Tensor:
    """Return the transform over two axes: `fftn`, by default over the last two.

    Args:
        x: The signal, with at least two axes.
        s: The length of the signal along each of the axes.

    Example:
        >>> tx.fft.fft2(tx.ones((2, 2))).real.tolist()
        [[4.0, 0.0], [0.0, 0.0]]
    """
    return along_axes("fft2", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def ifft2(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = (-2, -1), norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `fft2`.

    Args:
        x: The spectrum, with at least two axes.
        s: The length of the signal along each of the axes.

    Example:
        >>> tx.fft.ifft2(tx.tensor([[4.0, 0.0], [0.0, 0.0]])).real.tolist()
        [[1.0, 1.0], [1.0, 1.0]]
    """
    return along_axes("ifft2", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def rfft2(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = (-2, -1), norm: Norm = "backward"
) -> Tensor:
    """Return `fft2` of real input, halved along the last of the axes as `rfft` is.

    Args:
        x: The real signal, with at least two axes.
        s: The length of the signal along each of the axes.

    Example:
        >>> tx.fft.rfft2(tx.ones((4, 6))).shape
        (4, 4)
    """
    return along_axes("rfft2", x, s, axes, norm)


@op(axis_rules.like(0), module="fft")
def irfft2(
    x: Operand, /, *, s: Sizes = None, axes: AxisList = (-2, -1), norm: Norm = "backward"
) -> Tensor:
    """Return the inverse of `rfft2`. Unless `s` is given, the last length is even.

    Args:
        x: Half of the spectrum, with at least two axes.
        s: The length of the signal along each of the axes.

    Example:
        >>> tx.fft.irfft2(tx.fft.rfft2(tx.ones((4, 5))), s=(4, 5)).shape
        (4, 5)
    """
    return along_axes("irfft2", x, s, axes, norm)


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
