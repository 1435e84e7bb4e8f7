"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._dispatch.matmul import matmul as multiply_matrices

if TYPE_CHECKING:
    from .._tensor import Tensor
    from .annotations import Operand


def matmul(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 @ x2. Leading axes broadcast, and a vector acts as a row or a column."""
    return multiply_matrices(x1, x2, out)
