"""What `build` returns."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import tensorx as tx

from .._core import Device, convert, current_trace, integer_argument, is_recording, plain, refuse_if
from ._arguments import read_array
from ._lowering import Lowering
from ._nodes import Node, Rows, Sizes, Slice, kind_of
from ._solver import Solution
from ._terms import Term

_LEAST_FUSED = 1 << 14  # elements; on less, `fuse` puts nothing off and only adds its own cost
_fused: Callable[..., list[tx.Tensor]] = tx.fuse(operator.call)
_requires_grad = operator.attrgetter("requires_grad")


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
    _JIT_INPUTS = ("parameters", "_held")

    def __init__(
        self, solution: Solution, code: Lowering, parameters: dict[str, tx.Tensor], device: Device
    ) -> None:
        self.parameters = parameters
        self._graph, self._shapes, self._dtypes = solution.graph, solution.shapes, solution.dtypes
        self._held, self._fed, self._leaves = code.held, [*code.fed.values()], code.leaves
        self._positions, self._device = code.positions, device
        # A replay could not give `tensor_of` the leaves that are made on the way.
        self._replay = None if code.made_leaves else tx.jit(code.evaluation)
        largest = max(math.prod(rows.stored) for rows in self._shapes.values())
        self._run: Callable[[list[Any]], list[tx.Tensor]] = (
            partial(_fused, code.evaluation) if largest >= _LEAST_FUSED else code.evaluation
        )
        graph = solution.graph
        self._inputs = dict.fromkeys((*graph.placeholders, *graph.symbols))
        self._expected = [
            (name, self._shapes[node].stored, self._dtypes.results[node])
            for name, node in graph.parameters.items()
        ]
        self._slices = [
            (node, node.detail.symbol.name, self._shapes[node.operands[0]].stored[0])
            for node in graph.evaluated
            if isinstance(node.detail, Slice)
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
        for name, given in inputs.items():
            given = plain(given)
            node = self._graph.placeholders.get(name)
            inputs[name] = self._input_tensor(node, given) if node else _symbol_value(name, given)
        values: list[Any] = self._held.copy()
        for name, shape, dtype in self._expected:
            values.append(x := plain(self.parameters.get(name)))
            fits = isinstance(x, tx.Tensor) and x.shape == shape and x.dtype is dtype
            if not fits or x is None or x.device != self._device:
                raise ValueError(
                    f"program: parameters[{name!r}] must be a {dtype} tensor of the shape {shape} "
                    f"on {self._device}"
                )
        for node, name, length in self._slices:
            _check_position(node, name, length, inputs[name])
        for name, make in self._fed:
            values.append(make(inputs[name]) if make else inputs[name])
        # The gradient of a replay computes the forward pass again, which `fuse` has no need to.
        records = is_recording() and any(map(_requires_grad, values))
        if records or self._replay is None or current_trace() is not None:
            values += map(inputs.get, self._positions)
            return self._run(values)[0]
        for name in self._positions:  # as tensors, since each integer would have its own trace
            values.append(tx.full((), inputs[name], dtype=tx.int64, device=self._device))
        result: tx.Tensor = self._replay(values)[0]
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


def _check_position(node: Node, name: str, length: int, position: int | tx.Tensor) -> None:
    if not isinstance(position, int):
        outside = (position < 0) | (position >= length)
        refuse_if(outside, lambda wrong: _check_position(node, name, length, int(wrong)), position)
    elif not 0 <= position < length:
        raise IndexError(f"program: {name}={position} is outside the {length} positions of {node}")


def _check_fits(name: str, value: int) -> None:
    if not -(1 << 63) <= value < 1 << 63:
        raise OverflowError(f"program: the symbol {name!r} must fit int64")


def _symbol_value(name: str, given: Any) -> int | tx.Tensor:
    """In a trace a tensor stays one, so that it may change between replays."""
    is_traced = isinstance(given, tx.Tensor) and current_trace() is not None
    if is_traced and not given.ndim and given.dtype.kind in "iu":
        whole: tx.Tensor = given.astype(tx.int64)
        if given.dtype is tx.uint64:
            refuse_if(whole < 0, lambda wrong: _check_fits(name, int(wrong)), given)
        return whole
    integer_argument(given, f"the symbol {name!r}", "program")
    _check_fits(name, value := operator.index(given))
    return value
