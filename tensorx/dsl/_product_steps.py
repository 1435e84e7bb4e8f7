"""Lowers matrix products and contractions, fusing a following bias addition where possible."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorx as tx

from .._core import DType
from .._ops.einsum.syntax import Label, Window
from ._convolution import as_convolution, expanded
from ._emitter import Emitter, aligned
from ._margins import unpadded, with_margins
from ._nodes import Contraction, Data, Leaf, Node, Sizes
from ._tape import Slot


class _Layer(NamedTuple):
    """A linear layer or convolution, whose function also accepts a bias."""

    function: Callable[..., tx.Tensor]
    operands: tuple[Slot, Slot]
    shape: Sizes  # that the function returns
    bias_shape: Sizes | None


class ProductSteps:
    def __init__(self, emitter: Emitter) -> None:
        self._out, evaluated = emitter, emitter.solution.graph.evaluated
        self._uses = Counter(operand for node in evaluated for operand in node.operands)
        self._layers: dict[Node, _Layer] = {}

    def _layer(self, node: Node, layer: _Layer, *bias: Slot) -> Slot:
        if self._uses[node] == 1 and not bias:
            self._layers[node] = layer
        slot = self._out.call(layer.function, *layer.operands, *bias)
        return self._out.reshaped(slot, layer.shape, self._out.shapes[node].stored)

    def with_bias(self, total: Node, dtype: DType) -> Slot | None:
        """Lower `product + bias` to one call, or return None if the sum is not of that form."""
        out, rows = self._out, self._out.shapes[total]
        for product, bias in (total.operands, total.operands[::-1]):
            layer = self._layers.get(product)
            if layer and out.shapes[product] == rows and out.nodes[product].dtype is dtype:
                shape = aligned(out.shapes[bias], rows)
                if shape == layer.bias_shape:
                    return self._layer(product, layer, out.shaped(bias, dtype, (math.prod(shape),)))
        return None

    def compose(self, node: Node, dtype: DType) -> Slot:
        out, (a, b) = self._out, node.operands
        left, right, result = out.shapes[a], out.shapes[b], out.shapes[node]
        rows, inner, columns = map(math.prod, (left.output, left.input, right.input))
        if not left.batch and not right.input:
            pair = out.shaped(b, dtype, (*right.batch, inner)), out.shaped(a, dtype, (rows, inner))
            return self._layer(node, _Layer(tx.nn.linear, pair, (*right.batch, rows), left.output))
        if not right.batch:  # then the left's batch is just more rows
            rows *= math.prod(left.batch)
        first = out.shaped(a, dtype, (*(left.batch if right.batch else ()), rows, inner))
        second = out.shaped(b, dtype, (*right.batch, inner, columns))
        shape = (*(result.batch if right.batch else ()), rows, columns)
        return out.reshaped(out.call(tx.matmul, first, second), shape, result.stored)

    def contraction(self, node: Node, detail: Contraction, dtype: DType) -> Slot:
        out, spec = self._out, detail.spec
        labels, variables = out.solution.specs[node]
        slots = [out.cast(operand, dtype) for operand in node.operands]
        if spec.broadcasts:
            return out.call(partial(detail.function, spec.text), *slots)
        is_ordinary = detail.function is tx.einsum and dtype.kind == "f"
        if is_ordinary and (convolution := as_convolution(spec, labels, variables)):
            pair = slots[convolution.image_operand], slots[1 - convolution.image_operand]
            shape = out.shapes[node].stored
            return self._layer(node, _Layer(convolution.run, pair, shape, convolution.bias_shape))
        windows: list[Window] = []
        for number, (operand, pattern) in enumerate(zip(node.operands, spec.operands, strict=True)):
            data = operand.detail.value if isinstance(operand.detail, Leaf) else None
            if not isinstance(data, Data) or not data.margins or operand.requires_grad:
                continue
            x, value = data.tensor, out.nodes[operand]
            is_ready = x.dtype is dtype is value.dtype and x.device == out.device
            found = with_margins(data.margins, expanded(pattern, variables), value.shape, labels)
            if found and is_ready and data.margins.value == detail.identity:
                slots[number] = out.variable(found[0].detach())
                windows += found[1]
        plain = {i.name for shape in spec.operands for i in shape.items() if isinstance(i, Label)}
        sizes = {name: n for name, n in labels.items() if name not in plain} | variables
        function = partial(detail.function, unpadded(spec.text, windows), sizes=sizes or None)
        return out.call(function, *slots)
