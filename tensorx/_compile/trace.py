"""Traces a function for `jit`, checks the trace, and compiles it into an `Entry`."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from .._core import (
    Device,
    DType,
    Tensor,
    default_device,
    is_freed,
    is_leaf,
    is_numpy_array,
    lead_to_each_other,
    plain,
)
from .._runtime import tree
from .._runtime.replay import not_playing
from .._runtime.symbol import HostProgram, Symbol, lifted
from ..random._generator import Generator, as_generator, from_words, is_symbolic, words_of
from .compiler import FIRST_EXTERNAL, compile_program
from .inputs import Inputs
from .ir import ABSENT, HOST, Launch, Window, all_launches, buffers_used
from .native import Entry, Output, Tracer, span_of, state_of
from .prune import prune

_PLAIN = (bool, int, float, complex, str, bytes, DType, Device, np.generic, Generator)


class _Group(NamedTuple):
    """Input tensors whose memory overlaps. Addresses are those of this trace."""

    members: list[tuple[int, int]]  # the number of each one's value, and its address
    low: int
    high: int


def _groups_of(tensors: dict[int, Tensor]) -> list[_Group]:
    spans = [(*span_of(x), number) for number, x in tensors.items() if not x._closed and x.size]
    groups: list[_Group] = []
    for address, low, high, number in sorted(spans, key=lambda span: span[1]):
        if groups and low < groups[-1].high:
            groups[-1] = groups[-1]._replace(high=max(high, groups[-1].high))
            groups[-1].members.append((number, address))
        else:
            groups.append(_Group([(number, address)], low, high))
    return sorted(groups, key=lambda group: group.members[0][0])


class Trace:
    """One run of the function's Python, which leaves its inputs as they were.

    Without `symbolic`, the floats among the arguments are pinned.
    """

    def __init__(self, inputs: Inputs, symbolic: bool) -> None:
        self.inputs, self.host = inputs, HostProgram(len(inputs.guards))
        self.host.keys |= {generator._key for generator in inputs.generators}
        self.tracer = Tracer(self.host, list(inputs.tensors.values()), inputs.shared())
        self.groups: dict[int, _Group] = {}  # by their buffers
        for group in _groups_of(inputs.tensors):
            (number, base), *others = group.members
            x = plain(inputs.tensors[number])
            dense = not others and base == group.low and x.nbytes == group.high - group.low
            self.groups[self.tracer.add_input(x.device, base, group.low, group.high, dense)] = group
        self.outputs: list[tuple[Output, Window]] = []
        self.made: dict[int, int] = {}  # the position there, by the id of a tensor
        self.numbers = {id(x): number for number, x in inputs.tensors.items()}
        self.results: dict[int, int] = {}  # the position of each buffer that outputs lie in
        self.tracked: list[int] = []  # the leaves of the result that have a history
        self.needs_graph = False  # whether only running the Python gives the right history
        try:
            with not_playing(), self.tracer:
                self._describe(self._run(symbolic))
        finally:
            inputs.restore_tensors()
            changed = inputs.undo_changes(self.tracer.shared)
        if changed is not None:
            who = "the function, or another thread," if self.tracer.shared else "the function"
            raise RuntimeError(
                f"jit: {who} changes {changed}, which its replays would not; return the new value, "
                "or keep it in a tensor and write to that in place"
            )

    def _run(self, symbolic: bool) -> Any:
        inputs, host = self.inputs, self.host
        stand_ins: dict[int, Any] = {}
        for number, value in inputs.varying.items():
            given: Any = inputs.values[number]
            if isinstance(value, Generator):
                given = as_generator(host.given(number, value))
            elif type(value) is float and symbolic:
                given = host.given(number, value)
            elif type(value) is float:
                host.pins[number] = value
            stand_ins[number] = given
        arguments, options = inputs.substituted(stand_ins)
        before = list(map(id, tree.leaves((arguments, options))))
        with ExitStack() as stack:
            for number, optimizer in inputs.optimizers.items():
                stack.enter_context(optimizer._as_symbols(host.given(number, optimizer)))
            result = inputs.values[0](*arguments, **options)
        if inputs.varying and before != list(map(id, tree.leaves((arguments, options)))):
            raise RuntimeError("jit: the function changes an argument; return the new value")
        if self.tracer.refusal is not None:  # which the function must not take for an answer
            raise self.tracer.refusal
        if self.tracer.unstored:
            raise RuntimeError(
                "jit: x[i] is a copy if i is traced, so `row = x[i]; row += v` cannot reach x; "
                "write x[i] += v, or row = row + v"
            )
        return result

    def _output(self, x: Tensor) -> int:
        """Return the number of an input's value, or the complement of an output's position."""
        if id(x) in self.numbers:
            return self.numbers[id(x)]
        if id(x) not in self.made:
            window = self.tracer.make_result(x)
            if window.buffer in self.groups:
                members = self.groups[window.buffer].members
                same = [
                    m for m in members if state_of(self.inputs.tensors[m[0]])[0] is state_of(x)[0]
                ]
                number, address = (same or members)[0]
                output = Output(x, -1, number, span_of(x)[0] - address, bool(same))
            elif window.buffer == ABSENT:
                output = Output(x, -1, -1, 0, False)
            else:
                position = self.results.setdefault(window.buffer, len(self.results))
                output = Output(x, position, -1, window.offset, False)
            self.made[id(x)] = ~len(self.outputs)
            self.outputs.append((output, window))
        return self.made[id(x)]

    def _leaf(self, position: int, value: Any) -> int:
        if isinstance(value, Tensor):
            shares = id(state_of(value)[0]) in self._with_history
            if value.requires_grad and not shares and not is_freed(value):
                self.tracked.append(position)
                # A replay gives each result a history of its own, which leads to the inputs.
                owner = self._owners.setdefault(state_of(value)[1], id(value))
                self.needs_graph |= owner != id(value) or is_leaf(value) or not self._with_history
            return self._output(value)
        if isinstance(value, Generator) and is_symbolic(value):
            value = lifted(from_words, *words_of(value))
        elif not isinstance(value, (Symbol, *_PLAIN)):
            raise TypeError(
                f"jit: the function returns a {type(value).__name__}; return tensors, numbers and "
                "text, in containers that tensorx.tree knows"
            )
        self.plain.append(repr(value.value if isinstance(value, Symbol) else value))
        return self.host.index_of(value)

    def _describe(self, result: Any) -> None:
        changes = self.inputs.changed_tensors()
        self._owners: dict[object, int] = {}
        self.needs_graph = any(history for _, history in changes)
        tensors = self.inputs.tensors.values()
        self._with_history = {id(state_of(x)[0]) for x in tensors if x.requires_grad}  # storages
        self.has_stepped = bool(changes or self.host.commits)
        leaves, self.structure = tree.flatten(result)
        self.plain: list[str] = []
        self.leaves = [self._leaf(i, value) for i, value in enumerate(leaves)]
        self.ndarrays = {n for n, x in zip(self.leaves, leaves, strict=True) if is_numpy_array(x)}
        if len(self.tracked) > 1 and not self.has_stepped:
            self.needs_graph |= lead_to_each_other([leaves[i] for i in self.tracked])
        self.grads = [
            (self.numbers[id(x)], None if state_of(x)[2] is None else self._output(state_of(x)[2]))
            for x, _ in changes
        ]

    def agrees_with(self, other: Trace) -> bool:
        def summary(trace: Trace) -> object:
            windows = [window for _, window in trace.outputs]
            return trace.tracer.fingerprint(), trace.structure, trace.plain, windows

        return summary(self) == summary(other)

    def _device(self, launches: list[Launch]) -> Device | None:
        used = buffers_used(all_launches(launches))
        devices = {self.tracer.devices[buffer] for buffer in used if buffer > HOST}
        if len(devices) > 1:
            listed = " and ".join(sorted(map(str, devices)))
            raise RuntimeError(f"jit: the function computes on {listed}; compile each part alone")
        return devices.pop() if devices else None

    def compiled(self) -> tuple[Entry, list[Launch], int]:
        """Return the entry, its steps, and how many launches those stand for."""
        entry, tracer = Entry(self.inputs.guards, self.host), self.tracer
        launches, buffers, entry.numbers = tracer.program()
        recorded = sum(1 for _ in all_launches(launches))
        if len(set(tracer.devices)) > 2 and not any(each.body is not None for each in launches):
            local = {n for n, buffer in enumerate(buffers) if buffer.role == "temporary"}
            launches = prune(launches, buffers, local)
        device = self._device(launches) or next(iter(tracer.devices[1:]), None) or default_device()
        executable, steps = compile_program(launches, buffers, device)
        slots = {buffer: slot for slot, buffer in enumerate(executable.external, FIRST_EXTERNAL)}
        written = {out.buffer for step in steps for out in step.outputs}
        for buffer, (members, low, high) in self.groups.items():
            (first, base), slot = members[0], slots.get(buffer, -1)
            for number, address in members:
                place = address - base, low - base, high - base
                entry.add_member(number, first, *place, slot, buffer in written)
        first_output = len(self.inputs.guards) + len(self.host.steps)

        def number_of(found: int) -> int:
            return found if found >= 0 else first_output + ~found

        entry.executable, entry.stores, entry.structure = executable, tracer.stores, self.structure
        entry.kept = [(slots[b], *held) for b, held in tracer.kept.items() if b in slots]
        entry.result_sizes = [
            (slots.get(b, -1), buffers[b].nbytes, tracer.devices[b]) for b in self.results
        ]
        entry.outputs = [output for output, _ in self.outputs]
        entry.leaves = list(map(number_of, self.leaves))
        entry.ndarrays = list(map(number_of, self.ndarrays))
        needed_buffers = {*slots, *(window.buffer for _, window in self.outputs)}
        needed_values = {*self.leaves, *(new for _, new in self.grads if new is not None)}
        entry.grads = [
            (
                leaf,
                -1 if new is None else number_of(new),
                self._unread_grad(leaf, needed_buffers, needed_values),
            )
            for leaf, new in self.grads
        ]
        used = [self.groups[b].members for b in slots if b in self.groups]
        read = {number for members in used for number, _ in members}
        read = set() if self.has_stepped else read
        self.used_inputs = [
            n for n, x in self.inputs.tensors.items() if n in read or x.requires_grad
        ]
        if self.needs_graph or (
            self.tracked and not (self.has_stepped or self._can_run_again(written))
        ):
            entry.executable = None
        return entry, steps, recorded

    def _unread_grad(self, leaf: int, needed_buffers: set[int], needed_values: set[int]) -> int:
        """Return the number of the value of the old `grad`, or -1 if the call has a use for it."""
        old = state_of(self.inputs.tensors[leaf])[2]
        if old is None or self.inputs.guards[number := self.numbers[id(old)]].parent != leaf:
            return -1
        is_needed = self.tracer.locate(old).buffer in needed_buffers or number in needed_values
        return -1 if is_needed else number

    def _can_run_again(self, written: set[int]) -> bool:
        """Whether a backward pass can recompute the results, and tell the inputs' shares apart."""
        tensors = self.inputs.tensors
        if written & self.groups.keys() or self.inputs.optimizers:  # whose rate may change
            return False
        return all(
            sum(tensors[number].requires_grad for number, _ in members) <= 1
            and not any(tensors[n].requires_grad and tensors[n]._overlaps for n, _ in members)
            for members, _, _ in self.groups.values()
        )


def checked_trace(inputs: Inputs) -> Trace:
    """Trace twice, since what differs then would differ in later calls too."""
    has_floats = not inputs.tests_types and any(
        type(value) is float for value in inputs.varying.values()
    )
    first = None
    if has_floats:
        try:
            first = Trace(inputs, True)
        except Exception:  # the function needs a true float, or else raises this again
            has_floats = False
    first = first or Trace(inputs, False)
    if first.tracer.adopts:  # whose successor will be checked
        return first
    second = Trace(inputs, False)
    if first.agrees_with(second):
        return first
    if has_floats and second.agrees_with(Trace(inputs, False)):
        return second
    raise RuntimeError(
        "jit: the function did not do the same when it was traced again, so it depends on state "
        "that changes, such as a counter or NumPy's random numbers; pass that as an argument"
    )
