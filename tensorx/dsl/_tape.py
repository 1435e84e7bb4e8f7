"""A straight-line program over numbered slots, with constant folding and dead code removal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

Slot = int


class _Step(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Slot, ...]
    result: Slot
    last_uses: tuple[Slot, ...] = ()


def _live_steps(steps: list[_Step], wanted: set[Slot]) -> list[_Step]:
    """Return the steps that the `wanted` slots depend on, and add their inputs to `wanted`."""
    kept = []
    for function, arguments, result, _ in reversed(steps):
        if result in wanted:
            last_uses = tuple({slot for slot in arguments if slot not in wanted})
            wanted.update(arguments)
            kept.append(_Step(function, arguments, result, last_uses))
    return kept[::-1]


def _run(steps: Iterable[_Step], values: list[Any]) -> None:
    for function, arguments, result, last_uses in steps:
        values[result] = function(*[values[slot] for slot in arguments])
        for slot in last_uses:
            values[slot] = None


class Routine(NamedTuple):
    steps: list[_Step]
    constants: list[Any]
    result: Slot

    def run(self, inputs: Mapping[Slot, object]) -> Any:
        values = self.constants.copy()
        for slot, value in inputs.items():
            values[slot] = value
        _run(self.steps, values)
        return values[self.result]


class Tape:
    def __init__(self) -> None:
        self._values: list[Any] = []
        self._varying: set[Slot] = set()
        self._once: list[_Step] = []
        self._each_run: list[_Step] = []

    def constant(self, value: object) -> Slot:
        self._values.append(value)
        return len(self._values) - 1

    def variable(self, value: object = None) -> Slot:
        """Return a slot for an input, or for a tensor that may change or have a gradient."""
        self._varying.add(slot := self.constant(value))
        return slot

    def call(self, function: Callable[..., Any], *arguments: Slot, each_run: bool = False) -> Slot:
        varies = each_run or not self._varying.isdisjoint(arguments)
        result = self.variable() if varies else self.constant(None)
        (self._each_run if varies else self._once).append(_Step(function, arguments, result))
        return result

    def varies(self, slot: Slot) -> bool:
        return slot in self._varying

    def finish(self, result: Slot) -> Routine:
        wanted = {result}
        steps = _live_steps(self._each_run, wanted)
        _run(_live_steps(self._once, wanted.copy()), self._values)
        kept = [value if slot in wanted else None for slot, value in enumerate(self._values)]
        return Routine(steps, kept, result)
