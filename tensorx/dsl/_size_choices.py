"""Chooses the sizes that the constraints leave open, in rounds that each apply all at once."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ._constraints import Join, Place, Product, Row, Size, System, conflict, sizes_of
from ._nodes import Leaf
from ._sizes import SizeFacts, described, known_product, unite

_NAMED = 4  # parameters in one message


class SizeChoices:
    def __init__(self, system: System, stretched: Collection[Row]) -> None:
        """`stretched` are the rows that were given axes only in case a count needed them."""
        self._system, self._facts = system, SizeFacts(system)
        self._stretched = stretched
        self._deferred: list[Size] = []
        self._facts.propagate()
        for choose in (self._fill_counts, self._take_ones, self._fill_counts, None):
            while self._take_caps():
                pass
            if choose:
                choose()
        self._check_all_fixed()
        self._check_minima()
        self._check_tags()

    def _apply(self, choices: Iterable[tuple[Size, int, Place]]) -> None:
        for root, value, origin in choices:
            self._facts.assign(root, value, origin)
        self._facts.propagate()

    def _take_caps(self) -> bool:
        """Give free sizes what their uses broadcast them to; or if there are none, the others."""
        capped = [root for root in self._facts.capped if root.value is None]
        self._facts.capped.clear()
        self._deferred += [root for root in capped if root.is_derived]
        roots = {root for root in capped if not root.is_derived}
        if not roots:
            roots, self._deferred = {root for root in self._deferred if root.value is None}, []
        counts = {
            each for root in roots for each in root.watchers or () if isinstance(each, Product)
        }
        ones = {root for product in counts for root in self._too_large(product, roots)}
        ordered = sorted(roots, key=lambda root: root.place.node.made_at)  # for a steady message
        self._apply((r, 1 if r in ones else r.cap or 0, r.cap_origin) for r in ordered)
        return bool(roots)

    @staticmethod
    def _too_large(product: Product, roots: Collection[Size]) -> list[Size]:
        """Return the sizes that must broadcast from 1, if the last axes take their caps first."""
        total, (known, unknown) = product.total.root.value, known_product(product.factors)
        ones = []
        for root in dict.fromkeys(reversed(unknown)):
            if root in roots and total:
                grown = known * (root.cap or 0) ** unknown.count(root)
                if grown and total % grown == 0:
                    known = grown
                else:
                    ones.append(root)
        return ones

    def _fill_counts(self) -> None:
        """Use up known blocks, and let an axis that was added for a count yield to a needed one."""
        choices: dict[Size, tuple[int, Place]] = {}
        for product in self._system.products:
            unknown = list(dict.fromkeys(known_product(product.factors)[1]))
            added = [row.sizes[0].root for row in product.rows if row in self._stretched]
            spare = next((root for root in added if root in unknown), None)
            if len(unknown) == 2 and spare and product.total.root.value is not None:
                choices[spare] = 1, product.total.place
        for packed in self._system.packed:
            blocks, open_blocks = known_product(sizes_of(packed.blocks))
            known, unknown = known_product(sizes_of(packed.rows))
            if not open_blocks and len(unknown) == 1 and known:
                most = blocks * packed.per_block // known, Place(packed.node, "the blocks")
                choices[unknown[0]] = min(choices.get(unknown[0], most), most, key=lambda c: c[0])
        self._apply((root, *choice) for root, choice in choices.items())

    def _take_ones(self) -> None:
        """A leaf's size of 1 allows any other beside it, so it counts only if nothing else has."""
        sizes = [size.root for join in self._facts.joins for size in join.operands]
        origins = {root: root.origin for root in sizes if root.value == 1 and root.is_of_leaf}
        for upward in (True, False):
            waiting = list(origins)
            while waiting:
                root = waiting.pop()
                for join in root.watchers or ():
                    if not isinstance(join, Join) or not (upward or join.result.root is root):
                        continue
                    for size in [join.result] if upward else join.operands:
                        if size.root.value in (None, 1) and size.root not in origins:
                            origins[size.root] = origins[root]
                            waiting.append(size.root)
        self._apply((root, 1, origin) for root, origin in origins.items() if root.value is None)

    def _check_all_fixed(self) -> None:
        system = self._system
        sizes = [*(size for row in system.rows for size in row.sizes), *system.sizes]
        unfixed = [size.place for size in sizes if size.root.value is None]
        if unfixed:
            of_leaves = [place for place in unfixed if isinstance(place.node.detail, Leaf)]
            of_parameters = [place for place in of_leaves if place.node.is_parameter]
            labels = [place for place in unfixed if place.part.startswith("the label")]
            places = list(dict.fromkeys(of_parameters))[:_NAMED] or of_leaves[:1]
            shown = ", nor of ".join(map(str, places + labels[:1] or unfixed[:1]))
            raise ValueError(
                f"build: nothing fixes the size of {shown}; state it with input=, output=, batch= "
                "or sizes="
            )

    def _check_minima(self) -> None:
        for node, size, least, reason in self._system.minima:
            if (size.root.value or 0) < least:
                raise conflict(node, f"{described(size)}, but {reason}")

    def _check_tags(self) -> None:
        """An axis of size 1 need not agree with those beside it, so neither need its tag."""
        if any(size.tag for size in self._system.sizes):
            for join in self._facts.joins:
                for size in join.operands:
                    if size.root.value != 1:
                        unite(join.node, join.result, size)
