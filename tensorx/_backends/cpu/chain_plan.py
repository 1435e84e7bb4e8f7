"""Cuts a chain into tiles, and gives each value a place in the L1 cache.

All of it follows from the shape and strides, so the thread count never changes a result.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from ..._core import DType
from ..._runtime.chain import Chain, Operand, Step

TILE_BYTES = 20 << 10  # of all the values that are live at once
MIN_AREA, SHORT_ROW, LINE = 256, 48, 64
MAX_TASKS, MIN_CHUNK = 64, 1 << 15  # elements


class Tiling(NamedTuple):
    """Axes may be None. `flat` joins the short rows of a tile into one."""

    row_axis: int | None
    column_axis: int | None
    height: int
    width: int
    flat: bool


class Instruction(NamedTuple):
    step: Step
    places: tuple[int, ...]  # the result's and the inputs': operands, constants, then registers


class Register(NamedTuple):
    dtype: DType
    per_line: bool


def _crossing_axis(chain: Chain, along: int) -> int | None:
    """An axis along which some operand lies closer together than along the columns."""
    for _, strides in chain.operands:
        nearest = min(range(len(strides)), key=lambda axis: abs(strides[axis]) or math.inf)
        if 0 < abs(strides[nearest]) < abs(strides[along]):
            return nearest
    return None


def _axes(chain: Chain) -> tuple[int | None, int | None]:
    shape, reduced, inward = chain.shape, chain.reduced, range(len(chain.shape))[::-1]

    def long_one(axes: list[int], enough: int) -> int | None:
        long = [axis for axis in axes if shape[axis] >= enough]
        return long[0] if long else max(axes, key=shape.__getitem__, default=None)

    if not any(reduced):
        columns = inward[0] if shape else None
        rows = None if columns is None else _crossing_axis(chain, columns)
        return long_one(list(inward[1:]), 16) if rows is None else rows, columns
    columns = long_one(list(inward), SHORT_ROW)
    assert columns is not None
    if chain.resident and not reduced[columns]:
        return reduced.index(True), columns
    return long_one([axis for axis in inward if reduced[axis] != reduced[columns]], 2), columns


def choose_tiling(chain: Chain, bytes_an_element: int) -> Tiling:
    rows, columns = _axes(chain)
    height, width = (1 if axis is None else chain.shape[axis] for axis in (rows, columns))
    area = max(TILE_BYTES // bytes_an_element // 64 * 64, MIN_AREA)
    if rows is None or columns is None:
        whole = chain.resident and columns is not None and chain.reduced[columns]
        return Tiling(rows, columns, 1, width if whole else min(width, area), False)
    if chain.resident and chain.reduced[rows]:
        return Tiling(rows, columns, height, min(width, max(area // height // 16 * 16, 16)), False)
    flat = width < SHORT_ROW and not any(chain.reduced)
    crossed = _crossing_axis(chain, columns) is not None
    if not (flat or chain.resident):
        least_height = min(height, 16 if crossed else 8 if chain.reduced[rows] else 1)
        area *= 4 if crossed and least_height == 16 else 1
        width = min(width, max(area // least_height // 64 * 64, 64))
    fitting = max(area // width, 1)
    if chain.resident:  # the steps for each line wait on one another, so lines go together
        fitting = max(fitting, min(4, 4 * area // width))
    return Tiling(
        rows, columns, min(height, fitting if fitting < 16 else fitting & -16), width, flat
    )


def count_chunks(chain: Chain, tiling: Tiling, panels: int, runs: int) -> int:
    """Into how many parts each result's runs are grouped, so that few results still share out."""
    work = runs * tiling.height * tiling.width
    return max(1, min(-(-MAX_TASKS // panels), runs, work // MIN_CHUNK))


def span_of(operand: Operand, tiling: Tiling) -> int:
    """Return the bytes of an operand's tile if it is one run among others, or else 0."""
    size = operand.dtype.itemsize
    row, column = (0 if axis is None else operand.strides[axis] for axis in tiling[:2])
    is_run = column == size and (tiling.height == 1 or row == tiling.width * size)
    return tiling.height * tiling.width * size if is_run and all(operand.strides) else 0


def _lies_ready(chain: Chain, operand: int, tiling: Tiling) -> bool:
    dtype, strides = chain.operands[operand]
    row, column = (0 if axis is None else strides[axis] for axis in tiling[:2])
    if tiling.flat:
        return (row, column) in ((0, 0), (tiling.width * dtype.itemsize, dtype.itemsize))
    return column in (0, dtype.itemsize)


def assign_places(chain: Chain, tiling: Tiling) -> tuple[list[Instruction], list[Register]]:
    """A value lives in its operand if kernels can use it there, or if they use it only once."""
    dtypes, first = chain.dtypes, chain.first_step
    uses = Counter(value for step in chain.steps for value in step.inputs)
    place = {value: value for value in range(first)}
    instructions: list[Instruction] = []
    registers: list[Register] = []
    free: list[int] = []

    def take(wanted: Register) -> int:
        for found in reversed(free):
            if registers[found - first] == wanted:
                free.remove(found)
                return found
        registers.append(wanted)
        return first + len(registers) - 1

    def copy(to: int, source: int, dtype: DType, per_line: bool) -> None:
        step = Step("copy", dtype, dtype, (), None, per_line, None)
        instructions.append(Instruction(step, (to, source)))

    for value, step in enumerate(chain.steps, first):
        for given in step.inputs:
            awkward = place[given] < len(chain.operands) and given < first and uses[given] > 1
            if awkward and not _lies_ready(chain, given, tiling) and not _is_line(chain, given):
                place[given] = take(Register(dtypes[given], False))
                copy(place[given], given, dtypes[given], False)
        uses.subtract(step.inputs)
        free += {place[given] for given in step.inputs if not uses[given] and place[given] >= first}
        direct = None if uses[value] else step.store
        place[value] = take(Register(step.result, step.per_line)) if direct is None else direct
        instructions.append(Instruction(step, tuple(place[v] for v in (value, *step.inputs))))
        if step.store is not None and direct is None:
            copy(step.store, place[value], step.result, step.per_line)
    return instructions, registers


def _is_line(chain: Chain, operand: int) -> bool:
    """Whether a step for each line reads it."""
    return any(
        operand in step.inputs and step.per_line and not step.reducer for step in chain.steps
    )


def plan(chain: Chain) -> tuple[Tiling, list[Instruction], list[Register]]:
    # The registers hardly depend on a tile's size, which does depend on them.
    tiling = choose_tiling(chain, 16)
    _, registers = assign_places(chain, tiling)
    axes = [axis for axis in tiling[:2] if axis is not None]
    live = [register.dtype for register in registers if not register.per_line]
    live += [dtype for dtype, strides in chain.operands if all(strides[a] for a in axes)]
    tiling = choose_tiling(chain, max(sum(dtype.itemsize for dtype in live), 1))
    return tiling, *assign_places(chain, tiling)
