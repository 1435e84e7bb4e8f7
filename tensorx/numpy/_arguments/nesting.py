"""Arguments and results that hold arrays in lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..._core import Tensor

NUMBERS = frozenset((float, int, bool, complex))


def tensors_in(value: object) -> Iterator[Tensor]:
    """Yield the tensors that delegation would lend, which are not those in a dict."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple) and not NUMBERS.issuperset(map(type, value)):
        for item in value:
            yield from tensors_in(item)


def first_tensor(value: object) -> Tensor | None:
    return next(tensors_in(value), None)


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: map_leaves(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [map_leaves(each, change) for each in value]
        return items if isinstance(value, list) else getattr(value, "_make", tuple)(items)
    return change(value)
