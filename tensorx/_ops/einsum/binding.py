"""Fits a spec to the shapes of operands: the length of each row variable, and each label's size."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from ..._core import RANK_LIMIT
from .parser import parse
from .syntax import Axis, Fixed, Label, RowVariable, Spec, SpecError, Strided, Window, spec_error

Sizes: TypeAlias = tuple[int, ...]
Labels: TypeAlias = tuple[str, ...]
Given: TypeAlias = tuple[tuple[str, int | Sizes], ...]  # sizes of labels and of row variables


class Side(NamedTuple):
    """An operand or the result. An axis that NumPy would broadcast is `Fixed` at 0."""

    axes: tuple[Axis, ...]
    shape: Sizes
    labels: Labels  # each once
    plain: bool  # whether those are the axes
    overlaps: bool


class Binding(NamedTuple):
    operands: tuple[Side, ...]
    result: Side
    sizes: dict[str, int]


def _counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


def _inseparable(spec: Spec) -> set[str]:
    """Return the row variables that always follow one other, so that either may take the axes."""
    before: dict[str, set[str | None]] = {}
    after: dict[str | None, set[str | None]] = {}
    for shape in (*spec.operands, spec.result):
        names = [item.name if isinstance(item, RowVariable) else None for item in shape.items()]
        for first, second in itertools.pairwise([None, *names, None]):
            after.setdefault(first, set()).add(second)
            if second:
                before.setdefault(second, set()).add(first)
    return {
        name
        for name, firsts in before.items()
        if len(firsts) == 1 and None not in firsts and after[next(iter(firsts))] == {name}
    }


def _row_lengths(spec: Spec, shapes: Sequence[Sizes], given: Given) -> dict[str, int]:
    lengths = {name: len(sizes) for name, sizes in given if isinstance(sizes, tuple)}
    origins = dict.fromkeys(lengths, "sizes=")
    if not lengths:
        lengths = dict.fromkeys(_inseparable(spec), 0)
    waiting = list(range(len(shapes)))
    while waiting:
        for number in (before := waiting.copy()):
            items = spec.operands[number].items()
            variables = [item for item in items if isinstance(item, RowVariable)]
            unknown = [each for each in variables if spec.broadcasts or each.name not in lengths]
            taken = len(items) - len(variables)
            taken += sum(lengths[each.name] for each in variables if each not in unknown)
            spare = len(shapes[number]) - taken
            if spare > 0 and len({each.name for each in unknown}) > 1:
                continue
            if spare < 0 or (spare % len(unknown) if unknown else spare):
                at = min((item.at for item in items), default=0)
                wanted = _counted(taken, "axis", "axes")
                if unknown:
                    wanted += f" and a multiple of {len(unknown)}" if unknown[1:] else " or more"
                problem = f"operand {number} has the shape {shapes[number]}, not {wanted}"
                for name in dict.fromkeys(each.name for each in variables if each not in unknown):
                    if name in origins:
                        problem += f"; {name!r} has {lengths[name]} in {origins[name]}"
                raise spec_error(spec.text, at, problem)
            for each in unknown:
                lengths[each.name] = max(spare // len(unknown), lengths.get(each.name, 0))
                origins[each.name] = f"operand {number}"
            waiting.remove(number)
        if waiting == before:
            problem = f"nothing says how to share the axes of operand {number} among its rows"
            raise spec_error(spec.text, unknown[-1].at, problem)
    return lengths


def _expanded(items: Sequence[Axis | RowVariable], lengths: dict[str, int]) -> list[Axis]:
    """Give row variables labels that count from the end, which is how NumPy aligns them."""
    axes: list[Axis] = []
    for item in items:
        if isinstance(item, RowVariable):
            axes += [Label(f"{item.name}[{i}]", item.at) for i in range(-lengths[item.name], 0)]
        else:
            axes.append(item)
    return axes


def _with_least_padding(axis: Axis, length: int) -> Axis:
    """Cap the dilation at twice the axis: from there on, all but the middle tap read padding."""
    if isinstance(axis, Window) and axis.padded:
        return axis._replace(dilation=min(axis.dilation, 2 * length))
    return axis


class _SizeSolver:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.sizes: dict[str, int] = {}
        self.origins: dict[str, str] = {}

    def learn(self, name: str, size: int, origin: str, at: int) -> None:
        known = self.sizes.get(name)
        if known is None or (self.spec.broadcasts and known == 1):
            self.sizes[name], self.origins[name] = size, origin
        elif size != known and not (self.spec.broadcasts and size == 1):
            problem = f"{name!r} is {known} in {self.origins[name]}, but {size} in {origin}"
            raise spec_error(self.spec.text, at, problem)

    def quotient(self, length: int, step: int, problem: str, at: int) -> int:
        if length < 0 or length % step:
            raise spec_error(self.spec.text, at, problem)
        return length // step

    def read(self, axis: Axis, size: int, origin: str) -> bool:
        """Learn what an operand's axis says. False if that must wait for another label."""
        where = f"{origin}, of size {size}"
        if isinstance(axis, Fixed):
            if axis.position >= size:
                raise spec_error(
                    self.spec.text, axis.at, f"position {axis.position} is not in {where}"
                )
        elif isinstance(axis, Label):
            self.learn(axis.name, size, origin, axis.at)
        elif isinstance(axis, Strided) or axis.padded:
            problem = f"the stride {axis.stride} of {axis.name!r} does not divide {where}"
            self.learn(
                axis.name, self.quotient(size, axis.stride, problem, axis.at), origin, axis.at
            )
        elif axis.kernel in self.sizes:
            span = axis.span(self.taps(axis))
            problem = f"windows of {axis.name!r} that span {span}, {axis.stride} apart,"
            count = self.quotient(
                size - span, axis.stride, f"{problem} do not tile {where}", axis.at
            )
            self.learn(axis.name, count + 1, origin, axis.at)
        elif axis.name in self.sizes:
            reach = size - 1 - (self.sizes[axis.name] - 1) * axis.stride
            problem = f"no size of {axis.kernel!r} gives {self.sizes[axis.name]} windows in {where}"
            taps = self.quotient(reach, axis.dilation, problem, axis.at) + 1
            self.learn(axis.kernel, taps, origin, axis.at)
        else:
            return False
        return True

    def size_of(self, name: str, at: int) -> int:
        if name not in self.sizes:
            raise spec_error(
                self.spec.text, at, f"nothing gives the size of {name!r}; pass it in sizes="
            )
        return self.sizes[name]

    def taps(self, window: Window) -> int:
        if not self.size_of(window.kernel, window.at):
            problem = f"{window.kernel!r} is the size of a window, so it cannot be 0"
            raise spec_error(self.spec.text, window.at, problem)
        return self.sizes[window.kernel]

    def length(self, axis: Axis) -> int:
        if isinstance(axis, Fixed):
            return axis.position + 1
        if isinstance(axis, Label):
            return self.size_of(axis.name, axis.at)
        if isinstance(axis, Strided):
            return axis.stride * self.size_of(axis.name, axis.at)
        taps, count = self.taps(axis), self.size_of(axis.name, axis.at)
        if not count and not axis.padded:
            problem = f"{axis.name!r} counts windows without padding, so it cannot be 0"
            raise spec_error(self.spec.text, axis.at, problem)
        return count * axis.stride if axis.padded else (count - 1) * axis.stride + axis.span(taps)

    def side(self, axes: list[Axis], shape: Sizes | None) -> Side:
        lengths = tuple(map(self.length, axes))
        if shape is not None and self.spec.broadcasts:
            for axis, size in zip(axes, shape, strict=True):
                if size != (first := shape[[each[0] for each in axes].index(axis[0])]):
                    problem = f"{axis[0]!r} is both {first} and {size} in the shape {shape}"
                    raise spec_error(self.spec.text, axis.at, problem)
            axes = [
                axis if size == length else Fixed(0, axis.at)
                for axis, size, length in zip(axes, shape, lengths, strict=True)
            ]
        axes = list(map(_with_least_padding, axes, lengths))
        windows = [axis for axis in axes if isinstance(axis, Window)]
        if len(axes) + len(windows) > RANK_LIMIT:
            problem = f"a tensor has at most {RANK_LIMIT} dimensions, and a window counts as two"
            raise spec_error(self.spec.text, axes[-1].at, problem)
        names = [axis.name for axis in axes if not isinstance(axis, Fixed)]
        labels = tuple(dict.fromkeys(names + [window.kernel for window in windows]))
        plain = len(labels) == len(axes) and all(isinstance(axis, Label) for axis in axes)
        overlaps = any(window.span(self.sizes[window.kernel]) > window.stride for window in windows)
        return Side(tuple(axes), lengths if shape is None else shape, labels, plain, overlaps)


def _take_given(solver: _SizeSolver, given: Given) -> None:
    spec = solver.spec
    items = [item for shape in (*spec.operands, spec.result) for item in shape.items()]
    places = {item.kernel: item.at for item in items if isinstance(item, Window)}
    places |= {item.name: item.at for item in items if not isinstance(item, Fixed)}
    for name, size in given:
        if name not in places or isinstance(size, tuple) != name.startswith(".."):
            kind = "row variable" if isinstance(size, tuple) else "label"
            raise SpecError(f"sizes= has {name!r}, which is no {kind} of {spec.text!r}")
        if isinstance(size, int):
            solver.learn(name, size, "sizes=", places[name])
        else:
            for i in range(-len(size), 0):
                solver.learn(f"{name}[{i}]", size[i], "sizes=", places[name])


@functools.lru_cache(1024)
def bind(text: str, shapes: tuple[Sizes, ...], given: Given) -> Binding:
    spec = parse(text)
    if len(shapes) != len(spec.operands):
        wanted = _counted(len(spec.operands), "operand", "operands")
        raise SpecError(f"{text!r} is for {wanted}, not {len(shapes)}")
    if given and spec.broadcasts:
        raise SpecError("sizes= is only for the notation with '=>'")
    solver = _SizeSolver(spec)
    _take_given(solver, given)
    lengths = _row_lengths(spec, shapes, given)
    operands = []
    for shape, sizes in zip(spec.operands, shapes, strict=True):
        own = {"...": len(sizes) - len(shape.output) + 1} if spec.broadcasts else lengths
        operands.append(_expanded(shape.items(), own))
    waiting = [
        (axis, size, f"axis {place} of operand {number}")
        for number, (axes, sizes) in enumerate(zip(operands, shapes, strict=True))
        for place, (axis, size) in enumerate(zip(axes, sizes, strict=True))
    ]
    waiting.sort(key=lambda each: not isinstance(each[0], Label))
    while len(left := [each for each in waiting if not solver.read(*each)]) < len(waiting):
        waiting = left

    variables = [item for item in spec.result.items() if isinstance(item, RowVariable)]
    if spec.broadcasts:
        lengths.setdefault("...", 0)
    for name, at in variables:
        if name not in lengths:
            raise spec_error(text, at, "this row variable is in no operand, nor in sizes=")
    result = _expanded(spec.result.items(), lengths)
    sides = tuple(map(solver.side, operands, shapes))
    return Binding(sides, solver.side(result, None), solver.sizes)
