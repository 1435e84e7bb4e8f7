"""Python numbers that may change between the replays of one trace.

A `Symbol` computes like its number, and notes each step in a `HostProgram`, which a replay runs
before its launches. Code that needs the number itself *pins* it: the trace then serves only calls
in which that number is the same.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from .._core import PRIMITIVES, Elementwise, Symbolic

# The other functions that only fill or compute elementwise.
_ELEMENTWISE = ("fill", "sub", "mul", "div")


class HostStep(NamedTuple):
    function: Callable[..., Any] | None  # None for a constant
    operands: tuple[Any, ...]  # the numbers of values, or the constant
    late: bool  # whether it has an effect, or follows from one, and so waits until the pins hold


class HostProgram:
    """Its values follow `first` given ones."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.steps: list[HostStep] = []
        self.pins: dict[int, Any] = {}
        self.commits: list[HostStep] = []  # which run after the launches
        self.effects: list[tuple[int, Any]] = []  # the position of each, and its sample
        self.keys: set[tuple[int, ...]] = set()  # of the generators that the function may use
        self._known: dict[Any, Symbol] = {}

    def given(self, index: int, value: Any) -> Symbol:
        return Symbol(self, index, value, False)

    def _add(self, step: HostStep, value: Any) -> Symbol:
        self.steps.append(step)
        return Symbol(self, self.first + len(self.steps) - 1, value, step.late)

    def _symbol(self, value: Any) -> Symbol:
        if isinstance(value, Symbol):
            if value.program is not self:
                raise RuntimeError("jit: a number from a trace is used after it; return it instead")
            return value
        key = (type(value), repr(value)) if isinstance(value, int | float | str) else id(value)
        if key not in self._known:
            self._known[key] = self._add(HostStep(None, (value,), False), value)
        return self._known[key]

    def index_of(self, value: Any) -> int:
        return self._symbol(value).index

    def apply(self, function: Callable[..., Any], *operands: Any) -> Symbol:
        symbols = [self._symbol(each) for each in operands]
        step = HostStep(function, tuple([s.index for s in symbols]), any(s.late for s in symbols))
        if step not in self._known:
            self._known[step] = self._add(step, function(*[s.value for s in symbols]))
        return self._known[step]

    def effect(self, sample: Any, function: Callable[..., Any], *operands: Any) -> Symbol:
        """Return the result of a call that only replays make. `sample` stands in for it."""
        indices = tuple([self._symbol(each).index for each in operands])
        self.effects.append((len(self.steps), sample))
        return self._add(HostStep(function, indices, True), sample)

    def undo_effects(self, kept: int) -> None:
        for position, sample in self.effects[kept:]:
            self.steps[position] = HostStep(None, (sample,), True)
        del self.effects[kept:]

    def commit(self, function: Callable[..., Any], *operands: Any) -> None:
        self.commits.append(
            HostStep(function, tuple(self._symbol(x).index for x in operands), True)
        )


def lifted(function: Callable[..., Any], *operands: Any) -> Any:
    """Return `function(*operands)`, as a symbol if any of them is one."""
    for each in operands:
        if isinstance(each, Symbol):
            return each.program.apply(function, *operands)
    return function(*operands)


def pinned(value: Any) -> Any:
    """Return the number that a symbol stands for, or anything else as it is."""
    if not isinstance(value, Symbol):
        return value
    if value.late:
        raise RuntimeError("jit: Python cannot read the position of the default random stream")
    value.program.pins[value.index] = value.value
    return value.value


def _arithmetic(function: Callable[[Any, Any], Any], reflected: bool) -> Callable[..., Any]:
    def method(self: Symbol, other: Any) -> Any:
        if type(other) not in (int, float, bool, Symbol):
            return NotImplemented
        return lifted(function, *((other, self) if reflected else (self, other)))

    return method


def _comparison(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    compare = _arithmetic(function, False)
    return lambda self, other: pinned(compare(self, other))


class Symbol(Symbolic):
    __slots__ = ("index", "late", "program")

    def __init__(self, program: HostProgram, index: int, value: Any, late: bool) -> None:
        self.program, self.index, self.value, self.late = program, index, value, late

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` takes it for its number."""
        return type(self.value)

    def __neg__(self) -> Any:
        return lifted(operator.neg, self)

    def __abs__(self) -> Any:
        return lifted(abs, self)

    def __bool__(self) -> bool:
        return bool(pinned(lifted(bool, self)))

    def __float__(self) -> float:
        return float(pinned(self))

    def __int__(self) -> int:
        return int(pinned(lifted(int, self)))

    def __index__(self) -> int:
        return operator.index(pinned(self))

    def __hash__(self) -> int:
        return hash(pinned(self))

    def __repr__(self) -> str:
        return repr(pinned(self))

    def _intercept(self, op: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Elementwise functions take a symbol as it is, and the others get its number."""
        name = op.__name__.removesuffix("_")
        if name in _ELEMENTWISE or any(
            isinstance(p, Elementwise) and p.name == name for p in PRIMITIVES
        ):
            with suppress(TypeError):  # which it raises before it has done anything
                return op.__wrapped__(*arguments, **options)
        given = [type(x)(map(pinned, x)) if type(x) in (list, tuple) else x for x in arguments]
        return op(*map(pinned, given), **{key: pinned(x) for key, x in options.items()})


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Symbol, f"__{_name}__", _arithmetic(getattr(operator, _name), False))
    setattr(Symbol, f"__r{_name}__", _arithmetic(getattr(operator, _name), True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Symbol, f"__{_name}__", _comparison(getattr(operator, _name)))
