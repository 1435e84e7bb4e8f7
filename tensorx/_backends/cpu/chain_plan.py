"""Plans a chain: the size of its tiles, where its places lie, and the code of its kernels."""

from __future__ import annotations

import math

from ..._runtime.chain import Chain
from .chain_places import Places
from .chain_tiling import Tiling, choose_tiling, count_chunks, span_of
from .codegen.assembler import Assembler
from .codegen.lowering import Body
from .codegen.targets import assembler_for
from .codegen.tile_kernel import TileKernel
from .machine import STREAMING_BYTES

TILE_BYTES = 20 << 10  # of all the values that are live at once
TILE_COST = 250_000  # of a tile that needs no buffers, in bytes moved: a few microseconds
TALL = 128  # rows, among which a staged row's cost is shared
PREFETCHED_BYTES = 1 << 20  # a smaller chain is likely to be in the cache
READ_AHEAD = 4096
SLOW = {"divide": 8, "sqrt": 10, "literal": 0}  # beside 1 for other operations


def _round_up(count: int) -> int:
    return -(-count // 64) * 64


def _cost(body: Body, target: type[Assembler]) -> float:
    """Of an element, in bytes moved."""
    operations = sum([SLOW.get(name, 1) for name, _, _, _ in body.operations])
    return operations * body.size * 8 / target.vector_bytes


class ChainPlan:
    """`target` names the instruction set to generate code for, if any."""

    def __init__(self, chain: Chain, target: str | None) -> None:
        assembler = assembler_for(target) if target else None
        outline = choose_tiling(chain, 0)
        places = Places(chain, outline, assembler)
        self.instructions, self.by_rows = places.instructions, places.by_rows
        self.dtypes = chain.dtypes[: chain.first_step] + [each.dtype for each in places.registers]
        self.size = math.prod(chain.shape)
        traffic = sum([dtype.itemsize for dtype, strides in chain.operands if all(strides)])
        self.streams = self.size * traffic > STREAMING_BYTES
        self.prefetches = self.size * traffic > PREFETCHED_BYTES
        bodies = [work for work, _ in self.instructions if isinstance(work, Body)]
        self.cost = traffic + sum([_cost(body, assembler) for body in bodies if assembler])
        if bodies and any(chain.reduced):  # tiles fix the order of sums, which code must not change
            self.tiling = self._choose_tiling(chain, outline, Places(chain, outline, None), False)
        else:
            self.tiling = self._choose_tiling(chain, outline, places, len(bodies) == 1)
        self.spans = [span_of(operand, self.tiling) for operand in chain.operands]
        self.chunks = count_chunks(chain, self.tiling)
        self._lay_out(chain, places)
        self.code, self.spill_bytes = b"", 0
        self.entries: dict[Body, int] = {}  # where each kernel begins
        if bodies and assembler:
            self._write_code(chain, assembler())

    def _choose_tiling(self, chain: Chain, outline: Tiling, places: Places, alone: bool) -> Tiling:
        live = [register.dtype for register in places.registers if not register.per_line]
        stages_rows = len(live) < len(places.registers) and not any(chain.reduced)
        if alone and not live and len(places.instructions) == len(places.registers) + 1:
            area = max(int(TILE_COST / max(self.cost, 1)), 2048)
            if not stages_rows:
                return choose_tiling(chain, area)
            if outline.row_axis is not None:
                return choose_tiling(chain, max(area, TALL * min(chain.shape[-1], 1024)), TALL)
        if stages_rows and outline.row_axis is None:
            live = [register.dtype for register in places.registers]
        axes = [axis for axis in outline[:2] if axis is not None]
        live += [dtype for dtype, strides in chain.operands if all(strides[a] for a in axes)]
        area = TILE_BYTES // max(sum(dtype.itemsize for dtype in live), 1)
        return choose_tiling(chain, area, 16 if stages_rows else 1)

    def _lay_out(self, chain: Chain, places: Places) -> None:
        """Give each place the strides of its rows and columns, and each register an offset."""
        tiling, by_rows = self.tiling, self.by_rows
        self.lines = _round_up(tiling.height if by_rows else tiling.width)
        self.strides = [tiling.strides_of(operand) for operand in chain.operands]
        self.strides += [(0, 0)] * len(chain.constants)
        self.offsets, self.register_bytes = [0] * chain.first_step, 0
        for dtype, per_line in places.registers:
            size = dtype.itemsize
            row = tiling.width * size if tiling.flat else _round_up(tiling.width * size)
            self.strides.append((size * by_rows, size * (not by_rows)) if per_line else (row, size))
            self.offsets.append(self.register_bytes)
            self.register_bytes += _round_up(self.lines * size if per_line else tiling.height * row)

    def _write_code(self, chain: Chain, out: Assembler) -> None:
        stored = {step.store for step in chain.steps if step.store is not None}
        streamed = stored if self.streams else set()
        ahead = {}
        if self.prefetches and len(self.instructions) > 1:
            ahead = {at: span for at, span in enumerate(self.spans) if span and at not in streamed}
        elif self.streams:  # the processor's own prefetching does best on one unbroken run
            loaded = set(range(len(chain.operands))) - stored
            ahead = {at: READ_AHEAD for at in loaded if self.strides[at][0] and not self.spans[at]}
        area = self.tiling.height * self.tiling.width
        for work, _ in self.instructions:
            if isinstance(work, Body):
                out.code += bytes(-len(out.code) % 64)
                self.entries[work] = len(out.code)
                kernel = TileKernel(out, work, self.strides, streamed, ahead, area)
                self.spill_bytes = max(self.spill_bytes, _round_up(kernel.scratch_bytes))
        self.code = bytes(out.code)

    def joins(self, places: tuple[int, ...]) -> bool:
        """Whether the rows of a tile of full width can be taken as one, in all these places."""
        width, sizes = self.tiling.width, [self.dtypes[place].itemsize for place in places]
        pairs = zip(places, sizes, strict=True)
        return all(self.strides[place] in ((0, 0), (width * size, size)) for place, size in pairs)
