"""The pseudo-inverse with its gradient, which never divides by the gap between two kept values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..._core import across_batch, as_tensor, common_shape, convert, primitive
from ..comparison import where
from ..dtypes import computing_dtype, finfo, is_python_scalar
from ..moments import floating_result
from .parts import adjoint

if TYPE_CHECKING:
    from ..._core import DType, Operand, Tensor


def significant(
    values: Tensor, rtol: Operand | None, size: int, dtype: DType, operation: str
) -> Tensor:
    """Return which singular values exceed `rtol` times the largest; by default `size` * eps."""
    if rtol is None:
        rtol = size * finfo(computing_dtype(floating_result(dtype))).eps
    if is_python_scalar(rtol):
        rtol = convert(rtol, values.dtype, values.device, None, operation)
    rtol = as_tensor(rtol, operation, values.device, precise=True)
    if rtol.dtype.kind == "c":
        raise TypeError(f"{operation}: rtol must be real, not {rtol.dtype}")
    common_shape([values.shape[:-1], rtol.shape], operation)
    return (values > values[..., :1] * rtol[..., None]) & (values > 0)


def scaled_by_inverses(rows: Tensor, values: Tensor, kept: Tensor) -> Tensor:
    return rows / where(kept, values, math.inf)[..., None]


def _chain(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    """Return a @ b @ c by way of the smaller product, so that a long side is never squared."""
    return a @ b @ c if a.shape[-2] * b.shape[-1] <= b.shape[-2] * c.shape[-1] else a @ (b @ c)


def pinv_vjp(g: Tensor, x: Tensor, factors: list[Tensor], out: Tensor) -> tuple[Tensor]:
    back, g_h = adjoint(out), adjoint(g)
    left, right = _chain(g_h, out, back), _chain(back, out, g_h)
    across = left - _chain(x, out, left) + right - _chain(right, out, x)  # between kept and rest
    if not across_batch(factors[3]).all():
        across = _coupled(across, back, x - _chain(x, out, x), factors)
    return (across - _chain(back, g, back),)


def _coupled_vjp(
    g: Tensor, back: Tensor, cut: Tensor, factors: list[Tensor], out: Tensor
) -> list[Tensor]:
    y = _coupled(g, back, cut, factors)  # the equation is self-adjoint
    return [y, *(_chain(y, each, out) + _chain(out, each, y) for each in map(adjoint, (cut, back)))]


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


@primitive(vjp=pinv_vjp)
def pinv(x: Tensor, factors: list[Tensor]) -> Tensor:
    """Return the inverse on the kept singular values. The factors of x have no history."""
    u, values, vh, kept = factors
    return adjoint(vh) @ scaled_by_inverses(adjoint(u), values, kept)
