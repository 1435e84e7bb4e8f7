"""Generates the shape constraints of an einsum spec, for its operands and its result."""

from __future__ import annotations

from collections.abc import Sequence

from .._ops.einsum import syntax
from .._ops.einsum.syntax import Axis, Fixed, Label, RowVariable, Spec, Strided
from ._constraints import AtLeast, Broadcast, Join, Linear, Location, Row, SameAxes, Size, System
from ._nodes import ROW_NAMES, Node


class SpecConstraints:
    def __init__(
        self, system: System, node: Node, spec: Spec, operands: Sequence[Sequence[Row]]
    ) -> None:
        self._system, self._node = system, node
        self.labels: dict[str, Size] = {}
        self.variables: dict[str, Row] = {}
        if spec.broadcasts:
            self._read_flat(spec, operands)
        else:
            for number, (shape, rows) in enumerate(zip(spec.operands, operands, strict=True)):
                for name, pattern, row in zip(ROW_NAMES, shape, rows, strict=True):
                    self._match(row, pattern, f"operand {number}'s {name} row in the spec", False)
        self.result: list[Row] = []
        for name, pattern in zip(ROW_NAMES, spec.result, strict=True):
            row = system.row(Location(node, f"the {name} row"), None if pattern else [])
            self.result.append(row)
            self._match(row, pattern, f"the result's {name} row in the spec", True)

    def _match(self, row: Row, pattern: syntax.Row, part: str, is_result: bool) -> None:
        if not (pattern or row.high):
            return
        items = [
            self._variable(item) if isinstance(item, RowVariable) else self._axis(item, is_result)
            for item in pattern
        ]
        self._system.same.append(SameAxes(self._node, [row], items, Location(self._node, part)))

    def _new_label(self, name: str) -> Size:
        return self._system.size(Location(self._node, f"the label {name.partition(' ')[0]!r}"))

    def _label(self, name: str) -> Size:
        if name not in self.labels:
            self.labels[name] = self._new_label(name)
        return self.labels[name]

    def _variable(self, item: RowVariable) -> Row:
        if item.name not in self.variables:
            row = item.name.removeprefix("...")
            part = f"the row variable {row!r}" if row == item.name else f"the {row} row's '...'"
            location = Location(self._node, part)
            self.variables[item.name] = self._system.row(location)
        return self.variables[item.name]

    def _axis(self, axis: Axis, is_result: bool) -> Size:
        system, node = self._system, self._node
        if isinstance(axis, Label):
            return self._label(axis.name)
        if isinstance(axis, Fixed):
            location = Location(node, f"the axis at position {axis.at}")
            size = system.size(location, axis.position + 1 if is_result else None)
            reason = f"position {axis.position} of it is read"
            system.minima.append(AtLeast(node, size, axis.position + 1, reason))
            return size
        count = self._label(axis.name)
        terms, constant = [(axis.stride, count)], 0
        text = f"{axis.stride}*{axis.name}"
        if not isinstance(axis, Strided):
            taps = self._label(axis.kernel)
            system.minima.append(AtLeast(node, taps, 1, "a window cannot be empty"))
            text += f"{'=' if axis.padded else '<'}+{axis.dilation}*{axis.kernel}"
            if not axis.padded:
                system.minima.append(AtLeast(node, count, 1, "there must be room for a window"))
                terms.append((axis.dilation, taps))
                constant = 1 - axis.stride - axis.dilation
        if len(terms) == 1 and axis.stride == 1:
            return count
        text = text.removeprefix("1*").replace("+1*", "+")
        length = system.size(Location(node, f"the axis {text!r}"))
        system.linear.append(Linear(node, [(-1, length), *terms], constant, text))
        return length

    def _read_flat(self, spec: Spec, operands: Sequence[Sequence[Row]]) -> None:
        """Handle NumPy's notation, which ignores rows and broadcasts between operands."""
        system, node = self._system, self._node
        uses: dict[str, list[Size]] = {}
        ellipses = []
        for number, (shape, rows) in enumerate(zip(spec.operands, operands, strict=True)):
            own: dict[str, Size] = {}
            items: list[Row | Size] = []
            for item in shape.items():
                if isinstance(item, RowVariable):
                    ellipses.append(system.row(Location(node, f"the '...' of operand {number}")))
                    items.append(ellipses[-1])
                elif isinstance(item, Label):
                    if item.name not in own:
                        own[item.name] = self._new_label(item.name)
                        uses.setdefault(item.name, []).append(own[item.name])
                    items.append(own[item.name])
            system.same.append(
                SameAxes(node, rows, items, Location(node, f"operand {number}'s subscripts"))
            )
        for name, sizes in uses.items():
            self.labels[name] = sizes[0] if len(sizes) == 1 else self._new_label(name)
            if len(sizes) > 1:
                system.joins.append(Join(node, self.labels[name], sizes))
        location = Location(node, "the operands' '...'")
        self.variables["..."] = whole = system.row(location, None if ellipses else [])
        if ellipses:
            system.broadcasts.append(Broadcast(node, whole, ellipses))
