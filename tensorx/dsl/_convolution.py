"""Recognises einsum specs that are 1-D or 2-D convolutions, so they can run as `conv2d`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorx as tx

from .._ops.einsum.syntax import Axis, Label, RowVariable, Shape, Spec, Window
from ._nodes import Sizes


class _Folding(NamedTuple):
    """A permutation of a tensor's axes, followed by a reshape that merges them."""

    order: Sizes
    shape: Sizes

    def applied(self, x: tx.Tensor) -> tx.Tensor:
        return x.permute(self.order).reshape(self.shape)


class Convolution(NamedTuple):
    image_operand: int
    images: _Folding
    filters: _Folding
    stride: Sizes
    padding: Sizes
    dilation: Sizes
    groups: int
    positions: Sizes
    unfolded: Sizes
    order: Sizes
    bias_shape: Sizes | None  # the result's last axes, if they are its channels

    def run(self, x: tx.Tensor, weight: tx.Tensor, bias: tx.Tensor | None = None) -> tx.Tensor:
        x, weight = self.images.applied(x), self.filters.applied(weight)
        y = tx.nn.conv2d(x, weight, bias, self.stride, self.padding, self.dilation, self.groups)
        if y.shape[2:] != self.positions:  # a window of even span was padded on both sides
            y = y[..., : self.positions[0], : self.positions[1]]
        return y.reshape(self.unfolded).permute(self.order)


def expanded(shape: Shape, variables: Mapping[str, Sizes]) -> list[Axis]:
    """Return the axes, with each row variable expanded to one label per axis."""
    axes: list[Axis] = []
    for item in shape.items():
        if isinstance(item, RowVariable):
            axes += [Label(f"{item.name} {i}", item.at) for i in range(len(variables[item.name]))]
        else:
            axes.append(item)
    return axes


def _names(axes: Sequence[Axis], kinds: type | tuple[type, ...]) -> list[str] | None:
    """Return the axes' names, or None if one is of another kind or a name repeats."""
    names = [str(axis[0]) for axis in axes if isinstance(axis, kinds)]
    return names if len(set(names)) == len(axes) else None


def as_convolution(
    spec: Spec, labels: Mapping[str, int], variables: Mapping[str, Sizes]
) -> Convolution | None:
    operands = [expanded(shape, variables) for shape in spec.operands]
    image_operand = int(not any(isinstance(axis, Window) for axis in operands[0]))
    if len(operands) != 2:
        return None
    windows = [axis for axis in operands[image_operand] if isinstance(axis, Window)]
    image = _names(operands[image_operand], (Label, Window))
    kernel = _names(operands[1 - image_operand], Label)
    result = _names(expanded(spec.result, variables), Label)
    if not (image and kernel and result and 1 <= len(windows) <= 2):
        return None
    sizes = {f"{name} {i}": n for name, row in variables.items() for i, n in enumerate(row)}
    sizes |= labels
    places, taps = [window.name for window in windows], [window.kernel for window in windows]
    batch = [k for k in result if k in image and k not in kernel and k not in places]
    groups = [k for k in result if k in image and k in kernel]
    outputs = [k for k in result if k in kernel and k not in image and k not in taps]
    inputs = [k for k in image if k in kernel and k not in result]
    layouts = (
        (image, [batch, groups + inputs], places),
        (kernel, [groups + outputs, inputs], taps),
        (result, [batch, groups + outputs], places),
    )
    foldings = []
    for own, (first, second), spatial in layouts:
        wanted = first + second + spatial
        if sorted(wanted) != sorted(own) or not all(sizes[k] for k in own) or set(taps) & {*image}:
            return None
        merged = [math.prod(sizes[k] for k in group) for group in (first, second)]
        foldings.append((tuple(map(own.index, wanted)), merged))
    has_channels = inputs + groups and outputs + groups
    if not has_channels or all(sizes[k] == 1 for k in taps):
        return None  # a plain product of views is faster here

    def pair(values: Sequence[int], neutral: int = 1) -> Sizes:
        return (neutral, *values)[-2:]

    spans = [window.span(sizes[window.kernel]) for window in windows]
    lengths = [
        sizes[w.name] * w.stride + (0 if w.padded else span - w.stride)
        for w, span in zip(windows, spans, strict=True)
    ]
    unfolded, channels = batch + groups + outputs + places, groups + outputs
    return Convolution(
        image_operand,
        _Folding(foldings[0][0], (*foldings[0][1], *pair(lengths))),
        _Folding(foldings[1][0], (*foldings[1][1], *pair([sizes[k] for k in taps]))),
        pair([window.stride for window in windows]),
        pair([w.padded * (span // 2) for w, span in zip(windows, spans, strict=True)], 0),
        pair([window.dilation for window in windows]),
        math.prod(sizes[k] for k in groups),
        pair([sizes[k] for k in places]),
        tuple(sizes[k] for k in unfolded),
        tuple(map(unfolded.index, result)),
        tuple(sizes[k] for k in channels) if result[-len(channels) :] == channels else None,
    )
