"""Chooses the ranks that the constraints leave open.

Each round makes all its choices from the previous bounds before it applies any, so the order of the
constraints does not matter. Each broadcast is handled in at most one round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from ._constraints import Broadcast, Location, Row, System
from ._nodes import BATCH, INPUT, OUTPUT
from ._ranks import RankBounds, Sum


def _preferred(rows: Sequence[Row]) -> Row | None:
    """Return the row that gets any leftover axes: the first open one of output, batch, input."""
    ordered = rows if len(rows) == 1 else (rows[OUTPUT], rows[BATCH], rows[INPUT])
    return next((row for row in ordered if row.is_open), None)


def _propagate_to_operands(
    ranks: dict[Row, int], below: Mapping[Row, list[Broadcast]], merge: Callable[[int, int], int]
) -> None:
    """Propagate `ranks` from the results of broadcasts to their open operands."""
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
    def __init__(self, system: System, limits: Mapping[Location, int]) -> None:
        self._system, self._bounds = system, RankBounds(system)
        self._done: set[Broadcast] = set()
        self._visited: set[Row] = set()
        self._deferred: dict[Row, int] = {}
        bounds = self._bounds
        for row in system.rows if limits else ():
            if row.location in limits:
                bounds.at_most(row, limits[row.location], row.location, row.location.node)
        bounds.propagate()
        resizable = [*system.resizable, *(each.rows for each in system.packed)]
        self.chosen = {row: row.min_rank for rows in resizable for row in rows if row.is_open}
        self._split_arrays()
        self._widen_all()
        self._add_remainder_axes()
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
            self._bounds.at_most(row, row.min_rank, row.location, row.location.node)
        self._bounds.propagate()

    @staticmethod
    def _others(each: Sum) -> list[Row]:
        preferred = _preferred(each.same.rows)
        rows = [*each.same.rows, *(item for item in each.same.items if isinstance(item, Row))]
        return [row for row in rows if preferred and row.root is not preferred.root]

    def _split_arrays(self) -> None:
        """Split each array's axes among its rows, without regard to broadcasts."""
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
        """Give each free row the highest rank that does not raise the rank of its final uses."""
        seed_roots = {broadcast.result.root for broadcast in seeds}
        below = self._region(seeds)
        reach = {root: root.low for root in below}
        _propagate_to_operands(reach, below, max)
        max_ranks = {
            root: root.low for root in below if root in seed_roots and reach[root] == root.low
        }
        _propagate_to_operands(max_ranks, below, min)
        for root, rank in max_ranks.items():
            if not root.is_derived:
                self._bounds.fix(root, max(rank, root.low), root.location, root.location.node)
            elif root.producers and rank > root.low:
                self._deferred[root] = rank
        self._bounds.propagate()
        return bool(below)

    def _widen_cycles(self) -> bool:
        """Widen rows that feed their own broadcast, as in h + w @ h, which `_widen` defers."""
        deferred, self._deferred = self._deferred, {}
        ranks = {root: min(rank, root.high) for root, rank in deferred.items() if root.is_open}
        for root, rank in ranks.items():
            self._bounds.at_least(root, rank, root.location, root.location.node)
        self._bounds.propagate()
        return bool(ranks)

    def _add_remainder_axes(self) -> None:
        """Add an axis to shapes with a known element count, to absorb the remaining factor."""
        rows = [_preferred(each) for each in self._system.resizable]
        for packed in self._system.packed:
            if not any(row.min_rank for row in packed.blocks):
                rows.append(packed.blocks[OUTPUT])
            if not any(row.min_rank for row in packed.rows) and not packed.blocks[OUTPUT].is_open:
                rows.append(packed.rows[OUTPUT])
        for row, rank in [(row, row.min_rank + 1) for row in rows if row and row.is_open]:
            self._bounds.at_least(row, rank, row.location, row.location.node)
        self._bounds.propagate()

    def _check_hidden_widths(self) -> None:
        """Reject a layer with no stated width, which would silently get a single unit."""
        for row in self._system.contracted:
            if row.is_open and not row.min_rank:
                raise ValueError(
                    f"build: nothing fixes {row.location}{self._upstream_parameters(row)}; "
                    "state the sizes with input= or output=, or [] for no axes"
                )

    @staticmethod
    def _upstream_parameters(start: Row) -> str:
        roots, seen, names = [start.root], {start.root}, []
        while roots:
            root = roots.pop()
            members = root.members or (root,)
            names += [row.location for row in members if row.location.node.is_parameter]
            for row in (row for each in root.producers or () for row in each.operands):
                if row.is_open and row.root not in seen:
                    seen.add(row.root)
                    roots.append(row.root)
        return "".join(
            [f", nor {location}" for location in names if location != start.location][:4]
        )
