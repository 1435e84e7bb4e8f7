"""Pooling over windows of images."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, overload

from .._core import (
    LINEAR,
    Kernel,
    add_overlapping,
    as_tensor,
    integer_argument,
    is_recording,
    new_tensor,
    primitive,
    tracks,
)
from .._ops.batching_rules import batch_into_first_axis
from .._ops.comparison import where
from .._ops.dtypes import astype, computing_dtype, integer_range
from .._ops.ranges import arange
from .._ops.row_kernels import as_real, new_like
from .._runtime.dtypes import int64
from .._runtime.names import axis_rules
from .._runtime.op import op
from ._windows import (
    GEOMETRY_RECORDS,
    Size2d,
    Windows,
    as_images,
    backward_input_kernel,
    pair,
    place_windows,
)

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_MAX_POOL, _ARGMAX_POOL, _MEAN_POOL, _SUM_POOL = (
    Kernel(
        name,
        outputs=("out", "indices"),
        inputs=("x",),
        records=GEOMETRY_RECORDS,
        reals=("divisor",),
    )
    for name in ("max_pool", "argmax_pool", "mean_pool", "sum_pool")
)
_MAX_POOL_BACKWARD, _AVG_POOL_BACKWARD = (
    backward_input_kernel("spread_maxima"),
    backward_input_kernel("spread_means"),
)


def _windows(
    name: str,
    x: Tensor,
    kernel_size: Size2d,
    stride: Size2d | None,
    padding: Size2d,
    dilation: Size2d,
    ceil_mode: bool,
) -> Windows:
    kernel, before = pair(kernel_size, "kernel_size", 1, name), pair(padding, "padding", 0, name)
    steps = kernel if stride is None else pair(stride, "stride", 1, name)
    if any(2 * pad > taps for pad, taps in zip(before, kernel, strict=True)):
        raise ValueError(f"{name}: the padding {before} is over half the kernel {kernel}")
    gaps = pair(dilation, "dilation", 1, name)
    return place_windows(name, x.shape[2:], kernel, steps, (before, before), gaps, bool(ceil_mode))


def _by_kernel(
    name: str, kernel: Kernel, x: Tensor, windows: Windows, divisor: int = 1
) -> list[Any] | None:
    """Return the values and any indices, or None if a reduction is better."""
    images, channels = x.shape[:2]
    if x.device.type == "cuda":
        if not windows.can_unroll(kernel, x, channels):
            return None
    elif windows.kernel[1] > 2 * windows.result[1] or not windows.fits_kernel(kernel, x):
        return None
    else:
        x = astype(x, computing_dtype(x.dtype), copy=False)
    out = new_tensor((images, channels, *windows.result), x.dtype, x.device, False, name)
    indices = new_like(out, name, int64) if kernel is _ARGMAX_POOL else None
    kernel.launch(
        name,
        x.dtype,
        out=out,
        indices=indices,
        x=x.contiguous(),
        geometry=windows.geometry(images, channels, channels, 1),
        divisor=divisor,
    )
    return [out, indices]


def _maxima(x: Tensor, windows: Windows, with_indices: bool) -> list[Any]:
    if found := _by_kernel("max_pool2d", _ARGMAX_POOL if with_indices else _MAX_POOL, x, windows):
        return [astype(found[0], x.dtype, copy=False), found[1]]
    lowest = -math.inf if x.dtype.kind == "f" else integer_range(x.dtype)[0]
    patches = windows.on(windows.padded(x, lowest))
    out = patches.max((4, 5))
    if not with_indices:
        return [out, None]
    numbers = arange(math.prod(windows.image), device=x.device).reshape(1, 1, *windows.image)
    numbers = windows.on(windows.padded(numbers, -1)).flatten(4)
    is_max = ((patches == out[..., None, None]) | patches.isnan()).flatten(4) & (numbers >= 0)
    return [out, numbers.take_along_axis(is_max.argmax(4, keepdims=True))[..., 0]]


def _max_pool_vjp(gradients: list[Tensor], indices: Tensor, windows: Windows) -> Tensor:
    g = gradients[0]
    if not is_recording() and windows.can_unroll(_MAX_POOL_BACKWARD, g, g.shape[1]):
        return windows.backward_input(
            "max_pool2d", _MAX_POOL_BACKWARD, g, g.shape[1], indices=indices.contiguous()
        )
    if windows.dilation != (1, 1):  # a window may then hold only padding
        g = where(indices < 0, 0, g)
    planes = g.new_zeros((*g.shape[:2], math.prod(windows.image)))
    planes.scatter_reduce_(2, indices.flatten(2), g.flatten(2), "sum")
    return planes.reshape(*g.shape[:2], *windows.image)


@primitive(vjp=[_max_pool_vjp], batch=batch_into_first_axis, residuals=("indices",))
def _max_pool(x: Tensor, windows: Windows, with_indices: bool, return_indices: bool) -> Any:
    out, indices = _maxima(x, windows, with_indices)
    return [out, indices.copy() if return_indices else None], indices


@overload
def max_pool2d(
    x: Operand,
    /,
    kernel_size: Size2d,
    stride: Size2d | None = ...,
    padding: Size2d = ...,
    dilation: Size2d = ...,
    ceil_mode: bool = ...,
    return_indices: Literal[False] = ...,
) -> Tensor: ...
@overload
def max_pool2d(
    x: Operand,
    /,
    kernel_size: Size2d,
    stride: Size2d | None = ...,
    padding: Size2d = ...,
    dilation: Size2d = ...,
    ceil_mode: bool = ...,
    *,
    return_indices: Literal[True],
) -> tuple[Tensor, Tensor]: ...
@op(axis_rules.like(0), module="nn")
def max_pool2d(
    x: Operand,
    /,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    dilation: Size2d = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Return each window's maximum, and with `return_indices` its flat index in the image plane.

    The stride defaults to the kernel size. In a tie, the first element gets the gradient.
    """
    name = "max_pool2d"
    x = as_tensor(x, name)
    if x.dtype.kind in "bc":
        raise TypeError(f"{name}: not defined for {x.dtype}")
    images = as_images(x, name)
    windows = _windows(name, images, kernel_size, stride, padding, dilation, ceil_mode)
    out, indices = _max_pool(
        images, windows, bool(return_indices) or tracks(x), bool(return_indices)
    )
    batch = ... if x.ndim == 4 else 0
    return (out[batch], indices[batch]) if return_indices else out[batch]


def _avg_pool_vjp(g: Tensor, windows: Windows, divisor: int) -> Tensor:
    return _avg_pool_backward(g, windows, divisor)


def _divided(x: Tensor, divisor: int) -> Tensor:
    return x if divisor == 1 else x / divisor


@primitive(vjp=[_avg_pool_vjp], jvp=LINEAR, batch=batch_into_first_axis)
def _avg_pool(x: Tensor, windows: Windows, divisor: int) -> Tensor:
    if found := _by_kernel("avg_pool2d", _MEAN_POOL, x, windows, divisor):
        means: Tensor = found[0]
    elif found := _by_kernel("avg_pool2d", _SUM_POOL, x, windows):
        means = _divided(found[0], divisor)
    else:
        patches = windows.on(windows.padded(x))
        means = _divided(patches.sum((4, 5), dtype=computing_dtype(x.dtype)), divisor)
    return astype(means, x.dtype, copy=False)


@primitive(
    vjp=[lambda given, windows, divisor: _avg_pool(given, windows, divisor)],
    jvp=LINEAR,
    batch=batch_into_first_axis,
)
def _avg_pool_backward(g: Tensor, windows: Windows, divisor: int) -> Tensor:
    if windows.can_unroll(_AVG_POOL_BACKWARD, g, g.shape[1]):
        return windows.backward_input(
            "avg_pool2d", _AVG_POOL_BACKWARD, g, g.shape[1], divisor=divisor
        )
    scaled = _divided(astype(g, computing_dtype(g.dtype), copy=False), divisor)
    padded = scaled.new_zeros((*g.shape[:2], *windows.padded_size()))
    patches = windows.on(padded)
    add_overlapping(patches, scaled[..., None, None].broadcast_to(patches.shape), True)
    return astype(windows.interior(padded), g.dtype, copy=False)


def _counts(windows: Windows, with_padding: bool, like: Tensor) -> Tensor | int:
    """Return how many elements each window covers."""
    lengths = []
    for size, count, taps, step, before, _ in zip(*windows, strict=True):
        low, high = (-before, size + before) if with_padding else (0, size)
        if low <= -before and (count - 1) * step - before + taps <= high:
            lengths.append(taps)
        else:
            starts = arange(count, device=like.device) * step - before
            lengths.append((starts + taps).clip(None, high) - starts.clip(low))
    down, across = lengths
    counts: Tensor | int = (down if isinstance(down, int) else down[:, None]) * across
    return counts


@op(axis_rules.like(0), module="nn")
def avg_pool2d(
    x: Operand,
    /,
    kernel_size: Size2d,
    stride: Size2d | None = None,
    padding: Size2d = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Return each window's mean, in which padding counts as zeros if `count_include_pad`."""
    name = "avg_pool2d"
    (given,) = as_real(name, x)
    images = as_images(given, name)
    windows = _windows(name, images, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override is None:
        divisor = _counts(windows, bool(count_include_pad), images)
    elif not (divisor := integer_argument(divisor_override, "divisor_override", name)):
        raise ValueError(f"{name}: divisor_override is 0")
    if isinstance(divisor, int):
        out = _avg_pool(images, windows, divisor)
    else:
        wide = astype(images, computing_dtype(images.dtype), copy=False)
        out = astype(_avg_pool(wide, windows, 1) / divisor, images.dtype, copy=False)
    return out if given.ndim == 4 else out[0]
