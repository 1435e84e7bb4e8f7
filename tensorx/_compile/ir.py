"""What the compiler works on: launches that read and write windows of numbered buffers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._core import DType
from .._runtime.dtypes import float32, float64

HOST, ABSENT = 0, -1  # buffers: Python's numbers, and no operand
ONES = {float32: 16, float64: 32}  # their offsets in HOST, which has a zero of any dtype at 0
# Kinds whose outputs are written just where their windows say, and are not read.
EXACT = frozenset(("map", "reduce", "iota", "scan", "matmul", "search", "compact", "gather"))


class Buffer(NamedTuple):
    """`role` is one of:

    host       the numbers, which come with each run
    given      memory from outside, which has elements at the start and is seen after the end
    result     memory from outside that starts blank
    temporary  memory that only the launches of its scope see
    cursor     its `parent`, seen `stride` bytes further on at each turn of a loop
    """

    role: str
    nbytes: int  # -1 if that is not known
    scope: int = 0  # the loop that it was made in
    parent: int = 0
    stride: int = 0


class Window(NamedTuple):
    buffer: int
    offset: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Launch:
    """`kind` names a method of the back end, and `options` are its other arguments.

    There are also "call", into Python; "fence", across which no value is reused; "loop", which has
    a `body`; and what a back end has prepared: a "pass" or a scalar "program". The windows of a
    kind that is not EXACT stand for all of their buffers, and its outputs may be read too.
    """

    __slots__ = ("body", "inputs", "kind", "options", "outputs")

    def __init__(
        self,
        kind: str,
        options: tuple[Any, ...],
        outputs: tuple[Window, ...],
        inputs: tuple[Window, ...],
        body: list[Launch] | None = None,
    ) -> None:
        self.kind, self.options, self.outputs, self.inputs = kind, options, outputs, inputs
        self.body = body


def map_launch(kernel: str, dtype: DType, out: Window, *inputs: Window) -> Launch:
    return Launch("map", (kernel, dtype), (out,), inputs)


def copy_launch(out: Window, source: Window) -> Launch:
    return Launch("map", ("copy", out.dtype), (out,), (source,))


def is_copy(launch: Launch) -> bool:
    """Return whether it moves elements with no cast."""
    return (
        launch.kind == "map"
        and launch.options[0] == "copy"
        and launch.outputs[0].dtype is launch.inputs[0].dtype
    )


def all_launches(launches: list[Launch]) -> Iterator[Launch]:
    for launch in launches:
        yield launch
        if launch.body is not None:
            yield from all_launches(launch.body)


def buffers_used(launches: Iterable[Launch]) -> list[int]:
    """Return each buffer once, in the order of first use."""
    return list(dict.fromkeys(w.buffer for each in launches for w in each.outputs + each.inputs))


def may_raise(launch: Launch) -> bool:
    """Return whether it checks values. So may any loop that has no count: it may never end."""
    if launch.body is None:
        return launch.kind == "call"
    return launch.options[0] < 0 or any(map(may_raise, launch.body))


def squeezed(window: Window) -> Window:
    if 1 not in window.shape:
        return window
    kept = [axis for axis, size in enumerate(window.shape) if size != 1]
    shape, strides = (tuple([each[axis] for axis in kept]) for each in window[3:])
    return Window(window.buffer, window.offset, window.dtype, shape, strides)


def row_major(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple([itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def fills(window: Window, buffer: Buffer) -> bool:
    """Return whether an output covers its whole buffer. No output overlaps itself."""
    return window.dtype.itemsize * math.prod(window.shape) == buffer.nbytes and (
        not window.offset and all(stride > 0 for stride in squeezed(window).strides)
    )


def new_temporary(buffers: list[Buffer], like: Window, dtype: DType | None = None) -> Window:
    """Add a buffer, and return a window that fills it, with its axes in the order of `like`."""
    dtype = dtype or like.dtype
    strides, nbytes = [0] * len(like.shape), dtype.itemsize
    for axis in sorted(range(len(strides)), key=lambda a: (abs(like.strides[a]) or math.inf, -a)):
        strides[axis] = nbytes
        nbytes *= like.shape[axis]
    buffers.append(Buffer("temporary", nbytes, -1))
    return Window(len(buffers) - 1, 0, dtype, like.shape, tuple(strides))
