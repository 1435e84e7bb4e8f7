"""What the compiler asks a back end to prepare: a chain, a product, or a scalar program."""

from __future__ import annotations

from typing import NamedTuple

from .._core import DType


class Unfusable(Exception):
    """The operations must run one by one."""


class Operand(NamedTuple):
    """Memory that is read or written, whose address comes with each run."""

    dtype: DType
    strides: tuple[int, ...]


class Reducer(NamedTuple):
    """The fields of ReduceOptions."""

    divisor: float
    power: float
    root: bool


class Step(NamedTuple):
    """A functor, or with `reducer` a reduction of one input that has the dtype `dtype`."""

    kernel: str
    dtype: DType  # that it computes in
    result: DType
    inputs: tuple[int, ...]  # values: the operands are numbered, then constants, then steps
    reducer: Reducer | None
    per_line: bool  # whether it has one value for all places on the reduced axes
    store: int | None  # the operand that it is written to


class Chain(NamedTuple):
    """Steps over one shape, whose axes are in memory order, with none of size 1.

    All reductions are over the same axes. If `resident`, that is a single short one, and later
    steps use their results. `positions` are the strides of what an arg-reduction reports.

    A run is given the address of each operand, and then the host address of each constant. An
    operand that is written overlaps no other, except one with the same elements that only earlier
    steps, or the same step, read.
    """

    shape: tuple[int, ...]
    reduced: tuple[bool, ...]
    positions: tuple[int, ...]
    resident: bool
    operands: tuple[Operand, ...]
    constants: tuple[DType, ...]
    steps: tuple[Step, ...]

    @property
    def first_step(self) -> int:
        return len(self.operands) + len(self.constants)

    @property
    def dtypes(self) -> list[DType]:
        """Of each value."""
        loaded = [operand.dtype for operand in self.operands]
        return [*loaded, *self.constants, *(step.result for step in self.steps)]


class Product(NamedTuple):
    """A launch of `Backend.matmul`, planned once. A run is given the addresses of c, a and b.

    The `epilogue` of a single matrix product is a chain without reductions over the shape of c,
    which here may have an axis of size 1. Its first operand is c, and its addresses follow. It runs
    on each block of c while that is in the cache, and writes nothing that overlaps a or b.
    """

    semiring: str
    dtype: DType
    shapes: tuple[tuple[int, ...], ...]  # of c, a and b
    operands: tuple[Operand, ...]
    epilogue: Chain | None
    keeps: bool  # whether anything but the epilogue reads c


class Scalar(NamedTuple):
    """One step on single float32 or float64 numbers.

    `kernel` is "load" or "store", with a place; "copy", which casts; or a functor that the back end
    lists in `scalar_kernels`, whose inputs have the dtype `dtype`. A comparison is used only as the
    condition of a "where" of its own dtype.
    """

    kernel: str
    dtype: DType
    inputs: tuple[int, ...]  # earlier steps
    place: tuple[int, int] | None = None  # which of the run's addresses, and an offset in bytes


class ScalarProgram(NamedTuple):
    """Straight-line code of at most `MAX_SCALAR_STEPS`. No place is loaded after it is stored."""

    steps: tuple[Scalar, ...]


MAX_SCALAR_STEPS = 2000
