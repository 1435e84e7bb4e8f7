"""The variables and constraints of shape inference. Each solve creates its own variables.

A shape has three rows of axes: batch, output and input. Variables that are tied together form a
union-find set, whose `root` holds what is known and whose `watchers` are the constraints to revisit
when that changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._core import RANK_LIMIT
from ._nodes import Node


class Location(NamedTuple):
    """A part of a node, for error messages: what a variable is, or where its value came from."""

    node: Node
    part: str
    axis: int | None = None
    through: Node | None = None  # the last step that changed the value on its way
    prefix: str = ""

    def __str__(self) -> str:
        axis = "" if self.axis is None else f"axis {self.axis} of "
        through = f" by way of {self.through}" if self.through else ""
        return f"{self.prefix}{axis}{self.part} of {self.node}{through}"


class Size:
    """A variable for the size of one axis. Equal sizes share a root."""

    __slots__ = (
        "bound", "bound_origin", "is_derived", "is_of_leaf", "location", "members", "origin",
        "parameter", "root", "tag", "value", "watchers",
    )  # fmt: skip

    def __init__(
        self, location: Location, value: int | None = None, origin: Location | None = None
    ) -> None:
        self.location, self.value, self.origin = location, value, origin or location
        self.root = self
        self.members: list[Size] | None = None
        self.tag: tuple[str, Location] | None = None
        self.parameter: Location | None = None  # an axis of a parameter that has this size
        self.bound: int | None = None  # the size it is broadcast to, so it is that or 1
        self.bound_origin = location
        self.is_of_leaf = False
        self.is_derived = False  # whether it is the result of a broadcast
        self.watchers: list[Any] | None = None


class Row:
    """A variable for a sequence of axes. Its rank is `offset` plus its root's, in [low, high]."""

    __slots__ = (
        "high", "high_origin", "is_derived", "is_grounded", "location", "low", "low_origin",
        "members", "offset", "producers", "root", "sizes", "watchers",
    )  # fmt: skip

    def __init__(self, location: Location, sizes: list[Size] | None = None) -> None:
        self.location = self.low_origin = self.high_origin = location
        self.sizes = sizes or []
        self.low, self.high = (0, RANK_LIMIT) if sizes is None else (len(sizes), len(sizes))
        self.root, self.offset = self, 0
        self.members: list[Row] | None = None
        self.is_derived = False  # whether other rows determine it
        self.is_grounded = False  # whether a row of known rank broadcasts into it
        self.watchers: list[Any] | None = None
        self.producers: list[Broadcast] | None = None

    @property
    def min_rank(self) -> int:
        return self.root.low + self.offset

    @property
    def max_rank(self) -> int:
        return self.root.high + self.offset

    @property
    def is_open(self) -> bool:
        return self.root.low < self.root.high


Items = Sequence[Row | Size]


def sizes_of(items: Items) -> list[Size]:
    return [size for item in items for size in (item.sizes if isinstance(item, Row) else (item,))]


@dataclass(slots=True, eq=False)
class SameAxes:
    """`rows` and `items` are the same axes. `rows` is one row, or all three rows of a term."""

    node: Node
    rows: Sequence[Row]
    items: Items
    location: Location  # of the items


@dataclass(slots=True, eq=False)
class Broadcast:
    """The result has the largest operand's rank. Aligned at the right, sizes agree or are 1."""

    node: Node
    result: Row
    operands: Sequence[Row]


@dataclass(slots=True, eq=False)
class Join:
    """A broadcast of single axes."""

    node: Node
    result: Size
    operands: Sequence[Size]


@dataclass(slots=True, eq=False)
class Linear:
    """sum(factor * size for factor, size in terms) + constant == 0."""

    node: Node
    terms: Sequence[tuple[int, Size]]
    constant: int
    text: str


@dataclass(slots=True, eq=False)
class Product:
    """The sizes in `rows` multiply to `total`."""

    node: Node
    rows: Sequence[Row]
    total: Size
    what: str  # describes the rows in error messages
    factors: list[Size] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Packed:
    """`blocks` has just enough random blocks to give one value for each element of `rows`."""

    node: Node
    rows: Sequence[Row]
    blocks: Sequence[Row]
    per_block: int


class AtLeast(NamedTuple):
    node: Node
    size: Size
    least: int
    reason: str


@dataclass
class System:
    """All the variables and constraints of one graph."""

    rows: list[Row] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)  # those that are not made for a row
    same: list[SameAxes] = field(default_factory=list)
    equal: list[tuple[Node, Size, Size]] = field(default_factory=list)
    broadcasts: list[Broadcast] = field(default_factory=list)
    joins: list[Join] = field(default_factory=list)
    linear: list[Linear] = field(default_factory=list)
    products: list[Product] = field(default_factory=list)
    packed: list[Packed] = field(default_factory=list)
    minima: list[AtLeast] = field(default_factory=list)
    resizable: list[Sequence[Row]] = field(default_factory=list)  # must fit an element count
    contracted: list[Row] = field(default_factory=list)  # parameters' input rows, under an @
    shapes: dict[Node, Sequence[Row]] = field(default_factory=dict)

    def row(self, location: Location, sizes: list[Size] | None = None) -> Row:
        self.rows.append(row := Row(location, sizes))
        return row

    def size(
        self, location: Location, value: int | None = None, origin: Location | None = None
    ) -> Size:
        self.sizes.append(size := Size(location, value, origin))
        return size


def conflict(node: Node, problem: str) -> ValueError:
    return ValueError(f"build: in {node}, {problem.replace(f' of {node}', '')}")


def watch(variable: Row | Size, constraint: object) -> None:
    root = variable.root
    if root.watchers is None:
        root.watchers = []
    root.watchers.append(constraint)
