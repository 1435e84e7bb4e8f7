"""Calls that run as chains, and their gradient, which is traced and fused in the same way."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING

from .._core import Primitive, batch_levels, differentiate, is_recording, new_tensor, watched
from .._runtime.recording import Recording
from .calls import Call, Values
from .lowering import Function, lower
from .native import Executable, layouts

if TYPE_CHECKING:
    from .._core import Tensor

MAX_LAYOUTS = 8  # of a segment, forward and backward together


class Segment:
    def __init__(self, calls: list[Call], inputs: list[int], outputs: list[int]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.inputs_change = False  # later in the trace, so that a gradient cannot start from them
        self._steps: list[tuple[Call, set[int]]] = []
        wanted = set(outputs)
        for call in reversed(calls):
            self._steps.append((call, {*call.inputs, *call.outputs} - wanted))
            wanted.update(call.inputs)
        self._steps.reverse()
        self._executables: OrderedDict[Hashable, Executable | None] = OrderedDict()

    def _compute(self, *tensors: Tensor) -> list[Tensor]:
        values = dict(zip(self.inputs, tensors, strict=True))
        for call, freed in self._steps:
            call.run(values)
            for number in freed:
                del values[number]
        return [values[number] for number in self.outputs]

    def _lowered(self, key: Hashable, work: Function, tensors: list[Tensor]) -> Executable | None:
        try:
            return self._executables[key]
        except KeyError:
            executable = self._executables[key] = lower(work, tensors)
        if len(self._executables) > MAX_LAYOUTS:
            self._executables.popitem(last=False)
        return executable

    def run(self, values: Values) -> None:
        tensors = [values[number] for number in self.inputs]
        executable = self._lowered(layouts(tensors), self._compute, tensors)
        if executable is None or (executable.tracked and self.inputs_change):
            results = self._compute(*tensors)
        else:
            results, tracked = executable.run(tensors), executable.tracked
            if tracked:
                recorded = _SEGMENT.record(
                    [results[i] for i in tracked], (self, tracked, tensors), tensors
                )
                for i, x in zip(tracked, recorded, strict=True):
                    results[i] = x
        values.update(zip(self.outputs, results, strict=True))

    def _vjp(
        self, seeded: tuple[int, ...], needs: tuple[bool, ...], *tensors: Tensor
    ) -> list[Tensor | None]:
        """`tensors` are the inputs, and then the gradients of the outputs that `seeded` lists."""
        inputs, seeds = tensors[: len(needs)], list(tensors[len(needs) :])
        pairs = list(zip(inputs, needs, strict=True))
        inputs = tuple(watched(x, is_recording(), "fuse") if need else x for x, need in pairs)
        unit = new_tensor((), "float32", inputs[0].device, True, "fuse")
        with Recording(True):
            outputs = self._compute(*inputs)
            total = _SEEDS.record(unit, (seeds,), [outputs[i] for i in seeded])
        del outputs
        points = [x for x, need in zip(inputs, needs, strict=True) if need]
        found = iter(differentiate([total], [unit], points, True)[0])
        return [next(found) if need else None for need in needs]

    def gradients(
        self,
        given: list[Tensor | None],
        tracked: list[int],
        inputs: list[Tensor],
        needs: list[bool],
    ) -> list[Tensor | None]:
        seeds = {i: g for i, g in zip(tracked, given, strict=True) if g is not None}
        choice, tensors = (tuple(seeds), tuple(needs)), [*inputs, *seeds.values()]
        work = partial(self._vjp, *choice)
        if is_recording() or batch_levels(*tensors):
            return work(*tensors)
        executable = self._lowered((choice, layouts(tensors)), work, tensors)
        return executable.run(tensors) if executable else work(*tensors)


_SEGMENT = Primitive(
    "a fused function",
    ("segment", "tracked", "inputs"),
    vjp=lambda g, segment, tracked, inputs, needs: segment.gradients(g, tracked, inputs, needs),
)
_SEEDS = Primitive("a fused function", ("seeds",), vjp=lambda _, seeds: seeds)
