"""The gradient through eigenpairs that are not repeated, without the other vectors.

Those may be no basis. And a gradient that is built on the vectors of a repeated value has no
derivative of its own, although the loss has.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import across_batch
from ..comparison import where
from ..concat import concat
from ..creation import eye, zeros_like
from .parts import adjoint
from .systems import solved

if TYPE_CHECKING:
    from ..._core import Tensor


def simple_eigenpairs_vjp(
    gradients: list[Tensor],
    x: Tensor,
    pairs: list[Tensor],
    chosen: Tensor,
) -> Tensor:
    """Differentiate x v = w v at a constant length of v, with one solve for each chosen pair.

    `pairs` and `gradients` each hold values and then vectors.
    """
    (values, vectors), (grad_values, grad_vectors) = pairs, gradients
    unit = eye(x.shape[-1] + 1, dtype=vectors.dtype, device=x.device)
    total = vectors.new_zeros(x.shape)
    for j in across_batch(chosen).reshape(-1, chosen.shape[-1]).any(0).nonzero()[0].tolist():
        v, counts = vectors[..., j : j + 1], chosen[..., j : j + 1, None]
        upper = concat([x - values[..., j : j + 1, None] * unit[:-1, :-1], -v], -1)
        system = concat([upper, concat([adjoint(v), zeros_like(v[..., :1, :])], -1)], -2)
        given = concat([grad_vectors[..., j : j + 1], grad_values[..., j : j + 1, None]], -2)
        system, given = where(counts, adjoint(system), unit), where(counts, given, 0)
        total = total - solved("backward", system, given)[..., :-1, :] @ adjoint(v)
    return total
