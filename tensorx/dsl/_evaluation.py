"""A graph as a Python function of tensors, which is what the compiler is given."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import tensorx as tx

from .._core import DType
from ._nodes import Node, Rows, Sizes
from ._solver import Solution

Name: TypeAlias = Hashable  # of a value: a node, a `Cast` or an array of one, or a symbol's text
Function: TypeAlias = Callable[..., tx.Tensor]


class Cast(NamedTuple):
    """A node in another dtype. Its uses share it, so that their gradients add up in that dtype."""

    node: Node
    dtype: DType


class Call(NamedTuple):
    function: Function
    operands: tuple[Name, ...]


class Evaluation:
    """Makes the calls in order, from values for `given`, and returns those of `results`."""

    def __init__(
        self, calls: Mapping[Name, Call], given: Sequence[Name], results: Sequence[Name]
    ) -> None:
        self._given, self._results = given, results
        last_users = {operand: name for name, call in calls.items() for operand in call.operands}
        for name in results:
            last_users.pop(name, None)
        self._calls = [
            (name, function, operands, {x for x in operands if last_users.get(x) is name})
            for name, (function, operands) in calls.items()
        ]

    def __call__(self, given: list[Any]) -> list[tx.Tensor]:
        values = dict(zip(self._given, given, strict=True))
        read = values.__getitem__
        for name, function, operands, finished in self._calls:
            values[name] = function(*map(read, operands))
            for operand in finished:  # `fuse` must compute whatever Python still holds
                del values[operand]
        return [*map(read, self._results)]


def aligned(rows: Rows, result: Rows) -> Sizes:
    """Pad each row with leading 1s, so that ordinary broadcasting works row by row."""
    shape: Sizes = ()
    for own, full in zip(rows, result, strict=True):
        shape += (1,) * (len(full) - len(own)) * bool(shape) + own
    return shape


def dtype_of(solution: Solution, node: Node) -> DType:
    """A comparison stays bool until something needs another dtype."""
    return tx.bool if node in solution.dtypes.compared else solution.dtypes.results[node]


def cast(solution: Solution, node: Node, dtype: DType) -> Name:
    return node if dtype_of(solution, node) is dtype else Cast(node, dtype)


def _on_reshaped(function: Function, shapes: list[Sizes | None], *tensors: tx.Tensor) -> tx.Tensor:
    pairs = zip(tensors, shapes, strict=True)
    return function(*[x if shape is None else x.reshape(shape) for x, shape in pairs])


def call_on(solution: Solution, function: Function, *uses: tuple[Node, DType, Sizes]) -> Call:
    """Return a call of the function on some nodes, each in the dtype and shape beside it."""
    shapes = [None if shape == solution.shapes[x].stored else shape for x, _, shape in uses]
    if shapes.count(None) < len(shapes):
        function = partial(_on_reshaped, function, shapes)
    return Call(function, tuple([cast(solution, node, dtype) for node, dtype, _ in uses]))
