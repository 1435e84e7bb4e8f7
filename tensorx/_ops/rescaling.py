"""Powers of two for gradients that divide by a length, which may overflow or be subnormal."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import across_batch
from .comparison import where
from .dtypes import astype, computing_dtype, finfo

if TYPE_CHECKING:
    from .._core import Tensor

SMALLEST_NORMAL = {
    name: finfo(name).smallest_normal for name in ("float16", "bfloat16", "float32", "float64")
}


def in_range(lengths: Tensor, smallest: float) -> bool:
    """Return whether each length is known to be 0, or finite and at least `smallest`."""
    if lengths._traced or lengths.device.type != "cpu":  # reading would wait for the GPU
        return False
    lengths = across_batch(lengths).detach()
    if not lengths.size:
        return True
    if lengths.size == 1:
        length = float(lengths)
        return length == 0 or smallest <= length < math.inf
    return float(lengths.max()) < math.inf and (
        float(lengths.min()) >= smallest or not ((lengths < smallest) & (lengths > 0)).any()
    )


def rescaling(lengths: Tensor) -> Tensor | None:
    """Return factors that bring the lengths into the normal range, or None if all would be 1."""
    smallest = SMALLEST_NORMAL[lengths.dtype.name]
    if in_range(lengths, smallest):
        return None
    small = astype((lengths < smallest) & (lengths > 0), computing_dtype(lengths.dtype))
    step = 2.0 ** (600 if small.itemsize == 8 else 46)  # enough for the squares that std sums
    return where(lengths == math.inf, 1 / step, (small * step).clip(1))
