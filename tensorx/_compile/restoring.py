"""Putting the values that guards found back where they were found."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .native import MISSING, Guard, first_failure


def _set(container: Any, guard: Guard, value: Any) -> None:
    if guard.source == "key" and value is MISSING:
        container.pop(guard.key, None)
    elif guard.source == "key":
        container[guard.key] = value
    elif value is not MISSING:
        object.__setattr__(container, guard.key, value)


def _refill(mapping: dict[Any, Any], items: dict[Any, Any]) -> None:
    mapping.clear()
    mapping.update(items)


def restore(
    guards: list[Guard], values: list[Any], skipped: Container[int] = ()
) -> list[Callable[[], None]]:
    """Return the steps that undo it again, the last first."""
    undo: list[Callable[[], None]] = []
    items: dict[int, list[Any]] = {}
    for number, (guard, value) in enumerate(zip(guards, values, strict=False)):
        container = values[guard.parent]
        if guard.check == "keys" and tuple(dict.keys(value)) != guard.expected:
            undo.append(partial(_refill, value, dict(value)))
            _refill(value, {key: value.get(key) for key in guard.expected})
        if guard.source == "item":
            items.setdefault(guard.parent, []).append(value)
        elif guard.source in ("key", "attribute") and guard.key != "__dict__":
            now = guard.current(container)
            if now is not value and number not in skipped:
                _set(container, guard, value)
                undo.append(partial(_set, container, guard, now))
    for number, (guard, sequence) in enumerate(zip(guards, values, strict=False)):
        if guard.check == "length" and isinstance(sequence, list):
            old = items.get(number, [])
            if list(map(id, sequence)) != list(map(id, old)):
                undo.append(partial(sequence.__setitem__, slice(None), sequence.copy()))
                sequence[:] = old
    return undo


@contextmanager
def as_found(guards: list[Guard], values: list[Any]) -> Iterator[None]:
    """Let a function run again for its gradient, although its variables have been rebound since."""
    undo = restore(guards, values)
    try:
        if first_failure(guards, values[:3] + [None] * (len(guards) - 3), False) >= 0:
            raise RuntimeError(
                "backward: an array, a set or a class attribute that a compiled function read has "
                "changed since; change it after backward"
            )
        yield
    finally:
        for step in reversed(undo):
            step()
