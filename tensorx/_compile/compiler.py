"""From recorded launches to an executable: the passes in their order."""

from __future__ import annotations

from .._core import Device
from .._runtime.chain import ScalarProgram
from .._runtime.dtypes import uint8
from .arena import plan_arena
from .grouping import group_launches
from .ir import ABSENT, HOST, Buffer, Launch, Window, all_launches, buffers_used
from .lowering import PassLaunch, lower
from .native import Executable, prepare, scalar_kernels
from .prune import prune
from .scalars import scalarize
from .simplify import Simplifier

_ARENA, FIRST_EXTERNAL = 1, 2  # slots
Places = dict[int, tuple[int, int]]  # the slot of each buffer, and its offset there


def _note_outer_uses(loop: Launch, buffers: list[Buffer], inner: set[int]) -> None:
    """Give a loop, as its operands, the outer buffers that its body uses. Its flag comes first."""
    assert loop.body is not None

    def outer(windows: list[Window]) -> tuple[Window, ...]:
        used = dict.fromkeys(
            buffers[w.buffer].parent or w.buffer for w in windows if w.buffer > HOST
        )
        return tuple([Window(buffer, 0, uint8, (), ()) for buffer in used if buffer not in inner])

    loop.options = (loop.options[0], len(loop.inputs))
    loop.outputs = outer([window for step in loop.body for window in step.outputs])
    loop.inputs += outer([window for step in loop.body for window in step.inputs])


class _Compiler:
    def __init__(self, buffers: list[Buffer], device: Device) -> None:
        self.buffers, self.device, self.kernels = buffers, device, scalar_kernels(device)
        self.scopes: dict[int, set[int]] = {}  # the temporaries of each
        for number, buffer in enumerate(buffers):
            if buffer.role == "temporary":
                self.scopes.setdefault(buffer.scope, set()).add(number)
        self.results = {number for number, buffer in enumerate(buffers) if buffer.role == "result"}

    def optimized(self, launches: list[Launch], scope: int) -> tuple[list[Launch], set[int]]:
        """Return the steps of a block, and the buffers that are its own."""
        buffers, local = self.buffers, self.scopes.get(scope, set())
        for launch in launches:
            if launch.body is not None:
                launch.body, inner = self.optimized(launch.body, launch.options[1])
                _note_outer_uses(launch, buffers, inner)
        before = len(buffers)
        simplified = Simplifier(launches, buffers, local if scope else local | self.results)
        local = local | set(range(before, len(buffers)))
        launches = scalarize(prune(simplified.launches, buffers, local), local, self.kernels)
        steps = group_launches(launches, buffers, simplified.single)
        local |= set(range(before, len(buffers)))
        return lower(steps, self.device, local), local

    def encodable(self, launches: list[Launch], places: Places) -> list[Launch]:
        steps = []
        for launch in launches:
            if isinstance(launch, PassLaunch):
                launch = Launch("pass", launch.options, (), launch.operands)
            elif launch.kind == "program":
                launch = Launch("program", (self._prepared(launch, places),), (), ())
            elif launch.body is not None:
                count, flags = launch.options
                options = (count, *self._cursors(launch.body, places))
                body = self.encodable(launch.body, places)
                launch = Launch("loop", options, (), launch.inputs[:flags], body)
            steps.append(launch)
        return steps

    def _prepared(self, program: Launch, places: Places) -> object:
        steps = []
        for step in program.options[0]:
            if step.place is not None:
                slot, offset = places[step.place[0]]
                step = step._replace(place=(slot, offset + step.place[1]))
            steps.append(step)
        return prepare(self.device, ScalarProgram(tuple(steps)))

    def _cursors(self, body: list[Launch], places: Places) -> list[int]:
        words: list[int] = []
        for number in buffers_used(body):
            if number > HOST and (buffer := self.buffers[number]).role == "cursor":
                words += [places[number][0], *places[buffer.parent], buffer.stride]
        return words


def compile_program(
    launches: list[Launch], buffers: list[Buffer], device: Device
) -> tuple[Executable, list[Launch]]:
    """Return the executable, and its steps. Both lists are changed."""
    compiler = _Compiler(buffers, device)
    steps, _ = compiler.optimized(launches, 0)
    offsets, arena_bytes = plan_arena(steps, buffers)
    places: Places = {number: (_ARENA, offset) for number, offset in offsets.items()}
    places |= {HOST: (HOST, 0), ABSENT: (ABSENT, 0)}
    others = [number for number in buffers_used(all_launches(steps)) if number not in places]
    external = [number for number in others if buffers[number].role != "cursor"]
    cursors = [number for number in others if buffers[number].role == "cursor"]
    places |= {number: (slot, 0) for slot, number in enumerate(external + cursors, FIRST_EXTERNAL)}
    slots = FIRST_EXTERNAL + len(others)
    encodable = compiler.encodable(steps, places)
    return Executable(device, encodable, places, external, slots, arena_bytes), steps
