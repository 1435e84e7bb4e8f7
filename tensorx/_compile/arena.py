"""Plans the temporaries of a program in one block of memory."""

from __future__ import annotations

from bisect import bisect_left, insort

from .ir import ABSENT, Buffer, Launch

ALIGNMENT = 128


class _Holes:
    """The free ranges of an arena, which grows when none is large enough."""

    def __init__(self) -> None:
        self.size = 0
        self.by_size: list[tuple[int, int]] = []  # each a size and a start
        self.ends: dict[int, int] = {}  # by their starts
        self.starts: dict[int, int] = {}  # by their ends

    def _remove(self, start: int) -> int:
        end = self.ends.pop(start)
        del self.starts[end], self.by_size[bisect_left(self.by_size, (end - start, start))]
        return end

    def free(self, start: int, end: int) -> None:
        if end in self.ends:
            end = self._remove(end)
        if start in self.starts:
            self._remove(start := self.starts[start])
        self.ends[start], self.starts[end] = end, start
        insort(self.by_size, (end - start, start))

    def take(self, nbytes: int) -> int:
        best = bisect_left(self.by_size, (nbytes, 0))
        if best < len(self.by_size):
            start = self.by_size[best][1]
            if (end := self._remove(start)) > start + nbytes:
                self.free(start + nbytes, end)
            return start
        start = self.starts.get(self.size, self.size)
        if start < self.size:
            self._remove(start)
        self.size = start + nbytes
        return start


def _flattened(launches: list[Launch]) -> list[Launch]:
    """A loop stands before and after its body, so that what it uses from outside lasts through."""
    found = []
    for launch in launches:
        found += [launch] if launch.body is None else [launch, *_flattened(launch.body), launch]
    return found


def plan_arena(launches: list[Launch], buffers: list[Buffer]) -> tuple[dict[int, int], int]:
    """Return the offset of each temporary, and the bytes of the arena."""

    def is_temporary(buffer: int) -> bool:
        return buffer != ABSENT and buffers[buffer].role == "temporary"

    uses = [
        [w.buffer for w in step.outputs + step.inputs if is_temporary(w.buffer)]
        for step in _flattened(launches)
    ]
    last = {buffer: index for index, used in enumerate(uses) for buffer in used}
    offsets: dict[int, int] = {}
    holes = _Holes()

    def size(buffer: int) -> int:
        return -(-max(buffers[buffer].nbytes, 1) // ALIGNMENT) * ALIGNMENT

    for index, used in enumerate(uses):
        for buffer in used:
            if buffer not in offsets:
                offsets[buffer] = holes.take(size(buffer))
        for buffer in used:
            if last[buffer] == index:
                holes.free(offsets[buffer], offsets[buffer] + size(buffer))
                last[buffer] = -1
    return offsets, holes.size
