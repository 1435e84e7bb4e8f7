"""What a parsed spec is made of, in either notation. `at` is a place in its text."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

_SHOWN = 60  # characters on each side of a fault


class Label(NamedTuple):
    name: str
    at: int


class Fixed(NamedTuple):
    position: int
    at: int


class Strided(NamedTuple):
    """Position stride * name + offset."""

    name: str
    stride: int
    offset: int
    at: int


class Window(NamedTuple):
    """Position stride * name + dilation * kernel, less half the span if it is padded."""

    name: str
    stride: int
    kernel: str
    dilation: int
    padded: bool
    at: int

    def span(self, taps: int) -> int:
        return 1 + (taps - 1) * self.dilation


class RowVariable(NamedTuple):
    """Any number of axes. Its name is `..v..`; or `...batch`, `...output` or `...input`."""

    name: str
    at: int


Axis: TypeAlias = Label | Fixed | Strided | Window
Row: TypeAlias = tuple[Axis | RowVariable, ...]


class Shape(NamedTuple):
    """The rows in the order that they are stored in. Each has at most one row variable."""

    batch: Row
    output: Row
    input: Row

    def items(self) -> Row:
        return self.batch + self.output + self.input


class Spec(NamedTuple):
    text: str
    operands: tuple[Shape, ...]
    result: Shape
    broadcasts: bool  # as NumPy's notation does


class SpecError(ValueError):
    """The public function puts its name before the message."""


def spec_error(text: str, at: int, problem: str) -> SpecError:
    start = max(at - _SHOWN, 0)
    shown = "".join(c if c.isprintable() else " " for c in text[start : at + _SHOWN])
    return SpecError(f"{problem}, at position {at}:\n  {shown}\n  {' ' * (at - start)}^")
