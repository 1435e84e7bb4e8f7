"""Writes a body as a kernel that loops over the rows and columns of a tile.

Registers are allocated for one vector. The main loop interleaves copies of that code, each with
registers of its own, so that one copy's latency hides behind the others.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from .allocation import MIN_REGISTERS, Allocation, count_live, find_uses
from .assembler import MASKED, SINGLE, WHOLE, Assembler
from .lowering import Body

COPIES, COPIES_OF_LONG = 4, 6  # the processor itself overlaps the turns of a short loop
LONG = 48  # operations
LINE = 64


class TileKernel:
    """Appends the kernel to `out`. It needs `scratch_bytes`.

    `strides` has those of the rows and the columns for each pointer. Columns are adjacent, or
    repeat one number. The `streamed` pointers are written past the caches, and those in `ahead`
    prefetch from so many bytes further on. No tile has more than `area` elements.
    """

    def __init__(
        self,
        out: Assembler,
        body: Body,
        strides: Sequence[tuple[int, int]],
        streamed: Container[int],
        ahead: Mapping[int, int],
        area: int,
    ) -> None:
        self.out, self.size, self.operations = out, body.size, body.operations
        self.strides, self.ahead = strides, ahead
        # What is the same in all lanes is made once, or once for each row.
        once, for_rows, self.streamed = [], [], []
        walked: dict[int, None] = {}
        for value, (name, _, _, pointer) in enumerate(self.operations):
            if name == "literal" or (name == "load" and strides[pointer] == (0, 0)):
                once.append(value)
            elif name == "load" and not strides[pointer][1]:
                for_rows.append(value)
            elif name in ("load", "store"):
                walked[pointer] = None
                if name == "store" and pointer in streamed and out.has_streaming:
                    self.streamed.append(pointer)
        self._allocate(once + for_rows, area * self.size // out.vector_bytes)
        pointers = list(walked | {self.operations[value][3]: None for value in for_rows})
        self.held = dict(zip(pointers, out.pointers, strict=False))
        # The scratch memory has the slots, then shared values and pointers that have no register.
        self.scratch_bytes = self.allocation.slots * self.copies * out.vector_bytes
        self.homes = self._reserve([v for v, at in self.shared.items() if at is None], LINE)
        self.parked = self._reserve(pointers[len(self.held) :], 8)
        self._write(once, for_rows, pointers)

    def _allocate(self, shared: list[int], vectors: int) -> None:
        uses, total = find_uses(self.operations), self.out.registers
        self.shared: dict[int, int | None] = dict.fromkeys(shared)
        live = max(count_live(self.operations, uses, self.shared), MIN_REGISTERS)
        most = COPIES_OF_LONG if len(self.operations) >= LONG and vectors >= 64 else COPIES
        # Either every shared value has a register, or each copy needs one more to recall them.
        fitting = max((total - len(shared)) // live, total // (live + 1))
        self.copies = max(min(fitting, most, vectors), 1)
        self.own = (total - len(shared)) // self.copies
        if self.own < live:
            self.own = min(live + 1, total // self.copies)
        most_used = sorted(shared, key=lambda value: -len(uses[value]))
        self.shared.update(zip(most_used, range(self.copies * self.own, total), strict=False))
        self.allocation = Allocation(self.operations, uses, self.own, self.shared)

    def _reserve(self, keys: list[int], each: int) -> dict[int, int]:
        start = -(-self.scratch_bytes // each) * each
        self.scratch_bytes = start + len(keys) * each
        return {key: start + number * each for number, key in enumerate(keys)}

    def _pointer(self, pointer: int) -> int:
        if pointer in self.held:
            return self.held[pointer]
        self.out.move_word(self.out.spare, self.out.scratch, self.parked[pointer])
        return self.out.spare

    def _share(self, value: int, base: int) -> None:
        out, register = self.out, self.shared[value] or 0
        name, size, _, bits = self.operations[value]
        if name == "literal":
            out.literal(register, size, bits)
        else:
            out.broadcast(register, size, base)
        if value in self.homes:
            out.move(register, size, out.scratch, None, self.homes[value], True)

    def _write(self, once: list[int], for_rows: list[int], pointers: list[int]) -> None:
        out = self.out
        out.enter(len(self.held))
        for value in once:
            if self.operations[value][0] == "load":
                out.move_word(out.spare, out.table, 8 * self.operations[value][3])
            self._share(value, out.spare)
        for pointer, home in self.parked.items():
            out.move_word(out.spare, out.table, 8 * pointer)
            out.move_word(out.spare, out.scratch, home, stores=True)
        for pointer, register in self.held.items():
            out.move_word(register, out.table, 8 * pointer)
        top = len(out.code)
        for value in for_rows:
            self._share(value, self._pointer(self.operations[value][3]))
        self._write_row()
        for pointer in pointers:
            if self.strides[pointer][0]:
                register = self._pointer(pointer)
                out.add_word(register, register, self.strides[pointer][0])
                if pointer in self.parked:
                    out.move_word(register, out.scratch, self.parked[pointer], stores=True)
        out.add_word(out.rows, out.rows, -1)
        out.set_word(out.index, 0)
        out.branch(">", out.rows, out.index, top)
        out.leave(len(self.held))

    def _write_row(self) -> None:
        out = self.out
        out.set_word(out.index, 0)
        if self.streamed:
            self._write_streaming()
        self._loop_while_whole(self.copies)
        if self.copies > 1 and not out.has_masks:
            self._loop_while_whole(1)
        out.add_word(out.stop, out.end, 0)
        self._loop_over_rest()

    def _write_streaming(self) -> None:
        out = self.out
        out.bytes_to_line(out.stop, self._pointer(self.streamed[0]), self.size)
        jumps = [out.branch(">=", out.stop, out.end)]
        self._loop_over_rest()
        out.add_word(out.index, out.stop, 0)
        jumps += [out.branch_unless_aligned(self._pointer(each)) for each in self.streamed]
        self._loop_while_whole(self.copies, streams=True)
        for jump in jumps:
            out.land(jump)

    def _loop_while_whole(self, copies: int, streams: bool = False) -> None:
        out, step = self.out, copies * self.out.vector_bytes
        out.add_word(out.stop, out.end, -step)
        skip = out.branch(">", out.index, out.stop)
        self._write_body(copies, streams)
        out.add_word(out.index, out.index, step)
        out.branch("<=", out.index, out.stop, skip)
        out.land(skip)

    def _loop_over_rest(self) -> None:
        out = self.out
        skip = out.branch(">=", out.index, out.stop)
        out.lanes = MASKED if out.has_masks else SINGLE
        if out.has_masks:
            out.mask_rest(self.size)
        self._write_body(1, False)
        out.lanes = WHOLE
        out.add_word(out.index, out.index, out.vector_bytes if out.has_masks else self.size)
        out.branch("<", out.index, out.stop, skip)
        out.land(skip)

    def _write_body(self, copies: int, streams: bool) -> None:
        out, own, width = self.out, self.own, self.out.vector_bytes
        renamed = [
            [*range(copy * own, (copy + 1) * own), *range(own, out.registers)]
            for copy in range(copies)
        ]
        for name, size, to, a, b, detail in self.allocation.instructions:
            if name in ("load", "store"):
                base, index = out.locate(self._pointer(detail))
                if detail in self.ahead and out.lanes == WHOLE:
                    for offset in range(0, copies * width, LINE):
                        out.prefetch(base, index, self.ahead[detail] + offset)
                for copy, names in enumerate(renamed):
                    if streams and name == "store" and detail in self.streamed:
                        out.stream(names[to], base, index, copy * width)
                    else:
                        out.move(names[to], size, base, index, copy * width, name == "store")
            elif name in ("fill", "spill"):
                for copy, names in enumerate(renamed):
                    offset = (detail * self.copies + copy) * width
                    out.move(names[to], size, out.scratch, None, offset, name == "spill")
            elif name == "recall":
                for names in renamed:
                    out.move(names[to], size, out.scratch, None, self.homes[detail], False)
            else:
                for names in renamed:
                    out.compute(name, size, names[to], names[a], names[b])
