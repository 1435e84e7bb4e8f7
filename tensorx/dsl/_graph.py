"""Sorts a term's nodes topologically, and finds its parameters, placeholders and symbols."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from ._nodes import Contraction, Dim, Leaf, Node, Slice, Source, StatedRow


def _stated_dims(rows: Iterable[StatedRow]) -> Iterator[Dim]:
    return (axis.size for row in rows if row for axis in row if isinstance(axis.size, Dim))


class Graph:
    """Nodes in topological order. Those after the root only determine a `Dim`, and never run."""

    def __init__(self, root: Node, known: Container[Dim] = ()) -> None:
        self.root = root
        self.numbers: dict[Node, int] = {}
        self.captured: set[Dim] = set()
        self._wanted: list[Dim] = []
        self._visit(root)
        self.evaluated = list(self.numbers)
        settled = self.captured.copy()
        while self._wanted:
            if (dim := self._wanted.pop()) not in settled and dim not in known:
                settled.add(dim)
                for node in dim._capturers:
                    self._visit(node)
        self.parameters: dict[str, Node] = {}
        self.placeholders: dict[str, Node] = {}
        self.symbols: dict[str, Node] = {}
        for node in self.evaluated:
            self._register(node)
        for name in self.placeholders.keys() & self.symbols.keys():
            placeholder, user = self.placeholders[name], self.symbols[name]
            raise ValueError(f"build: {placeholder} has the name of the symbol in {user}")

    def _visit(self, start: Node) -> None:
        numbers, path = self.numbers, [(start, iter(start.operands))]
        while path:
            node, operands = path[-1]
            for operand in operands:
                if operand not in numbers:
                    path.append((operand, iter(operand.operands)))
                    break
            else:
                path.pop()
                numbers.setdefault(node, len(numbers))
                if node.stated:
                    self._wanted += _stated_dims(node.stated)
                if isinstance(node.detail, Contraction):
                    self.captured.update(x for _, x in node.detail.bound if isinstance(x, Dim))
                elif isinstance(node.detail, Leaf):
                    self._wanted += _stated_dims(node.detail.rows)
                    self._wanted += [node.detail.value] * (node.detail.source is Source.DIM)

    def _register(self, node: Node) -> None:
        detail = node.detail
        if isinstance(detail, Slice):
            self.symbols.setdefault(detail.symbol.name, node)
        elif not isinstance(detail, Leaf):
            return
        elif detail.source is Source.SYMBOL:
            self.symbols.setdefault(detail.value.name, node)
        elif detail.is_parameter or detail.source is Source.PLACEHOLDER:
            named = self.parameters if detail.is_parameter else self.placeholders
            if (first := named.setdefault(str(node.label), node)) is not node:
                raise ValueError(
                    f"build: {first} and {node} have one name; to share one, use the same term"
                )
