"""Chooses the ranks that the constraints leave open.

Each round decides from the bounds as they stood before it, and only then applies all its choices,
so the order of the constraints plays no part. No broadcast is in more than one round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from ._constraints import Broadcast, Place, Row, System
from ._nodes import BATCH, INPUT, OUTPUT
from ._ranks import RankBounds, Sum


def _preferred(rows: Sequence[Row]) -> Row | None:
    """Return the row that takes the axes which nothing else accounts for."""
    ordered = rows if len(rows) == 1 else (rows[OUTPUT], rows[BATCH], rows[INPUT])
    return next((row for row in ordered if row.is_open), None)


def _flow_down(
    ranks: dict[Row, int], below: Mapping[Row, list[Broadcast]], merge: Callable[[int, int], int]
) -> None:
    """Pass the ranks of roots on from results to the operands that are open."""
    waiting = list(ranks)
    while waiting:
        result = waiting.pop()
        for broadcast in below.get(result, ()):
            for row in broadcast.operands:
                if row.is_open:
                    root = row.root
                    rank = min(ranks[result] + broadcast.result.offset - row.offset, root.high)
                    rank = merge(rank, ranks.get(root, rank))
                    if rank != ranks.get(root):
                        ranks[root] = rank
                        waiting.append(root)


class RankChoices:
    def __init__(self, system: System, limits: Mapping[Place, int]) -> None:
        self._system, self._bounds = system, RankBounds(system)
        self._done: set[Broadcast] = set()
        self._visited: set[Row] = set()
        self._deferred: dict[Row, int] = {}
        bounds = self._bounds
        for row in system.rows if limits else ():
            if row.place in limits:
                bounds.at_most(row, limits[row.place], row.place, row.place.node)
        bounds.propagate()
        stretchy = [*system.elastic, *(each.rows for each in system.packed)]
        self.chosen = {row: row.least for rows in stretchy for row in rows if row.is_open}
        self._split_arrays()
        self._widen_all()
        self._make_room()
        self._widen_all()
        while self._widen(bounds.ungrounded):
            self._widen_all()
        self._check_hidden_widths()
        self._close(row for row in system.rows if not row.root.is_derived)
        self._close(row for each in bounds.sums for row in self._others(each))
        self._close(system.rows)

    def _close(self, rows: Iterable[Row]) -> None:
        """Give the rows as few axes as they can have."""
        for row in [row for row in rows if row.is_open]:
            self._bounds.at_most(row, row.least, row.place, row.place.node)
        self._bounds.propagate()

    @staticmethod
    def _others(each: Sum) -> list[Row]:
        preferred = _preferred(each.same.rows)
        rows = [*each.same.rows, *(item for item in each.same.items if isinstance(item, Row))]
        return [row for row in rows if preferred and row.root is not preferred.root]

    def _split_arrays(self) -> None:
        """Broadcasts have no say in which of an array's axes belong to which row."""
        for each in self._bounds.sums:
            for row in (_preferred(each.same.rows), *each.same.items):
                if isinstance(row, Row):
                    row.root.is_derived = True
        others = [row for each in self._bounds.sums for row in self._others(each)]
        self._close(row for row in others if not row.root.is_derived)

    def _widen_all(self) -> None:
        while self._widen(self._bounds.grounded) or self._widen_cycles():
            pass

    def _region(self, seeds: list[Broadcast]) -> dict[Row, list[Broadcast]]:
        """Return, by their results, the new broadcasts that the seeds reach through open rows."""
        below: dict[Row, list[Broadcast]] = {}
        while seeds:
            if (broadcast := seeds.pop()) not in self._done:
                self._done.add(broadcast)
                below.setdefault(broadcast.result.root, []).append(broadcast)
                for row in broadcast.operands:
                    if row.is_open and row.root not in self._visited:
                        self._visited.add(row.root)
                        seeds += row.root.producers or ()
        return below

    def _widen(self, seeds: list[Broadcast]) -> bool:
        """Give free rows the most axes that none of their outermost uses has to grow for."""
        speaking = {broadcast.result.root for broadcast in seeds}
        below = self._region(seeds)
        reach = {root: root.low for root in below}
        _flow_down(reach, below, max)
        caps = {root: root.low for root in below if root in speaking and reach[root] == root.low}
        _flow_down(caps, below, min)
        for root, rank in caps.items():
            if not root.is_derived:
                self._bounds.fix(root, max(rank, root.low), root.place, root.place.node)
            elif root.producers and rank > root.low:
                self._deferred[root] = rank
        self._bounds.propagate()
        return bool(below)

    def _widen_cycles(self) -> bool:
        """A row that is an operand of its own broadcast, as in h + w @ h, has no free one below."""
        deferred, self._deferred = self._deferred, {}
        ranks = {root: min(rank, root.high) for root, rank in deferred.items() if root.is_open}
        for root, rank in ranks.items():
            self._bounds.at_least(root, rank, root.place, root.place.node)
        self._bounds.propagate()
        return bool(ranks)

    def _make_room(self) -> None:
        """Add an axis to take up what a count of elements leaves over."""
        rows = [_preferred(each) for each in self._system.elastic]
        for packed in self._system.packed:
            if not any(row.least for row in packed.blocks):
                rows.append(packed.blocks[OUTPUT])
            if not any(row.least for row in packed.rows) and not packed.blocks[OUTPUT].is_open:
                rows.append(packed.rows[OUTPUT])
        for row, rank in [(row, row.least + 1) for row in rows if row and row.is_open]:
            self._bounds.at_least(row, rank, row.place, row.place.node)
        self._bounds.propagate()

    def _check_hidden_widths(self) -> None:
        """A layer whose width was left out would otherwise have a single unit, unremarked."""
        for row in self._system.contracted:
            if row.is_open and not row.least:
                raise ValueError(
                    f"build: nothing fixes {row.place}{self._feeding(row)}; state the sizes with "
                    "input= or output=, or [] for no axes"
                )

    @staticmethod
    def _feeding(start: Row) -> str:
        roots, seen, names = [start.root], {start.root}, []
        while roots:
            root = roots.pop()
            members = root.members or (root,)
            names += [row.place for row in members if row.place.node.is_parameter]
            for row in (row for each in root.producers or () for row in each.operands):
                if row.is_open and row.root not in seen:
                    seen.add(row.root)
                    roots.append(row.root)
        return "".join([f", nor {place}" for place in names if place != start.place][:4])
