"""The batching rules that families of primitives share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import Level, Primitive, Tensor, batch_levels, unbatched
from .._runtime import tree


def fold_batch(x: Tensor, levels: Sequence[Level], axis: int) -> Tensor:
    """Merge the batch axes of these vmap levels into an axis of x."""
    axis %= x.ndim
    for level in levels:
        before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        moved = unbatched(x, level).permute(*range(1, axis + 1), 0, *range(axis + 1, x.ndim + 1))
        x = moved.reshape(*before, level.size * length, *after)
    return x


def unfold_batch(x: Tensor, level: Level, axis: int, length: int) -> Tensor:
    """Undo `fold_batch`: split an axis into examples of `length`, along a new first axis."""
    axis %= x.ndim
    cut = x.reshape(*x.shape[:axis], level.size, length, *x.shape[axis + 1 :])
    return cut.permute(axis, *range(axis), *range(axis + 1, cut.ndim))


def is_batched_at(value: object, level: Level) -> bool:
    return level in batch_levels(value)


def batch_as_leading_axis(primitive: Primitive, level: Level, *arguments: Any) -> Any:
    """The batching rule of a primitive that takes any leading axes."""
    return primitive.unrecorded(
        *(unbatched(x, level) if isinstance(x, Tensor) else x for x in arguments)
    )


def batch_into_first_axis(primitive: Primitive, level: Level, x: Tensor, *others: Any) -> Any:
    """The batching rule of a primitive whose first input already has a batch axis, axis 0."""
    found = primitive.unrecorded(fold_batch(x, [level], 0), *others)
    return tree.map(lambda y: unfold_batch(y, level, 0, len(x)), found)
