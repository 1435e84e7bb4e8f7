"""Drawing one box out of a larger draw, at the cost of the box alone."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._dispatch.fill import new_tensor
from .._dispatch.fused import run_kernel
from .._ops.gathering import take_along_axis
from .._ops.ranges import arange
from .._runtime.dtypes import DType
from .generator import Cursor, Generator, kernel_items

if TYPE_CHECKING:
    from .._ops.annotations import DeviceLike
    from .._tensor import Tensor


class WindowCursor(Cursor):
    """Passes over the blocks of the whole shape, and computes those that the window touches."""

    def __init__(
        self,
        generator: Generator,
        operation: str,
        whole: tuple[int, ...],
        window: tuple[slice, ...],
    ) -> None:
        super().__init__(generator, operation)
        self.whole, self.window = whole, window
        self.shape = tuple(part.stop - part.start for part in window)

    def _runs(self, device: DeviceLike | None) -> tuple[Tensor, int]:
        """Return the flat positions at which the window's unbroken runs start, and their length."""
        cut = max((i for i, n in enumerate(self.whole) if self.shape[i] != n), default=0)
        stride = math.prod(self.whole[cut + 1 :])
        first = self.window[cut].start * stride if self.whole else 0
        starts = arange(first, first + 1, device=device)
        for axis in reversed(range(cut)):
            stride *= self.whole[axis + 1]
            steps = arange(self.window[axis].start, self.window[axis].stop, device=device)
            starts = (steps[:, None] * stride + starts).flatten()
        return starts[:, None], math.prod(self.shape[cut:])

    def fill(
        self, name: str, kernel: str, shape: object, dtype: DType, device: DeviceLike | None
    ) -> Tensor:
        item, items, words = kernel_items(kernel, dtype)
        *key, position = self.take(math.prod(self.whole) * words)
        if 0 in self.shape:
            return new_tensor(self.shape, dtype, device, False, name)
        (starts, length), per_block = self._runs(device), 4 // words
        skipped = starts % per_block
        most = int(skipped.max())
        count = -(-(most + length) // per_block)  # of blocks in a run
        drawn = new_tensor((len(starts), count * per_block), dtype, device, False, name)
        if len(starts) == 1:
            blocks, position = None, position + int(starts) // per_block
        else:
            blocks = starts // per_block + arange(count, device=device)
        sizes = (drawn.size * items, 0, *key, position)
        run_kernel(name, kernel, item, (drawn,), (None, blocks), sizes)
        if int(skipped.min()) == most:
            kept = drawn[:, most : most + length].contiguous()
        else:
            kept = take_along_axis(drawn, skipped + arange(length, device=device), 1)
        return kept.reshape(self.shape)
