"""Constraint propagation for the size of each axis, once the ranks are known.

A size and its bound are each set at most once, so propagation ends.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import TypeAlias

from ._constraints import (
    Join,
    Linear,
    Location,
    Packed,
    Product,
    Size,
    System,
    conflict,
    sizes_of,
    watch,
)
from ._nodes import Leaf, Node

_Constraint: TypeAlias = Join | Linear | Product | Packed
_MAX_SIZE = (1 << 63) - 1


def described(size: Size) -> str:
    root = size.root
    source = "" if root.origin == size.location else f", from {root.origin}"
    return f"{size.location} is {root.value}{source}"


def _parameters_among(sizes: Sequence[Size]) -> str:
    """Return a note naming the affected parameters that the message does not already name."""
    named = {location.node for size in sizes for location in (size.location, size.root.origin)}
    locations = dict.fromkeys(size.root.parameter for size in sizes)
    return "".join(f"; this concerns {p}" for p in locations if p and p.node not in named)


def _mismatch(node: Node, a: Size, b: Size) -> ValueError:
    return conflict(node, f"{described(a)}, but {described(b)}{_parameters_among([a, b])}")


def unify(node: Node, a: Size, b: Size) -> None:
    """Merge two sizes into one union-find set, or raise if their values or tags conflict."""
    kept, joining = a.root, b.root
    if kept is joining:
        return
    if kept.value != joining.value and kept.value is not None and joining.value is not None:
        raise _mismatch(node, a, b)
    if kept.tag and joining.tag and kept.tag[0] != joining.tag[0]:
        raise conflict(
            node,
            f"axes that must agree have the tags {kept.tag[0]!r}, from "
            f"{kept.tag[1]}, and {joining.tag[0]!r}, from {joining.tag[1]}",
        )
    if len(kept.members or ()) < len(joining.members or ()):
        kept, joining = joining, kept
    if kept.value is None:
        kept.value, kept.origin = joining.value, joining.origin
    kept.tag, kept.parameter = kept.tag or joining.tag, kept.parameter or joining.parameter
    kept.is_of_leaf |= joining.is_of_leaf
    kept.members = kept.members or [kept]
    for member in joining.members or (joining,):
        member.root = kept
        kept.members.append(member)
    joining.members = None


def known_product(sizes: Sequence[Size]) -> tuple[int, list[Size]]:
    """Return the product of the sizes that are known, and the roots of the others."""
    roots = [size.root for size in sizes]
    known = math.prod(root.value for root in roots if root.value is not None)
    return known, [root for root in roots if root.value is None]


class SizePropagator:
    def __init__(self, system: System) -> None:
        self.bounded: list[Size] = []  # roots that have been given a cap
        self.joins = list(system.joins)
        for row in system.rows:
            node, part = row.location[:2]
            row.sizes = row.sizes or [Size(Location(node, part, i)) for i in range(row.min_rank)]
            for size in row.sizes if isinstance(node.detail, Leaf) else ():
                size.is_of_leaf, size.parameter = True, size.location if node.is_parameter else None
        for same in system.same:
            for a, b in zip(sizes_of(same.rows), sizes_of(same.items), strict=True):
                unify(same.node, a, b)
        for equal in system.equal:
            unify(*equal)
        for each in system.broadcasts:
            for back, result in enumerate(reversed(each.result.sizes), 1):
                operands = [row.sizes[-back] for row in each.operands if len(row.sizes) >= back]
                if len(operands) == 1:
                    unify(each.node, result, operands[0])
                else:
                    self.joins.append(Join(each.node, result, operands))
        self._watch(system)

    def _watch(self, system: System) -> None:
        watched: list[tuple[_Constraint, Sequence[Size]]] = []
        for join in self.joins:
            join.result.root.is_derived = True
            watched.append((join, (join.result, *join.operands)))
        for product in system.products:
            product.factors = sizes_of(product.rows)
            watched.append((product, (product.total, *product.factors)))
        watched += [(each, [size for _, size in each.terms]) for each in system.linear]
        watched += [(each, sizes_of([*each.rows, *each.blocks])) for each in system.packed]
        for constraint, sizes in watched:
            for size in sizes:
                watch(size, constraint)
        self._pending = deque(constraint for constraint, _ in watched)
        self._queued = set(self._pending)

    def _wake(self, root: Size) -> None:
        for constraint in root.watchers or ():
            if constraint not in self._queued:
                self._queued.add(constraint)
                self._pending.append(constraint)

    def assign(self, root: Size, value: int, origin: Location) -> None:
        if value > _MAX_SIZE:
            raise OverflowError(f"build: {root.location} would be {value}, from {origin}")
        root.value, root.origin = value, origin
        self._wake(root)

    def propagate(self) -> None:
        while self._pending:
            each = self._pending.popleft()
            self._queued.remove(each)
            if isinstance(each, Join):
                self._join(each)
            elif isinstance(each, Linear):
                self._linear(each)
            elif isinstance(each, Product):
                self._product(each)
            else:
                self._packed(each)

    def _join(self, join: Join) -> None:
        result, wide = join.result.root, None
        unknown: dict[Size, None] = {}
        for size in join.operands:
            if (value := size.root.value) is None:
                unknown[size.root] = None
            elif value != 1:
                if wide is not None and wide.root.value != value:
                    raise _mismatch(join.node, wide, size)
                wide = size
        if wide is not None or not unknown:
            settled = wide or join.operands[0]
            if result.value is None:
                assert settled.root.value is not None
                self.assign(result, settled.root.value, settled.root.origin)
                return  # which has queued this again
            if result.value != settled.root.value:
                raise _mismatch(join.node, settled, join.result)
        if result.value == 1 or (result.value is not None and wide is None and len(unknown) == 1):
            for root in unknown:
                self.assign(root, result.value, result.origin)
        elif result.value is not None:
            self._set_bound(unknown, result.value, result.origin)
        elif result.bound is not None:
            self._set_bound(unknown, result.bound, result.bound_origin)

    def _set_bound(self, roots: dict[Size, None], bound: int, origin: Location) -> None:
        for root in roots:
            if root.bound is None:
                root.bound, root.bound_origin = bound, origin
                self.bounded.append(root)
                self._wake(root)
            elif root.bound != bound:  # only 1 broadcasts to both
                other = root.bound_origin._replace(prefix="")
                both = f"its broadcasts both to {root.bound}, from {other}, and to {bound}, from "
                self.assign(root, 1, origin._replace(prefix=both))

    def _linear(self, linear: Linear) -> None:
        rest, factors = linear.constant, Counter[Size]()
        for factor, size in linear.terms:
            if size.root.value is None:
                factors[size.root] += factor
            else:
                rest += factor * size.root.value
        unknown = [(root, factor) for root, factor in factors.items() if factor]
        if len(unknown) > 1 or not (unknown or rest):
            return
        sizes = [size for _, size in linear.terms]
        known = [size for size in sizes if size.root.value is not None]
        if unknown and rest % unknown[0][1] == 0 and (value := -rest // unknown[0][1]) >= 0:
            origin = (
                known[0].root.origin._replace(through=linear.node) if known else sizes[0].location
            )
            self.assign(unknown[0][0], value, origin)
            return
        missing = next((size.location.part for size in sizes[::-1] if size not in known), None)
        problem = f"no size of {missing} fits" if missing else "the sizes do not fit"
        facts = "".join(f"; {described(size)}" for size in known)
        raise conflict(linear.node, f"{problem} {linear.text!r}{facts}{_parameters_among(sizes)}")

    def _product(self, product: Product) -> None:
        total = product.total.root
        if total.value is not None:
            self.multiply_to(product.node, product.factors, total.value, total.origin, product.what)
            return
        known, unknown = known_product(product.factors)
        if not unknown or not known:
            self.assign(total, known, product.rows[0].location)

    def multiply_to(
        self, node: Node, factors: Sequence[Size], total: int, origin: Location, what: str
    ) -> None:
        """Solve product(factors) == total if one size is unknown. It may occur more than once."""
        known, unknown = known_product(factors)
        if not unknown or not known:
            fits = known == total
        elif (fits := total % known == 0) and len(set(unknown)) == 1:
            rest, power = total // known, len(unknown)
            value = rest if power == 1 else round(rest ** (1 / power))
            if fits := value**power == rest:
                self.assign(unknown[0], value, origin)
        if not fits:
            sizes = ", ".join("?" if s.root.value is None else str(s.root.value) for s in factors)
            facts = "".join(f"; {described(s)}" for s in factors if s.root.value is not None)
            raise conflict(
                node,
                f"{what} has the sizes ({sizes}), which cannot make the element "
                f"count {total}, from {origin}{facts}",
            )

    def _packed(self, packed: Packed) -> None:
        elements, unknown = known_product(sizes_of(packed.rows))
        if not unknown:
            origin = Location(packed.node, f"the {elements} fractions, {packed.per_block} a block,")
            needed = -(-elements // packed.per_block)
            self.multiply_to(packed.node, sizes_of(packed.blocks), needed, origin, "the operand")
