"""Chooses the sizes that the constraints leave open. Each round applies its choices together."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ._constraints import Join, Location, Product, Row, Size, System, conflict, sizes_of
from ._nodes import Leaf
from ._sizes import SizePropagator, described, known_product, unify

_MAX_LISTED = 4  # parameters in one message


class SizeChoices:
    def __init__(self, system: System, expanded: Collection[Row]) -> None:
        """`expanded` are the rows that got an extra axis in case an element count needed it."""
        self._system, self._propagator = system, SizePropagator(system)
        self._expanded = expanded
        self._deferred: list[Size] = []
        self._propagator.propagate()
        for choose in (self._fill_counts, self._take_ones, self._fill_counts, None):
            while self._take_bounds():
                pass
            if choose:
                choose()
        self._check_all_fixed()
        self._check_minima()
        self._check_tags()

    def _apply(self, choices: Iterable[tuple[Size, int, Location]]) -> None:
        for root, value, origin in choices:
            self._propagator.assign(root, value, origin)
        self._propagator.propagate()

    def _take_bounds(self) -> bool:
        """Set open sizes to the size they are broadcast to. Derived sizes wait for free ones."""
        bounded = [root for root in self._propagator.bounded if root.value is None]
        self._propagator.bounded.clear()
        self._deferred += [root for root in bounded if root.is_derived]
        roots = {root for root in bounded if not root.is_derived}
        if not roots:
            roots, self._deferred = {root for root in self._deferred if root.value is None}, []
        counts = {
            each for root in roots for each in root.watchers or () if isinstance(each, Product)
        }
        ones = {root for product in counts for root in self._too_large(product, roots)}
        ordered = sorted(roots, key=lambda root: root.location.node.made_at)  # stable errors
        self._apply((r, 1 if r in ones else r.bound or 0, r.bound_origin) for r in ordered)
        return bool(roots)

    @staticmethod
    def _too_large(product: Product, roots: Collection[Size]) -> list[Size]:
        """Return the sizes that must be 1 to fit the element count, filling the last axes first."""
        total, (known, unknown) = product.total.root.value, known_product(product.factors)
        ones = []
        for root in dict.fromkeys(reversed(unknown)):
            if root in roots and total:
                grown = known * (root.bound or 0) ** unknown.count(root)
                if grown and total % grown == 0:
                    known = grown
                else:
                    ones.append(root)
        return ones

    def _fill_counts(self) -> None:
        """Set unneeded extra axes to 1, and size random outputs to use all of their blocks."""
        choices: dict[Size, tuple[int, Location]] = {}
        for product in self._system.products:
            unknown = list(dict.fromkeys(known_product(product.factors)[1]))
            added = [row.sizes[0].root for row in product.rows if row in self._expanded]
            spare = next((root for root in added if root in unknown), None)
            if len(unknown) == 2 and spare and product.total.root.value is not None:
                choices[spare] = 1, product.total.location
        for packed in self._system.packed:
            blocks, open_blocks = known_product(sizes_of(packed.blocks))
            known, unknown = known_product(sizes_of(packed.rows))
            if not open_blocks and len(unknown) == 1 and known:
                most = blocks * packed.per_block // known, Location(packed.node, "the blocks")
                choices[unknown[0]] = min(choices.get(unknown[0], most), most, key=lambda c: c[0])
        self._apply((root, *choice) for root, choice in choices.items())

    def _take_ones(self) -> None:
        """Propagate sizes of 1 from leaves, as a last resort since 1 broadcasts to any size."""
        sizes = [size.root for join in self._propagator.joins for size in join.operands]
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
        unfixed = [size.location for size in sizes if size.root.value is None]
        if unfixed:
            of_leaves = [location for location in unfixed if isinstance(location.node.detail, Leaf)]
            of_parameters = [location for location in of_leaves if location.node.is_parameter]
            labels = [location for location in unfixed if location.part.startswith("the label")]
            locations = list(dict.fromkeys(of_parameters))[:_MAX_LISTED] or of_leaves[:1]
            shown = ", nor of ".join(map(str, locations + labels[:1] or unfixed[:1]))
            raise ValueError(
                f"build: nothing fixes the size of {shown}; state it with input=, output=, batch= "
                "or sizes="
            )

    def _check_minima(self) -> None:
        for node, size, least, reason in self._system.minima:
            if (size.root.value or 0) < least:
                raise conflict(node, f"{described(size)}, but {reason}")

    def _check_tags(self) -> None:
        """Check that broadcast axes have the same tag. Axes of size 1 are exempt."""
        if any(size.tag for size in self._system.sizes):
            for join in self._propagator.joins:
                for size in join.operands:
                    if size.root.value != 1:
                        unify(join.node, join.result, size)
