"""Factorisations of stacks of matrices.

Integers and bools give the default float. The 16-bit floats are factorised as float32.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from ..._core import primitive, refuse_if, tracks
from ..._runtime.names import axis_rules, product_rules
from ..._runtime.op import op
from ..batching_rules import batch_as_leading_axis
from ..dtypes import astype, complex_dtype
from ..moments import floating_result
from ..triangles import as_matrices
from .dispatch import FACTORISED, rounded, run_routine, widened
from .gradients import FACTORISATION_VJPS, factorisation_jvp
from .routines import COMPLETE, refuse_first

if TYPE_CHECKING:
    from ..._core import Operand, Tensor

# The gradients of the values need the vectors: the routine that has both, and the values' place.
_WITH_VECTORS = {"eigvals": ("eig", 0), "eigvalsh": ("eigh", 0), "svdvals": ("svd", 1)}
_WITH_VECTORS["qr_r"] = ("qr", 1)


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class LUResult(NamedTuple):
    LU: Tensor
    pivots: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def factorise(operation: str, routine: str, x: Tensor, options: int = 0) -> list[Tensor]:
    """Return the results of a routine, not yet rounded to the dtype of x."""
    x = widened(x)
    if routine in _WITH_VECTORS and tracks(x):
        routine, place = _WITH_VECTORS[routine]
        return [_factors(x, operation, routine, options)[place]]
    return _factors(x, operation, routine, options)


@primitive(
    vjp=[lambda g, x, routine, out: FACTORISATION_VJPS[routine](factorise, g, x, out)],
    jvp=[lambda t, x, routine, out: factorisation_jvp(factorise, routine, t, x, out)],
    batch=batch_as_leading_axis,
)
def _factors(x: Tensor, name: str, routine: str, options: int) -> list[Tensor]:
    return run_routine(name, routine, x, None, None, options)


def _factorise_rounded(
    name: str, x: Operand, square: bool = True, options: int = 0
) -> list[Tensor]:
    x = as_matrices(x, name, square)
    results = factorise(name, name, x, options)
    return results if x.dtype in FACTORISED else [rounded(y, x.dtype) for y in results]


@op(axis_rules.like(0), module="linalg")
def cholesky(x: Operand, /, *, upper: bool = False) -> Tensor:
    """Return the lower-triangular L with L @ conj(L).mT == x, or with `upper` its adjoint.

    Only that triangle of x is read.
    """
    if upper:
        return _factorise_rounded("cholesky", as_matrices(x, "cholesky", True).mT)[0].mT
    return _factorise_rounded("cholesky", x)[0]


@op(product_rules.per_matrix(""), module="linalg")
def det(x: Operand, /) -> Tensor:
    """Return the determinants."""
    return _factorise_rounded("det", x)[0]


@op(product_rules.per_matrix(""), module="linalg")
def slogdet(x: Operand, /) -> SlogdetResult:
    """Return the signs of the determinants and the logarithms of their magnitudes."""
    return SlogdetResult(*_factorise_rounded("slogdet", x))


@op(axis_rules.matrices_swapped, module="linalg")
def inv(x: Operand, /) -> Tensor:
    """Return the inverses. A singular matrix is an error."""
    return _factorise_rounded("inv", x)[0]


@op(product_rules.per_matrix("rc", "-"), module="linalg")
def lu_factor(x: Operand, /) -> LUResult:
    """Return `(LU, pivots)`, the factorisation with partial pivoting that `lu_solve` takes.

    LU holds U, and below the diagonal L, whose own diagonal is ones. Step i swapped the rows i and
    `pivots[i] - 1`, as in LAPACK and PyTorch. A singular matrix is an error.

    Args:
        x: Matrices of any shape.

    Example:
        >>> lu, pivots = tx.linalg.lu_factor([[1.0, 2.0], [4.0, 0.0]])
        >>> lu.tolist(), pivots.tolist()
        ([[4.0, 0.0], [0.25, 2.0]], [2, 2])
    """
    x = as_matrices(x, "lu_factor")
    lu, pivots = factorise("lu_factor", "lu", x)
    singular = (lu.detach().diagonal() == 0).any(-1)
    refuse_if(singular, _refuse_singular, singular)
    return LUResult(rounded(lu, x.dtype), pivots)


def _refuse_singular(singular: Tensor) -> None:
    refuse_first("lu_factor", "is singular", singular)


@op(product_rules.per_matrix("r-", "-c"), module="linalg")
def qr(x: Operand, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Return Q with orthonormal columns, square if `mode` is "complete", and upper-triangular R."""
    if not isinstance(mode, str) or mode not in ("reduced", "complete"):
        raise ValueError(f"qr: mode must be 'reduced' or 'complete', not {mode!r}")
    return QRResult(*_factorise_rounded("qr", x, False, COMPLETE * (mode == "complete")))


@op(product_rules.per_matrix("r-", "-", "-c"), module="linalg")
def svd(x: Operand, /, *, full_matrices: bool = True) -> SVDResult:
    """Return U, the singular values S in descending order, and Vh, with (U * S) @ Vh == x."""
    return SVDResult(*_factorise_rounded("svd", x, False, COMPLETE * bool(full_matrices)))


def singular_values(x: Tensor, operation: str) -> Tensor:
    return factorise(operation, "svdvals", x)[0]


@op(product_rules.per_matrix("-"), module="linalg")
def svdvals(x: Operand, /) -> Tensor:
    """Return the singular values, in descending order."""
    x = as_matrices(x, "svdvals")
    return rounded(singular_values(x, "svdvals"), x.dtype)


@op(product_rules.per_matrix("-", "r-"), module="linalg")
def eigh(x: Operand, /) -> EigResult:
    """Return the ascending eigenvalues and the eigenvectors, as columns, of Hermitian matrices.

    Only the lower triangle is read.
    """
    return EigResult(*_factorise_rounded("eigh", x))


@op(product_rules.per_matrix("-"), module="linalg")
def eigvalsh(x: Operand, /) -> Tensor:
    """Return the eigenvalues of `eigh`."""
    return _factorise_rounded("eigvalsh", x)[0]


def _always_complex(name: str, x: Operand) -> list[Tensor]:
    x = as_matrices(x, name, True)
    dtype = complex_dtype(floating_result(x.dtype))
    return [astype(result, dtype, copy=False) for result in factorise(name, name, x)]


@op(product_rules.per_matrix("-", "r-"), module="linalg")
def eig(x: Operand, /) -> EigResult:
    """Return the eigenvalues, in no order, and the eigenvectors, as columns. Both are complex."""
    return EigResult(*_always_complex("eig", x))


@op(product_rules.per_matrix("-"), module="linalg")
def eigvals(x: Operand, /) -> Tensor:
    """Return the eigenvalues of `eig`."""
    return _always_complex("eigvals", x)[0]
