"""Lowers matrix products and contractions, fusing a following bias addition where possible."""

from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import NamedTuple

import tensorx as tx

from .._core import Device, DType
from .._ops.einsum.syntax import Label, Window
from ._convolution import as_convolution, expanded
from ._evaluation import Call, Function, Name, aligned, call_on, cast, dtype_of
from ._margins import unpadded, with_margins
from ._nodes import Compose, Contraction, Data, Leaf, Node, Sizes
from ._solver import Solution


class _Product(NamedTuple):
    function: Function
    operands: tuple[tuple[Node, DType, Sizes], ...]
    shape: Sizes  # that the function returns
    bias_shape: Sizes | None = None  # if the function also accepts a bias


def _reshaped(function: Function, shape: Sizes, *operands: tx.Tensor) -> tx.Tensor:
    return function(*operands).reshape(shape)


class Products:
    """`arrays` gains the views with margins that the calls read."""

    def __init__(self, solution: Solution, device: Device, arrays: dict[Name, tx.Tensor]) -> None:
        self._solution, self._device, self._arrays = solution, device, arrays
        self._uses = Counter(x for node in solution.graph.evaluated for x in node.operands)

    def call(self, node: Node, dtype: DType) -> Call:
        if product := self._product(node, dtype):
            return self._call(node, product)
        assert isinstance(node.detail, Contraction)
        return self._contraction(node, node.detail, dtype)

    def with_bias(self, total: Node, dtype: DType) -> Call | None:
        """Lower `product + bias` to one call, or return None if the sum is not of that form."""
        solution, shapes = self._solution, self._solution.shapes
        for node, bias in (total.operands, total.operands[::-1]):
            is_alike = shapes[node] == shapes[total] and dtype_of(solution, node) is dtype
            if is_alike and self._uses[node] == 1 and (product := self._product(node, dtype)):
                shape = aligned(shapes[bias], shapes[total])
                if shape == product.bias_shape:
                    return self._call(node, product, (bias, dtype, (math.prod(shape),)))
        return None

    def _call(self, node: Node, product: _Product, *bias: tuple[Node, DType, Sizes]) -> Call:
        function, shape = product.function, self._solution.shapes[node].stored
        if product.shape != shape:
            function = partial(_reshaped, function, shape)
        return call_on(self._solution, function, *product.operands, *bias)

    def _product(self, node: Node, dtype: DType) -> _Product | None:
        """Return the node as a matrix product or a convolution, if it is one."""
        detail, shapes = node.detail, self._solution.shapes
        if isinstance(detail, Compose):
            return self._compose(node, dtype)
        if not isinstance(detail, Contraction) or detail.spec.broadcasts:
            return None
        is_ordinary = detail.function is tx.einsum and dtype.kind == "f"
        if is_ordinary and (found := as_convolution(detail.spec, *self._solution.specs[node])):
            pair = node.operands[::-1] if found.image_operand else node.operands
            operands = tuple((x, dtype, shapes[x].stored) for x in pair)
            return _Product(found.run, operands, shapes[node].stored, found.bias_shape)
        return None

    def _compose(self, node: Node, dtype: DType) -> _Product:
        shapes, (a, b) = self._solution.shapes, node.operands
        left, right, result = shapes[a], shapes[b], shapes[node]
        rows, inner, columns = map(math.prod, (left.output, left.input, right.input))
        if not left.batch and not right.input:
            pair = (b, dtype, (*right.batch, inner)), (a, dtype, (rows, inner))
            return _Product(tx.nn.linear, pair, (*right.batch, rows), left.output)
        if not right.batch:  # then the left's batch is just more rows
            rows *= math.prod(left.batch)
        first = a, dtype, (*(left.batch if right.batch else ()), rows, inner)
        second = b, dtype, (*right.batch, inner, columns)
        shape = (*(result.batch if right.batch else ()), rows, columns)
        return _Product(tx.matmul, (first, second), shape)

    def _contraction(self, node: Node, detail: Contraction, dtype: DType) -> Call:
        solution, spec = self._solution, detail.spec
        labels, variables = solution.specs[node]
        names = [cast(solution, operand, dtype) for operand in node.operands]
        if spec.broadcasts:
            return Call(partial(detail.function, spec.text), tuple(names))
        windows: list[Window] = []
        for number, (operand, pattern) in enumerate(zip(node.operands, spec.operands, strict=True)):
            data = operand.detail.value if isinstance(operand.detail, Leaf) else None
            if not isinstance(data, Data) or not data.margins or operand.requires_grad:
                continue
            x, shape = data.tensor, solution.shapes[operand].stored
            is_ready = x.dtype is dtype is dtype_of(solution, operand) and x.device == self._device
            found = with_margins(data.margins, expanded(pattern, variables), shape, labels)
            if found and is_ready and data.margins.value == detail.identity:
                names[number] = node, number
                self._arrays[node, number] = found[0].detach()
                windows += found[1]
        plain = {i.name for shape in spec.operands for i in shape.items() if isinstance(i, Label)}
        sizes = {name: n for name, n in labels.items() if name not in plain} | variables
        function = partial(detail.function, unpadded(spec.text, windows), sizes=sizes or None)
        return Call(function, tuple(names))
