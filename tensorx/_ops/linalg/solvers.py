"""The public functions that solve linear systems."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..._core import DTYPES, Tensor, as_tensor, refuse_if
from ..._runtime.names import product_rules
from ..._runtime.op import op
from ..dtypes import astype, promoted_pair
from ..triangles import as_matrices
from .dispatch import FACTORISED, factorising_dtype, rounded
from .parts import adjoint
from .routines import UNIT_DIAGONAL, UPPER
from .systems import solved, solved_by_lu

if TYPE_CHECKING:
    from ..._core import DType, Operand


def as_system(
    name: str, a: Operand, b: Operand, square: bool = True
) -> tuple[Tensor, Tensor, DType]:
    """Return the operands in the dtype to compute in, and the dtype that they promote to."""
    if type(a) is Tensor and type(b) is Tensor:
        dtype = a.dtype
        if dtype is b.dtype and dtype in FACTORISED and a.device is b.device:
            return as_matrices(a, name, square), b, dtype
    a, b, dtype = promoted_pair(a, b, name)
    a, b = (astype(x, factorising_dtype(dtype), copy=False) for x in (a, b))
    return as_matrices(a, name, square), b, dtype


def as_columns(name: str, a: Tensor, b: Tensor) -> Tensor:
    """Return b, or a vector as one column, if it has the rows of a."""
    shape = b.shape
    if not shape or shape[-2:][0] != a.shape[-2]:
        raise ValueError(f"{name}: the numbers of rows differ: {a.shape} and {b.shape}")
    return b[..., None] if len(shape) == 1 else b


def _from_either_side(
    name: str, solver: Callable[[Tensor, Tensor], Tensor], a: Operand, b: Operand, left: bool
) -> Tensor:
    """From the right, x a = b is a^H x^H = b^H, which `solver` must then solve."""
    a, b, dtype = as_system(name, a, b)
    if not left and b.shape[-1:] != a.shape[-1:]:
        raise ValueError(f"{name}: the numbers of columns differ: {a.shape} and {b.shape}")
    columns = as_columns(name, a, b) if left else adjoint(b[None] if b.ndim == 1 else b)
    x = solver(a, columns)
    x = rounded(x if left else adjoint(x), dtype)
    return x if b.ndim > 1 else x[..., 0] if left else x[..., 0, :]


@op(product_rules.solve(0, 1), module="linalg")
def solve(x1: Operand, x2: Operand, /) -> Tensor:
    """Return y with x1 @ y == x2, where x2 is one vector or a stack of matrices.

    The stacks broadcast, and a matrix that several systems share is factorised once.
    """
    a, b, dtype = as_system("solve", x1, x2)
    y = rounded(solved("solve", a, as_columns("solve", a, b)), dtype)
    return y[..., 0] if b.ndim == 1 else y


@op(product_rules.solve(0, 1), module="linalg")
def solve_triangular(
    a: Operand, b: Operand, /, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Return x with a @ x == b, where `a` is triangular.

    Args:
        a: Square matrices. Only one triangle is read.
        b: One vector, or a stack of matrices.
        upper: Whether that is the upper triangle.
        left: If false, solve x @ a == b instead.
        unitriangular: Whether to take the diagonal to be ones, without reading it.

    Example:
        >>> tx.linalg.solve_triangular([[2.0, 0.0], [1.0, 4.0]], [2.0, 9.0], upper=False).tolist()
        [1.0, 2.0]
    """
    name = "solve_triangular"
    options = UPPER * (bool(upper) == bool(left)) | UNIT_DIAGONAL * bool(unitriangular)
    return _from_either_side(
        name, lambda a, b: solved(name, a if left else adjoint(a), b, options), a, b, left
    )


@op(product_rules.solve(1, 0), module="linalg")
def cholesky_solve(b: Operand, factor: Operand, /, upper: bool = False) -> Tensor:
    """Return x with a @ x == b, given the Cholesky factor of a. The order is PyTorch's.

    Args:
        b: One vector, or a stack of matrices.
        factor: What `cholesky` returned.
        upper: As given to `cholesky`.

    Example:
        >>> factor = tx.linalg.cholesky([[4.0, 2.0], [2.0, 5.0]])
        >>> tx.linalg.cholesky_solve([8.0, 12.0], factor).tolist()
        [1.0, 2.0]
    """
    name = "cholesky_solve"

    def solver(factor: Tensor, b: Tensor) -> Tensor:
        first, second = (adjoint(factor), factor) if upper else (factor, adjoint(factor))
        return solved(name, second, solved(name, first, b, 0), UPPER)

    return _from_either_side(name, solver, factor, b, True)


@op(product_rules.solve(0, 2), module="linalg")
def lu_solve(
    lu: Operand, pivots: Operand, b: Operand, /, *, left: bool = True, adjoint: bool = False
) -> Tensor:
    """Return x with a @ x == b, given the results of `lu_factor(a)`.

    Args:
        lu: The factors of square matrices.
        pivots: Their row swaps, counted from 1.
        b: One vector, or a stack of matrices.
        left: If false, solve x @ a == b instead.
        adjoint: Whether to use the conjugate transpose of a.

    Example:
        >>> factors = tx.linalg.lu_factor([[1.0, 2.0], [4.0, 0.0]])
        >>> tx.linalg.lu_solve(*factors, [5.0, 4.0]).tolist()
        [1.0, 2.0]
    """
    name = "lu_solve"

    def solver(lu: Tensor, b: Tensor) -> Tensor:
        swaps, size = as_tensor(pivots, name, lu.device), lu.shape[-1]
        if swaps.dtype.kind not in "iu":
            raise TypeError(f"{name}: the pivots must be integers, not {swaps.dtype}")
        if swaps.shape != lu.shape[:-1]:
            raise ValueError(f"{name}: expected {lu.shape[:-1]} pivots, not {swaps.shape}")
        refuse_if((swaps < 1) | (swaps > size), f"{name}: the pivots must lie from 1 to {size}")
        swaps = astype(swaps, DTYPES["int32"], copy=False)
        return solved_by_lu(name, lu, swaps, b, bool(adjoint) == bool(left))

    return _from_either_side(name, solver, lu, b, left)
