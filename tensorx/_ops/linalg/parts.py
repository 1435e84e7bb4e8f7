"""Small pieces of the gradients of matrix functions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..comparison import where
from ..creation import eye

if TYPE_CHECKING:
    from ..._core import Tensor


def adjoint(x: Tensor) -> Tensor:
    return (x.conj() if x.dtype.kind == "c" else x).mT


def on_diagonal(values: Tensor, elsewhere: Tensor | float = 0) -> Tensor:
    size = values.shape[-1]
    return where(eye(size, dtype="bool", device=values.device), values[..., None], elsewhere)


def in_pairs(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return values[i] and values[j], which broadcast to a matrix."""
    return values[..., None], values[..., None, :]
