"""`build`: picks the device, infers shapes and dtypes, and initialises the parameters."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

import tensorx as tx

from .._core import Device, DType, as_device, default_device, integer_argument
from .._ops.dtypes import computing_dtype
from ._graph import Graph
from ._leaf_values import leaf_factory
from ._lowering import Lowering
from ._nodes import Data, Fitted, Leaf, Node, Rows, Source
from ._program import Program
from ._solver import Solution, solve
from ._streams import Key, block_of, key_of_parameter
from ._terms import TermLike, node_of

if TYPE_CHECKING:
    from .._core import DeviceLike


def _device_of(graph: Graph, shared: dict[str, tx.Tensor]) -> Device:
    found = {x.device: graph.parameters[name] for name, x in shared.items()}
    for node in graph.evaluated:
        data = node.detail.value if isinstance(node.detail, Leaf) else None
        if isinstance(data, Data) and data.placed:
            found.setdefault(data.tensor.device, node)
    if len(found) > 1:
        places = " and ".join(f"{node} is on {device}" for device, node in found.items())
        raise ValueError(f"build: {places}; pass device= to copy them to one")
    return next(iter(found), default_device())


class _Initialiser:
    def __init__(self, solution: Solution, key: Key, device: Device) -> None:
        self._solution, self._key, self._device = solution, key, device
        self._solved: dict[tuple[Node, Rows, DType], Solution] = {}

    def tensor(self, node: Node) -> tx.Tensor:
        leaf, dtype = node.detail, self._solution.dtypes.results[node]
        assert isinstance(leaf, Leaf)
        if leaf.source is Source.INITIALISER:
            solution = self._solve(node, leaf.value, computing_dtype(dtype))
            key = key_of_parameter(self._key, str(node.label))
            code = Lowering(solution, key, self._device)
            x = code.evaluation(code.held)[0].astype(dtype, copy=False)
        else:
            make = leaf_factory(node, leaf, self._solution, self._key, self._device)
            x = make(leaf.value.tensor.detach()).copy() if leaf.source is Source.DATA else make()
        return x.requires_grad_(node.requires_grad)

    def _solve(self, node: Node, init: Node, dtype: DType) -> Solution:
        """Solve `init` for this parameter's shape, so one term can initialise many parameters."""
        job = init, self._solution.shapes[node], dtype
        if job not in self._solved:
            root = Node("parameter", Fitted(*job[1:]), (init,), False, node.label)
            root.made_at = node.made_at
            graph = Graph(root, self._solution.dims)
            for found in (graph.parameters, graph.placeholders, graph.symbols):
                for other in found.values():
                    raise ValueError(f"build: the initial value of {node} cannot depend on {other}")
            self._solved[job] = solve(graph, {}, self._solution.dims)
        return self._solved[job]


def build(
    term: TermLike, seed: int = 0, *, device: DeviceLike | None = None, share: Program | None = None
) -> Program:
    """Solve every shape and dtype, initialise the parameters, and return the program.

    It runs on `device`; by default on that of the graph's tensors, or else the default device.
    Parameters that the program `share` has by the same name are its tensors, with its shapes.
    """
    integer_argument(seed, "the seed", "build")
    if not -(1 << 63) <= (seed := operator.index(seed)) < 1 << 64:
        raise OverflowError("build: the seed must fit 64 bits")
    if share is not None and not isinstance(share, Program):
        raise TypeError(f"build: share must be a program, not {type(share).__name__}")
    graph, key = Graph(node_of(term, "build")), block_of(seed)
    shared, given = {}, {}
    for name, node in graph.parameters.items():
        if share is not None and (rows := share._rows_of_parameter(name)) is not None:
            shared[name] = share.parameters[name]
            given[node] = rows, shared[name].dtype
    target = _device_of(graph, shared) if device is None else as_device(device, "build")
    for name, x in shared.items():
        if x.device != target:
            raise ValueError(f"build: the shared parameter {name!r} is on {x.device}, not {target}")
    solution = solve(graph, given, {})
    initialiser = _Initialiser(solution, key, target)
    parameters = {
        name: shared[name] if name in shared else initialiser.tensor(node)
        for name, node in graph.parameters.items()
    }
    return Program(solution, Lowering(solution, key, target), parameters, target)
