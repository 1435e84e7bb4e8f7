"""What must differ when `checkpoint` runs a function again: draws repeat, and updates do not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Tape: TypeAlias = list[tuple[int, ...]]  # the places in the default stream that a run drew from

# For each function that is running, from the outermost: its tape, or an iterator over that.
_running: ContextVar[tuple[Tape | Iterator[tuple[int, ...]], ...]] = ContextVar(
    "tensorx_replay", default=()
)


@contextmanager
def playing(tape: Tape, again: bool) -> Iterator[None]:
    token = _running.set((iter(tape),) if again else (*_running.get(), tape))
    try:
        yield
    finally:
        _running.reset(token)


@contextmanager
def not_playing() -> Iterator[None]:
    """For a trace of `jit`, whose replays meet the tapes instead."""
    token = _running.set(())
    try:
        yield
    finally:
        _running.reset(token)


def is_replaying() -> bool:
    running = _running.get()
    return bool(running) and not isinstance(running[0], list)


def drawn(take: Callable[[int], tuple[int, ...]], words: int) -> tuple[int, ...]:
    """Return `take(words)`, or in a replay what that gave the first time."""
    running = _running.get()
    place = None if not running or isinstance(running[0], list) else next(running[0], None)
    place = place or take(words)
    for tape in running:
        if isinstance(tape, list):
            tape.append(place)
    return place
