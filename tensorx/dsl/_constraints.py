"""The solver's variables, and what may be required of them. One solution owns each variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._core import RANK_LIMIT
from ._nodes import Node


class Place(NamedTuple):
    """A part of a node, for messages: what a variable stands for, or where its value came from."""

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
    """The size of an axis. Equal ones share a root, which holds what is known of them."""

    __slots__ = (
        "cap", "cap_origin", "is_derived", "is_of_leaf", "members", "origin", "parameter", "place",
        "root", "tag", "value", "watchers",
    )  # fmt: skip

    def __init__(self, place: Place, value: int | None = None, origin: Place | None = None) -> None:
        self.place, self.value, self.origin = place, value, origin or place
        self.root = self
        self.members: list[Size] | None = None
        self.tag: tuple[str, Place] | None = None
        self.parameter: Place | None = None  # an axis of a parameter that has this size
        self.cap: int | None = None  # what a use would broadcast it to
        self.cap_origin = place
        self.is_of_leaf = False
        self.is_derived = False  # as the result of a broadcast
        self.watchers: list[Any] | None = None


class Row:
    """A sequence of axes. Rows whose ranks differ by a constant share a root."""

    __slots__ = (
        "high", "high_origin", "is_derived", "is_grounded", "low", "low_origin", "members",
        "offset", "place", "producers", "root", "sizes", "watchers",
    )  # fmt: skip

    def __init__(self, place: Place, sizes: list[Size] | None = None) -> None:
        self.place = self.low_origin = self.high_origin = place
        self.sizes = sizes or []
        self.low, self.high = (0, RANK_LIMIT) if sizes is None else (len(sizes), len(sizes))
        self.root, self.offset = self, 0
        self.members: list[Row] | None = None
        self.is_derived = False  # from other rows, so that it is not free to choose
        self.is_grounded = False  # whether a row of known rank broadcasts into it
        self.watchers: list[Any] | None = None
        self.producers: list[Broadcast] | None = None

    @property
    def least(self) -> int:
        return self.root.low + self.offset

    @property
    def most(self) -> int:
        return self.root.high + self.offset

    @property
    def is_open(self) -> bool:
        return self.root.low < self.root.high


Items = Sequence[Row | Size]


def sizes_of(items: Items) -> list[Size]:
    return [size for item in items for size in (item.sizes if isinstance(item, Row) else (item,))]


@dataclass(slots=True, eq=False)
class Same:
    """Both sides are the same axes. `rows` is a single row, or the three rows of a term."""

    node: Node
    rows: Sequence[Row]
    items: Items
    place: Place  # of the items


@dataclass(slots=True, eq=False)
class Broadcast:
    """The result is as long as the longest operand. Aligned at the right, sizes agree or are 1."""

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
    """The sizes, each times its factor, and the constant add up to 0."""

    node: Node
    terms: Sequence[tuple[int, Size]]
    constant: int
    text: str


@dataclass(slots=True, eq=False)
class Product:
    """The rows have `total` elements."""

    node: Node
    rows: Sequence[Row]
    total: Size
    what: str  # that the rows are
    factors: list[Size] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Packed:
    """There are just enough blocks for the elements of `rows`."""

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
    rows: list[Row] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)  # those that are not made for a row
    same: list[Same] = field(default_factory=list)
    equal: list[tuple[Node, Size, Size]] = field(default_factory=list)
    broadcasts: list[Broadcast] = field(default_factory=list)
    joins: list[Join] = field(default_factory=list)
    linear: list[Linear] = field(default_factory=list)
    products: list[Product] = field(default_factory=list)
    packed: list[Packed] = field(default_factory=list)
    minima: list[AtLeast] = field(default_factory=list)
    elastic: list[Sequence[Row]] = field(default_factory=list)  # rows that need room for a count
    contracted: list[Row] = field(default_factory=list)  # parameters' input rows, under an @
    shapes: dict[Node, Sequence[Row]] = field(default_factory=dict)

    def row(self, place: Place, sizes: list[Size] | None = None) -> Row:
        self.rows.append(row := Row(place, sizes))
        return row

    def size(self, place: Place, value: int | None = None, origin: Place | None = None) -> Size:
        self.sizes.append(size := Size(place, value, origin))
        return size


def conflict(node: Node, problem: str) -> ValueError:
    return ValueError(f"build: in {node}, {problem.replace(f' of {node}', '')}")


def watch(variable: Row | Size, constraint: object) -> None:
    root = variable.root
    if root.watchers is None:
        root.watchers = []
    root.watchers.append(constraint)
