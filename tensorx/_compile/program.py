"""A trace, cut into segments that fuse and calls that run as usual."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .calls import Call, Kind, Values, fill_slots, slots_in
from .segment import Segment

if TYPE_CHECKING:
    from .._core import Tensor

Piece = Call | Segment


def _runs(calls: list[Call], buffers: list[int]) -> list[Call | list[Call]]:
    """Group the fusable calls into runs. Other calls move ahead of a run that they do not need."""
    runs: list[Call | list[Call]] = []
    chained: list[Call] = []
    created: set[int] = set()  # buffers
    for call in calls:
        used = {buffers[number] for number in call.inputs}
        if call.kind is Kind.CHAINED and call.written <= created:
            chained.append(call)
            created |= {buffers[number] for number in call.outputs} - used
        elif call.kind is Kind.VIEW and used & created:
            chained.append(call)
        elif call.written or used & created:
            runs += [chained, call]
            chained, created = [], set()
        else:
            runs.append(call)
    return [*runs, chained]


def _fused(calls: list[Call], wanted: set[int]) -> Sequence[Piece]:
    if sum(call.kernels for call in calls) < 2:
        return calls
    made = {number for call in calls for number in call.outputs if number not in call.inputs}
    outputs, views = made & wanted, []
    for call in reversed(calls):  # a segment gives whole tensors, so that views share history
        if call.kind is Kind.VIEW and outputs & (set(call.outputs) - set(call.inputs)):
            views.append(call)
            outputs = (outputs - set(call.outputs)) | (made & set(call.inputs))
    inputs = {number for call in calls for number in call.inputs} - made
    return [Segment(calls, sorted(inputs), sorted(outputs)), *reversed(views)] if outputs else []


class Program:
    """The first slots hold the arguments. `buffers` gives each slot's buffer."""

    def __init__(self, calls: list[Call], result: Any, captured: Values, buffers: list[int]):
        self.result, self.captured = result, captured
        self.steps: list[tuple[Piece, list[int]]] = []  # each with the slots that it frees
        wanted, written = set(slots_in(result)), set[int]()
        for run in reversed(_runs(calls, buffers)):
            for piece in reversed([run] if isinstance(run, Call) else _fused(run, wanted)):
                self.steps.append((piece, list({*piece.inputs, *piece.outputs} - wanted)))
                wanted.update(piece.inputs)
                if isinstance(piece, Call):
                    written |= piece.written
                else:
                    piece.inputs_change = any(buffers[n] in written for n in piece.inputs)
        self.steps.reverse()

    def run(self, tensors: list[Tensor]) -> Any:
        values = dict(enumerate(tensors))
        values.update(self.captured)
        for piece, freed in self.steps:
            piece.run(values)
            for number in freed:
                del values[number]
        return fill_slots(self.result, values)
