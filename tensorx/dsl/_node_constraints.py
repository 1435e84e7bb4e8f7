"""Generates the shape constraints for each kind of node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._core import DType
from .._runtime.dtypes import uint32
from ._constraints import Broadcast, Location, Packed, Product, Row, SameAxes, Size, System
from ._graph import Graph
from ._nodes import (
    BATCH,
    INPUT,
    OUTPUT,
    ROW_NAMES,
    Cipher,
    Compose,
    Contraction,
    Dim,
    Fitted,
    Leaf,
    Node,
    Rows,
    Sizes,
    Slice,
    Source,
    StatedAxis,
    StatedRow,
)
from ._spec_constraints import SpecConstraints
from ._streams import WORDS, per_block

_PARTS = [f"the {name} row" for name in ROW_NAMES]
Shape = Sequence[Row]


class ConstraintBuilder:
    """Translates a graph to a `System`. Rows that are trivially equal share one variable."""

    def __init__(
        self,
        graph: Graph,
        dtypes: Mapping[Node, DType],
        given: Mapping[Node, Rows],
        outer_dims: Mapping[Dim, int],
    ) -> None:
        self.system = System()
        self.dims: dict[Dim, Size] = {}
        self.specs: dict[Node, SpecConstraints] = {}
        self._captured_rows: dict[Dim, Row] = {}
        self._graph, self._dtypes, self._outer_dims = graph, dtypes, outer_dims
        for node in graph.numbers:
            self.system.shapes[node] = shape = self._shape(node)
            for which, stated in enumerate(node.stated):
                if stated is not None:
                    location = Location(node, f"the stated {ROW_NAMES[which]} row")
                    sizes = self._stated_sizes(node, location, stated)
                    self.system.same.append(SameAxes(node, [shape[which]], sizes, location))
            if node in given:
                for row, known in zip(shape, given[node], strict=True):
                    self._require(node, row, known, Location(node, "the shared tensor"))

    def _shape(self, node: Node) -> Shape:
        detail, operands = node.detail, [self.system.shapes[each] for each in node.operands]
        if isinstance(detail, Leaf):
            return self._leaf(node, detail, operands)
        if isinstance(detail, Contraction):
            return self._contraction(node, detail, operands)
        if isinstance(detail, Compose):
            return self._compose(node, *operands)
        if isinstance(detail, Slice):
            return self._slice(node, operands[0])
        if isinstance(detail, Cipher):
            return self._threefry(node, operands)
        if isinstance(detail, Fitted):
            return self._fitted(node, detail, operands[0])
        return operands[0] if len(operands) == 1 else self._pointwise(node, operands)

    def _known(self, sizes: Sizes, location: Location) -> list[Size]:
        return [self.system.size(location._replace(axis=i), n) for i, n in enumerate(sizes)]

    def _require(self, node: Node, row: Row, sizes: Sizes, location: Location) -> None:
        self.system.same.append(SameAxes(node, [row], self._known(sizes, location), location))

    def _dim(self, dim: Dim, node: Node) -> Size:
        if dim not in self.dims:
            size = dim._size
            if size is None and dim not in self._graph.captured:
                size = self._outer_dims.get(dim)
            self.dims[dim] = self.system.size(Location(node, f"the {dim!r}"), size)
        return self.dims[dim]

    def _stated_sizes(self, node: Node, row: Location, stated: Sequence[StatedAxis]) -> list[Size]:
        sizes = []
        for i, (tag, given) in enumerate(stated):
            location = row._replace(axis=i)
            sizes.append(
                size := self.system.size(location, given if isinstance(given, int) else None)
            )
            size.tag = None if tag is None else (tag, location)
            if isinstance(given, Dim):
                self.system.equal.append((node, size, self._dim(given, node)))
        return sizes

    def _stated(self, node: Node, which: int, stated: StatedRow) -> Row:
        location = Location(node, _PARTS[which])
        sizes = None if stated is None else self._stated_sizes(node, location, stated)
        return self.system.row(location, sizes)

    def _leaf(self, node: Node, leaf: Leaf, operands: list[Shape]) -> Shape:
        system = self.system
        shape = [self._stated(node, which, stated) for which, stated in enumerate(leaf.rows)]
        if leaf.square:
            system.same.append(
                SameAxes(node, [shape[INPUT]], [shape[OUTPUT]], shape[OUTPUT].location)
            )
        if leaf.axes is not None:
            location = Location(node, f"the shape {leaf.axes}")
            system.same.append(SameAxes(node, shape, self._known(leaf.axes, location), location))
        if leaf.elements is not None:
            total = system.size(Location(node, "the data"), leaf.elements)
            system.products.append(Product(node, shape, total, "its shape"))
            system.resizable.append(shape)
        if leaf.source is Source.DIM:
            self._dim(leaf.value, node)
        elif leaf.source is Source.DRAW and operands:
            one = system.size(Location(node, "the counter"), 1)
            system.products.append(Product(node, operands[0], one, str(node.operands[0])))
        elif leaf.source is Source.SINGLE_BLOCKS:
            for own, theirs in zip(shape, self._blocks(node, operands[0]), strict=True):
                system.same.append(SameAxes(node, [own], [theirs], theirs.location))
        elif leaf.source is Source.PACKED_BLOCKS:
            blocks = self._blocks(node, operands[0])
            system.packed.append(Packed(node, shape, blocks, per_block(self._dtypes[node])))
        return shape

    def _broadcast(self, node: Node, which: int, rows: Sequence[Row]) -> Row:
        distinct = [row for row in dict.fromkeys(rows) if row.high] or rows[:1]
        if len(distinct) == 1:
            return distinct[0]
        result = self.system.row(Location(node, _PARTS[which]))
        self.system.broadcasts.append(Broadcast(node, result, distinct))
        return result

    def _pointwise(self, node: Node, operands: Sequence[Shape]) -> Shape:
        return [self._broadcast(node, *each) for each in enumerate(zip(*operands, strict=True))]

    def _compose(self, node: Node, left: Shape, right: Shape) -> Shape:
        self.system.same.append(
            SameAxes(node, [left[INPUT]], [right[OUTPUT]], right[OUTPUT].location)
        )
        if left[INPUT].location.node.is_parameter:
            self.system.contracted.append(left[INPUT])
        return self._broadcast(node, BATCH, [left[BATCH], right[BATCH]]), left[OUTPUT], right[INPUT]

    def _slice(self, node: Node, operand: Shape) -> Shape:
        location = Location(node, "the sliced axis")
        rest, sliced = self.system.row(Location(node, _PARTS[BATCH])), self.system.size(location)
        self.system.same.append(SameAxes(node, [operand[BATCH]], [sliced, rest], location))
        return rest, operand[OUTPUT], operand[INPUT]

    def _end_in_words(self, node: Node, whole: Row, rest: Row) -> None:
        location = Location(node, "the words in a block")
        self.system.same.append(
            SameAxes(node, [whole], [rest, self.system.size(location, WORDS)], location)
        )

    def _blocks(self, node: Node, operand: Shape) -> Shape:
        """Return the shape without its last output axis, which holds a block's four words."""
        rest = self.system.row(Location(node, "the row of blocks"))
        self._end_in_words(node, operand[OUTPUT], rest)
        return operand[BATCH], rest, operand[INPUT]

    def _threefry(self, node: Node, operands: list[Shape]) -> Shape:
        shapes = [
            self._blocks(node, shape) if self._dtypes[operand] is uint32 else shape
            for operand, shape in zip(node.operands, operands, strict=True)
        ]
        batch, blocks, inputs = self._pointwise(node, shapes)
        output = self.system.row(Location(node, _PARTS[OUTPUT]))
        self._end_in_words(node, output, blocks)
        return batch, output, inputs

    def _fitted(self, node: Node, detail: Fitted, operand: Shape) -> Shape:
        shape = []
        for part, sizes, row in zip(_PARTS, detail.rows, operand, strict=True):
            location = Location(node, part)
            shape.append(own := self.system.row(location, self._known(sizes, location)))
            self.system.broadcasts.append(Broadcast(node, own, [row, own]))
        return shape

    def _contraction(self, node: Node, detail: Contraction, operands: list[Shape]) -> Shape:
        system = self.system
        self.specs[node] = spec = SpecConstraints(system, node, detail.spec, operands)
        for name, bound in detail.bound:
            if isinstance(bound, int):
                size = system.size(Location(node, "sizes="), bound)
                system.equal.append((node, spec.labels[name], size))
            elif isinstance(bound, tuple):
                self._require(node, spec.variables[name], bound, Location(node, "sizes="))
            elif name in spec.labels:
                system.equal.append((node, spec.labels[name], self._dim(bound, node)))
            else:
                row, what = spec.variables[name], f"the row variable {name!r}"
                system.products.append(Product(node, [row], self._dim(bound, node), what))
                if (first := self._captured_rows.setdefault(bound, row)) is not row:
                    system.same.append(SameAxes(node, [row], [first], first.location))
                elif bound._size is not None:
                    system.resizable.append([row])
        return spec.result
