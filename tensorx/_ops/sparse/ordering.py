"""Sorting entries by their indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core import new_tensor, sort_along
from ..comparison import not_equal

if TYPE_CHECKING:
    from ..._core import Tensor

INDEX_LIMIT = 2**63 - 1


def packed_keys(indices: Sequence[Tensor], sizes: Sequence[int]) -> list[Tensor]:
    """Return as few vectors as compare like these int64 ones, the most significant first."""
    keys, span = [indices[0]], sizes[0]
    for index, size in zip(indices[1:], sizes[1:], strict=True):
        if span * size > INDEX_LIMIT:
            keys, span = [*keys, index], size
        else:
            keys[-1], span = index.add(keys[-1], alpha=size), span * size
    return keys


def sorted_runs(keys: list[Tensor], operation: str) -> tuple[Tensor | None, Tensor]:
    """Return the stable order by these keys, or None if they are in it, and where runs begin."""
    order = None
    if len(keys) > 1 or (keys[0][1:] < keys[0][:-1]).any():
        for key in reversed(keys):
            key = key if order is None else key.take(order)
            leading, step = sort_along(key, 0, -1, False, True, True, operation)
            order = step if order is None else order.take(step)
        keys = [leading, *(key[order] for key in keys[1:])]
    begins = new_tensor(keys[0].shape, "bool", keys[0].device, False, operation)
    begins[:1] = True
    not_equal(keys[0][1:], keys[0][:-1], out=begins[1:])
    for key in keys[1:]:
        begins[1:] |= key[1:] != key[:-1]
    return order, begins
