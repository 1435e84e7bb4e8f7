"""The pseudo-inverse with its gradient, which never divides by the gap between two kept values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import across_batch, primitive
from .comparison import where
from .matrix_parts import adjoint

if TYPE_CHECKING:
    from .._core import Tensor


def _pinv_vjp(g: Tensor, x: Tensor, factors: list[Tensor], out: Tensor) -> tuple[Tensor]:
    back, g_h = adjoint(out), adjoint(g)
    left, right = g_h @ out @ back, back @ out @ g_h
    across = left - x @ (out @ left) + right - right @ out @ x  # between the kept and the rest
    if not across_batch(factors[3]).all():
        across = _coupled(across, back, x - x @ out @ x, factors)
    return (across - back @ g @ back,)


def _coupled_vjp(
    g: Tensor, back: Tensor, cut: Tensor, factors: list[Tensor], out: Tensor
) -> list[Tensor]:
    y = _coupled(g, back, cut, factors)  # the equation is self-adjoint
    return [y, *(y @ adjoint(each) @ out + out @ adjoint(each) @ y for each in (cut, back))]


@primitive(vjp=_coupled_vjp)
def _coupled(given: Tensor, back: Tensor, cut: Tensor, factors: list[Tensor]) -> Tensor:
    """Solve z - back z^H cut - cut z^H back = given, where `cut` is the part of x that is not kept.

    In the singular vectors' basis this pairs z[i, j] with z[j, i], by the ratio of a value that is
    cut off to one that is kept.
    """
    u, values, vh, kept = factors
    ratios = where(kept, 0, values)[..., None] / where(kept, values, math.inf)[..., None, :]
    ratios = ratios + ratios.mT
    inner = adjoint(u) @ given @ adjoint(vh)
    return given + u @ (ratios * (ratios * inner + adjoint(inner)) / (1 - ratios * ratios)) @ vh


@primitive(vjp=_pinv_vjp)
def pinv(x: Tensor, factors: list[Tensor]) -> Tensor:
    """Return the inverse on the kept singular values. The factors of x have no history."""
    u, values, vh, kept = factors
    return adjoint(vh) @ (adjoint(u) / where(kept, values, math.inf)[..., None])
