"""Tensors with a label on each axis, and the views that make them of operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..._core import diagonal_view, fill, new_tensor, permute, window_view
from .binding import Binding, Labels, Side, Sizes
from .syntax import Fixed, Strided, Window

if TYPE_CHECKING:
    from ..._core import Tensor


class Term(NamedTuple):
    tensor: Tensor
    labels: Labels
    repeats: bool = False  # whether it is a view with more elements than memory

    def arranged(self, labels: Labels) -> Tensor:
        """Return a view with these axes, of size 1 where the term lacks them."""
        x, own = self.tensor, self.labels
        if labels == own:
            return x
        x = permute(x, [own.index(label) for label in labels if label in own], "einsum")
        if len(labels) == len(own):
            return x
        return x[tuple(slice(None) if label in own else None for label in labels)]

    def part(self, label: str, piece: slice) -> Term:
        if label not in self.labels:
            return self
        key = (slice(None),) * self.labels.index(label) + (piece,)
        return self._replace(tensor=self.tensor[key])


def margins(side: Side, sizes: dict[str, int]) -> tuple[Sizes, tuple[slice, ...]]:
    """Return the shape that padded windows need, and where the tensor itself lies in it."""
    shape, interior = [], []
    for axis, size in zip(side.axes, side.shape, strict=True):
        before = reach = 0
        if isinstance(axis, Window) and axis.padded:
            span = axis.span(sizes[axis.kernel])
            before, reach = span // 2, max(size - axis.stride, 0) + span
        shape.append(max(before + size, reach))
        interior.append(slice(before, before + size))
    return tuple(shape), tuple(interior)


def filled(like: Tensor, shape: Sizes, value: float, name: str) -> Tensor:
    x = new_tensor(shape, like.dtype, like.device, value == 0, name)
    return fill(x, value, name) if value else x


def padded(x: Tensor, side: Side, sizes: dict[str, int], value: float, name: str) -> Tensor:
    shape, interior = margins(side, sizes)
    if shape == side.shape:
        return x
    whole = filled(x, shape, value, name)
    whole[interior] = x
    return whole


def viewed(x: Tensor, side: Side, sizes: dict[str, int], name: str) -> Term:
    """Return a view of x, which is already padded, with one axis for each label."""
    key: list[int | slice] = []
    labels, kernels = [], []
    for place, axis in enumerate(side.axes):
        if isinstance(axis, Fixed):
            key.append(axis.position)
            continue
        labels.append(axis.name)
        if isinstance(axis, Window):
            x = window_view(x, place, sizes[axis.kernel], axis.stride, axis.dilation)
            kernels.append(axis.kernel)
        if isinstance(axis, Strided):
            key.append(slice(axis.offset, None, axis.stride))
        else:
            key.append(slice(sizes[axis.name]))
    x, labels = x[(*key, ...)], labels + kernels
    for label in side.labels:
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            x = diagonal_view(x, 0, first, second, name)
            del labels[second], labels[first]
            labels.append(label)
    return Term(x, tuple(labels), side.overlaps)


def terms_of(operands: Sequence[Tensor], binding: Binding, name: str) -> list[Term]:
    """Return the operands, which are already padded, as terms."""
    return [
        Term(x, side.labels) if side.plain else viewed(x, side, binding.sizes, name)
        for x, side in zip(operands, binding.operands, strict=True)
    ]
