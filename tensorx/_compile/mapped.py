"""A jitted function under `vmap`, as a jitted `vmap` of the function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._core import (
    LEVELS,
    Level,
    Tensor,
    batched,
    batched_argument,
    current_levels,
    is_scalar_tensor,
    unbatched,
)
from .._ops.batching_rules import is_batched_at
from .._runtime import tree
from .._runtime.decorator import Mode
from .._transforms.ndarrays import like


class Unmappable(Exception):
    """The function uses a batched tensor that is no argument, or its result has a history."""


Flags = tuple[bool | None, ...]  # whether each leaf is a scalar, or None if it is not batched


def _unbatched(values: Any, level: Level) -> tuple[Any, Flags]:
    leaves, structure = tree.flatten(values)
    flags = tuple([is_scalar_tensor(x) if is_batched_at(x, level) else None for x in leaves])
    pairs = zip(leaves, flags, strict=True)
    found = [x if flag is None else like(unbatched(x, level), x) for x, flag in pairs]
    return tree.unflatten(structure, found), flags


def _batched(
    batch: Callable[[Tensor, Level], Tensor], values: Any, flags: Flags, level: Level
) -> Any:
    leaves, structure = tree.flatten(values)
    for i, flag in enumerate(flags):
        if flag is not None:
            example = batch(leaves[i], level)
            leaves[i] = like(example[()] if flag else example, leaves[i])
    return tree.unflatten(structure, leaves)


def map_function(
    f: Callable[..., Any], flags: Flags, size: int, shares_effects: bool, given: Any
) -> tuple[Any, Flags]:
    """Return the result, and which of its leaves have the examples along a first axis."""
    with Level(size, shares_effects) as level:
        arguments, options = _batched(batched_argument, given, flags, level)
        return _unbatched(f(*arguments, **options), level)


def call_mapped(
    compiled: Callable[..., Any],
    f: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """`compiled` is a jitted `map_function`, which is called outside the innermost level."""
    *outer, level = current_levels()
    given, flags = _unbatched((arguments, options), level)
    with Mode({LEVELS: tuple(outer)}):
        result, found = compiled(f, flags, level.size, level.shares_effects, given)
    return _batched(batched, result, found, level)
