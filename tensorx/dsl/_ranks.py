"""Constraint propagation for ranks: a lower and an upper bound on each row's number of axes.

Bounds only tighten and a rank is at most 32, so propagation ends, and at the same fixed point in
any order.
"""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass

from .._core import RANK_LIMIT
from ._constraints import Broadcast, Location, Row, SameAxes, System, conflict, watch
from ._nodes import Node


@dataclass(slots=True, eq=False)
class Sum:
    """sum(factor * rank of root for root, factor in factors.items()) == total."""

    same: SameAxes
    factors: dict[Row, int]
    total: int


def _axes(count: int) -> str:
    return "1 axis" if count == 1 else f"{count or 'no'} axes"


def _described(row: Row) -> str:
    root = row.root
    if not row.is_open:
        origin = root.low_origin if row.min_rank else root.high_origin
        return f"{row.location} has {_axes(row.min_rank)}{_source(origin, row)}"
    return f"{row.location} has {row.min_rank} to {row.max_rank} axes"


def _source(origin: Location, row: Row) -> str:
    return "" if origin == row.location else f", from {origin}"


class RankBounds:
    def __init__(self, system: System) -> None:
        self.sums: list[Sum] = []
        # Broadcasts whose result has axes. It is grounded if they come from a row of known rank.
        self.grounded: list[Broadcast] = []
        self.ungrounded: list[Broadcast] = []
        self._pending: deque[Broadcast | Sum] = deque()
        self._queued: set[Broadcast | Sum] = set()
        longer = [same for same in system.same if not self._equate(same)]
        for same in longer:
            self._add_sum(same)
        for broadcast in system.broadcasts:
            root = broadcast.result.root
            root.is_derived, root.producers = True, root.producers or []
            root.producers.append(broadcast)
            for row in (broadcast.result, *broadcast.operands):
                watch(row, broadcast)
        self._pending.extend([*self.sums, *system.broadcasts])
        self._queued.update(self._pending)

    def _wake(self, root: Row) -> None:
        for constraint in root.watchers or ():
            if constraint not in self._queued:
                self._queued.add(constraint)
                self._pending.append(constraint)

    def at_least(self, row: Row, rank: int, origin: Location, node: Node) -> None:
        root = row.root
        if rank - row.offset > root.low:
            if rank > row.max_rank:
                has = f"{'at most ' * row.is_open}{_axes(row.max_rank)}"
                why = _source(root.high_origin, row) if row.max_rank < RANK_LIMIT else ", the limit"
                raise conflict(
                    node, f"{row.location} has {has}{why}, but needs at least {rank} for {origin}"
                )
            root.low, root.low_origin = rank - row.offset, origin
            self._wake(root)

    def at_most(self, row: Row, rank: int, origin: Location, node: Node) -> None:
        root = row.root
        if rank - row.offset < root.high:
            if rank < row.min_rank:
                has = f"{'at least ' * row.is_open}{_axes(row.min_rank)}"
                raise conflict(
                    node,
                    f"{row.location} has {has}{_source(root.low_origin, row)}, "
                    f"but can have {f'at most {rank}' if rank else 'none'} for {origin}",
                )
            root.high, root.high_origin = rank - row.offset, origin
            self._wake(root)

    def fix(self, row: Row, rank: int, origin: Location, node: Node) -> None:
        self.at_least(row, rank, origin, node)
        self.at_most(row, rank, origin, node)

    def _equate(self, same: SameAxes) -> bool:
        """Unify two rows, or fix one row's rank. Return False if more rows are involved."""
        variables = [item for item in same.items if isinstance(item, Row)]
        if len(same.rows) > 1 or len(variables) > 1:
            return False
        row, extra, node = same.rows[0], len(same.items) - len(variables), same.node
        if not variables:
            self.fix(row, extra, same.location, node)
            return True
        other, theirs = variables[0], variables[0].root
        if row.root is theirs:
            if row.offset != other.offset + extra:
                raise conflict(node, f"{row.location} would be longer than itself")
            return True
        low_origin, high_origin = (
            (same.location,) * 2 if extra else (theirs.low_origin, theirs.high_origin)
        )
        self.at_least(row, other.min_rank + extra, low_origin, node)
        self.at_most(row, other.max_rank + extra, high_origin, node)
        # The row's bounds are now those of both. The smaller group joins the larger.
        kept, joining, shift = row.root, theirs, row.offset - extra - other.offset
        if len(kept.members or ()) < len(joining.members or ()):
            joining.low, joining.high = kept.low + shift, kept.high + shift
            joining.low_origin, joining.high_origin = kept.low_origin, kept.high_origin
            kept, joining, shift = joining, kept, -shift
        kept.members = kept.members or [kept]
        for member in joining.members or (joining,):
            member.root, member.offset = kept, member.offset + shift
            kept.members.append(member)
        joining.members = None
        return True

    def _add_sum(self, same: SameAxes) -> None:
        factors, total = Counter[Row](), 0
        for sign, items in ((1, same.rows), (-1, same.items)):
            for item in items:
                total -= sign * (item.offset if isinstance(item, Row) else 1)
                if isinstance(item, Row):
                    factors[item.root] += sign
        self.sums.append(each := Sum(same, {r: n for r, n in factors.items() if n}, total))
        for root in each.factors:
            watch(root, each)

    def propagate(self) -> None:
        while self._pending:
            constraint = self._pending.popleft()
            self._queued.remove(constraint)
            if isinstance(constraint, Sum):
                self._propagate_sum(constraint)
            else:
                self._broadcast(constraint)

    def _broadcast(self, broadcast: Broadcast) -> None:
        node, result, operands = broadcast.node, broadcast.result, broadcast.operands
        root, longest = result.root, operands[0]
        is_grounded = root.is_grounded or not result.is_open
        for row in operands:
            least = row.min_rank
            self.at_least(result, least, row.root.low_origin, node)
            self.at_most(row, result.max_rank, root.high_origin, node)
            longest = row if row.max_rank > longest.max_rank else longest
            is_grounded |= least > 0 and (row.root.is_grounded or not row.is_open)
        self.at_most(result, longest.max_rank, longest.root.high_origin, node)
        if not (least := result.min_rank):
            return
        able = {row.root for row in operands if row.max_rank >= least}
        if len(able) == 1:
            self.at_least(longest, least, root.low_origin, node)
        if is_grounded and not root.is_grounded:
            root.is_grounded = True
            self._wake(root)
        (self.grounded if is_grounded else self.ungrounded).append(broadcast)

    def _propagate_sum(self, each: Sum) -> None:
        same = each.same
        spans = {root: sorted((n * root.low, n * root.high)) for root, n in each.factors.items()}
        least, most = (sum(span[end] for span in spans.values()) for end in (0, 1))
        fits = least <= each.total <= most
        for root, n in each.factors.items():
            ends = each.total - most + spans[root][1], each.total - least + spans[root][0]
            first, last = ends if n > 0 else (-ends[1], -ends[0])
            low, high = max(-(-first // abs(n)), root.low), min(last // abs(n), root.high)
            if not (fits := fits and low <= high):
                break
            self.at_least(root, low, same.location, same.node)
            self.at_most(root, high, same.location, same.node)
        if not fits:
            variables = [item for item in same.items if isinstance(item, Row)]
            rows = "; ".join(map(_described, [*same.rows, *variables]))
            count = _axes(len(same.items) - len(variables)) + " and a '...'" * bool(variables)
            raise ValueError(f"build: the rows cannot share the {count} in {same.location}: {rows}")
