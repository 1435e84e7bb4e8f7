"""Turns a chain's steps into instructions, and gives each value a place in the L1 cache.

The places are numbered: operands, constants, then registers, which are buffers for one tile.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ..._core import DType
from ..._runtime.chain import Chain, Step
from .chain_tiling import Tiling
from .codegen.assembler import Assembler
from .codegen.grouping import find_groups
from .codegen.lowering import COMPARISONS, Body


class Instruction(NamedTuple):
    """A step, whose first place is its result's; or the body of a generated kernel."""

    work: Step | Body
    places: tuple[int, ...]


class Register(NamedTuple):
    dtype: DType
    per_line: bool


class Places:
    """A value lives in its operand if kernels can use it there, or if they use it only once."""

    def __init__(self, chain: Chain, tiling: Tiling, target: type[Assembler] | None) -> None:
        self.instructions: list[Instruction] = []
        self.registers: list[Register] = []
        self.by_rows = tiling.column_axis is not None and chain.reduced[tiling.column_axis]
        self._chain, self._tiling, self._first = chain, tiling, chain.first_step
        self._dtypes = chain.dtypes
        self._uses = Counter([value for step in chain.steps for value in step.inputs])
        self._place = {value: value for value in range(self._first)}
        self._free: list[int] = []
        groups, value = find_groups(chain) if target else {}, self._first
        while value < len(self._dtypes):
            if target and value in groups and self._add_group(groups[value], target):
                value = groups[value].stop
            else:
                self._add_step(value)
                value += 1

    def _take(self, dtype: DType, per_line: bool = False) -> int:
        wanted = Register(dtype, per_line)
        for found in reversed(self._free):
            if self.registers[found - self._first] == wanted:
                self._free.remove(found)
                return found
        self.registers.append(wanted)
        return self._first + len(self.registers) - 1

    def _release(self, inputs: tuple[int, ...]) -> None:
        for given in inputs:
            self._uses[given] -= 1
            if not self._uses[given] and self._place.get(given, 0) >= self._first:
                self._free.append(self._place[given])

    def _copy(self, to: int, source: int, dtype: DType, per_line: bool = False) -> None:
        step = Step("copy", dtype, dtype, (), None, per_line, None)
        self.instructions.append(Instruction(step, (to, source)))

    def _lies_ready(self, place: int, flat: bool) -> bool:
        if place >= len(self._chain.operands):
            return True
        operand = self._chain.operands[place]
        (row, column), size = self._tiling.strides_of(operand), operand.dtype.itemsize
        if flat:
            return (row, column) in ((0, 0), (self._tiling.width * size, size))
        return column in (0, size)

    def _is_line(self, operand: int) -> bool:
        """Whether a step for each line reads it."""
        steps = self._chain.steps
        return any(step.per_line and not step.reducer and operand in step.inputs for step in steps)

    def _add_step(self, value: int) -> None:
        step, place, uses = self._chain.steps[value - self._first], self._place, self._uses
        for given in step.inputs:
            awkward = uses[given] > 1 and not self._lies_ready(place[given], self._tiling.flat)
            if awkward and not self._is_line(given):
                place[given] = self._take(self._dtypes[given])
                self._copy(place[given], given, self._dtypes[given])
        self._release(step.inputs)
        direct = None if uses[value] else step.store
        place[value] = self._take(step.result, step.per_line) if direct is None else direct
        self.instructions.append(Instruction(step, tuple(place[v] for v in (value, *step.inputs))))
        if step.store is not None and direct is None:
            self._copy(step.store, place[value], step.result, step.per_line)

    def _joins_rows(
        self, steps: int, size: int, places: list[int], target: type[Assembler]
    ) -> bool:
        """Whether staging short rows end to end costs less than the lanes that they leave idle."""
        if not self._tiling.flat:
            return False
        width, lanes = self._tiling.width, target.vector_bytes // size
        passes = -(-width // lanes) if target.has_masks else width // lanes + width % lanes
        staged = sum(not self._lies_ready(place, True) for place in places)
        return (passes - width / lanes) * (steps + len(places)) > staged * (12 + width)

    def _stage(self, given: int, dtype: DType, flat: bool) -> int:
        """Copy a value to a new register, and only one row of it if all its rows are the same."""
        source, operands = self._place[given], self._chain.operands
        row = self._tiling.strides_of(operands[source])[0] if source < len(operands) else 0
        per_line = source < self._first and not (row or flat or self.by_rows)
        staged = self._take(dtype, per_line)
        self._copy(staged, source, dtype, per_line)
        return staged

    def _add_group(self, values: range, target: type[Assembler]) -> bool:
        """Return False if a lone step does as well without a kernel of its own."""
        place, operands = self._place, self._chain.operands
        steps = self._chain.steps[values.start - self._first : values.stop - self._first]
        dtype = steps[0].dtype
        inner = Counter([given for step in steps for given in step.inputs])
        sources = {given: place[given] for given in inner if given < values.start}
        stores = [step.store for step in steps if step.store is not None]
        flat = self._joins_rows(len(steps), dtype.itemsize, [*sources.values(), *stores], target)
        awkward = [
            given
            for given, at in sources.items()
            if self._dtypes[given] is not dtype or not self._lies_ready(at, flat)
        ]
        late = [
            s for s in stores if operands[s].dtype is not dtype or not self._lies_ready(s, flat)
        ]
        if len(steps) == 1 and (awkward or late or steps[0].kernel == "copy"):
            return False
        temporary = []
        for given in awkward:
            sources[given] = self._stage(given, dtype, flat)
            if self._dtypes[given] is dtype and not self._is_line(given):
                place[given] = sources[given]
            else:
                temporary.append(sources[given])

        body, copies = Body(dtype.itemsize), []
        known: dict[int, int] = {}
        masks = set()
        for value, step in zip(values, steps, strict=True):
            inputs: list[int] = []
            for given in step.inputs:
                if given not in known:
                    known[given] = body("load", detail=sources[given])
                is_number = given in masks and (step.kernel != "where" or inputs)
                inputs.append(
                    body("and", known[given], body.number(1)) if is_number else known[given]
                )
            self._release(step.inputs)
            known[value] = body.apply(step.kernel, inputs)
            if step.kernel in COMPARISONS:
                masks.add(value)
            if step.store in late:
                temporary.append(self._take(dtype))
                copies.append((step.store, temporary[-1]))
                body("store", known[value], detail=temporary[-1])
            elif step.store is not None:
                body("store", known[value], detail=step.store)
            if self._uses[value] > inner[value]:
                place[value] = self._take(dtype)
                body("store", known[value], detail=place[value])
        touched = {at: None for name, _, _, at in body.operations if name in ("load", "store")}
        self.instructions.append(Instruction(body, tuple(touched)))
        for store, register in copies:
            self._copy(store, register, dtype)
        self._free += temporary
        return True
