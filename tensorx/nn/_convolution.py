"""Convolution. It and its two gradients are bilinear, and each other's gradients."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from .._core import (
    LINEAR,
    Kernel,
    Level,
    Primitive,
    add_overlapping,
    integer_argument,
    new_tensor,
    primitive,
)
from .._ops.batching_rules import batch_into_first_axis, fold_batch, is_batched_at, unfold_batch
from .._ops.dtypes import astype, computing_dtype, promoted
from .._ops.row_kernels import check_vector
from .._runtime.names import product_rules
from .._runtime.op import op
from . import _cuda_convolution as cuda_convolution
from ._windows import GEOMETRY_RECORDS, Size2d, Windows, as_images, pair, place_windows

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_NAME = "conv2d"
_PATCH_BYTES = {"cpu": 1 << 22, "cuda": 1 << 28}  # that are unfolded at a time
_CONVOLUTION = Kernel(
    "convolution", outputs=("out",), inputs=("x", "weight", "bias"), records=GEOMETRY_RECORDS
)


def _wide(x: Tensor) -> Tensor:
    return astype(x, computing_dtype(x.dtype), copy=False)


def _chunks(patches: Tensor) -> Iterator[tuple[slice, slice, slice]]:
    """Split into chunks: several images, or several rows of one image."""
    images, channels, rows = patches.shape[:3]
    row_bytes = channels * math.prod(patches.shape[3:]) * patches.itemsize
    max_rows = max(_PATCH_BYTES[patches.device.type] // max(row_bytes, 1), 1)
    max_images = max(max_rows // rows, 1)
    for image, row in itertools.product(range(0, images, max_images), range(0, rows, max_rows)):
        yield slice(image, image + max_images), slice(None), slice(row, row + max_rows)


def _by_channel(x: Tensor) -> Tensor:
    """Put the axes (batch, row, column) last."""
    return x.permute(1, *range(4, x.ndim), 0, 2, 3)


def _matrices(x: Tensor, groups: int) -> Tensor:
    """For each group, a column for each position."""
    x = _by_channel(x)
    return x.reshape(groups, math.prod(x.shape[:-3]) // groups, math.prod(x.shape[-3:]))


def _filters(weight: Tensor, groups: int) -> Tensor:
    return weight.reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _conv_vjp_input(g: Tensor, weight: Tensor, windows: Windows, groups: int) -> Tensor:
    return _conv_backward_input(g, weight, windows, groups)


def _conv_vjp_weight(
    g: Tensor, x: Tensor, windows: Windows, groups: int, summed: Sequence[Level] = ()
) -> Tensor:
    return _conv_backward_weight(
        fold_batch(g, summed, 0), fold_batch(x, summed, 0), windows, groups
    )


def _conv_jvp_input(t: Tensor, weight: Tensor, windows: Windows, groups: int) -> Tensor:
    return _conv2d(t, weight, None, windows, groups)


def _conv_jvp_weight(t: Tensor, x: Tensor, windows: Windows, groups: int) -> Tensor:
    return _conv2d(x, t, None, windows, groups)


def _conv_batch(primitive: Primitive, level: Level, x: Tensor, weight: Tensor, *others: Any) -> Any:
    """Examples that share the filters are more images, and those that do not are more groups."""
    *bias, windows, groups = others
    if not any(is_batched_at(each, level) for each in (weight, *bias)):
        return batch_into_first_axis(primitive, level, x, weight, *others)
    if not level.size:
        return NotImplemented
    filters = [each if each is None else fold_batch(each, [level], 0) for each in (weight, *bias)]
    out = primitive.unrecorded(fold_batch(x, [level], 1), *filters, windows, level.size * groups)
    return unfold_batch(out, level, 1, out.shape[1] // level.size)


def _batch_weights(
    primitive: Primitive, level: Level, g: Tensor, x: Tensor, windows: Windows, groups: int
) -> Any:
    if not level.size:
        return NotImplemented
    folded = fold_batch(g, [level], 1), fold_batch(x, [level], 1)
    out = primitive.unrecorded(*folded, windows, level.size * groups)
    return unfold_batch(out, level, 0, g.shape[1])


@primitive(
    vjp=[_conv_vjp_input, _conv_vjp_weight, lambda g: g.sum((0, 2, 3))],
    jvp=[_conv_jvp_input, _conv_jvp_weight, lambda t: t[:, None, None]],
    batch=_conv_batch,
    holomorphic=True,
)
def _conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, windows: Windows, groups: int
) -> Tensor:
    if (found := cuda_convolution.convolve(x, weight, bias, windows, groups)) is not None:
        return found
    shape = (len(x), len(weight), *windows.result)
    if weight.size and windows.fits_kernel(_CONVOLUTION, x):
        out = new_tensor(shape, computing_dtype(x.dtype), x.device, False, _NAME)
        _CONVOLUTION.launch(
            _NAME,
            out.dtype,
            out=out,
            x=_wide(x).contiguous(),
            weight=_wide(weight).contiguous(),
            bias=None if bias is None else _wide(bias).contiguous(),
            geometry=windows.geometry(len(x), x.shape[1], len(weight), groups),
        )
        return astype(out, x.dtype, copy=False)
    out = new_tensor(shape, x.dtype, x.device, False, _NAME)
    patches, filters = windows.on(windows.padded(x)), _filters(weight, groups)
    for chunk in _chunks(patches):
        target = _by_channel(out[chunk])
        product = (filters @ _matrices(patches[chunk], groups)).reshape(target.shape)
        if bias is None:
            target.fill_(product)
        else:
            product.add(bias[:, None, None, None], out=target)
    return out


@primitive(
    vjp=[
        _conv_jvp_input,
        lambda given, g, windows, groups: _conv_vjp_weight(g, given, windows, groups),
    ],
    jvp=LINEAR,
    batch=_conv_batch,
    holomorphic=True,
)
def _conv_backward_input(g: Tensor, weight: Tensor, windows: Windows, groups: int) -> Tensor:
    if (found := cuda_convolution.backward_input(g, weight, windows, groups)) is not None:
        return found
    channels = groups * weight.shape[1]
    reach = zip(windows.kernel, windows.dilation, windows.padding, strict=True)
    padding = tuple((taps - 1) * gap - before for taps, gap, before in reach)
    if windows.stride == (1, 1) and min(padding) >= 0:  # then it is a convolution too
        flipped = weight.reshape(groups, len(weight) // groups, *weight.shape[1:]).transpose(1, 2)
        flipped = flipped.flip((3, 4)).reshape(channels, len(weight) // groups, *windows.kernel)
        back = windows._replace(image=windows.result, result=windows.image, padding=padding)
        return _conv2d(g, flipped, None, back, groups)
    filters = _filters(_wide(weight), groups)
    padded = filters.new_zeros((len(g), channels, *windows.padded_size()))
    patches = windows.on(padded)
    for chunk in _chunks(patches):
        target = _by_channel(patches[chunk])
        grad_patches = filters.mT @ _matrices(g[chunk], groups)
        add_overlapping(target, grad_patches.reshape(target.shape), False)
    return astype(windows.interior(padded), g.dtype, copy=False)


@primitive(
    vjp=[
        _conv_jvp_weight,
        lambda given, g, windows, groups: _conv_backward_input(g, given, windows, groups),
    ],
    jvp=LINEAR,
    batch=_batch_weights,
    holomorphic=True,
)
def _conv_backward_weight(g: Tensor, x: Tensor, windows: Windows, groups: int) -> Tensor:
    if (found := cuda_convolution.backward_weight(g, x, windows, groups)) is not None:
        return found
    patches = windows.on(windows.padded(_wide(x)))
    total = patches.new_zeros((g.shape[1], x.shape[1] // groups, *windows.kernel))
    for chunk in _chunks(patches):
        _filters(total, groups).add_(
            _matrices(g[chunk], groups) @ _matrices(patches[chunk], groups).mT
        )
    return astype(total, g.dtype, copy=False)


@op(product_rules.convolution, module="nn")
def conv2d(
    x: Operand,
    /,
    weight: Operand,
    bias: Operand | None = None,
    stride: Size2d = 1,
    padding: Size2d | Literal["valid", "same"] = 0,
    dilation: Size2d = 1,
    groups: int = 1,
) -> Tensor:
    """Return the cross-correlation of images ([batch,] channel, row, column) with filters.

    The weight has the axes (output channel, channel within its group, row, column).
    """
    given, filters, biases = promoted(_NAME, x, weight, bias, required=2)
    images, groups = as_images(given, _NAME), integer_argument(groups, "groups", _NAME)
    if given.dtype.kind == "b":
        raise TypeError(f"{_NAME}: not defined for bool")
    if filters.ndim != 4 or groups < 1 or len(filters) % groups or 0 in filters.shape[2:]:
        raise ValueError(f"{_NAME}: the shape {filters.shape} is not filters in {groups} groups")
    if images.shape[1] != groups * filters.shape[1]:
        raise ValueError(
            f"{_NAME}: filters of the shape {filters.shape} in {groups} groups take "
            f"{groups * filters.shape[1]} channels, not the shape {given.shape}"
        )
    check_vector(_NAME, "bias", biases, len(filters), filters)
    kernel, steps = filters.shape[2:], pair(stride, "stride", 1, _NAME)
    dilations = pair(dilation, "dilation", 1, _NAME)
    if not isinstance(padding, str):
        before = after = pair(padding, "padding", 0, _NAME)
    elif padding == "valid" or (padding == "same" and steps == (1, 1)):
        spans = [
            (taps - 1) * gap * (padding == "same")
            for taps, gap in zip(kernel, dilations, strict=True)
        ]
        before, after = tuple(n // 2 for n in spans), tuple(n - n // 2 for n in spans)
    else:
        raise ValueError(f"{_NAME}: padding by name is 'valid', or 'same' with a stride of 1")
    windows = place_windows(_NAME, images.shape[2:], kernel, steps, (before, after), dilations)
    out = _conv2d(images, filters, biases, windows, groups)
    return out if given.ndim == 4 else out[0]
