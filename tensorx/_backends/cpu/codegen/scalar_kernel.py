"""Writes a ScalarProgram as a kernel without loops."""

from __future__ import annotations

from ...._runtime.chain import ScalarProgram
from .allocation import Allocation, find_uses
from .assembler import SINGLE
from .lowering import Body
from .targets import assembler_for


def _lowered(program: ScalarProgram) -> Body:
    """A load or a store has its step as its detail. Loads wait, so as to hold no register."""
    body, steps = Body(8), program.steps
    values: dict[int, int] = {}
    waiting: dict[int, list[int]] = {}  # the loads through each address

    def value_of(step: int) -> int:
        if step not in values:
            body.size = steps[step].dtype.itemsize
            values[step] = body("load", detail=step)
        return values[step]

    for number, (kernel, dtype, given, place) in enumerate(steps):
        if place and kernel == "load":
            waiting.setdefault(place[0], []).append(number)
            continue
        inputs = [value_of(step) for step in given]
        for load in waiting.pop(place[0], ()) if place else ():
            value_of(load)
        body.size = dtype.itemsize
        if kernel in ("copy", "store") and steps[given[0]].dtype is not dtype:
            inputs = [body("cast", *inputs)]
        if kernel == "store":
            body("store", *inputs, detail=number)
        else:
            values[number] = body.apply(kernel, inputs)
    return body


def write_scalar_kernel(program: ScalarProgram, target: str) -> tuple[bytes, int]:
    """Return the code, and the bytes of scratch memory that it needs."""
    out = assembler_for("avx2" if target == "avx512" else target)()
    operations = _lowered(program).operations
    allocation = Allocation(operations, find_uses(operations), out.registers, {})
    out.lanes, held = SINGLE, None
    out.enter(0)
    for name, size, to, a, b, detail in allocation.instructions:
        if name in ("load", "store"):
            place = program.steps[detail].place
            assert place
            if place[0] != held:
                held = place[0]
                out.move_word(out.index, out.table, 8 * held)
            out.move(to, size, out.index, None, place[1], name == "store")
        elif name in ("fill", "spill"):
            out.move(to, size, out.scratch, None, 8 * detail, name == "spill")
        elif name == "literal":
            out.literal(to, size, detail)
        else:
            out.compute(name, size, to, a, b)
    out.leave(0)
    return bytes(out.code), 8 * allocation.slots
