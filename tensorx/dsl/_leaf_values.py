"""Makes the tensors of leaves."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorx as tx

from .._core import Device, DType, convert, current_trace, refuse_if
from .._ops.library import at_replay
from ._nodes import Draw, Leaf, Node, Sizes, Source
from ._solver import Solution
from ._streams import Key, block_of, fold_in, sample, uniform_from_blocks

LeafFactory = Callable[..., tx.Tensor]
_CHUNK_ELEMENTS = 1 << 16  # held as Python numbers at a time


class _Target(NamedTuple):
    node: Node
    shape: Sizes
    dtype: DType
    device: Device

    def checked(self, values: object) -> tx.Tensor:
        """Convert on the CPU, so that an out-of-range value raises an error naming the leaf."""
        return convert(values, self.dtype, "cpu", None, str(self.node))

    def filled(self, value: complex) -> tx.Tensor:
        self.checked(value)
        return tx.full(self.shape, value, dtype=self.dtype, device=self.device)

    def symbol(self, value: int | tx.Tensor) -> tx.Tensor:
        if isinstance(value, int):
            return self.filled(value)
        x = value.astype(self.dtype)
        if self.dtype.kind in "iu":
            wraps = (x.astype(tx.int64) != value) | ((x < 0) != (value < 0))
            refuse_if(wraps, self._refuse, value)
        return x.broadcast_to(self.shape).copy()

    def _refuse(self, value: tx.Tensor) -> None:
        self.checked(value.item())

    def drawn(self, draw: Draw, key: Key, counter: float | tx.Tensor) -> tx.Tensor:
        """The stream's key is made on the host, so a traced counter puts the draw off."""
        if not isinstance(counter, tx.Tensor):
            return sample(draw, fold_in(key, block_of(counter)), *self[1:])
        if current_trace() is None:
            return self.drawn(draw, key, counter.item())
        return at_replay(lambda at: [self.drawn(draw, key, at.item())], [counter.detach()])[0]

    def arranged(self, x: tx.Tensor) -> tx.Tensor:
        if x.dtype is not self.dtype or x.device != self.device:
            x = convert(x, self.dtype, self.device, None, str(self.node))
        return x if x.shape == self.shape else x.reshape(self.shape)

    def offsets(self) -> tx.Tensor:
        count = math.prod(self.shape)
        self.checked(max(count - 1, 0))
        return tx.arange(count, dtype=self.dtype, device=self.device).reshape(self.shape)

    def cells(self, f: Callable[[Sizes], complex]) -> tx.Tensor:
        x = tx.empty(math.prod(self.shape), dtype=self.dtype, device="cpu")
        indices = itertools.product(*map(range, self.shape)) if x.size else iter(())
        for start in range(0, x.size, _CHUNK_ELEMENTS):
            part = self.checked([f(index) for index in itertools.islice(indices, _CHUNK_ELEMENTS)])
            if part.ndim != 1:
                raise TypeError(f"{self.node}: the function must return one number for each index")
            x[start : start + part.size] = part
        return x.reshape(self.shape).to(self.device)


def leaf_factory(
    node: Node, leaf: Leaf, solution: Solution, key: Key, device: Device
) -> LeafFactory:
    """Return a function from the leaf's operand, symbol or data, if it has one, to its tensor."""
    shape, dtype = solution.shapes[node].stored, solution.dtypes.results[node]
    source, number = leaf.source, solution.graph.numbers[node]
    target = _Target(node, shape, dtype, device)
    if source is Source.DATA:
        x = leaf.value.tensor
        if leaf.value.is_python and dtype.kind in "iu" and x.size and x.dtype.kind != "c":
            target.checked([x.min().item(), x.max().item()])
        return target.arranged
    if source is Source.SYMBOL:
        return target.symbol
    if source is Source.OFFSETS:
        return target.offsets
    if source is Source.CELLS:
        return partial(target.cells, leaf.value)
    if source is Source.DRAW:
        key = fold_in(key, block_of(number))
        if node.operands:
            return partial(target.drawn, leaf.value, key)
        return partial(sample, leaf.value, key, shape, dtype, device)
    if source in (Source.PACKED_BLOCKS, Source.SINGLE_BLOCKS):
        return partial(
            uniform_from_blocks, packed=source is Source.PACKED_BLOCKS, shape=shape, dtype=dtype
        )
    return partial(target.filled, scalar_of(node, leaf, solution))


def scalar_of(node: Node, leaf: Leaf, solution: Solution) -> complex:
    """Return the number that fills a leaf of `Source.FILL`, `DIM` or `SELF_ID`."""
    if leaf.source is Source.SELF_ID:
        return solution.graph.numbers[node]
    value: complex = solution.dims[leaf.value] if leaf.source is Source.DIM else leaf.value
    return value
