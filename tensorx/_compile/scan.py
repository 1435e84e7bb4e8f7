"""`scan`: a loop with a fixed count, which `jit` compiles once however long it is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .._core import (
    Primitive,
    Tensor,
    as_tensor,
    batch_levels,
    current_levels,
    current_trace,
    detached,
    given_names,
    has_tangents,
    integer_argument,
    tracks,
    zeros_for,
)
from .._ops.concat import stack
from .._ops.creation import zeros_like
from .._runtime import tree
from .._transforms.ndarrays import adopted, like
from .._transforms.transforms import check_function
from .carries import Carry, Retyped, next_carry, store_carry
from .regions import Body, Levels, Region, as_value, assign, blank, check_unchanged, holding, joined

_NAME = "scan"


class _Loop(NamedTuple):
    """The body takes the carry and then a slice of each input, and gives the carry and outputs."""

    body: Body
    carried: int
    length: int
    reverse: bool


def _unrolled(loop: _Loop, init: list[Tensor], xs: list[Tensor]) -> list[Tensor]:
    body, carried, length, reverse = loop
    carry, rows = [as_value(x.copy()) for x in init], []
    for i in reversed(range(length)) if reverse else range(length):
        results = body.function([*carry, *(x[i].copy() for x in xs)])
        carry = next_carry(carry, results[:carried])
        rows.append([y.copy() for y in results[carried:]])
    if not length:
        results = body.function([*map(Tensor.copy, carry), *(x.new_zeros(x.shape[1:]) for x in xs)])
        return [*carry, *(y.new_zeros((0, *y.shape)) for y in results[carried:])]
    return [*carry, *map(stack, zip(*(rows[::-1] if reverse else rows), strict=True))]


def _stacked(loop: _Loop, y: Tensor) -> Tensor:
    """Return a tensor that gets y at each turn."""
    trace, first = current_trace(), loop.length - 1 if loop.reverse else 0
    ys: Tensor = trace.outside_loop(blank, (loop.length, *y.shape), y, batch_levels(y))
    trace.stepping(ys, -ys.strides[0] if loop.reverse else ys.strides[0], assign, ys[first, ...], y)
    return ys


def _sliced(loop: _Loop, x: Tensor) -> Tensor:
    first, stride = (loop.length - 1, -x.strides[0]) if loop.reverse else (0, x.strides[0])
    return as_value(current_trace().stepping(x, stride, Tensor.copy, detached(x)[first, ...]))


def _compiled(loop: _Loop, init: list[Tensor], xs: list[Tensor]) -> list[Tensor] | None:
    """None if the body does what only unrolling can repeat."""
    trace, carried = current_trace(), loop.carried
    levels: list[Levels] = [batch_levels(x) for x in init]
    while True:
        carry = [holding(x, each) for x, each in zip(init, levels, strict=True)]
        with Region(loop.body) as region:
            before = [x.copy() for x in carry]
            given = [as_value(x.copy() if current_levels() else detached(x)) for x in carry]
            results, captured, read, written, effect = region.run(
                [*given, *(_sliced(loop, x) for x in xs)]
            )
            written -= {trace.locate(x).buffer for x in carry}
            is_tracked = captured or tracks(*init, *xs)
            sources = {trace.locate(x).buffer for x in xs}
            if effect or (written and is_tracked) or written & sources:
                return None
            if any(map(given_names, results)):
                return None
            needed = [joined(a, batch_levels(y)) for a, y in zip(levels, results, strict=False)]
            if needed != levels:
                levels = needed
                continue
            ys = [_stacked(loop, y) for y in (*results[carried:], *(before if is_tracked else ()))]
            store_carry(carry, results[:carried])
            region.close(loop.length)
        outputs = [*carry, *ys]
        if is_tracked:
            inputs = [*init, *xs, *captured]
            outputs = _SCAN.record(outputs, (loop, xs, captured, read, tuple(read)), inputs)
        return [*map(as_value, outputs[:carried]), *outputs[carried : len(results)]]


def _run(loop: _Loop, init: list[Tensor], xs: list[Tensor]) -> list[Tensor]:
    compiles = current_trace() is not None and loop.length > 1 and not has_tangents()
    compiles = compiles and not any(map(given_names, (*init, *xs)))
    found = _compiled(loop, init, xs) if compiles else None
    return _unrolled(loop, init, xs) if found is None else found


def _scan_vjp(
    g: list[Tensor | None],
    loop: _Loop,
    xs: list[Tensor],
    captured: list[object],
    read: list[Tensor],  # saved, so that a change to one is an error
    originals: tuple[Tensor, ...],
    out: list[Tensor],
    needs: list[bool],
) -> list[Tensor | None]:
    """A scan the other way, whose body recomputes a step from the carry that it started with.

    Those carries are the last outputs, so that a higher derivative flows through them too.
    """
    check_unchanged(originals, read, _NAME)
    carried, count = loop.carried, len(out) - loop.carried
    floats = [i for i in range(carried) if out[i].dtype.kind in "fc"]
    seeded = {i: seed for i, seed in enumerate(g) if i >= carried and seed is not None}
    wanted = [i for i in range(carried, carried + len(xs)) if needs[i]]
    reached = set(floats)

    def step(given: list[Tensor]) -> list[Tensor]:
        values = iter(given)
        seeds = {i: next(values) for i in floats}
        totals = [next(values) for _ in captured]
        seeds |= {i: next(values) for i in seeded}
        primals = list(values)
        found = loop.body.pull_back(primals, [seeds.get(i) for i in range(count)], captured)
        reached.update(i for i, each in enumerate(found) if each is not None)

        def total(i: int, other: Tensor | None = None) -> Tensor:
            terms = [each for each in (found[i], other) if each is not None]
            return sum(terms[1:], terms[0]) if terms else zeros_like(primals[i])

        shared = [total(i, each) for i, each in enumerate(totals, len(primals))]
        return [*(total(i, seeds.get(count + i)) for i in floats), *shared, *map(total, wanted)]

    init = [zeros_like(out[i]) if (seed := g[i]) is None else seed for i in floats]
    init += map(zeros_for, captured)
    backward = _Loop(Body(step, None), len(init), loop.length, not loop.reverse)
    results = iter(_run(backward, init, [*seeded.values(), *out[count:], *xs]))
    places = [*floats, *range(carried + len(xs), len(needs)), *wanted]
    gradients = dict(zip(places, results, strict=True))
    return [gradients.get(i) if i in reached else None for i in range(len(needs))]


_SCAN = Primitive(_NAME, ("loop", "xs", "captured", "read", "originals"), vjp=_scan_vjp)


def _length(xs: list[Tensor], length: int | None) -> int:
    if any(not x.ndim for x in xs):
        raise ValueError("scan: each of xs needs an axis to scan along")
    lengths = {len(x) for x in xs}
    if length is not None:
        lengths.add(integer_argument(length, "length", _NAME))
    if len(lengths) != 1 or min(lengths) < 0:
        found = f"they give {sorted(lengths)}" if lengths else "neither is given"
        raise ValueError(f"scan: xs and length must give one number of steps, and {found}")
    return lengths.pop()


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each slice x of `xs`. Return the carry and the stacked ys.

    The carry starts as `init`, and keeps its structure, shapes and dtypes. `init`, `xs` and y may
    be trees. Without `xs`, `f` gets None `length` times. `reverse` starts from the last slice, and
    the ys keep the order of `xs`. It is differentiable, and under `jit` the loop is compiled once.
    For example, `total, sums = tx.scan(lambda c, x: (c + x, c + x), 0.0, tx.ones(3))`.
    """
    check_function(_NAME, f)
    leaves, slices = tree.flatten(xs)
    leaves = adopted(leaves, _NAME, f, (init, leaves))
    inputs, carry = [as_tensor(x, _NAME) for x in leaves], Carry(init, _NAME, f, leaves)
    steps, carried, outputs = _length(inputs, length), len(carry.leaves), list[tree.Structure]()
    models: list[Any] = []  # the first step's outputs

    def step(given: list[Tensor]) -> list[Tensor]:
        x = tree.unflatten(slices, map(like, given[carried:], leaves))
        result = f(carry.tree(given[:carried]), x)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError("scan: the function must return a pair: the carry and an output")
        ys, structure = tree.flatten(result[1])
        ys = adopted(ys, _NAME, f, (carry.models, leaves))
        if not outputs:
            outputs.append(structure)
            models.extend(ys)
        if structure != outputs[0]:
            raise TypeError("scan: the function must return outputs of one structure at each step")
        return [*carry.checked(result[0], steps > 0), *(as_tensor(y, _NAME) for y in ys)]

    while True:
        try:
            body = Body(step, f if current_trace() else None)
            run = _unrolled if carry.generators else _run
            results = run(_Loop(body, carried, steps, bool(reverse)), carry.leaves, inputs)
        except Retyped as found:
            carry.retype(found)
            continue
        ys = tree.unflatten(outputs[0], map(like, results[carried:], models))
        return carry.tree(results[:carried], True), ys
