"""Divides a solved graph into what `build` computes, what a call is fed, and what is compiled."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

import tensorx as tx

from .._core import Device
from ._evaluation import Call, Cast, Evaluation, Function, Name, cast
from ._leaf_values import leaf_factory
from ._nodes import Compose, Contraction, Fitted, Leaf, Node, Pointwise, Source
from ._operation_calls import Operations
from ._solver import Solution
from ._streams import Key

_RESULT: Name = 0


def _tracked(leaves: dict[Node, tx.Tensor], node: Node, x: tx.Tensor) -> tx.Tensor:
    leaves[node] = x = x if x.requires_grad else x.detach().requires_grad_()
    return x


def _composed(outer: Function, inner: Function, *operands: Any) -> tx.Tensor:
    return outer(inner(*operands))


def _symbol_of(node: Node) -> str | None:
    """Return the name of the symbol that is all that a leaf depends on."""
    leaf = node.detail
    if isinstance(leaf, Leaf) and leaf.source is Source.DRAW and node.operands:
        leaf = node.operands[0].detail
    return leaf.value.name if isinstance(leaf, Leaf) and leaf.source is Source.SYMBOL else None


def _makes_new_tensor(node: Node) -> bool:
    detail = node.detail
    if isinstance(detail, Compose | Contraction):
        return len(node.operands) > 1
    return isinstance(detail, Pointwise) and detail.function is not tx.stop_gradient


class Lowering:
    """`evaluation` takes the values of `held`, the parameters, `fed` and `positions`, in order."""

    def __init__(self, solution: Solution, key: Key, device: Device) -> None:
        self._solution, self._key, self._device = solution, key, device
        self._arrays: dict[Name, tx.Tensor] = {}  # which may change, or have a gradient
        self._operations = Operations(solution, device, self._arrays)
        self.leaves: dict[Node, tx.Tensor] = {}  # non-parameter leaves with gradients
        # For each leaf that an input gives: the input's name, and what makes a tensor of it.
        self.fed: dict[Node, tuple[str, Callable[[Any], tx.Tensor] | None]] = {}
        self.made_leaves: set[Node] = set()  # those of `leaves` that `evaluation` makes
        graph = solution.graph
        calls = self._calls()
        read = {operand for call in calls.values() for operand in call.operands}
        self.positions = [name for name in graph.symbols if name in read]
        inputs = [*graph.parameters.values(), *self.fed, *self.positions]
        varying, constant, changing = {*self._arrays, *inputs}, {}, {}
        for name, call in calls.items():
            if varying.isdisjoint(call.operands) and name not in self.made_leaves:
                constant[name] = call
            else:
                changing[name] = call
                varying.add(name)
        result = cast(solution, graph.root, solution.dtypes.results[graph.root])
        is_new = isinstance(graph.root.detail, Fitted) or (
            result in varying and _makes_new_tensor(graph.root)
        )
        if not is_new:  # or a write to the result would change the program
            changing[_RESULT], result = Call(methodcaller("copy"), (result,)), _RESULT
        needed = {result}.union(*[call.operands for call in changing.values()])
        kept = [name for name in constant if name in needed]
        self.held = [*self._arrays.values(), *Evaluation(constant, [], kept)([])]
        self.evaluation = Evaluation(changing, [*self._arrays, *kept, *inputs], [result])

    def _calls(self) -> dict[Name, Call]:
        """Start from the root, since one call may cover several nodes, as a layer's does."""
        solution, root = self._solution, self._solution.graph.root
        found: dict[Node, Call | None] = {}
        used: dict[Node, dict[Name, None]] = {}  # each node's tensor and casts, in order

        def use(name: Name) -> None:
            if isinstance(name, Node | Cast):
                used.setdefault(name.node if isinstance(name, Cast) else name, {})[name] = None

        use(cast(solution, root, solution.dtypes.results[root]))
        for node in reversed(solution.graph.evaluated):
            if node in used:
                found[node] = call = self._computed(node)
                for operand in call.operands if call else ():
                    use(operand)
        calls: dict[Name, Call] = {}
        for node, call in reversed(found.items()):
            if call := call or self._leaf(node):
                calls[node] = call
            for name in used[node]:
                if isinstance(name, Cast):
                    calls[name] = Call(methodcaller("astype", name.dtype), (node,))
        return calls

    def _computed(self, node: Node) -> Call | None:
        """Return the call for a node that needs the tensors of others."""
        leaf = node.detail
        if not isinstance(leaf, Leaf):
            return self._operations.call(node)
        if not node.operands or _symbol_of(node) is not None:
            return None
        make = leaf_factory(node, leaf, self._solution, self._key, self._device)
        call = Call(make, node.operands)
        if leaf.source is not Source.DRAW:
            blocks = self._operations.blocks(node.operands[0])
            call = Call(partial(_composed, make, blocks.function), blocks.operands)
        if node.requires_grad:
            self.made_leaves.add(node)
        return call._replace(function=self._tracking(node, call.function))

    def _tracking(self, node: Node, make: Function) -> Function:
        if node.requires_grad:
            return partial(_composed, partial(_tracked, self.leaves, node), make)
        return make

    def _leaf(self, node: Node) -> Call | None:
        """Return the call that makes a leaf, or else note where its tensor comes from."""
        leaf, tracked = node.detail, partial(_tracked, self.leaves, node)
        assert isinstance(leaf, Leaf)
        if leaf.is_parameter:
            return None
        if leaf.source is Source.PLACEHOLDER:
            self.fed[node] = str(node.label), tracked if node.requires_grad else None
            return None
        make = leaf_factory(node, leaf, self._solution, self._key, self._device)
        if leaf.source is Source.DATA:
            return self._data(node, leaf.value.tensor, make)
        if (symbol := _symbol_of(node)) is not None:
            self.fed[node] = symbol, self._tracking(node, make)
        elif node.requires_grad:
            self._arrays[node] = tracked(make())
        else:
            return Call(make, ())
        return None

    def _data(self, node: Node, x: tx.Tensor, make: Function) -> Call | None:
        """Each run sees the array's current values, unless it was copied."""
        solution = self._solution
        if node.requires_grad and not x.requires_grad:
            self._arrays[node] = _tracked(self.leaves, node, make(x))
            return None
        x = _tracked(self.leaves, node, x) if node.requires_grad else x.detach()
        if x.device != self._device and not node.requires_grad:
            return Call(partial(make, x), ())
        wanted = solution.shapes[node].stored, solution.dtypes.results[node], self._device
        if (x.shape, x.dtype, x.device) == wanted:
            self._arrays[node] = x
            return None
        self._arrays[node, "array"] = x
        return Call(make, ((node, "array"),))
