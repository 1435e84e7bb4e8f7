"""What loops and branches share: recording a body, and running it again for its gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._core import (
    LEVELS,
    Level,
    Tensor,
    batched,
    boundary,
    current_levels,
    current_trace,
    detached,
    differentiate,
    fill,
    given_names,
    is_recording,
    mark,
    memory_id,
    new_tensor,
    set_names,
    stripped,
    tracks,
    watched,
)
from .._runtime.decorator import Mode, current_defaults
from .._runtime.recording import Recording
from .inputs import Inputs
from .restoring import as_found

Flat = Callable[[list[Tensor]], list[Tensor]]
Levels = tuple[Level, ...]


def joined(*levels: Levels) -> Levels:
    return tuple(sorted({level for each in levels for level in each}, key=lambda each: each.order))


def blank(shape: tuple[int, ...], like: Tensor, levels: Levels) -> Tensor:
    """Return a new tensor that has room for each example."""
    sizes = (*(level.size for level in levels), *shape)
    return functools.reduce(
        batched, levels, new_tensor(sizes, like.dtype, like.device, False, "jit")
    )


def assign(target: Tensor, value: Tensor) -> Tensor:
    return fill(target, stripped(detached(value)), "jit")


def holding(value: Tensor, levels: Levels) -> Tensor:
    """Return a copy without history, which batched values can be written to."""
    copy = assign(blank(value.shape, value, levels), value)
    return set_names(copy, value.names, "jit") if given_names(value) else copy


def as_value(x: Tensor) -> Tensor:
    """A 0-d tensor becomes a scalar, so that `x += 1` binds the name to a new one."""
    return x if x.ndim else x[()]


def check_unchanged(read: tuple[Tensor, ...], saved: list[Tensor], name: str) -> None:
    """A write to an ndarray leaves a copy in what was saved, but a body would read the original."""
    if list(map(memory_id, read)) != list(map(memory_id, saved)):
        raise RuntimeError(
            f"backward: an array that a function of {name} read was then changed in place; "
            "change a copy(), or pass it as an operand"
        )


class Body:
    """A function of a flat list of tensors, with the state that the user's `source` reaches."""

    def __init__(self, function: Flat, source: object) -> None:
        self.function, self.inputs = function, Inputs(source)
        self.mode = Mode({**current_defaults(), LEVELS: current_levels()})

    def again(self, given: list[Tensor]) -> list[Tensor]:
        with as_found(self.inputs.guards, self.inputs.values), self.mode:
            return self.function(given)

    def pull_back(
        self, given: list[Tensor], seeds: Sequence[Tensor | None], captured: list[object]
    ) -> list[Tensor | None]:
        """Return the gradients of the given tensors, and then of the captured nodes."""
        records = is_recording()
        floats = {
            i: watched(x, records, "jit") for i, x in enumerate(given) if x.dtype.kind in "fc"
        }
        with Recording(True):
            results = self.again(
                [floats[i].copy() if i in floats else x.copy() for i, x in enumerate(given)]
            )
            pairs = [(y, seed) for y, seed in zip(results, seeds, strict=True) if seed is not None]
            pairs = [(y, seed) for y, seed in pairs if tracks(y)]
        points = [*floats.values(), *captured]
        starts, gradients = [y for y, _ in pairs], [g for _, g in pairs]
        found = differentiate(starts, gradients, points, False, records)[0]
        by_place = dict(zip(floats, found, strict=False))
        return [*map(by_place.get, range(len(given))), *found[len(floats) :]]


class Recorded(NamedTuple):
    results: list[Tensor]
    captured: list[object]  # the graph's nodes for the outer tensors with gradients that it used
    read: list[Tensor]  # the outer tensors that it read, as far as they can be found
    written: set[int]  # outer buffers
    effect: str | None  # what it did that a replay of the body could not repeat


class Region:
    """The body of a loop or a branch, while it is recorded. Unless it is closed, it is dropped."""

    def __init__(self, body: Body) -> None:
        self.body, self.trace, self.is_open = body, current_trace(), True

    def __enter__(self) -> Region:
        self.start, self.effects = self.trace.begin_loop(), len(self.trace.host.effects)
        return self

    def __exit__(self, *_error: object) -> None:
        if self.is_open:
            self.trace.undo_loop(self.start)
            self.trace.host.undo_effects(self.effects)

    def close(self, count: int, flag: Tensor | None = None) -> None:
        self.trace.end_loop(count, flag)
        self.is_open = False

    def run(self, given: list[Tensor]) -> Recorded:
        inputs, since = self.body.inputs, mark()
        if inputs.iterators:  # whose position can be neither read nor put back
            return Recorded(
                [], [], [], set(), f"uses the iterator {inputs.describe(inputs.iterators[0])}"
            )
        counts = [(each, each.lr, dict(each._steps)) for each in inputs.optimizers.values()]
        results = self.body.function(given)
        effect = None
        if len(self.trace.host.effects) > self.effects:
            effect = "draws from the default random stream"
        for optimizer, lr, steps in counts:
            if optimizer.lr is not lr or list(map(id, optimizer._steps.values())) != list(
                map(id, steps.values())
            ):
                effect, optimizer.lr, optimizer._steps = "steps an optimizer", lr, steps
        if inputs.changed_tensors():
            effect = "changes the gradient or the history of an outer tensor"
            inputs.restore_tensors()
        if (changed := inputs.undo_changes(self.trace.shared)) is not None:
            effect = f"changes {changed}"
            # Unrolling runs the body again, so it must start from the same state.
            if (lasting := inputs.undo_changes(self.trace.shared)) is not None:
                raise RuntimeError(
                    f"jit: a loop or a branch changes {lasting}, and its Python does not run once "
                    "for each step; carry the value, or write a Python loop"
                )
        reads, writes = self.trace.outer_uses(self.start)
        captured = boundary([y for y in results if tracks(y)], [], since)[0]
        tensors = (x for x in inputs.tensors.values() if not x._closed)
        read = [x for x in tensors if self.trace.locate(x).buffer in reads]
        return Recorded(results, captured, read, writes, effect)
