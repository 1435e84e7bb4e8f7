"""Tensors as text. NumPy lays the numbers out, so its print options apply."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ._runtime.views import raw_bits

if TYPE_CHECKING:
    from ._tensor import Tensor

_PREFIX = "tensor("
_MOST_SHOWN = 10_000  # when abbreviating; many short axes would otherwise show everything


def _elements(x: Tensor, separator: str, prefix: str) -> tuple[str, bool]:
    """Return the text, and whether some elements are left out of it."""
    options = np.get_printoptions()
    edge, abbreviated = options["edgeitems"], x.size > options["threshold"]
    if x.size == 0:
        return "[]", x.ndim != 1
    if (
        abbreviated
        and np.prod([min(size, 2 * edge) for size in x.shape], dtype=float) > _MOST_SHOWN
    ):
        return "[...]", True
    if x.dtype.name != "bfloat16":
        return np.array2string(x.numpy(), separator=separator, prefix=prefix), abbreviated
    # Widen only what is shown, and one more where something is left out.
    bits = raw_bits(x).numpy()
    shown = [
        np.r_[: edge + 1, size - edge : size]
        if abbreviated and size > 2 * edge
        else np.arange(size)
        for size in x.shape
    ]
    values = (np.asarray(bits[np.ix_(*shown)], np.uint32) << np.uint32(16)).view(np.float32)
    threshold = 0 if abbreviated else options["threshold"]
    text = np.array2string(
        values,
        separator=separator,
        prefix=prefix,
        precision=min(4, options["precision"]),
        threshold=threshold,
    )
    return text, abbreviated


def format_repr(x: Tensor) -> str:
    text, partial = _elements(x, ", ", _PREFIX)
    shape = f", shape={x.shape}" if partial else ""
    return f"{_PREFIX}{text}{shape}, dtype={x.dtype})"


def format_str(x: Tensor) -> str:
    return _elements(x, " ", "")[0]
