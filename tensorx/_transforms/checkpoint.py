"""Gradient checkpointing: running a function again in the backward pass, to save memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar

from .._core import (
    DEVICE,
    DTYPE,
    RECORDING,
    Rule,
    TensorBase,
    boundary,
    default_device,
    default_float,
    detached,
    differentiate,
    is_recording,
    lasting,
    mark,
    stripped,
    tracks,
    watched,
)
from .._runtime import tree
from .._runtime.decorator import Mode
from .._runtime.replay import Tape, playing

if TYPE_CHECKING:
    from .._tensor import Tensor

_P = ParamSpec("_P")
_R = TypeVar("_R")
_NAME = "checkpoint"


class _Run(NamedTuple):
    points: list[Tensor]  # the arguments that require a gradient
    captured: list[object]  # the graph's nodes for other such tensors that the function used
    values: list[Any]  # the result's leaves
    structure: tree.Structure
    recorded: list[int]  # those of the values that the function computed with a gradient

    def checksums(self) -> list[Tensor]:
        sums = []
        for i in self.recorded:
            x = detached(stripped(self.values[i]))
            for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
                sums.append(lasting(part.view(f"uint{8 * part.itemsize}").sum()))
        return sums


class _Replay:
    """A function with the defaults and the random draws of its first run."""

    def __init__(
        self, f: Callable[..., Any], structure: tree.Structure, tracked: list[int]
    ) -> None:
        self.f, self.structure, self.tracked, self.tape = f, structure, tracked, Tape()
        self.mode = Mode({DTYPE: default_float(), DEVICE: default_device(), RECORDING: True})

    def run(self, given: list[Any], again: bool) -> _Run:
        since, connected = mark(), is_recording()
        with self.mode:
            points = {i: watched(given[i], connected, _NAME) for i in self.tracked}
            views = [points[i][...] if i in points else x for i, x in enumerate(given)]
            arguments, options = tree.unflatten(self.structure, views)
            with playing(self.tape, again):
                values, structure = tree.flatten(self.f(*arguments, **options))
        places = [i for i, x in enumerate(values) if isinstance(x, TensorBase) and x.requires_grad]
        captured, inside = boundary([values[i] for i in places], [*points.values()], since)
        recorded = [i for i, is_inside in zip(places, inside, strict=True) if is_inside]
        return _Run([*points.values()], captured, values, structure, recorded)


def _gradients(
    g: list[Tensor | None], replay: _Replay, given: list[Any], first: tuple[Any, Any]
) -> list[Tensor | None]:
    run, (captured, checksums) = replay.run(given, True), first
    again = run.checksums()
    same = set(run.captured) <= set(captured) and len(again) == len(checksums)
    if not same or any(a != b for a, b in zip(again, checksums, strict=True)):
        raise RuntimeError(
            f"{_NAME}: the function gave another result when backward ran it again, because a "
            "tensor or a variable that it uses has changed; pass those as arguments"
        )
    used = [
        (run.values[i], seed) for i, seed in zip(run.recorded, g, strict=True) if seed is not None
    ]
    results, seeds = [x for x, _ in used], [seed for _, seed in used]
    return differentiate(
        results, seeds, [*run.points, *captured], not is_recording(), is_recording()
    )[0]


_RULE = Rule(_NAME, ("replay", "given", "first"), _gradients)


def checkpoint(f: Callable[_P, _R]) -> Callable[_P, _R]:
    """Return `f` as a function that keeps only its arguments, and runs again during `backward`.

    Arguments and results may be trees. Tensors that `f` closes over get their gradients, and draws
    such as dropout's repeat. For example, `for block in blocks: x = tx.checkpoint(block)(x)`.
    """
    if not callable(f):
        raise TypeError(f"{_NAME}: expected a function, not {type(f).__name__}")

    def checkpointed(*arguments: _P.args, **options: _P.kwargs) -> Any:
        if not is_recording():
            return f(*arguments, **options)
        given, structure = tree.flatten((arguments, options))
        replay = _Replay(f, structure, [i for i, x in enumerate(given) if tracks(x)])
        run = replay.run(given, False)
        inputs = [*(given[i] for i in replay.tracked), *run.captured]
        results = [detached(run.values[i]) for i in run.recorded]
        if results:
            results = _RULE.record(
                results, (replay, given, (run.captured, run.checksums())), inputs
            )
        for i, result in zip(run.recorded, results, strict=True):
            run.values[i] = result
        return tree.unflatten(run.structure, run.values)

    return functools.wraps(f, updated=())(checkpointed)
