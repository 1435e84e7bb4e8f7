"""Cuts a chain into tiles.

All of it follows from the shape and strides, so the thread count never changes a result.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..._runtime.chain import Chain, Operand

MIN_AREA, SHORT_ROW = 256, 48
MAX_TASKS, MIN_CHUNK = 64, 1 << 15  # elements


class Tiling(NamedTuple):
    """Axes may be None. `flat` joins the short rows of a tile into one."""

    row_axis: int | None
    column_axis: int | None
    height: int
    width: int
    flat: bool

    def strides_of(self, operand: Operand) -> tuple[int, int]:
        """Those of the rows and of the columns."""
        rows, columns, strides = self.row_axis, self.column_axis, operand.strides
        return 0 if rows is None else strides[rows], 0 if columns is None else strides[columns]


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


def choose_tiling(chain: Chain, area: int, least_rows: int = 1) -> Tiling:
    """The axes, and whether rows are joined, do not depend on the wanted `area`."""
    rows, columns = _axes(chain)
    height, width = (1 if axis is None else chain.shape[axis] for axis in (rows, columns))
    area = max(area // 64 * 64, MIN_AREA)
    if rows is None or columns is None:
        whole = chain.resident and columns is not None and chain.reduced[columns]
        return Tiling(rows, columns, 1, width if whole else min(width, area), False)
    if chain.resident and chain.reduced[rows]:
        return Tiling(rows, columns, height, min(width, max(area // height // 16 * 16, 16)), False)
    flat = width < SHORT_ROW and not any(chain.reduced)
    crossed = _crossing_axis(chain, columns) is not None
    if not (flat or chain.resident):
        least_height = min(height, 16 if crossed else 8 if chain.reduced[rows] else least_rows)
        area *= 4 if crossed and least_height == 16 else 1
        width = min(width, max(area // least_height // 64 * 64, 64))
    fitting = max(area // width, 1)
    if chain.resident:  # the steps for each line wait on one another, so lines go together
        fitting = max(fitting, min(4, 4 * area // width))
    return Tiling(
        rows, columns, min(height, fitting if fitting < 16 else fitting & -16), width, flat
    )


def count_chunks(chain: Chain, tiling: Tiling) -> int:
    """Into how many parts each result's runs are grouped, so that few results still share out."""
    steps = {tiling.row_axis: tiling.height, tiling.column_axis: tiling.width}
    counts = [-(-size // steps.get(axis, 1)) for axis, size in enumerate(chain.shape)]
    runs = math.prod(count for axis, count in enumerate(counts) if chain.reduced[axis])
    panels = math.prod(counts) // runs
    work = runs * tiling.height * tiling.width
    return max(1, min(-(-MAX_TASKS // panels), runs, work // MIN_CHUNK))


def span_of(operand: Operand, tiling: Tiling) -> int:
    """Return the bytes of an operand's tile if it is one run among others, or else 0."""
    size = operand.dtype.itemsize
    row, column = tiling.strides_of(operand)
    is_run = column == size and (tiling.height == 1 or row == tiling.width * size)
    return tiling.height * tiling.width * size if is_run and all(operand.strides) else 0
