"""Putting the values that guards found back where they were found.

Other threads may be writing to the same lists and dicts, so none is ever emptied and refilled.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy._core.umath import _extobj_contextvar

from .._core import Tensor
from .._runtime import tree
from .._runtime.symbol import Symbol
from ..random._generator import Generator, is_symbolic
from .native import MISSING, Guard, first_failure

Undo = Callable[[], None]

_errstate: list[Any] = [MISSING, None]  # NumPy's latest state, and what `strict_errors` made of it


def strict_errors(_: object = None) -> Any:
    """Return the `errstate`, if it asks for more than the warnings that a replay leaves out."""
    state, (known, found) = _extobj_contextvar.get(None), _errstate
    if state is not known:
        modes = np.geterr()
        found = None if {"ignore", "warn"}.issuperset(modes.values()) else (modes, np.geterrcall())
        _errstate[:] = state, found
    return found


def _is_from_trace(value: Any) -> bool:
    """Whether it holds something that only the function of a finished trace can have made."""
    return any(
        type(leaf) is Symbol
        or (isinstance(leaf, Tensor) and leaf._closed)
        or (isinstance(leaf, Generator) and is_symbolic(leaf))
        for leaf in tree.leaves(value)
    )


def _replace(container: Any, guard: Guard, old: Any, new: Any) -> None:
    if guard.current(container) is not old:
        return
    if guard.source == "key" and new is MISSING:
        container.pop(guard.key, None)
    elif guard.source == "key":
        container[guard.key] = new
    elif new is not MISSING:
        object.__setattr__(container, guard.key, new)


def _set_keys(mapping: dict[Any, Any], keys: dict[Any, Any], dropped: list[Any]) -> Undo:
    """Give it these keys in this order. Their values are for those that it lacks."""
    before = dict(mapping)
    for key in dropped:
        mapping.pop(key, None)
    for key, value in keys.items():
        mapping[key] = mapping.pop(key, value)

    def undo() -> None:
        _set_keys(mapping, before, [key for key in keys if key not in before])

    return undo


def _remove_traced(sequence: list[Any], old: list[Any]) -> None:
    is_same_length = len(sequence) == len(old)
    for position, item in reversed(list(enumerate(sequence))):
        if _is_from_trace(item):
            sequence[position : position + 1] = [old[position]] if is_same_length else []


def restore(
    guards: list[Guard],
    values: list[Any],
    skipped: Container[int] = (),
    shared: Container[int] = (),
    assigned: Container[str] = (),
) -> list[Undo]:
    """Return the steps that undo it again, the last first.

    A list or dict whose id is in `shared` may have been changed by another thread. It loses only
    what came from a trace, and the changes to variables that the traced code has `assigned`.
    """
    undo: list[Undo] = []
    items: dict[int, list[Any]] = {}

    def is_ours(parent: int, key: Any, now: Any) -> bool:
        has_variables = guards[parent].source == "fixed" or guards[parent].key == "__dict__"
        is_assigned = has_variables and key in assigned
        return id(values[parent]) not in shared or is_assigned or _is_from_trace(now)

    for number, (guard, value) in enumerate(zip(guards, values, strict=False)):
        container = values[guard.parent]
        if guard.check == "keys" and tuple(dict.keys(value)) != guard.expected:
            keys = dict.fromkeys(guard.expected)
            added = [k for k, x in dict(value).items() if k not in keys and is_ours(number, k, x)]
            undo.append(_set_keys(value, {} if id(value) in shared else keys, added))
        if guard.source == "item":
            items.setdefault(guard.parent, []).append(value)
        elif guard.source in ("key", "attribute") and guard.key != "__dict__":
            now = guard.current(container)
            if now is not value and number not in skipped and is_ours(guard.parent, guard.key, now):
                _replace(container, guard, now, value)
                undo.append(partial(_replace, container, guard, value, now))
    for number, (guard, sequence) in enumerate(zip(guards, values, strict=False)):
        if guard.check == "length" and isinstance(sequence, list):
            old, now = items.get(number, []), sequence.copy()
            if list(map(id, now)) == list(map(id, old)):
                continue
            if id(sequence) in shared:
                _remove_traced(sequence, old)
            else:
                sequence[: len(now)] = old
                undo.append(partial(sequence.__setitem__, slice(len(old)), now))
    return undo


@contextmanager
def as_found(guards: list[Guard], values: list[Any]) -> Iterator[None]:
    """Let a function run again for its gradient, although its variables have been rebound since."""
    undo = restore(guards, values)
    unchecked = Guard("fixed", 0, None, "any", None)  # the errstate changes no value
    guards = [unchecked if guard.key is strict_errors else guard for guard in guards]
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
