"""Runs a function on fake tensors and records its calls. No real tensor is affected."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Callable
from typing import Any

from .._core import (
    Device,
    DType,
    Tensor,
    Untraceable,
    count_draws,
    count_writes,
    is_recording,
    real_device,
    set_tracer,
    watched,
)
from .._runtime.recording import Recording
from ..random._generator import Generator
from .calls import Call, Kind, Slot, Values, leaves, mapped
from .dataflow import fills
from .native import Recorder, settings
from .program import Program

MAX_CALLS, MAX_REAL_RUNS = 100_000, 16
_PLAIN = (type(None), bool, int, float, complex, str, DType, Device, Generator)


class Tracer:
    def __init__(self, tensors: list[Tensor]) -> None:
        self.recorder = Recorder()
        self.settings = settings()
        self.calls: list[Call] = []
        self.fakes: Values = {}
        self.buffers: list[int] = []  # of each slot
        self.slots: dict[int, Slot] = {}  # by the id of a fake tensor, or of a captured tensor
        self.real: Values = dict(enumerate(tensors))
        self.has_effects, self.real_runs = False, 0
        for x in tensors:
            self._register(self.recorder.fake(x, True))

    def _register(self, x: Any) -> Slot:
        if id(x) not in self.slots:
            window = self.recorder.window(x)
            assert window is not None
            self.slots[id(x)] = Slot(len(self.fakes))
            self.fakes[len(self.fakes)] = x
            self.buffers.append(window.buffer)
        return self.slots[id(x)]

    def _abstract(self, value: Any) -> Any:
        if isinstance(value, Device):
            return real_device(value)
        if not isinstance(value, Tensor):
            if hasattr(value, "to_dense"):  # a sparse tensor, whose parts a trace cannot see
                raise Untraceable
            return value
        x: Any = value
        if id(x) not in self.slots:
            if self.recorder.window(x) is not None:  # made by a call that bypassed the tracer
                raise Untraceable
            self.slots[id(x)] = self._register(self.recorder.fake(x, True))
            self.real[self.slots[id(x)].number] = x
        return self.slots[id(x)]

    def _is_base(self, x: Any) -> bool:
        """Return whether it is the first tensor on its buffer."""
        slot = self.slots.get(id(x))
        return slot is None or self.buffers.index(self.buffers[slot.number]) == slot.number

    def _run_on_fakes(self, call: Call) -> Any:
        """Run the call on fake tensors, and classify it."""
        recorder, first = self.recorder, len(self.recorder.launches)
        writes = {number: count_writes(self.fakes[number]) for number in call.inputs}
        result = call.apply(self.fakes)
        launches = recorder.launches[first:]
        call.kernels = len(launches)
        call.written = {self.buffers[n] for n in writes if count_writes(self.fakes[n]) != writes[n]}
        window = recorder.window(result) if isinstance(result, Tensor) else None
        if window and not launches and window.buffer in [self.buffers[n] for n in call.inputs]:
            call.kind = Kind.VIEW
        elif window and launches:
            whole = all(
                each and fills(each.out, recorder.buffers[each.out[0]]) for each in launches
            )
            # A view is made again after its chain, and a detached one would lose this history.
            through_view = call.written and result.requires_grad and not self._is_base(result)
            call.kind = Kind.CHAINED if whole and not through_view else Kind.OTHER
        return result

    def _run_on_copies(self, call: Call) -> Any:
        """Find the results of a data-dependent call, by running it on copies of the real values."""
        self.real_runs += 1
        if self.has_effects or self.real_runs > MAX_REAL_RUNS:
            raise Untraceable
        wanted = {number: Slot(number) for number in call.inputs}
        found = Program(self.calls, wanted, self.real, self.buffers).run([])
        with Recording(False):
            copies = {number: x.copy() for number, x in found.items()}
        writes = list(map(count_writes, copies.values()))
        result = call.apply(copies)
        if writes != list(map(count_writes, copies.values())):
            raise Untraceable
        if isinstance(result, int | float | complex):
            self.fakes[call.inputs[0]].tolist()  # raises the error for asking for values
        call.shapes = [x.shape for x in leaves(result) if isinstance(x, Tensor)]
        return result

    def _record(self, function: Callable[..., Any], arguments: Any, options: Any) -> Any:
        starts_backward = getattr(function, "__name__", "") == "backward"
        if starts_backward or settings() != self.settings or len(self.calls) == MAX_CALLS:
            raise Untraceable
        arguments, options = mapped(self._abstract, (arguments, options))
        call = Call(function, arguments, options, is_recording())
        count_draws(True)
        try:
            try:
                result = self._run_on_fakes(call)
            except Exception:
                result = self._run_on_copies(call)
        finally:
            draws = count_draws(False)
        tracked = call.records and any(self.fakes[n].requires_grad for n in call.inputs)

        def as_fake(value: Any) -> Any:
            x: Any = self._checked(value)
            if not isinstance(value, Tensor) or self.recorder.window(x):
                return x
            x = self.recorder.fake(x, True)
            return watched(x, False, "fuse") if tracked and x.dtype.kind in "fc" else x

        result = mapped(as_fake, result)
        call.returns(mapped(lambda x: self._register(x) if isinstance(x, Tensor) else x, result))
        self.has_effects |= bool(draws) or any(self.recorder.buffers[b].given for b in call.written)
        self.calls.append(call)
        return result

    @staticmethod
    def _checked(result: object) -> object:
        if not isinstance(result, (Tensor, *_PLAIN)):  # it could hide tensors
            raise Untraceable
        return result

    def __call__(self, function: Callable[..., Any], arguments: Any, options: Any) -> Any:
        set_tracer(None)
        try:
            return self._record(function, arguments, options)
        finally:
            set_tracer(self)

    def run(self, function: Callable[..., Any], arguments: Any, options: Any) -> Program:
        count, given = len(self.real), iter(list(self.fakes.values()))
        arguments, options = mapped(
            lambda x: next(given) if isinstance(x, Tensor) else x, (arguments, options)
        )
        before = list(leaves((arguments, options)))
        set_tracer(self)
        try:
            result = function(*arguments, **options)
        finally:
            set_tracer(None)
        if list(map(id, before)) != list(map(id, leaves((arguments, options)))):
            raise Untraceable  # it changed a list or a dict, of which it was given a copy
        result = mapped(lambda x: self._abstract(self._checked(x)), result)
        captured = {number: x for number, x in self.real.items() if number >= count}
        return Program(self.calls, result, captured, self.buffers)


def trace(
    function: Callable[..., Any], arguments: Any, options: Any, tensors: list[Tensor]
) -> Program:
    """`tensors` are those among the arguments."""
    tracer = Tracer(tensors)
    try:
        program = tracer.run(function, arguments, options)
    finally:
        tracer.recorder.close()
    leaked = list(map(weakref.ref, tracer.fakes.values()))
    tracer.fakes.clear()
    if any(each() is not None for each in leaked):
        gc.collect()
        if any(each() is not None for each in leaked):  # the function stored one somewhere
            raise Untraceable
    return program
