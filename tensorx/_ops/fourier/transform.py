"""The description of a transform, which both devices take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from ..._core import DType, Tensor

Norm: TypeAlias = Literal["backward", "ortho", "forward"]


class Transform(NamedTuple):
    """Checked arguments, for an input that is not empty and has single or double precision."""

    shape: tuple[int, ...]  # of the input
    dtype: DType
    lengths: tuple[int, ...]
    axes: tuple[int, ...]
    norm: Norm
    inverse: bool
    halves: bool  # whether the signal is real, and its spectrum is halved on the last of the axes


def resized(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Return a copy that is cut, or padded with zeros, at the end of each axis."""
    both = tuple(map(slice, map(min, x.shape, shape)))
    if x[both].shape == tuple(shape):
        return x[both].copy()
    return x.new_zeros(shape).index_put_(both, x[both])
