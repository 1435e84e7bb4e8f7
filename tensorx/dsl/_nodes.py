"""The nodes of a graph. They are immutable, so any number of builds may share them."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._core import DType, normalize_shape
from .._ops.einsum.syntax import Spec

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._core import Tensor

Sizes: TypeAlias = tuple[int, ...]
BATCH, OUTPUT, INPUT = range(3)
ROW_NAMES = ("batch", "output", "input")


class Rows(NamedTuple):
    """A solved shape, in the order that it is stored in."""

    batch: Sizes
    output: Sizes
    input: Sizes

    @property
    def stored(self) -> Sizes:
        return self.batch + self.output + self.input

    def __str__(self) -> str:
        batch, output, inputs = (",".join(map(str, row)) for row in self)
        return f"{batch and batch + '|'}{inputs and inputs + '->'}{output}"


class Dim:
    """A size to be inferred, or the one given. It is the same wherever it is captured or stated."""

    __slots__ = ("_capturers", "_size")
    __module__ = "tensorx.dsl"

    def __init__(self, size: int | None = None) -> None:
        self._size = None if size is None else normalize_shape([size], "Dim")[0]
        self._capturers: list[Node] = []  # solved for the size if a graph lacks them

    def __repr__(self) -> str:
        return f"Dim({'' if self._size is None else self._size})"


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str


class Kind(IntEnum):
    """The category of a dtype, in promotion order."""

    BOOL = auto()
    INTEGER = auto()
    REAL = auto()
    COMPLEX = auto()


def kind_of(dtype: DType) -> Kind:
    return {"b": Kind.BOOL, "f": Kind.REAL, "c": Kind.COMPLEX}.get(dtype.kind, Kind.INTEGER)


class Source(Enum):
    """Where a leaf's values come from, and so what its `value` is."""

    DATA = auto()  # a Data
    FILL = auto()  # a number
    CELLS = auto()  # a function of the index
    OFFSETS = auto()
    PLACEHOLDER = auto()
    SYMBOL = auto()  # a Symbol
    DIM = auto()  # a Dim
    SELF_ID = auto()
    INITIALISER = auto()  # a Node, which is built as a separate graph
    DRAW = auto()  # a Draw; the counter, if there is one, is the operand
    PACKED_BLOCKS = auto()  # the blocks are the operand
    SINGLE_BLOCKS = auto()


class Data(NamedTuple):
    tensor: Tensor
    placed: bool  # whether the user chose its device
    is_python: bool = False  # numbers and lists, which have no dtype of their own
    margins: Margins | None = None


class Margins(NamedTuple):
    whole: Tensor
    before: Sizes
    value: complex


class Draw(NamedTuple):
    distribution: Callable[..., tuple[Tensor, Any]]
    packed: bool


class StatedAxis(NamedTuple):
    tag: str | None
    size: int | Dim | None


StatedRow: TypeAlias = tuple[StatedAxis, ...] | None


class Leaf(NamedTuple):
    source: Source
    value: Any
    rows: tuple[StatedRow, ...]
    square: bool
    dtype: DType | None
    kind: Kind
    axes: Sizes | None  # the array's shape, to be split among the rows
    elements: int | None
    is_parameter: bool


class Pointwise(NamedTuple):
    function: Callable[..., Tensor]
    kind: Kind = Kind.INTEGER
    compares: bool = False
    conditions: int = 0  # leading operands that take no part in promotion


class Contraction(NamedTuple):
    function: Callable[..., Tensor]
    spec: Spec
    bound: tuple[tuple[str, Dim | int | Sizes], ...]  # by capture= and sizes=
    identity: float


class Compose(NamedTuple):
    """The product `a @ b`."""

    pass


class Slice(NamedTuple):
    symbol: Symbol


class Cipher(NamedTuple):
    """The Threefry block cipher, `threefry4x32`."""

    pass


class Fitted(NamedTuple):
    """The operand, broadcast to a parameter's shape."""

    rows: Rows
    dtype: DType


Detail: TypeAlias = Leaf | Pointwise | Contraction | Compose | Slice | Cipher | Fitted


def _caller() -> tuple[str, int]:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


class Node:
    """An operation or a leaf. `stated` has the rows that the user required of an operation."""

    __slots__ = ("detail", "label", "made_at", "name", "operands", "requires_grad", "stated")

    def __init__(
        self,
        name: str,
        detail: Detail,
        operands: tuple[Node, ...],
        requires_grad: bool,
        label: str | None = None,
        stated: tuple[StatedRow, ...] = (),
    ) -> None:
        self.name, self.detail, self.operands, self.stated = name, detail, operands, stated
        self.requires_grad, self.label, self.made_at = requires_grad, label, _caller()

    @property
    def is_parameter(self) -> bool:
        return isinstance(self.detail, Leaf) and self.detail.is_parameter

    def __str__(self) -> str:
        name = "parameter" if self.is_parameter else self.name
        label = "" if self.label is None else f" {self.label!r}"
        if isinstance(self.detail, Contraction):
            label += f" {self.detail.spec.text!r}"
        return f"{name}{label} ({os.path.basename(self.made_at[0])}:{self.made_at[1]})"
