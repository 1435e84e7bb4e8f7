"""Leaves a call to NumPy where nothing would be lost by that, and otherwise carries on."""

from __future__ import annotations

from ..._core import Symbolic, Tensor, Unsupported, numpy_can_take
from .._arguments.nesting import tensors_in

ANY_SIZE = 1 << 62  # as `small`, where ours serves only gradients, traces and GPUs


def is_lossless(value: object) -> bool:
    """Whether NumPy could take all the tensors in it."""
    return all(map(numpy_can_take, tensors_in(value)))


def prefer_numpy(*operands: object) -> None:
    """Hand over, unless one of these has a gradient, names or a batch, is traced or on a GPU."""
    for x in operands:
        if isinstance(x, Tensor):
            if not numpy_can_take(x):
                return
        elif isinstance(x, Symbolic) or (isinstance(x, (list, tuple)) and not is_lossless(x)):
            return
    raise Unsupported


def finite(result: Tensor) -> Tensor:
    """Return the result. NumPy is to explain one that is not finite, with its own warning."""
    if result.dtype.kind in "fc" and numpy_can_take(result) and not result.isfinite().all():
        raise Unsupported
    return result
