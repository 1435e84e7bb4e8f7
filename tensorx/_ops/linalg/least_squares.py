"""The solution of least norm among those of least squares."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ..._core import primitive, tracks
from ..._runtime.names import product_rules
from ..._runtime.op import op
from ..concat import concat
from ..reductions import count_nonzero
from .dispatch import rounded
from .factorisations import factorise, singular_values
from .parts import adjoint
from .pseudo_inverse import pinv, pinv_vjp, scaled_by_inverses, significant
from .solvers import as_columns, as_system
from .systems import sharing_matrices

if TYPE_CHECKING:
    from ..._core import DType, Operand, Tensor


class LstsqResult(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _lstsq_vjp(
    g: list[Tensor], a: Tensor, b: Tensor, kept: Tensor, needs: list[bool]
) -> tuple[Tensor | None, Tensor]:
    factors = [*factorise("lstsq", "svd", a.detach()), kept]
    inverse = pinv(a, factors)
    grad_a = pinv_vjp(g[0] @ adjoint(b), a, factors, inverse)[0] if needs[0] else None
    return grad_a, adjoint(inverse) @ g[0]


@primitive(vjp=_lstsq_vjp, residuals=("kept",))
def _lstsq(
    a: Tensor, b: Tensor, rcond: Operand | None, dtype: DType
) -> tuple[list[Tensor], Tensor]:
    """Return the solution, the rank and the singular values, of which the first has a gradient."""
    rows, columns = a.shape[-2:]
    # Reflecting b along with a tall matrix spares the long vectors.
    if 4 * rows > 5 * columns and columns >= b.shape[-1]:
        (both,) = factorise("lstsq", "qr_r", concat([a, b], -1))
        a, b = both[..., :columns, :columns], both[..., :columns, columns:]
    u, values, vh = factorise("lstsq", "svd", a)
    kept = significant(values, rcond, max(rows, columns), dtype, "lstsq")
    solution = adjoint(vh) @ scaled_by_inverses(adjoint(u) @ b, values, kept)
    return [solution, count_nonzero(kept, -1), values], kept


@op(product_rules.least_squares, module="linalg")
def lstsq(a: Operand, b: Operand, /, rcond: float | None = None) -> LstsqResult:
    """Return the x that minimises the norm of a @ x - b, and among several the shortest.

    The result is `(solution, residuals, rank, singular_values)`, where `residuals` has the sum of
    squares for each column of b, whatever the rank.

    Args:
        a: Matrices of any shape, M by N.
        b: One vector, or a stack of matrices.
        rcond: Singular values up to this share of the largest count as 0. The default is
            max(M, N) * eps.

    Example:
        >>> fit = tx.linalg.lstsq([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]], [1.0, 3.0, 5.0])
        >>> fit.solution.round().tolist(), fit.rank.item()
        ([1.0, 2.0], 2)
    """
    a, b, dtype = as_system("lstsq", a, b, square=False)
    columns = as_columns("lstsq", a, b)
    others: list[Tensor] = []

    def solver(a: Tensor, b: Tensor) -> Tensor:
        found: Any = _lstsq(a, b, rcond, dtype)
        others.extend(found[1:])
        return found[0]  # type: ignore[no-any-return]

    x = sharing_matrices(solver, a, columns, "lstsq")
    errors = a @ x - columns
    residuals = (errors * errors.conj() if dtype.kind == "c" else errors * errors).real.sum(-2)
    rank, values = others[0], singular_values(a, "lstsq") if tracks(a) else others[1].detach()
    return LstsqResult(
        rounded(x[..., 0] if b.ndim == 1 else x, dtype),
        rounded(residuals, dtype),
        rank.reshape(a.shape[:-2]),
        rounded(values.reshape((*a.shape[:-2], min(a.shape[-2:]))), dtype),
    )
