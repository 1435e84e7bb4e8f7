"""Decides which nodes run together in one pass, and which values must reach memory."""

from __future__ import annotations

from .dataflow import Node, Read

MAX_NODES, MAX_LOADS = 1024, 32  # of a group
MAX_RESIDENT_LINE, SHORT_LINE = 1 << 14, 64
MAX_RECOMPUTED = 24  # nodes that a group repeats, so that a large value need not be stored
_LOOK_BACK = 8  # groups that a node may join


class Group:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.axes: tuple[int, ...] | None = None
        self.may_reside = True
        self.per_line: dict[Node, bool] = {}  # the members, in order
        self.loads: set[Read] = set()
        self.stored: set[Node] = set()

    def loads_of(self, node: Node) -> set[Read]:
        return {read for read in node.reads if read.source not in self.per_line}

    def level_for(self, node: Node) -> bool | None:
        """Return whether the node would have one value a line here, or None if it cannot join."""
        if len(self.per_line) >= MAX_NODES or len(self.loads | self.loads_of(node)) > MAX_LOADS:
            return None
        uses = {
            (self.per_line[read.source], read.repeats)
            for read in node.reads
            if isinstance(read.source, Node) and read.source in self.per_line
        }
        if node.shape == self.shape:
            allowed = {(False, ()), (True, self.axes)} if self.may_reside else {(False, ())}
            agrees = node.reducer is None or self.axes in (None, node.axes)
            return node.reducer is not None if agrees and uses <= allowed else None
        return True if self.may_reside and not node.reducer and uses == {(True, ())} else None

    def add(self, node: Node, per_line: bool) -> None:
        self.loads |= self.loads_of(node)
        self.per_line[node] = per_line
        if node.reducer and self.axes is None:
            self.axes, self.may_reside = node.axes, _fits_the_cache(node)


def _fits_the_cache(reduction: Node) -> bool:
    if len(reduction.axes) != 1 or not reduction.reads:
        return False
    length, strides = reduction.shape[reduction.axes[0]], reduction.reads[0].strides
    adjacent = abs(strides[reduction.axes[0]]) <= min(filter(None, map(abs, strides)), default=0)
    return length <= (MAX_RESIDENT_LINE if adjacent else SHORT_LINE)


def _greedy_groups(nodes: list[Node]) -> list[Group]:
    groups: list[Group] = []
    home: dict[Node | int, int] = {}
    for node in nodes:
        earliest = max([home.get(read.source, 0) for read in node.reads], default=0)
        for index in range(max(earliest, len(groups) - _LOOK_BACK), len(groups)):
            if (level := groups[index].level_for(node)) is not None:
                break
        else:
            index, level = len(groups), node.reducer is not None
            groups.append(Group(node.shape))
        groups[index].add(node, level)
        home[node] = index
    return groups


def _recompute(group: Group, recomputable: set[Node], order: dict[Node, int]) -> None:
    """Recompute in this group the earlier nodes that it reads elementwise, if they are few."""
    repeated: set[Node] = set()
    for reader in [node for node, per_line in group.per_line.items() if node.shape == group.shape]:
        found, waiting = set(repeated), [reader]
        while waiting and len(found) <= MAX_RECOMPUTED:
            for source, *_, repeats in waiting.pop().reads:
                if repeats != () or source in group.per_line or source in found:
                    continue
                if isinstance(source, Node) and source in recomputable:
                    found.add(source)
                    waiting.append(source)
        repeated = found if len(found) <= MAX_RECOMPUTED else repeated
    earlier = dict.fromkeys(sorted(repeated, key=order.__getitem__), False)
    group.per_line = earlier | group.per_line


def _live_nodes(nodes: list[Node], results: set[Node]) -> list[Node]:
    wanted: set[Node | int] = set(results)
    for node in reversed(nodes):
        if node in wanted:
            wanted.update(read.source for read in node.reads)
    return [node for node in nodes if node in wanted]


def group_nodes(nodes: list[Node], results: set[Node]) -> list[Group]:
    """Return groups to run in order, each with the nodes that it stores."""
    nodes = _live_nodes(nodes, results)
    groups, order = _greedy_groups(nodes), {node: place for place, node in enumerate(nodes)}
    recomputable = {node for group in groups for node, line in group.per_line.items() if not line}
    recomputable -= results | {r.source for node in nodes for r in node.reads if r.repeats != ()}
    wanted = set(results)
    for group in reversed(groups):
        group.stored = wanted & group.per_line.keys()
        needed = _live_nodes(list(group.per_line), group.stored)
        group.per_line = {node: group.per_line[node] for node in needed}
        _recompute(group, recomputable, order)
        for node in group.per_line:
            loaded = {r.source for r in group.loads_of(node) if isinstance(r.source, Node)}
            wanted |= loaded
            recomputable -= loaded
    return [group for group in groups if group.stored]
