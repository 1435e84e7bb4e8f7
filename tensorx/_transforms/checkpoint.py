"""Gradient checkpointing: running a function again in the backward pass, to save memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar

from .._core import (
    LEVELS,
    RECORDING,
    Primitive,
    Tensor,
    across_batch,
    as_ndarray,
    boundary,
    count_writes,
    current_levels,
    current_trace,
    detached,
    differentiate,
    has_tangents,
    is_numpy_array,
    is_recording,
    lasting,
    mark,
    plain,
    refuse_if,
    stripped,
    tracks,
    watched,
)
from .._ops.ranges import arange
from .._runtime import tree
from .._runtime.decorator import Mode, current_defaults
from .._runtime.replay import Tape, playing
from .ndarrays import like, unshared_arrays
from .transforms import check_function

_P = ParamSpec("_P")
_R = TypeVar("_R")
_NAME = "checkpoint"
_GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, which scatters consecutive numbers


def _checksum(x: Any) -> Tensor | str:
    """Return a sum of a tensor's bits with a weight for each position, or a number's text."""
    if not isinstance(x, Tensor):
        return repr(x)  # under which NaN equals itself
    words = (
        detached(across_batch(stripped(x)))
        .reshape(-1)
        .contiguous()
        .view(f"uint{min(8 * x.itemsize, 32)}")
    )
    weights = arange(1, words.size + 1, dtype="uint64", device=x.device).mul_(_GOLDEN)
    weights ^= weights >> 29
    return lasting(weights.mul_(words).sum())


def _refuse_change() -> None:
    raise RuntimeError(
        f"{_NAME}: a tensor or a variable that the function uses has changed since its first "
        "run; leave it until after backward, or pass it as an argument"
    )


def _agrees(x: Any, checksum: Tensor | str) -> bool:
    found = _checksum(x)
    if type(found) is not type(checksum):
        return False
    same = found == checksum
    if isinstance(same, Tensor):
        refuse_if(~same, _refuse_change)
    return same is not False


def _is_opaque(value: Any) -> bool:
    """Whether to pass an argument on as it is. Its tensors then count as closed over."""
    if type(value) not in (dict, list, tuple):
        return True
    leaves = tree.leaves(value, lambda x: type(x) not in (dict, list, tuple))
    return not any(isinstance(x, Tensor) for x in leaves)


class _Run(NamedTuple):
    result: Any
    copies: dict[int, Tensor]  # what it was given for ndarrays, by their positions
    written: list[int]  # the positions of those that it changed
    recorded: list[Tensor]  # the tensors in it that the function computed with a gradient
    roots: list[object]  # the same for those that share memory
    points: list[Tensor]  # the arguments that require a gradient
    older: list[object]  # the graph's nodes for other such tensors that the function used
    made: list[object]  # and for leaves that it made
    writes: dict[int, int]
    constants: list[object]  # what the gradient needs that has no history


class _Replay:
    """A function with the defaults and the random draws of its first run.

    NumPy code may overwrite its arguments, so it gets copies of them, unless they share memory.
    """

    def __init__(self, f: Callable[..., Any], structure: tree.Structure, given: list[Any]) -> None:
        self.f, self.structure, self.tape = f, structure, Tape()
        self.tracked = [i for i, x in enumerate(given) if tracks(x)]
        self.arrays = [i for i, x in enumerate(given) if is_numpy_array(x)]
        self.copied = unshared_arrays(given) if self.arrays else []
        self.mode = Mode({**current_defaults(), RECORDING: True, LEVELS: current_levels()})

    def run(self, given: list[Any], again: bool) -> _Run:
        since, connected = mark(), is_recording()
        with self.mode:
            points = {i: watched(given[i], connected, _NAME) for i in self.tracked}
            views = [points[i][...] if i in points else x for i, x in enumerate(given)]
            for i in self.arrays:
                views[i] = as_ndarray(plain(views[i]).copy() if i in self.copied else views[i])
            writes_before = {i: count_writes(views[i]) for i in self.copied}
            arguments, options = tree.unflatten(self.structure, views)
            with playing(self.tape, again):
                result = self.f(*arguments, **options)
            written = [i for i in self.copied if count_writes(views[i]) != writes_before[i]]
            outputs = [*tree.leaves(result), *(views[i] for i in written)]
            tensors = list({id(x): x for x in outputs if tracks(x)}.values())
        older, made, roots, writes, constants = boundary(tensors, [*points.values()], since)
        recorded = [x for x, root in zip(tensors, roots, strict=True) if root is not None]
        roots = [root for root in roots if root is not None]
        copies = {i: views[i] for i in self.copied}
        graph = recorded, roots, [*points.values()], older, made, writes, constants
        return _Run(result, copies, written, *graph)


class _First(NamedTuple):
    """What the second run must agree with."""

    captured: list[object]
    checksums: tuple[Tensor | str, ...]
    writes: dict[int, int]

    def matches(self, run: _Run) -> bool:
        values = [*run.recorded, *run.constants]
        return (
            set(run.older) <= set(self.captured)
            and all(self.writes.get(block, count) == count for block, count in run.writes.items())
            and len(values) == len(self.checksums)
            and all(map(_agrees, values, self.checksums))
        )


def _gradients(
    g: list[Tensor | None], replay: _Replay, given: list[Any], first: _First
) -> list[Tensor | None]:
    if (trace := current_trace()) is not None:
        trace.fence()  # or the compiler would keep the first run's values after all
    run = replay.run(given, True)
    if not first.matches(run):
        _refuse_change()
    used = [(x, seed) for x, seed in zip(run.recorded, g, strict=True) if seed is not None]
    results, seeds, records = [x for x, _ in used], [seed for _, seed in used], is_recording()
    return differentiate(results, seeds, [*run.points, *first.captured], not records, records)[0]


_RULE = Primitive(_NAME, ("replay", "given", "first"), vjp=_gradients)


def _record(replay: _Replay, run: _Run, given: list[Any]) -> dict[int, Any]:
    """Return the results with one step for their history, by the ids of those of the run."""
    # Each result gets a history of its own, so no two may share memory.
    owners = {root: x for x, root in zip(run.recorded, run.roots, strict=True)}
    results = [
        detached(x) if owners[root] is x else detached(x).copy()
        for x, root in zip(run.recorded, run.roots, strict=True)
    ]
    checksums = tuple(map(_checksum, [*results, *run.constants]))
    first = _First(run.older + run.made, checksums, run.writes)
    inputs = [*(given[i] for i in replay.tracked), *first.captured]
    results = _RULE.record(results, (replay, given, first), inputs)
    return {id(x): like(y, x) for x, y in zip(run.recorded, results, strict=True)}


def checkpoint(f: Callable[_P, _R]) -> Callable[_P, _R]:
    """Return `f` as a function that keeps only its arguments, and runs again during `backward`.

    Arguments and results may be trees. Tensors that `f` closes over get their gradients, and draws
    such as dropout's repeat. For example, `for block in blocks: x = tx.checkpoint(block)(x)`.
    """
    check_function(_NAME, f)

    def checkpointed(*arguments: _P.args, **options: _P.kwargs) -> Any:
        if not is_recording() or has_tangents():  # forward mode needs the steps as they come
            return f(*arguments, **options)
        given, structure = tree.flatten((arguments, options), _is_opaque)
        replay = _Replay(f, structure, given)
        run = replay.run(given, False)
        replaced = _record(replay, run, given) if run.recorded else {}
        for i in run.written:
            given[i][...] = replaced.get(id(run.copies[i]), run.copies[i])
        replaced |= {id(copy): given[i] for i, copy in run.copies.items()}
        return tree.substitute(lambda x: replaced.get(id(x), x), run.result)

    return functools.wraps(f, updated=())(checkpointed)
