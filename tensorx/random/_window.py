"""Drawing a slice of a larger draw at the cost of the slice alone, and drawing in chunks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from .._core import DType, fill, new_tensor
from .._ops.gathering import take_along_axis
from .._ops.ranges import arange
from ._generator import DRAW_KERNELS, Cursor, Generator, generator_at, kernel_items

if TYPE_CHECKING:
    from .._core import DeviceLike, Tensor

Window: TypeAlias = tuple[slice, ...]

PIECES = 32  # of a large draw, so that its temporaries are a small share of it
# Elements that are worth a piece: what fits a processor's cache, or keeps a GPU busy.
MIN_PIECE = {"cpu": 1 << 17, "cuda": 1 << 22}


def _pieces(shape: tuple[int, ...], max_size: int) -> Iterator[Window]:
    """Cut a shape into unbroken runs of at most so many elements."""
    cut = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= max_size)
    steps = [1] * cut + [max_size // math.prod(shape[cut + 1 :]), *shape[cut + 1 :]]
    return itertools.product(
        *(
            [slice(start, min(start + step, size)) for start in range(0, size, step)]
            for size, step in zip(shape, steps, strict=True)
        )
    )


def in_pieces(
    cursor: Cursor, name: str, draw: Callable[..., object], out: Tensor, *operands: Tensor
) -> Tensor:
    """Return `out` as `draw(cursor, out, *operands)` fills it, without large temporaries.

    The operands broadcast to `out`.
    """
    least = MIN_PIECE["cpu"] if out.size <= MIN_PIECE["cpu"] else MIN_PIECE[out.device.type]
    if out.size <= least or cursor.levels():
        draw(cursor, out, *operands)
        return out
    whole, corner = cursor.place_of(out.shape)
    operands = tuple(x.broadcast_to(out.shape) for x in operands)

    def draw_piece(start: Generator, piece: Window) -> Generator:
        window = (slice(s.start + at, s.stop + at) for s, at in zip(piece, corner, strict=True))
        inner = WindowCursor(start, name, whole, tuple(window))
        draw(inner, out[piece], *(x[piece] for x in operands))
        return inner.generator

    # An empty piece counts the blocks, which are taken at once: other threads may be drawing.
    blocks = draw_piece(Generator(0), (slice(0, 0),) * out.ndim)._position
    *key, position = cursor.take(4 * blocks)
    for piece in _pieces(out.shape, max(least, out.size // PIECES)):
        draw_piece(generator_at(tuple(key), position), piece)
    return out


class WindowCursor(Cursor):
    """Passes over the blocks of the whole shape, and computes those that the window touches."""

    def __init__(
        self, generator: Generator, operation: str, whole: tuple[int, ...], window: Window
    ) -> None:
        super().__init__(generator, operation)
        self.whole, self.window = whole, window
        self.shape = tuple(part.stop - part.start for part in window)

    def place_of(self, _shape: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self.whole, tuple(part.start for part in self.window)

    def _start_if_unbroken(self) -> int | None:
        """Return the flat position of the window's first element, or None if it has gaps."""
        size, first, last = math.prod(self.shape), 0, 0
        for extent, part in zip(self.whole, self.window, strict=True):
            first, last = first * extent + part.start, last * extent + part.stop - 1
        return None if size and last - first >= size else first

    def block_each(
        self, _shape: tuple[int, ...], device: DeviceLike | None
    ) -> tuple[tuple[int, ...], Tensor | None]:
        *key, position = self.take(4 * math.prod(self.whole))
        if (first := self._start_if_unbroken()) is not None:
            return (*key, position + first), None
        starts, length = self._runs(device)
        return (*key, position), (starts + arange(length, device=device)).reshape(1, -1)

    def fill(
        self, name: str, kernel: str, shape: object, dtype: DType, device: DeviceLike | None
    ) -> Tensor:
        item, items, words = kernel_items(kernel, dtype)
        size, first = math.prod(self.shape), self._start_if_unbroken()
        if first is None:
            out = new_tensor(self.shape, dtype, device, False, name)
            return in_pieces(
                self, name, partial(WindowCursor._gather, kernel=kernel, name=name), out
            )
        *key, position = self.take(math.prod(self.whole) * words)
        block, skipped = divmod(first, 4 // words)
        drawn = new_tensor(skipped + size, dtype, device, False, name)
        if size:
            stream = (*key, position + block)
            DRAW_KERNELS[kernel].launch(
                name, item, out=drawn, blocks=None, stream=stream, count=drawn.size * items
            )
        return drawn[skipped:].reshape(self.shape)

    def _runs(self, device: DeviceLike | None) -> tuple[Tensor, int]:
        """Return the flat positions at which the window's unbroken runs start, and their length."""
        cut = max((i for i, n in enumerate(self.whole) if self.shape[i] != n), default=0)
        stride = math.prod(self.whole[cut + 1 :])
        first = self.window[cut].start * stride
        starts = arange(first, first + 1, device=device)
        for axis in reversed(range(cut)):
            stride *= self.whole[axis + 1]
            steps = arange(self.window[axis].start, self.window[axis].stop, device=device)
            starts = (steps[:, None] * stride + starts).flatten()
        return starts[:, None], math.prod(self.shape[cut:])

    def _gather(self, out: Tensor, kernel: str, name: str) -> None:
        """Fill `out` with the window, from a list of the blocks that each of its runs touches."""
        dtype, device = out.dtype, out.device
        item, items, words = kernel_items(kernel, dtype)
        stream = self.take(math.prod(self.whole) * words)
        if not out.size:
            return
        (starts, length), per_block = self._runs(device), 4 // words
        skipped = starts % per_block
        max_skipped = int(skipped.max())
        count = -(-(max_skipped + length) // per_block)  # of blocks in a run
        drawn = new_tensor((len(starts), count * per_block), dtype, device, False, name)
        blocks = starts // per_block + arange(count, device=device)
        DRAW_KERNELS[kernel].launch(
            name, item, out=drawn, blocks=blocks, stream=stream, count=drawn.size * items
        )
        if int(skipped.min()) == max_skipped:
            kept = drawn[:, max_skipped : max_skipped + length]
        else:
            kept = take_along_axis(drawn, skipped + arange(length, device=device), 1)
        fill(out.reshape(kept.shape), kept, name)
