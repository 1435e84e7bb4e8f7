"""What `build` returns."""

from __future__ import annotations

import operator
from typing import Any

import tensorx as tx

from .._core import Device, convert, integer_argument
from ._arguments import read_array
from ._lowering import Lowering
from ._nodes import Node, Rows, Sizes, kind_of
from ._solver import Solution
from ._tape import Slot
from ._terms import Term


class Shape(str):
    """A solved shape as text, `batch|input->output`, with the sizes of each row as attributes."""

    batch: Sizes
    input: Sizes
    output: Sizes


class Program:
    """A built graph. Call it with a tensor for each placeholder and an integer for each symbol.

    `parameters` maps names to the tensors that each call reads.
    """

    __module__ = "tensorx.dsl"

    def __init__(
        self, solution: Solution, code: Lowering, parameters: dict[str, tx.Tensor], device: Device
    ) -> None:
        self.parameters = parameters
        self._graph, self._shapes, self._dtypes = solution.graph, solution.shapes, solution.dtypes
        self._routine, self._leaves, self._device = code.routine, code.leaves, device
        self._inputs = code.inputs
        self._expected = [
            (name, code.parameters[name], self._shapes[node].stored, self._dtypes.results[node])
            for name, node in solution.graph.parameters.items()
        ]

    def __repr__(self) -> str:
        inputs, result = ", ".join(self._inputs), self._shapes[self._graph.root]
        return f"<dsl.Program ({inputs}) => '{result}', with {len(self._expected)} parameters>"

    def __call__(self, /, **inputs: Any) -> tx.Tensor:
        if inputs.keys() != self._inputs.keys():
            missing = [name for name in self._inputs if name not in inputs]
            name = (missing or [name for name in inputs if name not in self._inputs])[0]
            problem = f"{name!r} was not given" if missing else f"there is no input {name!r}"
            raise TypeError(f"program: {problem}; the inputs are {list(self._inputs)}")
        values: dict[Slot, object] = {}
        for name, given in inputs.items():
            node = self._graph.placeholders.get(name)
            values[self._inputs[name]] = (
                self._input_tensor(node, given) if node else _symbol_value(name, given)
            )
        for name, slot, shape, dtype in self._expected:
            values[slot] = x = self.parameters.get(name)
            fits = isinstance(x, tx.Tensor) and x.shape == shape and x.dtype is dtype
            if not fits or x is None or x.device != self._device:
                raise ValueError(
                    f"program: parameters[{name!r}] must be a {dtype} tensor of the shape {shape} "
                    f"on {self._device}"
                )
        result: tx.Tensor = self._routine.run(values)
        return result

    def _input_tensor(self, node: Node, given: object) -> tx.Tensor:
        rows, dtype = self._shapes[node], self._dtypes.results[node]
        if not isinstance(given, tx.Tensor):
            x, _, is_python, _ = read_array(given, "program")
            if is_python and kind_of(x.dtype) <= kind_of(dtype):
                x = convert(given, dtype, "cpu", None, "program")  # refuses what does not fit
            x = x.to(self._device)
        elif given.device != self._device:
            raise ValueError(f"program: {node} is on {self._device}, and was given {given.device}")
        else:
            x = given.with_names(None) if any(given.names) else given
        if x.shape != rows.stored:
            raise ValueError(
                f"program: {node} was built as '{rows}', the shape {rows.stored}, and was given "
                f"{x.shape}"
            )
        if x.dtype is not dtype and kind_of(x.dtype) > kind_of(dtype):
            raise TypeError(f"program: {node} is {dtype}, and was given {x.dtype}")
        return x if x.dtype is dtype else x.astype(dtype)

    def _node(self, term: Term, name: str) -> Node:
        if not isinstance(term, Term):
            raise TypeError(f"{name}: expected a term, not {type(term).__name__}")
        if term._node not in self._shapes:
            raise ValueError(f"{name}: {term._node} is not in this program")
        return term._node

    def _rows_of_parameter(self, name: str) -> Rows | None:
        node = self._graph.parameters.get(name)
        return None if node is None else self._shapes[node]

    def shape_of(self, term: Term) -> Shape:
        """Return the shape that any term of the graph was given, as in `32|128`."""
        rows = self._shapes[self._node(term, "shape_of")]
        shape = Shape(rows)
        shape.batch, shape.output, shape.input = rows
        return shape

    def tensor_of(self, leaf: Term) -> tx.Tensor:
        """Return the tensor whose `grad` a leaf's gradient goes to.

        For a leaf that depends on the call, it is that of the latest one.
        """
        node = self._node(leaf, "tensor_of")
        if node.is_parameter and self._graph.parameters.get(str(node.label)) is node:
            return self.parameters[str(node.label)]
        if node not in self._leaves:
            raise ValueError(f"tensor_of: {node} is not a leaf with a gradient, or has not yet run")
        return self._leaves[node]


def _symbol_value(name: str, given: Any) -> int:
    integer_argument(given, f"the symbol {name!r}", "program")
    if not -(1 << 63) <= (value := operator.index(given)) < 1 << 63:
        raise OverflowError(f"program: the symbol {name!r} must fit int64")
    return value
