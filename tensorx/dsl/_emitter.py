"""Keeps track of the slot that holds each node's tensor, and of its casts and reshapes."""

from __future__ import annotations

from operator import methodcaller
from typing import NamedTuple

from .._core import Device, DType
from ._nodes import Node, Rows, Sizes
from ._solver import Solution
from ._tape import Slot, Tape


class Value(NamedTuple):
    slot: Slot
    dtype: DType  # which for a comparison stays bool until something needs another
    shape: Sizes


def aligned(rows: Rows, result: Rows) -> Sizes:
    """Pad each row with leading 1s, so that ordinary broadcasting works row by row."""
    shape: Sizes = ()
    for own, full in zip(rows, result, strict=True):
        shape += (1,) * (len(full) - len(own)) * bool(shape) + own
    return shape


class Emitter(Tape):
    def __init__(self, solution: Solution, device: Device) -> None:
        super().__init__()
        self.solution, self.shapes, self.device = solution, solution.shapes, device
        self.nodes: dict[Node, Value] = {}
        self._casts: dict[tuple[Slot, DType], Slot] = {}

    def cast(self, node: Node, dtype: DType) -> Slot:
        slot, own, _ = self.nodes[node]
        if own is dtype:
            return slot
        if (slot, dtype) not in self._casts:
            self._casts[slot, dtype] = self.call(methodcaller("astype", dtype), slot)
        return self._casts[slot, dtype]

    def reshaped(self, slot: Slot, shape: Sizes, wanted: Sizes) -> Slot:
        return slot if shape == wanted else self.call(methodcaller("reshape", wanted), slot)

    def shaped(self, node: Node, dtype: DType, shape: Sizes) -> Slot:
        return self.reshaped(self.cast(node, dtype), self.nodes[node].shape, shape)
