"""The simplest gradients, which many operations share."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .._tensor import Tensor


def passed(g: Tensor) -> Tensor:
    return g


def negated(g: Tensor) -> Tensor:
    return -g


def flat(g: Tensor) -> Tensor:
    return g.new_zeros(g.shape)
