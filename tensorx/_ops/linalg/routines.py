"""What each routine gives and how it fails, on any device."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

import numpy as np

from ..._core import DTYPES, DType, new_tensor
from ..dtypes import complex_dtype, real_dtype
from ..triangles import tril

if TYPE_CHECKING:
    from ..._core import Tensor

Shape = tuple[int, ...]

# The bits of `options`, as in _backends/scalar/fused/matrix_params.h.
UPPER, UNIT_DIAGONAL, ADJOINT, COMPLETE = 1, 2, 4, 8

ITERATIVE = ("eigh", "eigvalsh", "svd", "svdvals", "eig", "eigvals")
FAILURES = {
    "cholesky": "is not positive definite",
    **dict.fromkeys(("inv", "solve", "solve_triangular", "lu_solve"), "is singular"),
    **dict.fromkeys(ITERATIVE, "made the iteration fail to converge"),
}


class LinAlgError(np.linalg.LinAlgError):
    """A matrix is singular, is not positive definite, or cannot be factorised.

    The message says which matrix of a stack. It is a `numpy.linalg.LinAlgError` and a `ValueError`.

    Example:
        >>> try:
        ...     tx.linalg.inv([[[2.0]], [[0.0]]])
        ... except tx.linalg.LinAlgError as error:
        ...     print(error)
        inv: matrix 1 of the stack (2,) is singular
    """

    __module__ = "tensorx.linalg"


def results_of(
    routine: str, rows: int, columns: int, sides: int, dtype: DType, options: int
) -> list[tuple[Shape, DType]]:
    """Return the shape and the dtype of each result for one matrix."""
    rank, real = min(rows, columns), real_dtype(dtype)
    left, right = (rows, columns) if options & COMPLETE else (rank, rank)
    match routine:
        case "det":
            return [((), dtype)]
        case "slogdet":
            return [((), dtype), ((), real)]
        case "lu":
            return [((rows, columns), dtype), ((rank,), DTYPES["int32"])]
        case "qr":
            return [((rows, left), dtype), ((left, columns), dtype)]
        case "qr_r":
            return [((rank, columns), dtype)]
        case "eigh":
            return [((rank,), real), ((rows, columns), dtype)]
        case "svd":
            return [((rows, left), dtype), ((rank,), real), ((right, columns), dtype)]
        case "eigvalsh" | "svdvals":
            return [((rank,), real)]
        case "eig":
            return [((rank,), complex_dtype(dtype)), ((rows, columns), complex_dtype(dtype))]
        case "eigvals":
            return [((rank,), complex_dtype(dtype))]
        case "inv" | "cholesky":
            return [((rows, columns), dtype)]
    return [((rows, sides), dtype)]


def of_nothing(operation: str, routine: str, a: Tensor, options: int) -> list[Tensor]:
    """Return the results for a stack without elements: bases are identities, and products 1."""
    *stack, rows, columns = a.shape
    results = []
    for shape, dtype in results_of(routine, rows, columns, 0, a.dtype, options):
        results.append(new_tensor((*stack, *shape), dtype, a.device, True, operation))
        if len(shape) == 2:
            results[-1].diagonal().fill_(1)
    if routine in ("det", "slogdet"):
        results[0].fill_(1)
    return results


def check_finite(operation: str, routine: str, a: Tensor) -> None:
    """Refuse a matrix that has NaN or an infinity where the routine reads."""
    wrong = ~(tril(a) if routine in ("eigh", "eigvalsh") else a).isfinite().all((-2, -1))
    if wrong.any():
        refuse_first(operation, "holds NaN or an infinity", wrong)


def refuse_first(operation: str, problem: str, failed: Tensor) -> NoReturn:
    refuse_at(operation, problem, int(failed.argmax()), failed.shape)


def refuse_at(operation: str, problem: str, position: int, stack: Shape) -> NoReturn:
    which = "the matrix"
    if stack:
        index = tuple(map(int, np.unravel_index(position, stack)))
        which = f"matrix {index[0] if len(index) == 1 else index} of the stack {stack}"
    raise LinAlgError(f"{operation}: {which} {problem}")


def refuse_failed(
    operation: str, routine: str, stack: Shape, failed: Tensor, a: Tensor | None = None
) -> None:
    """`failed` has a flag for each matrix, after any axes of vmap."""
    if a is not None:
        check_finite(operation, routine, a)
    refuse_first(operation, FAILURES[routine], failed.reshape(failed.shape[:-1] + stack))
