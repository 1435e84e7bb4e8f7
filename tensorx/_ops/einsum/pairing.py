"""Sees the contraction of two tensors as a stack of matrix products."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

from ..._core import RANK_LIMIT, permute
from .binding import Labels, Sizes

if TYPE_CHECKING:
    from ..._core import Tensor


class Folding(NamedTuple):
    """Between a tensor and its stack of matrices. A step that changes nothing is None."""

    order: Sizes | None
    inverse: Sizes | None
    split: Sizes | None
    merged: Sizes | None

    def fold(self, x: Tensor) -> Tensor:
        x = x if self.order is None else permute(x, self.order, "einsum")
        return x if self.merged is None else x.reshape(self.merged)

    def unfold(self, x: Tensor) -> Tensor:
        x = x if self.split is None else x.reshape(self.split)
        return x if self.inverse is None else permute(x, self.inverse, "einsum")


class Pairing(NamedTuple):
    """Each label belongs to at least two of the left, the right and the result."""

    labels: tuple[Labels, Labels, Labels]
    shapes: tuple[Sizes, Sizes, Sizes]
    left: Folding
    right: Folding
    result: Folding
    summed: Labels
    rows: int
    columns: int


def _folding(labels: Labels, groups: list[Labels], sizes: dict[str, int]) -> Folding:
    wanted = tuple(label for group in groups for label in group)
    split = tuple(sizes[label] for label in wanted)
    merged = tuple(math.prod(sizes[label] for label in group) for group in groups)
    moves = (tuple(map(labels.index, wanted)), tuple(map(wanted.index, labels)))
    return Folding(
        *((None, None) if wanted == labels else moves),
        *((None, None) if split == merged else (split, merged)),
    )


@functools.lru_cache(1024)
def pair_up(
    left: Labels, right: Labels, result: Labels, left_shape: Sizes, right_shape: Sizes, flat: bool
) -> Pairing:
    """With `flat` the stack has one axis. Groups keep their operand's order, to spare a copy."""
    sizes = dict(zip(left + right, left_shape + right_shape, strict=True))
    larger = left if math.prod(left_shape) >= math.prod(right_shape) else right
    shared = tuple(label for label in result if label in left and label in right)
    summed = tuple(label for label in larger if label not in result)
    rows = tuple(label for label in left if label not in right)
    columns = tuple(label for label in right if label not in left)
    stack: list[Labels] = (
        [shared] if flat or len(shared) > RANK_LIMIT - 2 else [(label,) for label in shared]
    )
    return Pairing(
        (left, right, result),
        (left_shape, right_shape, tuple(sizes[label] for label in result)),
        _folding(left, [*stack, rows, summed], sizes),
        _folding(right, [*stack, summed, columns], sizes),
        _folding(result, [*stack, rows, columns], sizes),
        summed,
        math.prod(sizes[label] for label in rows),
        math.prod(sizes[label] for label in columns),
    )
