"""What a back end is given to run several elementwise steps and reductions in one pass."""

from __future__ import annotations

from typing import NamedTuple

from .._core import DType


class Unfusable(Exception):
    """The operations must run one by one."""


class Constant(NamedTuple):
    dtype: DType
    bits: bytes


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
    """

    shape: tuple[int, ...]
    reduced: tuple[bool, ...]
    positions: tuple[int, ...]
    resident: bool
    operands: tuple[Operand, ...]
    constants: tuple[Constant, ...]
    steps: tuple[Step, ...]

    @property
    def first_step(self) -> int:
        return len(self.operands) + len(self.constants)

    @property
    def dtypes(self) -> list[DType]:
        """Of each value."""
        given: list[Operand | Constant] = [*self.operands, *self.constants]
        return [value.dtype for value in given] + [step.result for step in self.steps]
