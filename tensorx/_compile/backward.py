"""The gradient of a jitted function's result, which a second compiled function recomputes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from .._core import (
    Primitive,
    Tensor,
    as_ndarray,
    differentiate,
    is_numpy_array,
    is_recording,
    memory_id,
    watched,
)
from .._runtime import tree
from .._runtime.decorator import Mode, current_defaults
from .._runtime.recording import Recording
from .._runtime.replay import Tape, playing
from .native import Entry, Guard
from .restoring import as_found


def pull_back(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    seeds: dict[int, Tensor],
    points: list[Tensor],
) -> list[Tensor | None]:
    """`seeds` are the gradients of some leaves of the function's result."""
    records = is_recording()
    with Recording(True):
        leaves = tree.leaves(function(*arguments, **options))
    results = [leaves[position] for position in seeds]
    given = list(seeds.values())
    # The pass that asked for these gradients calls the hooks of the points.
    return differentiate(results, given, points, not records, records, runs_hooks=False)[0]


class _Call(NamedTuple):
    pull_back: Callable[..., list[Tensor | None]]
    guards: list[Guard]
    values: list[Any]
    tensors: list[Tensor]
    tracked: list[int]
    tape: Tape
    mode: Mode


def _as_read(call: _Call, x: Tensor, kept: Tensor, needed: bool) -> Any:
    """Return x; or for an ndarray that is only an argument, any copy that was saved of it."""
    if memory_id(x) == memory_id(kept):
        return x
    # NumPy code may have overwritten it, and so may another library.
    uses = [sum(each is x for each in xs) for xs in (call.values, tree.leaves(call.values[1:3]))]
    if is_numpy_array(x) and uses[0] == uses[1]:
        return as_ndarray(watched(kept, is_recording(), "jit") if needed else kept)
    if ((x != kept) & (kept == kept)).any():
        raise RuntimeError("backward: an array that a jitted function read has changed since")
    return x


def _gradients(
    g: list[Tensor | None], call: _Call, saved: list[Tensor], needs: list[bool]
) -> list[Tensor | None]:
    seeds = {i: seed for i, seed in zip(call.tracked, g, strict=True) if seed is not None}
    compute: Callable[..., list[Tensor | None]] = pull_back if is_recording() else call.pull_back
    with as_found(call.guards, call.values), call.mode, playing(call.tape, True):
        read = list(map(partial(_as_read, call), call.tensors, saved, needs))
        points = [x for x, needed in zip(read, needs, strict=True) if needed]
        function, *given = call.values[:3]
        if replaced := {id(x): y for x, y in zip(call.tensors, read, strict=True) if y is not x}:
            given = tree.substitute(lambda x: replaced.get(id(x), x), given)
        found = iter(compute(function, *given, seeds, points))
    return [next(found) if needed else None for needed in needs]


def _refuse(_: list[Tensor | None]) -> list[Tensor | None]:
    raise RuntimeError(
        "backward: the tensor comes from a jitted function that calls backward or steps an "
        "optimizer; differentiate it inside that function, or use tensorx.fuse"
    )


_STEPPED = Primitive("a jitted step", (), vjp=_refuse)
_JITTED = Primitive("a jitted function", ("call", "saved"), vjp=_gradients)


@dataclass
class Differentiable:
    """Runs an entry whose results have a history."""

    pull_back: Callable[..., list[Tensor | None]]
    inputs: list[int]  # the numbers of the tensors that the results depend on
    tracked: list[int]  # leaves of the result
    has_stepped: bool  # so that it cannot run again

    def __call__(self, entry: Entry, values: list[Any], replay: Callable[[], None]) -> None:
        tensors = [values[number] for number in self.inputs]
        with playing(tape := Tape(), False):
            replay()
        numbers = {entry.leaves[position]: position for position in self.tracked}
        mode = Mode(current_defaults())
        found = values[: len(entry.guards)]
        call = _Call(self.pull_back, entry.guards, found, tensors, [*numbers.values()], tape, mode)
        rule, saved = (_STEPPED, ()) if self.has_stepped else (_JITTED, (call, tensors))
        results = rule.record([values[number] for number in numbers], saved, tensors)
        for number, result in zip(numbers, results, strict=True):
            values[number] = result
