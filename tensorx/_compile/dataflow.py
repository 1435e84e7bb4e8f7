"""Turns launches into single-assignment (SSA) nodes, which can be reordered."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from .._core import DType
from .._runtime.chain import Constant, Reducer, Unfusable
from .launches import Buffer, Launch, Window


class Read(NamedTuple):
    """`source` is a node, or the number of a given buffer."""

    source: Node | int
    offset: int
    dtype: DType
    strides: tuple[int, ...]
    # The axes along which it broadcasts a node, if it otherwise reads it elementwise.
    repeats: tuple[int, ...] | None


@dataclass(eq=False)
class Node:
    """A launch without its axes of size 1. `out` lacks the reduced ones too."""

    kernel: str
    dtype: DType
    shape: tuple[int, ...]
    out: Window
    inputs: list[Read | Constant]
    reducer: Reducer | None = None
    axes: tuple[int, ...] = ()

    @property
    def reads(self) -> list[Read]:
        return [each for each in self.inputs if isinstance(each, Read)]

    @property
    def nbytes(self) -> int:
        return math.prod(self.out.shape) * self.out.dtype.itemsize


def _squeezed(window: Window) -> Window:
    kept = [axis for axis, size in enumerate(window.shape) if size != 1]
    shape, strides = (tuple(each[axis] for axis in kept) for each in window[3:])
    return window._replace(shape=shape, strides=strides)


def fills(window: Window, buffer: Buffer) -> bool:
    """Return whether the view covers each byte of a new buffer exactly once."""
    window, covered = _squeezed(window), window.dtype.itemsize
    for stride, size in sorted(zip(window.strides, window.shape, strict=True)):
        if stride != covered:
            return False
        covered *= size
    return covered == buffer.nbytes and not buffer.given


class Dataflow:
    """Common subexpressions share one node, unless they fill one of the `results` buffers."""

    def __init__(
        self, buffers: list[Buffer], launches: list[Launch | None], results: set[int]
    ) -> None:
        self.buffers = buffers
        self.nodes: list[Node] = []
        self.contents: dict[int, Node] = {}
        known: dict[Hashable, Node] = {}
        for launch in launches:
            if launch is None or not fills(launch.out, buffers[launch.out.buffer]):
                raise Unfusable
            node = self._reduction(launch) if launch.reducer else self._map(launch)
            work = node.kernel, node.dtype, node.shape, node.out[1:], node.reducer, node.axes
            first = known.setdefault((work, *node.inputs), node)
            if first is node or launch.out.buffer in results:
                self.nodes.append(first := node)
            self.contents[launch.out.buffer] = first

    def _read(self, given: Window | Constant) -> Read | Constant:
        if isinstance(given, Constant):
            return given
        window, buffer = _squeezed(given), self.buffers[given.buffer]
        node = self.contents.get(window.buffer)
        if node is None and buffer.zeroed:
            return Constant(window.dtype, bytes(window.dtype.itemsize))
        if node is None and not buffer.given:
            raise Unfusable
        source = window.buffer if node is None else node
        return Read(source, window.offset, window.dtype, window.strides, _repeats(window, node))

    def _map(self, launch: Launch) -> Node:
        out, inputs = _squeezed(launch.out), [self._read(each) for each in launch.inputs]
        return Node(launch.kernel, launch.dtype, out.shape, out, inputs)

    def _reduction(self, launch: Launch) -> Node:
        (source,) = launch.inputs
        assert isinstance(source, Window)
        long = [axis for axis, size in enumerate(source.shape) if size != 1]
        shape, read = _squeezed(source).shape, self._read(source)
        if read.dtype is not launch.dtype:
            size = launch.dtype.itemsize
            strides = tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
            cast = Window(-1, 0, launch.dtype, shape, strides)
            self.nodes.append(Node("copy", launch.dtype, shape, cast, [read]))
            read = Read(self.nodes[-1], 0, launch.dtype, strides, ())
        axes = tuple(place for place, axis in enumerate(long) if axis in launch.axes)
        out = _squeezed(launch.out)
        return Node(launch.kernel, launch.dtype, shape, out, [read], launch.reducer, axes)


def _repeats(window: Window, node: Node | None) -> tuple[int, ...] | None:
    if node is None or (window.offset, window.dtype) != (node.out.offset, node.out.dtype):
        return None
    moving = [pair for pair in zip(window.shape, window.strides, strict=True) if pair[1]]
    if moving != list(zip(node.out.shape, node.out.strides, strict=True)):
        return None
    return tuple(axis for axis, stride in enumerate(window.strides) if not stride)
