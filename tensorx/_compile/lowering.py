"""From a function of tensors to the chains that compute it, for one layout of its arguments."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .._core import tracks
from .._runtime.chain import Chain, Constant, Operand, Step, Unfusable
from .dataflow import Dataflow, Node, Read
from .grouping import Group, group_nodes
from .native import Executable, Recorder

if TYPE_CHECKING:
    from .._core import Tensor

Function = Callable[..., Sequence["Tensor | None"]]
Place = tuple["Node | int", int]  # a buffer and an offset


def _coalesced(chain: Chain, lead: tuple[int, ...]) -> Chain:
    """Sort the axes by the strides `lead`, and merge those that are contiguous in all operands."""
    rows = [chain.positions, *(operand.strides for operand in chain.operands)]
    axes: list[tuple[int, bool, list[int]]] = []
    for axis in sorted(range(len(lead)), key=lambda axis: -(abs(lead[axis]) or math.inf)):
        size, reduced, strides = chain.shape[axis], chain.reduced[axis], [r[axis] for r in rows]
        if axes and axes[-1][1:] == (reduced, [stride * size for stride in strides]):
            size *= axes.pop()[0]
        axes.append((size, reduced, strides))
    positions, *merged = (tuple(axis[2][i] for axis in axes) for i in range(len(rows)))
    return chain._replace(
        shape=tuple(axis[0] for axis in axes),
        reduced=tuple(axis[1] for axis in axes),
        positions=positions,
        operands=tuple(Operand(o.dtype, s) for o, s in zip(chain.operands, merged, strict=True)),
    )


def _chain(group: Group) -> tuple[Chain, list[Place]]:
    """Return the group's chain, and the buffer and offset of each operand."""
    shape, nodes = group.shape, list(group.per_line)
    axes = next((node.axes for node in nodes if node.reducer), ())

    def spanning(strides: tuple[int, ...]) -> tuple[int, ...]:
        if len(strides) == len(shape):
            return strides
        kept = iter(strides)
        return tuple(0 if axis in axes else next(kept) for axis in range(len(shape)))

    def value(given: Read | Constant) -> Node | Constant | tuple[Place, Operand]:
        if isinstance(given, Constant):
            return given
        if isinstance(given.source, Node) and given.source in group.per_line:
            return given.source
        return (given.source, given.offset), Operand(given.dtype, spanning(given.strides))

    used = {node: [value(each) for each in node.inputs] for node in nodes}
    distinct = dict.fromkeys(each for values in used.values() for each in values)
    constants = [each for each in distinct if isinstance(each, Constant)]
    loads = [each for each in distinct if not isinstance(each, Node | Constant)]
    stores = {
        node: ((node, 0), Operand(node.out.dtype, spanning(node.out.strides)))
        for node in nodes
        if node in group.stored
    }
    memory = [*loads, *stores.values()]
    number = {each: i for i, each in enumerate([*memory, *constants, *nodes])}
    steps = tuple(
        Step(
            node.kernel,
            node.dtype,
            node.out.dtype,
            tuple(number[each] for each in used[node]),
            node.reducer,
            group.per_line[node],
            number[stores[node]] if node in stores else None,
        )
        for node in nodes
    )
    positional = any(node.reducer and node.kernel.startswith("arg") for node in nodes)
    chain = Chain(
        shape,
        tuple(axis in axes for axis in range(len(shape))),
        tuple(
            math.prod(shape[a] for a in axes if a > axis) if positional and axis in axes else 0
            for axis in range(len(shape))
        ),
        any(isinstance(each, Node) and group.per_line[each] for each in distinct),
        tuple(operand for _, operand in memory),
        tuple(constants),
        steps,
    )
    # The first output that spans the shape is written along memory, or else an input so read.
    strides = [operand.strides for _, operand in [*stores.values(), *loads]]
    return _coalesced(chain, min(strides, key=lambda each: each.count(0))), [p for p, _ in memory]


def _lowered(recorder: Recorder, function: Function, tensors: Sequence[Tensor]) -> Executable:
    fakes = [recorder.fake(x, True) for x in tensors]
    try:
        results = function(*fakes)
    except Exception as error:  # running it plainly will raise whatever is the user's to see
        raise Unfusable from error
    windows = [(x, recorder.window(x)) for x in results if x is not None]
    flow = Dataflow(recorder.buffers, recorder.launches, {w.buffer for _, w in windows if w})
    outputs: dict[Node, Tensor] = {}
    for x, window in windows:
        node = window and flow.contents.get(window.buffer)
        if node is None or node in outputs:
            raise Unfusable
        outputs[node] = x

    passes = [_chain(group) for group in group_nodes(flow.nodes, set(outputs))]
    # They need not be the first: the fake tensor of a broadcast that needs a gradient is a copy.
    given = [number for number, buffer in enumerate(recorder.buffers) if buffer.given]
    buffers: dict[Node | int, int] = {number: place for place, number in enumerate(given)}
    for _, places in passes:
        for source, _ in places:
            buffers.setdefault(source, len(buffers))
    described = ((buffers[node], recorder.window(x), x, tracks(x)) for node, x in outputs.items())
    return Executable(
        tensors[0].device,
        [source.nbytes if isinstance(source, Node) else None for source in buffers],
        [(chain, [(buffers[b], offset) for b, offset in places]) for chain, places in passes],
        [None if x is None else next(described) for x in results],
    )


def lower(function: Function, tensors: Sequence[Tensor]) -> Executable | None:
    """Compile the function for tensors with these layouts. Return None if it cannot be fused."""
    if len({x.device for x in tensors}) != 1:
        return None
    recorder = Recorder()
    try:
        return _lowered(recorder, function, tensors)
    except Unfusable:
        return None
    finally:
        recorder.close()
