"""Turns a solved graph into calls of ordinary tensor functions."""

from __future__ import annotations

from functools import partial
from operator import methodcaller

import tensorx as tx

from .._core import Device, DType
from ._emitter import Emitter, Value, aligned
from ._leaf_values import LeafFactory, leaf_factory, scalar_of
from ._nodes import Cipher, Compose, Contraction, Fitted, Leaf, Node, Pointwise, Rows, Slice, Source
from ._product_steps import ProductSteps
from ._solver import Solution
from ._streams import WORDS, Key, blocks_of
from ._tape import Slot


def _at(x: tx.Tensor, position: int, node: Node, name: str) -> tx.Tensor:
    if not 0 <= position < len(x):
        raise IndexError(f"program: {name}={position} is outside the {len(x)} positions of {node}")
    return x[position]


def _tracked(leaves: dict[Node, tx.Tensor], node: Node, x: tx.Tensor) -> tx.Tensor:
    leaves[node] = x = x if x.requires_grad else x.detach().requires_grad_()
    return x


def _threefry(key: tx.Tensor, counter: tx.Tensor, words: int) -> tx.Tensor:
    return tx.moveaxis(tx.random.threefry4x32(key, counter), -1, words)


class Lowering:
    def __init__(self, solution: Solution, key: Key, device: Device) -> None:
        graph, dtypes = solution.graph, solution.dtypes
        self._out = out = Emitter(solution, device)
        self._key, self._products = key, ProductSteps(out)
        self.leaves: dict[Node, tx.Tensor] = {}  # non-parameter leaves with gradients
        self.parameters = {name: out.variable() for name in graph.parameters}
        self.inputs = {name: out.variable() for name in (*graph.placeholders, *graph.symbols)}
        for node in graph.evaluated:
            slot = self._lowered(node, dtypes.compared.get(node) or dtypes.results[node])
            dtype = tx.bool if node in dtypes.compared else dtypes.results[node]
            out.nodes[node] = Value(slot, dtype, out.shapes[node].stored)
        result = out.cast(graph.root, dtypes.results[graph.root])
        if not self._is_new_tensor(graph.root):  # or a write to the result would change the program
            result = out.call(methodcaller("copy"), result, each_run=True)
        self.routine = out.finish(result)

    def _is_new_tensor(self, node: Node) -> bool:
        detail = node.detail
        computes = isinstance(detail, Pointwise) and detail.function is not tx.stop_gradient
        computes |= isinstance(detail, Compose | Contraction) and len(node.operands) > 1
        varies = self._out.varies(self._out.nodes[node].slot)
        return isinstance(detail, Fitted) or (computes and varies)

    def _lowered(self, node: Node, dtype: DType) -> Slot:
        out, detail = self._out, node.detail
        if isinstance(detail, Leaf):
            return self._leaf(node, detail)
        if isinstance(detail, Pointwise):
            slot = self._products.with_bias(node, dtype) if detail.function is tx.add else None
            return self._pointwise(node, detail, dtype) if slot is None else slot
        if isinstance(detail, Compose):
            return self._products.compose(node, dtype)
        if isinstance(detail, Contraction):
            return self._products.contraction(node, detail, dtype)
        if isinstance(detail, Cipher):
            return self._threefry(node)
        (operand,) = node.operands
        if isinstance(detail, Slice):
            at = partial(_at, node=node, name=detail.symbol.name)
            return out.call(at, out.cast(operand, dtype), self.inputs[detail.symbol.name])
        x = out.shaped(operand, dtype, aligned(out.shapes[operand], detail.rows))
        return out.call(lambda x: x.detach().broadcast_to(detail.rows.stored).copy(), x)

    def _leaf(self, node: Node, leaf: Leaf) -> Slot:
        out, tracked = self._out, partial(_tracked, self.leaves, node)
        if leaf.is_parameter:
            return self.parameters[str(node.label)]
        if leaf.source is Source.PLACEHOLDER:
            slot = self.inputs[str(node.label)]
        else:
            make = leaf_factory(node, leaf, out.solution, self._key, out.device)
            if leaf.source is Source.DATA:
                return self._data(node, leaf.value.tensor, make)
            if leaf.source is Source.SYMBOL:
                slot = out.call(make, self.inputs[leaf.value.name])
            elif leaf.source is Source.DRAW and node.operands:
                slot = out.call(make, self._counter(node.operands[0]))
            elif node.operands:
                slot = out.call(make, self._words_last(node.operands[0])[0])
            elif node.requires_grad:
                return out.variable(tracked(make()))
            else:
                slot = out.call(make)
        return out.call(tracked, slot, each_run=True) if node.requires_grad else slot

    def _data(self, node: Node, x: tx.Tensor, make: LeafFactory) -> Slot:
        """Lower a data leaf. Each run sees the array's current values, unless it was copied."""
        out = self._out
        if not node.requires_grad:
            x = x.detach()
            return out.call(make, out.variable(x) if x.device == out.device else out.constant(x))
        if x.requires_grad:
            return out.call(make, out.variable(_tracked(self.leaves, node, x)))
        return out.variable(_tracked(self.leaves, node, make(x)))

    def _counter(self, node: Node) -> Slot:
        """Return a counter as a host number. A symbol is one already, so needs no device sync."""
        leaf = node.detail
        if isinstance(leaf, Leaf) and leaf.source is Source.SYMBOL:
            return self.inputs[leaf.value.name]
        return self._out.call(methodcaller("item"), self._out.nodes[node].slot)

    def _scalar(self, node: Node) -> complex | None:
        """Return the node's value if it is a constant that a kernel can take as a number."""
        leaf = node.detail
        if not isinstance(leaf, Leaf) or leaf.source not in (Source.FILL, Source.DIM):
            return None
        if leaf.dtype or leaf.is_parameter or node.requires_grad or self._out.nodes[node].shape:
            return None
        return scalar_of(node, leaf, self._out.solution)

    def _pointwise(self, node: Node, detail: Pointwise, dtype: DType) -> Slot:
        out = self._out
        conditions = node.operands[: detail.conditions]
        operands = [(each, self._scalar(each)) for each in node.operands[detail.conditions :]]
        # Given one tensor of the dtype, promotion takes numbers and masks to it without a copy.
        promotes = (dtype.kind in "fc" or detail.compares) and any(
            scalar is None and out.nodes[each].dtype is dtype for each, scalar in operands
        )

        def broadcasting(operand: Node, as_it_is: bool) -> Slot:
            shape = aligned(out.shapes[operand], out.shapes[node])
            return out.shaped(operand, out.nodes[operand].dtype if as_it_is else dtype, shape)

        slots = [broadcasting(each, True) for each in conditions]
        for each, scalar in operands:
            if promotes and scalar is not None:
                slots.append(out.constant(scalar))
            else:
                slots.append(broadcasting(each, promotes and out.nodes[each].dtype is tx.bool))
        return out.call(detail.function, *slots)

    def _words_last(self, node: Node) -> tuple[Slot, Rows]:
        """Return the node as blocks with their words on the last axis, and the blocks' rows."""
        out = self._out
        slot, rows = out.nodes[node].slot, out.shapes[node]
        if out.solution.dtypes.results[node] is not tx.uint32:
            return out.call(blocks_of, slot), rows
        words = -1 - len(rows.input)
        slot = out.call(lambda x: tx.moveaxis(x, words, -1), out.cast(node, tx.uint32))
        return slot, rows._replace(output=rows.output[:-1])

    def _threefry(self, node: Node) -> Slot:
        out, slots = self._out, []
        result = out.shapes[node]
        for slot, rows in map(self._words_last, node.operands):
            shape = aligned(rows, result._replace(output=result.output[:-1]))
            slots.append(out.reshaped(slot, (*rows.stored, WORDS), (*shape, WORDS)))
        return out.call(partial(_threefry, words=-1 - len(result.input)), *slots)
