"""Chooses the ordinary tensor function that computes each operation of a solved graph."""

from __future__ import annotations

import operator
from functools import partial

import tensorx as tx

from .._core import Device, DType
from ._evaluation import Call, Function, Name, aligned, call_on, cast, dtype_of
from ._leaf_values import scalar_of
from ._nodes import Cipher, Fitted, Leaf, Node, Pointwise, Rows, Sizes, Slice, Source
from ._products import Products
from ._solver import Solution
from ._streams import WORDS, blocks_of


def _with_scalars(function: Function, scalars: list[complex | None], *x: tx.Tensor) -> tx.Tensor:
    """The tensors take the places of None."""
    tensors = iter(x)
    return function(*[next(tensors) if scalar is None else scalar for scalar in scalars])


def _fitted(shape: Sizes, x: tx.Tensor) -> tx.Tensor:
    return x.detach().broadcast_to(shape).copy()


def _as_blocks(words: int | None, shape: Sizes, x: tx.Tensor) -> tx.Tensor:
    return (blocks_of(x) if words is None else tx.moveaxis(x, words, -1)).reshape((*shape, WORDS))


def _threefry(
    first: Function, second: Function, words: int, key: tx.Tensor, counter: tx.Tensor
) -> tx.Tensor:
    return tx.moveaxis(tx.random.threefry4x32(first(key), second(counter)), -1, words)


class Operations:
    def __init__(self, solution: Solution, device: Device, arrays: dict[Name, tx.Tensor]) -> None:
        self._solution, self._products = solution, Products(solution, device, arrays)

    def call(self, node: Node) -> Call:
        solution, detail = self._solution, node.detail
        dtype = solution.dtypes.compared.get(node) or solution.dtypes.results[node]
        if isinstance(detail, Pointwise):
            call = self._products.with_bias(node, dtype) if detail.function is tx.add else None
            return call or self._pointwise(node, detail, dtype)
        if isinstance(detail, Cipher):
            rows = solution.shapes[node]
            blocks = rows._replace(output=rows.output[:-1])
            key, counter = (self.blocks(operand, blocks) for operand in node.operands)
            function = partial(_threefry, key.function, counter.function, -1 - len(rows.input))
            return Call(function, key.operands + counter.operands)
        first = node.operands[0]
        if isinstance(detail, Slice):
            return Call(operator.getitem, (cast(solution, first, dtype), detail.symbol.name))
        if isinstance(detail, Fitted):
            use = first, dtype, aligned(solution.shapes[first], detail.rows)
            return call_on(solution, partial(_fitted, detail.rows.stored), use)
        return self._products.call(node, dtype)

    def blocks(self, node: Node, result: Rows | None = None) -> Call:
        """Give the node as blocks with their words on the last axis, to broadcast to `result`."""
        solution, rows = self._solution, self._solution.shapes[node]
        words, name = None, cast(solution, node, dtype_of(solution, node))
        if solution.dtypes.results[node] is tx.uint32:
            words, name = -1 - len(rows.input), cast(solution, node, tx.uint32)
            rows = rows._replace(output=rows.output[:-1])
        return Call(partial(_as_blocks, words, aligned(rows, result or rows)), (name,))

    def _scalar(self, node: Node) -> complex | None:
        """Return the node's value if it is a constant that a kernel can take as a number."""
        leaf, solution = node.detail, self._solution
        if not isinstance(leaf, Leaf) or leaf.source not in (Source.FILL, Source.DIM):
            return None
        if leaf.dtype or leaf.is_parameter or node.requires_grad or solution.shapes[node].stored:
            return None
        return scalar_of(node, leaf, solution)

    def _pointwise(self, node: Node, detail: Pointwise, dtype: DType) -> Call:
        solution, shapes = self._solution, self._solution.shapes
        conditions, operands = (
            node.operands[: detail.conditions],
            node.operands[detail.conditions :],
        )
        found = [(x, dtype_of(solution, x), self._scalar(x)) for x in operands]
        # Given one tensor of the dtype, promotion takes numbers and masks to it without a copy.
        promotes = (dtype.kind in "fc" or detail.compares) and any(
            scalar is None and own is dtype for _, own, scalar in found
        )
        tensors = [(x, dtype_of(solution, x)) for x in conditions] + [
            (x, own if promotes and own is tx.bool else dtype)
            for x, own, scalar in found
            if scalar is None or not promotes
        ]
        function = detail.function
        if len(tensors) < len(node.operands):
            scalars = [None] * len(conditions) + [scalar for _, _, scalar in found]
            function = partial(_with_scalars, function, scalars)
        uses = [(x, wanted, aligned(shapes[x], shapes[node])) for x, wanted in tensors]
        return call_on(solution, function, *uses)
