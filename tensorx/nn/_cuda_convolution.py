"""Convolution and its gradients on CUDA, without unfolding. None means that no kernel fits."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

from .._core import Kernel, new_tensor
from .._ops.dtypes import astype, computing_dtype
from .._ops.products import matmul
from ._windows import GEOMETRY_RECORDS, Windows, backward_input_kernel

if TYPE_CHECKING:
    from .._core import Tensor

_NAME = "conv2d"
_CHUNK_BYTES = 16
_ENOUGH_TILES, _ENOUGH_BLOCKS = 256, 2048  # to fill a large GPU, with each kind of kernel
_TILED, _DEPTHWISE = (
    Kernel(name, outputs=("out",), inputs=("x", "weight", "bias"), records=GEOMETRY_RECORDS)
    for name in ("tiled_convolution", "depthwise")
)
_TILED_WEIGHT, _DEPTHWISE_WEIGHT = (
    Kernel(
        name, outputs=("out",), inputs=("x", "grad"), records=GEOMETRY_RECORDS, integers=("parts",)
    )
    for name in ("tiled_convolution_weight", "depthwise_weight")
)
_DEPTHWISE_IMAGES = backward_input_kernel("depthwise_images")


def _is_pointwise(x: Tensor, windows: Windows, groups: int) -> bool:
    plain = windows.kernel == windows.stride == (1, 1) and windows.padding == (0, 0)
    return x.device.type == "cuda" and plain and groups == 1 and math.prod(windows.image) >= 64


def _suits_tiles(x: Tensor, windows: Windows, channels: int, filters: int, groups: int) -> bool:
    widest = max(channels, filters) + 8 * groups
    small = filters * (channels // groups + 8) * math.prod(windows.kernel) < 1 << 30
    return small and min(channels, filters) > 0 and windows.fits_cuda(_TILED, x, widest)


def _channels_last(x: Tensor, groups: int) -> Tensor:
    """Return the axes (first, row, column, group, channel), the last padded to whole chunks."""
    channels = x.shape[1] // groups
    moved = x.reshape(len(x), groups, channels, *x.shape[2:]).permute(0, 3, 4, 1, 2)
    extra = -channels % (_CHUNK_BYTES // x.itemsize)
    out = new_tensor((*moved.shape[:4], channels + extra), x.dtype, x.device, extra > 0, _NAME)
    out[..., :channels] = moved
    return out


def _chunks(x: Tensor) -> int:
    return x.shape[4] * x.itemsize // _CHUNK_BYTES


def _by_tiles(
    out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, windows: Windows
) -> None:
    """x has its channels last."""
    geometry = windows.geometry(len(x), _chunks(x), len(weight), x.shape[3])
    _TILED.launch(
        _NAME, x.dtype, out=out, x=x, weight=_channels_last(weight, 1), bias=bias, geometry=geometry
    )


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, windows: Windows, groups: int
) -> Tensor | None:
    (images, channels), filters = x.shape[:2], len(weight)
    shape, bias = (images, filters, *windows.result), bias if bias is None else bias.contiguous()
    if channels == groups and windows.can_unroll(_DEPTHWISE, x, filters):
        out = new_tensor(shape, x.dtype, x.device, False, _NAME)
        _DEPTHWISE.launch(
            _NAME,
            x.dtype,
            out=out,
            x=x.contiguous(),
            weight=weight.contiguous(),
            bias=bias,
            geometry=windows.geometry(images, channels, filters, groups),
        )
    elif bias is None and _is_pointwise(x, windows, groups):
        out = (weight[:, :, 0, 0] @ x.flatten(2)).reshape(shape)
    elif _suits_tiles(x, windows, channels, filters, groups):
        out = new_tensor(shape, x.dtype, x.device, False, _NAME)
        _by_tiles(out, _channels_last(x, groups), weight, bias, windows)
    else:
        return None
    return out


def _phases(windows: Windows, axis: int) -> list[tuple[slice, slice, int, int]]:
    """Positions a stride apart meet the same taps, so their gradient is a plain convolution.

    Return for each such phase its positions, its taps in reverse, and that one's padding and gap.
    """
    size, _, taps, step, before, gap = (field[axis] for field in windows)
    phases, common = [], math.gcd(step, gap)
    for last in range(taps - 1, max(taps - 1 - step // common, -1), -1):
        first = (last * gap - before) % step
        if first < size:
            padding = (last * gap - before - first) // step
            met = slice(last, None, -(step // common))
            phases.append((slice(first, None, step), met, padding, gap // common))
    return phases


def backward_input(g: Tensor, weight: Tensor, windows: Windows, groups: int) -> Tensor | None:
    channels, filters = groups * weight.shape[1], len(weight)
    shape = (len(g), channels, *windows.image)
    if channels == groups and windows.can_unroll(_DEPTHWISE_IMAGES, g, filters):
        return windows.backward_input(
            _NAME, _DEPTHWISE_IMAGES, g, channels, weight=weight.contiguous()
        )
    if _is_pointwise(g, windows, groups):
        return (weight[:, :, 0, 0].T @ g.flatten(2)).reshape(shape)
    if not _suits_tiles(g, windows, channels, filters, groups):
        return None
    transposed = weight.reshape(groups, filters // groups, *weight.shape[1:]).transpose(1, 2)
    transposed = transposed.reshape(channels, filters // groups, *windows.kernel)
    phases = list(itertools.product(_phases(windows, 0), _phases(windows, 1)))
    out = new_tensor(shape, g.dtype, g.device, len(phases) < math.prod(windows.stride), _NAME)
    g = _channels_last(g, groups)
    for (rows, down, *above), (columns, across, *beside) in phases:
        target, taps = out[..., rows, columns], transposed[..., down, across]
        padding, gaps = zip(above, beside, strict=True)
        back = Windows(windows.result, target.shape[2:], taps.shape[2:], (1, 1), padding, gaps)
        _by_tiles(target, g, taps, None, back)
    return out


def backward_weight(g: Tensor, x: Tensor, windows: Windows, groups: int) -> Tensor | None:
    """Each part of the positions has sums of its own, which are then added in a fixed order."""
    (images, channels), filters, wide = x.shape[:2], g.shape[1], computing_dtype(x.dtype)
    plane, taps = math.prod(windows.result), math.prod(windows.kernel)
    if channels == groups and windows.can_unroll(_DEPTHWISE_WEIGHT, x, filters):
        count = max(min(_ENOUGH_BLOCKS // filters, images * plane >> 13), 1)
        parts = new_tensor((count, filters, 1, *windows.kernel), wide, x.device, False, _NAME)
        _DEPTHWISE_WEIGHT.launch(
            _NAME,
            x.dtype,
            out=parts,
            x=x.contiguous(),
            grad=g.contiguous(),
            geometry=windows.geometry(images, channels, filters, groups),
            parts=count,
        )
    elif _is_pointwise(x, windows, groups) and min(channels, filters) <= plane:
        parts = new_tensor((images, filters, channels, 1, 1), wide, x.device, False, _NAME)
        matmul(g.flatten(2), x.flatten(2).mT, out=parts[..., 0, 0])
    elif _suits_tiles(x, windows, channels, filters, groups):
        x, g = _channels_last(x, groups), _channels_last(g, groups)
        padded = x.shape[4]
        tiles = groups * -(-filters // groups // 128) * -(-taps * padded // 128)
        count = max(min(_ENOUGH_TILES // tiles, images * plane >> 6), 1)
        parts = new_tensor((count, filters, *windows.kernel, padded), wide, x.device, False, _NAME)
        geometry = windows.geometry(images, _chunks(x), filters, groups)
        _TILED_WEIGHT.launch(_NAME, x.dtype, out=parts, x=x, grad=g, geometry=geometry, parts=count)
        parts = parts[..., : channels // groups].permute(0, 1, 4, 2, 3)
    else:
        return None
    return astype(parts.sum(0, dtype=wide), x.dtype, copy=False)
