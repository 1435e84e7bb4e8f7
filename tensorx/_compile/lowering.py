"""Turns groups and products into passes that a back end has prepared."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._core import Device
from .._runtime.chain import Chain, Operand, Product, Step, Unfusable
from .grouping import Group, Node
from .ir import HOST, Launch, Window, is_copy
from .native import prepare


class _Lowered(NamedTuple):
    chain: Chain
    loads: list[Window]
    stores: list[Window]
    constants: list[Window]


def _coalesced(chain: Chain, lead: tuple[int, ...]) -> Chain:
    """Sort the axes by the strides `lead`, and merge those that are contiguous in all operands."""
    rows = [chain.positions, *(operand.strides for operand in chain.operands)]
    axes: list[tuple[int, bool, list[int]]] = []
    for axis in sorted(range(len(lead)), key=lambda axis: -(abs(lead[axis]) or math.inf)):
        size, reduced, strides = chain.shape[axis], chain.reduced[axis], [r[axis] for r in rows]
        if axes and axes[-1][1:] == (reduced, [stride * size for stride in strides]):
            size *= axes.pop()[0]
        axes.append((size, reduced, strides))
    positions, *merged = (tuple([axis[2][i] for axis in axes]) for i in range(len(rows)))
    return chain._replace(
        shape=tuple([axis[0] for axis in axes]),
        reduced=tuple([axis[1] for axis in axes]),
        positions=positions,
        operands=tuple([Operand(o.dtype, s) for o, s in zip(chain.operands, merged, strict=True)]),
    )


def _destinations(group: Group) -> dict[Node, Window | None]:
    """Return the nodes to compute, each with where it is stored.

    A copy of a value that is stored nowhere else is left to the node that computes that.
    """
    found = {node: node.out if node in group.stored else None for node in group.per_line}
    order = {node: place for place, node in enumerate(found)}
    sources = {read.source for node in found for read in node.reads}
    last_read = {read.window.buffer: order[node] for node in found for read in node.reads}
    for node in list(found):
        _, source, repeats = node.reads[0]
        if source is None or repeats != () or source not in found or found[source] is not None:
            continue
        is_last = last_read.get(node.out.buffer, 0) <= order[source]
        if is_last and node not in sources and is_copy(node.launch):
            found[source] = found.pop(node)
    return found


def _lowered(group: Group, nodes: dict[Node, Window | None], first: Window | None) -> _Lowered:
    """The load `first` is the chain's first operand. Its axes are not yet coalesced."""
    shape = group.shape
    axes = next((node.axes for node in nodes if node.reducer), ())

    def spanning(window: Window) -> Window:
        if len(window.strides) == len(shape):
            return window
        kept = iter(window.strides)
        strides = tuple([0 if axis in axes else next(kept) for axis in range(len(shape))])
        return window._replace(shape=shape, strides=strides)

    used = {
        node: [
            r.source if r.source and r.source in nodes else spanning(r.window) for r in node.reads
        ]
        for node in nodes
    }
    distinct = dict.fromkeys([first, *(each for values in used.values() for each in values)])
    loads = [each for each in distinct if isinstance(each, Window) and each.buffer != HOST]
    constants = [each for each in distinct if isinstance(each, Window) and each.buffer == HOST]
    stores = {node: spanning(out) for node, out in nodes.items() if out is not None}
    store_numbers = {node: number for number, node in enumerate(stores, len(loads))}
    values: list[object] = [*loads, *[None] * len(stores), *constants, *nodes]
    number = {each: i for i, each in enumerate(values)}
    steps = [
        Step(
            node.launch.options[0],
            node.launch.options[2 if node.reducer else 1],
            node.out.dtype,
            tuple([number[each] for each in used[node]]),
            node.reducer,
            group.per_line[node],
            store_numbers.get(node),
        )
        for node in nodes
    ]
    positional = any(step.reducer and step.kernel.startswith("arg") for step in steps)
    chain = Chain(
        shape,
        tuple([axis in axes for axis in range(len(shape))]),
        tuple(
            math.prod(shape[a] for a in axes if a > axis) if positional and axis in axes else 0
            for axis in range(len(shape))
        ),
        any(isinstance(each, Node) and group.per_line[each] for each in distinct),
        tuple([Operand(each.dtype, each.strides) for each in (*loads, *stores.values())]),
        tuple([each.dtype for each in constants]),
        tuple(steps),
    )
    return _Lowered(chain, loads, list(stores.values()), constants)


class PassLaunch(Launch):
    """A prepared pass. A run is given the addresses of its `operands`."""

    __slots__ = ("operands", "work")

    def __init__(
        self,
        device: Device,
        work: Chain | Product,
        operands: list[Window],
        outputs: list[Window],
    ) -> None:
        inputs = tuple([window for window in operands if window not in outputs])
        super().__init__("pass", (prepare(device, work),), tuple(outputs), inputs)
        self.work, self.operands = work, tuple([Window(*each[:3], (), ()) for each in operands])


def _one_by_one(group: Group) -> list[Launch]:
    return [_alone(node, node.out) for node in group.per_line]


def _alone(node: Node, out: Window) -> Launch:
    if node.reducer:
        return node.launch
    return Launch("map", node.launch.options, (out,), tuple([read.window for read in node.reads]))


def _lower_group(group: Group, device: Device) -> list[Launch]:
    nodes = _destinations(group)
    if len(nodes) == 1:
        ((node, out),) = nodes.items()
        if out is not None and (out is node.out or not node.reducer):
            return [_alone(node, out)]
    chain, loads, stores, constants = _lowered(group, nodes, None)
    # The first output that spans the shape is written along memory, or else an input so read.
    lead = min([each.strides for each in (*stores, *loads)], key=lambda each: each.count(0))
    try:
        return [PassLaunch(device, _coalesced(chain, lead), [*loads, *stores, *constants], stores)]
    except Unfusable:
        return _one_by_one(group)


def _as_matrix(chain: Chain, rows: int, columns: int) -> Chain | None:
    """Return the chain over this shape, if each operand's other axes merge into one."""
    if not chain.shape or chain.shape[-1] != columns or any(chain.reduced):
        return None
    operands = []
    for dtype, strides in chain.operands:
        pairs = zip(strides[:-2], strides[1:-1], chain.shape[1:-1], strict=True)
        if any(outer != inner * size for outer, inner, size in pairs):
            return None
        operands.append(Operand(dtype, (0, *strides)[-2:]))
    return chain._replace(
        shape=(rows, columns), reduced=(False, False), positions=(0, 0), operands=tuple(operands)
    )


def _product_of(launch: Launch, epilogue: Chain | None, keeps: bool) -> Product:
    windows = (*launch.outputs, *launch.inputs)
    shapes = tuple([window.shape for window in windows])
    operands = tuple([Operand(window.dtype, window.strides) for window in windows])
    semiring, dtype = launch.options
    return Product(semiring, dtype, shapes, operands, epilogue, keeps)


def _with_epilogue(product: Launch, group: Group, device: Device, keeps: bool) -> Launch | None:
    (c,) = product.outputs
    if len(c.shape) != 2 or math.prod(group.shape) != math.prod(c.shape):
        return None
    nodes = _destinations(group)
    reads = {r.window for node in nodes for r in node.reads if r.window.buffer == c.buffer}
    if len(reads) != 1:
        return None
    chain, loads, stores, constants = _lowered(group, nodes, first := reads.pop())
    epilogue = _as_matrix(chain, *c.shape)
    if epilogue is None or first[:3] != c[:3]:
        return None
    pairs = zip(c.shape, c.strides, epilogue.operands[0].strides, strict=True)
    if any(size > 1 and a != b for size, a, b in pairs):
        return None
    if {each.buffer for each in stores} & {each.buffer for each in (c, *product.inputs)}:
        return None
    operands = [c, *product.inputs, *loads, *stores, *constants]
    return PassLaunch(device, _product_of(product, epilogue, keeps), operands, [c, *stores])


def lower(steps: list[Group | Launch], device: Device, local: set[int]) -> list[Launch]:
    last_use: dict[int, int] = {}
    for index, step in enumerate(steps):
        if isinstance(step, Group):
            last_use |= {r.window.buffer: index for node in step.per_line for r in node.reads}
        else:
            last_use |= {window.buffer: index for window in (*step.inputs, *step.outputs)}
    launches: list[Launch] = []
    folded = -1
    for index, step in enumerate(steps):
        if isinstance(step, Group):
            launches += [] if index == folded else _lower_group(step, device)
        elif step.kind == "matmul":
            buffer, after = step.outputs[0].buffer, steps[index + 1 : index + 2]
            keeps = buffer not in local or last_use[buffer] > index + 1
            try:
                found = None
                if after and isinstance(after[0], Group):
                    found = _with_epilogue(step, after[0], device, keeps)
                folded = folded if found is None else index + 1
                windows = [*step.outputs, *step.inputs]
                launches.append(
                    found or PassLaunch(device, _product_of(step, None, True), windows, windows[:1])
                )
            except Unfusable:
                launches.append(step)
        else:
            launches.append(step)
    return launches
