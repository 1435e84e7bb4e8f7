"""What a benchmark is: an operation of a group, at one dtype and one size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tensorx._cli import dtypes
from tensorx._cli.bench.sizes import MEDIUM, format_size

Shape = tuple[int, ...]
Unit = Literal["GB/s", "GFLOP/s"]


@dataclass(frozen=True)
class Operation:
    """One line of the catalog.

    `expression` sees the library as `xp`, the case's `dtype` and `device`, and the inputs as `a`,
    `b` and `c`. `shapes` has one word per input, with commas between sizes: a number, `n` (the
    case's size), `n/4` (a quarter of it) or `s` (its square root), each rounded down. In a compiled
    group it also sees the functions of `programs`, and the library's transforms as `t`. A peer
    sees its `scipy`, and the thread count for that as `workers`.
    """

    name: str
    expression: str
    shapes: str
    allowed: tuple[str, ...] = dtypes.NUMBERS
    # By default the first dtype runs at each size, and each other dtype at the first size.
    dtypes: tuple[str, ...] = ("float32",)
    sizes: tuple[int, ...] = (MEDIUM,)
    largest_size: float = math.inf
    quick: bool = False
    # A library's own expression, or None where it has no such operation.
    overrides: Mapping[str, str | None] = field(default_factory=dict)
    # "definite" makes `a` positive definite. "sparse" scatters its rows over a square matrix.
    form: Literal["tensor", "list", "array", "list of arrays", "definite", "sparse"] = "tensor"
    input_dtype: str | None = None
    positive: bool = False
    in_place: bool = False
    # GPU sizes and expressions. By default there is one size, far larger than the L2 cache.
    cuda_sizes: tuple[int, ...] = ()
    cuda_overrides: Mapping[str, str] = field(default_factory=dict)

    def expression_for(self, library: str) -> str | None:
        """Return the expression that `library` evaluates."""
        return self.overrides.get(library, self.expression)


@dataclass(frozen=True)
class Group:
    """Operations that share a unit of speed."""

    name: str
    unit: Unit | None
    operations: tuple[Operation, ...] = field(repr=False)
    # False where time is not limited by bandwidth or FLOP/s, as when Python overhead dominates.
    hardware_bound: bool = True
    largest_size: float = math.inf
    host_only: bool = False
    # Whether tensorx runs under `jit`. Its eager time and the first calls are then measured too.
    compiled: bool = False


class CaseKey(NamedTuple):
    """What identifies a case from one run to the next."""

    group: str
    operation: str
    dtype: str
    size: int

    def __str__(self) -> str:
        return f"{self.group}/{self.operation} {self.dtype} {format_size(self.size)}"


@dataclass(frozen=True)
class Case:
    """An operation at one dtype and one size."""

    group: Group
    operation: Operation
    dtype: str
    size: int

    @property
    def key(self) -> CaseKey:
        return CaseKey(self.group.name, self.operation.name, self.dtype, self.size)

    @property
    def largest_size(self) -> float:
        return min(self.group.largest_size, self.operation.largest_size)

    @property
    def input_dtype(self) -> str:
        return self.operation.input_dtype or self.dtype

    @property
    def shapes(self) -> list[Shape]:
        words = self.operation.shapes.split()
        return [tuple(map(self._extent, word.split(","))) for word in words]

    @property
    def input_elements(self) -> int:
        return sum(map(math.prod, self.shapes))

    @property
    def input_bytes(self) -> int:
        return self.input_elements * dtypes.item_size(self.input_dtype)

    def traffic(self, result_shape: Shape, result_dtype: str) -> int:
        """Return the bytes of tensor data that one call must read and write."""
        result_bytes = math.prod(result_shape) * dtypes.item_size(result_dtype)
        if self.operation.form in ("list", "array", "list of arrays"):
            return result_bytes
        if self.operation.in_place or not self.group.hardware_bound:
            return self.input_bytes
        return self.input_bytes + result_bytes

    def flops(self, result_shape: Shape) -> int | None:
        """Return the real multiplications and additions in one call of a matrix product."""
        if self.group.unit != "GFLOP/s":
            return None
        per_term = 8 if self.dtype in dtypes.COMPLEX else 2
        return per_term * math.prod(result_shape) * self.shapes[0][-1]

    def _extent(self, word: str) -> int:
        symbol, _, divisor = word.partition("/")
        extent = {"n": self.size, "s": math.isqrt(self.size)}.get(symbol) or int(symbol)
        return max(1, extent // int(divisor or 1))
