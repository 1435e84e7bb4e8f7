"""The ordinary product of two terms. Its gradients are such products too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core import LINEAR, Level, matmul, primitive, reduce, unbatched
from ..dtypes import computing_dtype
from ..products import DOT
from .binding import Labels
from .pairing import pair_up
from .terms import Term

if TYPE_CHECKING:
    from ..._core import Tensor


def _summed(
    a: Tensor, b: Tensor, left: Labels, right: Labels, result: Labels, levels: Sequence[Level]
) -> Tensor:
    """Each level of vmap that is summed becomes a label of both operands."""
    for level in levels:
        a, b, label = unbatched(a, level), unbatched(b, level), f"<vmap {level.order}>"
        left, right = (label, *left), (label, *right)
    return sum_product(a, b, left, right, result)


# As one step it saves the views themselves, and not the copies that merge their axes.
@primitive(
    vjp=[
        lambda g, b, left, right, result, summed: _summed(g, b, result, right, left, summed),
        lambda g, a, left, right, result, summed: _summed(a, g, left, result, right, summed),
    ],
    jvp=LINEAR,
    holomorphic=True,
)
def sum_product(a: Tensor, b: Tensor, left: Labels, right: Labels, result: Labels) -> Tensor:
    if result and result[-1] not in right:  # so that the result lies in order
        a, b, left, right = b, a, right, left
    pairing = pair_up(left, right, result, a.shape, b.shape, False)
    summed, dtype = pairing.summed, a.dtype
    if not summed:
        a, b = Term(a, left).arranged(result), Term(b, right).arranged(result)
        return a & b if dtype.kind == "b" else a * b
    dots = pairing.rows == pairing.columns == 1 and dtype.kind not in "bc"
    if dots and not left[-len(summed) :] == summed == right[-len(summed) :]:
        every = result + summed
        a, b = Term(a, left).arranged(every), Term(b, right).arranged(every)
        axes, wide = range(len(result), len(every)), computing_dtype(dtype)
        return reduce("einsum", DOT, a, axes, False, wide, dtype, other=b)
    return pairing.result.unfold(matmul(pairing.left.fold(a), pairing.right.fold(b), None))
