"""Decides which launches run together in one pass, and which values must reach memory."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from .._runtime.chain import Reducer
from .ir import (
    HOST,
    Buffer,
    Launch,
    Window,
    copy_launch,
    may_raise,
    new_temporary,
    row_major,
    squeezed,
)

MAX_NODES, MAX_LOADS = 1024, 32  # of a group
MAX_RESIDENT_LINE, SHORT_LINE = 1 << 14, 64
MAX_RECOMPUTED = 24  # nodes that a group repeats, so that a value need not be stored
UNCACHED_BYTES = 1 << 22  # from here on, any functor is cheaper than a trip to memory
_LOOK_BACK = 8  # groups that a node may join
_CHEAP = {"copy", "add", "subtract", "multiply", "negative", "abs", "square", "fma", "add_scaled"}
_CHEAP |= {"subtract_scaled", "maximum", "minimum", "relu", "clip", "where", "equal", "not_equal"}
_CHEAP |= {"less", "less_equal", "greater", "greater_equal"}


class Read(NamedTuple):
    window: Window
    source: Node | None  # the node that gives all of that buffer
    # The axes along which it broadcasts the source, if it otherwise reads it elementwise.
    repeats: tuple[int, ...] | None


class Node:
    """A map or a reduction without its axes of size 1. `out` lacks the reduced ones too."""

    __slots__ = ("axes", "launch", "out", "reads", "reducer", "shape")

    def __init__(
        self,
        launch: Launch,
        out: Window,
        reads: list[Read],
        reducer: Reducer | None = None,
        axes: tuple[int, ...] = (),
    ) -> None:
        self.launch, self.out, self.reads = launch, out, reads
        self.reducer, self.axes = reducer, axes
        self.shape = reads[0].window.shape


class Group:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.axes: tuple[int, ...] | None = None
        self.may_reside = True
        self.per_line: dict[Node, bool] = {}  # the members, in order
        self.loads: set[Window] = set()
        self.stored: set[Node] = set()

    def loads_of(self, node: Node) -> list[Read]:
        return [r for r in node.reads if r.source not in self.per_line and r.window.buffer != HOST]

    def level_for(self, node: Node) -> bool | None:
        """Return whether the node would have one value a line here, or None if it cannot join."""
        uses = {
            (self.per_line[r.source], r.repeats) for r in node.reads if r.source in self.per_line
        }
        if node.shape == self.shape:
            allowed = {(False, ()), (True, self.axes)} if self.may_reside else {(False, ())}
            agrees = node.reducer is None or self.axes in (None, node.axes)
            level = node.reducer is not None if agrees and uses <= allowed else None
        else:
            level = True if self.may_reside and not node.reducer and uses == {(True, ())} else None
        if level is None or len(self.per_line) >= MAX_NODES:
            return None
        added = {read.window for read in self.loads_of(node)} - self.loads
        return level if len(self.loads) + len(added) <= MAX_LOADS else None

    def add(self, node: Node, per_line: bool) -> None:
        self.loads.update(read.window for read in self.loads_of(node))
        self.per_line[node] = per_line
        if node.reducer and self.axes is None:
            self.axes, self.may_reside = node.axes, _fits_the_cache(node)


def _fits_the_cache(reduction: Node) -> bool:
    if len(reduction.axes) != 1:
        return False
    length, strides = reduction.shape[reduction.axes[0]], reduction.reads[0].window.strides
    adjacent = abs(strides[reduction.axes[0]]) <= min(filter(None, map(abs, strides)), default=0)
    return length <= (MAX_RESIDENT_LINE if adjacent else SHORT_LINE)


def _repeats(window: Window, source: Node) -> tuple[int, ...] | None:
    if window == source.out:
        return ()
    if window[:3] != source.out[:3]:
        return None
    moving = [pair for pair in zip(window.shape, window.strides, strict=True) if pair[1]]
    if moving != list(zip(source.out.shape, source.out.strides, strict=True)):
        return None
    return tuple(axis for axis, stride in enumerate(window.strides) if not stride)


def _reshaped(window: Window, shape: tuple[int, ...]) -> Window | None:
    if not any(window.strides):
        return window._replace(shape=shape, strides=(0,) * len(shape))
    if window.strides != row_major(window.shape, window.dtype.itemsize):
        return None
    return window._replace(shape=shape, strides=row_major(shape, window.dtype.itemsize))


class _Grouper:
    """Puts each launch in the earliest recent group that it may follow or join."""

    def __init__(self, buffers: list[Buffer], single: set[int]) -> None:
        self.buffers, self.single = buffers, single
        self.steps: list[Group | Launch] = []
        self.nodes: list[Node] = []
        self.givers: dict[int, Node] = {}
        # By buffer, the last step that writes it or reads it, and the last node that does write.
        self.writers: dict[int, int] = {}
        self.readers: dict[int, int] = {}
        self.changed: dict[int, int] = {}
        self.barrier = -1  # the last step that may raise

    def _read(self, window: Window) -> Read:
        source = self.givers.get(window.buffer)
        return Read(window, source, None if source is None else _repeats(window, source))

    def _map_node(self, launch: Launch) -> Node:
        windows = [*launch.outputs, *launch.inputs]
        for window in launch.inputs:  # a reshape between two launches need not part them
            source = self.givers.get(window.buffer)
            if source and math.prod(source.out.shape) == math.prod(window.shape):
                if source.out.shape != window.shape:
                    found = [_reshaped(each, source.out.shape) for each in windows]
                    windows = [each for each in found if each] if all(found) else windows
                break
        return Node(launch, windows[0], [self._read(each) for each in windows[1:]])

    def _reduction_node(self, launch: Launch) -> Node:
        (source,), (_, _, dtype, mask, divisor, power, root) = launch.inputs, launch.options
        long = [axis for axis, size in enumerate(source.shape) if size != 1]
        axes = tuple(place for place, axis in enumerate(long) if mask >> axis & 1)
        if source.dtype is not dtype:
            source, uncast = new_temporary(self.buffers, source, dtype), source
            self.single.add(source.buffer)
            self.add(copy_launch(squeezed(source), squeezed(uncast)))
            launch.inputs = (source,)
        source = squeezed(source)
        reducer = Reducer(divisor, power, bool(root))
        return Node(launch, squeezed(launch.outputs[0]), [self._read(source)], reducer, axes)

    def add(self, launch: Launch) -> None:
        if launch.kind == "map":
            index = self._place(self._map_node(launch))
        elif launch.kind == "reduce" and self._is_chainable(launch):
            index = self._place(self._reduction_node(launch))
        else:
            index = len(self.steps)
            self.steps.append(launch)
            self.barrier = index if may_raise(launch) else self.barrier
        for window in launch.inputs:
            self.readers[window.buffer] = max(self.readers.get(window.buffer, -1), index)
        for out in launch.outputs:
            self.writers[out.buffer], self.changed[out.buffer] = index, len(self.nodes)

    def _is_chainable(self, reduction: Launch) -> bool:
        source, (out,) = reduction.inputs[0], reduction.outputs
        if reduction.options[1] != "copy" or math.prod(source.shape) <= math.prod(out.shape):
            return False
        # Alone, a reduction casts as it goes.
        return source.dtype is reduction.options[2] or source.buffer in self.givers

    def _earliest(self, node: Node) -> int:
        earliest = max(
            [self.writers.get(r.window.buffer, -1) + (r.source is None) for r in node.reads]
        )
        buffer = node.out.buffer
        if buffer in self.single:
            return earliest
        reader = self.readers.get(buffer, -1)
        group = self.steps[reader] if reader >= 0 else None
        in_place = isinstance(group, Group) and all(
            window == node.out for window in group.loads if window.buffer == buffer
        )
        after = max(self.writers.get(buffer, -1), self.barrier, reader - in_place)
        return max(earliest, after + 1)

    def _place(self, node: Node) -> int:
        steps = self.steps
        for index in range(max(self._earliest(node), len(steps) - _LOOK_BACK, 0), len(steps)):
            group = steps[index]
            if isinstance(group, Group) and (level := group.level_for(node)) is not None:
                break
        else:
            index, level, group = len(steps), node.reducer is not None, Group(node.shape)
            steps.append(group)
        group.add(node, level)
        self.nodes.append(node)
        if node.out.buffer in self.single:
            self.givers[node.out.buffer] = node
        return index


def _recompute(
    group: Group, recomputable: set[Node], shared: set[Node], order: dict[Node, int]
) -> None:
    """Recompute in this group the earlier nodes that it reads elementwise, if they are few.

    A dear node is only moved here: neither it nor the nodes on the way to it may be `shared`.
    """
    repeated: set[Node] = set()
    for reader in [node for node in group.per_line if node.shape == group.shape]:
        found, waiting = set[Node](), [(reader, True)]
        while waiting and len(repeated) + len(found) <= MAX_RECOMPUTED:
            node, alone = waiting.pop()
            for _, source, repeats in node.reads:
                if source is None or repeats != () or source not in recomputable:
                    continue
                if source in group.per_line or source in found or source in repeated:
                    continue
                moves = alone and source not in shared
                nbytes = math.prod(source.shape) * source.out.dtype.itemsize
                if moves or source.launch.options[0] in _CHEAP or nbytes >= UNCACHED_BYTES:
                    found.add(source)
                    waiting.append((source, moves))
        if len(repeated) + len(found) <= MAX_RECOMPUTED:
            repeated |= found
    earlier = dict.fromkeys(sorted(repeated, key=order.__getitem__), False)
    group.per_line = earlier | group.per_line


def _drop_unneeded(group: Group) -> None:
    needed: set[Node | None] = set(group.stored)
    for node in reversed(group.per_line):
        if node in needed:
            needed.update([read.source for read in node.reads])
    group.per_line = {node: line for node, line in group.per_line.items() if node in needed}


def group_launches(
    launches: list[Launch], buffers: list[Buffer], single: set[int]
) -> list[Group | Launch]:
    """Return the steps to run in order. Each group has the nodes that it stores."""
    grouper = _Grouper(buffers, single)
    for launch in launches:
        grouper.add(launch)
    steps, nodes = grouper.steps, grouper.nodes
    order = {node: place for place, node in enumerate(nodes)}
    opaque = {w.buffer for step in steps if isinstance(step, Launch) for w in step.inputs}
    wanted = {
        node
        for node in nodes
        if node.out.buffer in opaque
        or node.out.buffer not in single
        or buffers[node.out.buffer].role != "temporary"
    }
    readers = Counter(source for node in nodes for source in {read.source for read in node.reads})
    shared = {node for node in nodes if readers[node] > 1}
    recomputable = {
        node
        for step in steps
        if isinstance(step, Group)
        for node, per_line in step.per_line.items()
        if not per_line
        and all(grouper.changed.get(r.window.buffer, 0) <= order[node] for r in node.reads)
    }
    recomputable -= wanted | {r.source for node in nodes for r in node.reads if r.repeats != ()}
    for group in reversed(steps):
        if isinstance(group, Group):
            group.stored = {node for node in group.per_line if node in wanted}
            _drop_unneeded(group)
            _recompute(group, recomputable, shared, order)
            loaded = {r.source for node in group.per_line for r in group.loads_of(node) if r.source}
            wanted |= loaded
            recomputable -= loaded
    return [step for step in steps if isinstance(step, Launch) or step.stored]
