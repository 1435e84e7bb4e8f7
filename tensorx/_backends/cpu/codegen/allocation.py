"""Gives the values of straight-line code registers, and spills those that are needed last.

A loaded value is never loaded again, since a store may have replaced it.
"""

from __future__ import annotations

from collections.abc import Container

from .lowering import Operation

# Its name, the bytes of its numbers, the register written (or stored), two that are read, and the
# operation's detail. That of a "spill" or a "fill" is a slot, and that of a "recall" is a value.
Instruction = tuple[str, int, int, int, int, int]

MIN_REGISTERS = 4  # three inputs and a result
_OVERWRITING = ("accumulate", "where")  # these write to the register of their first input


def find_uses(operations: list[Operation]) -> list[list[int]]:
    """The operations that read each value, the last first."""
    uses: list[list[int]] = [[] for _ in operations]
    for index in range(len(operations) - 1, -1, -1):
        for value in operations[index][2]:
            uses[value].append(index)
    return uses


def count_live(operations: list[Operation], uses: list[list[int]], shared: Container[int]) -> int:
    """How many registers the values that are not shared need, to do without spills."""
    ending = [0] * len(operations)
    live = most = 0
    for index, (name, _, inputs, _) in enumerate(operations):
        if name in _OVERWRITING and (inputs[0] in shared or uses[inputs[0]][0] > index):
            most = max(most, live + 1)
        live -= ending[index]
        if uses[index] and index not in shared:
            ending[uses[index][0]] += 1
            live += 1
            most = max(most, live)
    return most


class Allocation:
    """Uses the registers below `count`, and uses up `uses`.

    The `shared` values are made outside the code. Each has a register from `count` on, or else
    None, and is then recalled where it is needed.
    """

    def __init__(
        self,
        operations: list[Operation],
        uses: list[list[int]],
        count: int,
        shared: dict[int, int | None],
    ) -> None:
        self.instructions: list[Instruction] = []
        self.slots = 0
        self._operations, self._uses, self._count, self._shared = operations, uses, count, shared
        self._held = {value: at for value, at in shared.items() if at is not None}
        self._free = list(range(count))[::-1]
        self._spilled: dict[int, int] = {}
        self._free_slots: list[int] = []
        for index, operation in enumerate(operations):
            if index not in shared:
                self._place(index, *operation)

    def _take(self, kept: tuple[int, ...]) -> int:
        if self._free:
            return self._free.pop()
        own = [value for value, at in self._held.items() if at < self._count and value not in kept]
        value = max(own, key=lambda each: self._uses[each][-1])
        register = self._held.pop(value)
        if value not in self._spilled and value not in self._shared:
            if not self._free_slots:
                self._free_slots.append(self.slots)
                self.slots += 1
            slot = self._spilled[value] = self._free_slots.pop()
            self.instructions.append(("spill", self._operations[value][1], register, 0, 0, slot))
        return register

    def _bring_back(self, value: int, kept: tuple[int, ...]) -> int:
        register = self._held[value] = self._take(kept)
        name, detail = (
            ("recall", value) if value in self._shared else ("fill", self._spilled[value])
        )
        self.instructions.append((name, self._operations[value][1], register, 0, 0, detail))
        return register

    def _place(
        self, index: int, name: str, size: int, inputs: tuple[int, ...], detail: int
    ) -> None:
        held, uses, free = self._held, self._uses, self._free
        read = [
            held[value] if value in held else self._bring_back(value, inputs) for value in inputs
        ]
        result = None
        if name in _OVERWRITING:
            result = read[0]
            if uses[inputs[0]][0] > index or result >= self._count:
                result = self._take(inputs)
                self.instructions.append(("move", size, result, read[0], read[0], 0))
        for value in inputs:
            left = uses[value]
            left.pop()
            if not left and held[value] < self._count:
                register = held.pop(value)
                if register != result:
                    free.append(register)
                if value in self._spilled:
                    self._free_slots.append(self._spilled.pop(value))
        if name == "store":
            self.instructions.append((name, size, read[0], 0, 0, detail))
            return
        if result is None:
            result = free.pop() if free else self._take(inputs)
        a, b = (read[-2:] * 2)[:2] if read else (0, 0)
        self.instructions.append((name, size, result, a, b, detail))
        if uses[index]:
            held[index] = result
        else:
            free.append(result)
