"""Factorisations of stacks of matrices, and what LAPACK and cuSOLVER solve with them.

Integers and bools give the default float. The 16-bit floats are factorised as float32.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from numpy.linalg import LinAlgError

from .._core import (
    DType,
    Level,
    Primitive,
    broadcast_view,
    common_shape,
    copied,
    current_trace,
    primitive,
    tracks,
    unbatched,
)
from .._runtime.names import axis_rules, product_rules
from .._runtime.op import op
from .batching_rules import batch_as_leading_axis, fold_batch, is_batched_at, unfold_batch
from .comparison import isfinite
from .dtypes import astype, complex_dtype, computing_dtype, promoted_pair, real_dtype
from .factorisation_gradients import FACTORISATION_VJPS, factorisation_jvp
from .library import at_replay, call_library
from .matrix_parts import adjoint
from .moments import FLOAT64, floating_result
from .triangles import as_matrices, tril

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_SINGULAR = "a matrix is singular"
_FAILURES = {"cholesky": "a matrix is not positive definite", "inv": _SINGULAR, "solve": _SINGULAR}


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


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


def factorising_dtype(dtype: DType) -> DType:
    return computing_dtype(dtype) if dtype.kind in "fc" else FLOAT64


def factorise(operation: str, function: str, *operands: Tensor, **options: Any) -> list[Tensor]:
    """Return the results of the library's function, not yet rounded to the operands' dtype."""
    widened = [astype(x, factorising_dtype(x.dtype), copy=False) for x in operands]
    if len(widened) == 2:
        return _solved(widened[0], widened[1], operation)
    # The gradients of the values need the vectors.
    if tracks(widened[0]) and function in ("eigvals", "eigvalsh"):
        return _factors(widened[0], operation, function.replace("vals", ""), {})[:1]
    if tracks(widened[0]) and options.get("compute_uv") is False:
        return _factors(widened[0], operation, function, {"full_matrices": False})[1:2]
    return _factors(widened[0], operation, function, options)


def _solve_vjp(
    g: list[Tensor], a: Tensor, name: str, out: list[Tensor], needs: list[bool], summed: Any
) -> tuple[Tensor | None, Tensor]:
    (grad_b,), grad_a = _solved(adjoint(a), g[0], name), None
    if needs[0]:
        grad_a = -(fold_batch(grad_b, summed[0], -1) @ adjoint(fold_batch(out[0], summed[0], -1)))
    for level in summed[1]:
        grad_b = unbatched(grad_b, level).sum(0)
    return grad_a, grad_b


def _solve_jvp(tangents: list[Any], a: Tensor, name: str, out: list[Tensor]) -> list[Tensor]:
    tangent_a, tangent_b = tangents[:2]
    if tangent_a is not None:
        tangent_b = -(tangent_a @ out[0]) if tangent_b is None else tangent_b - tangent_a @ out[0]
    return _solved(a, tangent_b, name)


def _solve_batch(solve: Primitive, level: Level, a: Tensor, b: Tensor, name: str) -> Any:
    if is_batched_at(a, level) or not level.size:
        return batch_as_leading_axis(solve, level, a, b, name)
    (found,) = solve.unrecorded(a, fold_batch(b, [level], -1), name)  # one factorisation for all
    return [unfold_batch(found, level, -1, b.shape[-1])]


@primitive(vjp=_solve_vjp, jvp=_solve_jvp, batch=_solve_batch)
def _solved(a: Tensor, b: Tensor, name: str) -> list[Tensor]:
    return _by_library(name, "solve", [a, b], {})


@primitive(
    vjp=[lambda g, x, function, out: FACTORISATION_VJPS[function](factorise, g, x, out)],
    jvp=[lambda t, x, function, out: factorisation_jvp(factorise, function, t, x, out)],
    batch=batch_as_leading_axis,
)
def _factors(x: Tensor, name: str, function: str, options: dict[str, Any]) -> list[Tensor]:
    return _by_library(name, function, [x], options)


def _by_library(
    operation: str, function: str, widened: list[Tensor], options: dict[str, Any]
) -> list[Tensor]:
    stack = widened[0].shape[:-2]
    if len(widened) == 1 and widened[0].size == 0 and math.prod(stack) > 1:  # all are alike
        results = factorise(operation, function, widened[0][(0,) * len(stack)], **options)
        return [
            copied(broadcast_view(y, stack + y.shape, operation), y.dtype, False, operation)
            for y in results
        ]
    if current_trace() is not None:

        def replayed(*given: Tensor) -> list[Tensor]:
            found = _by_library(operation, function, list(given), options)
            if function not in ("eig", "eigvals"):  # whose dtype NumPy takes from the values
                return found
            return [astype(y, complex_dtype(y.dtype), copy=False) for y in found]

        return at_replay(replayed, widened)
    # LAPACK's iterations may never end on these, and the libraries disagree on what they give.
    if function.startswith(("svd", "eig")) and not isfinite(widened[0]).all():
        reads_half = function in ("eigh", "eigvalsh")
        if not reads_half or not isfinite(tril(widened[0])).all():
            raise LinAlgError(f"{operation}: a matrix holds NaN or an infinity")
    try:
        return call_library(operation, f"linalg.{function}", *widened, **options)
    except LinAlgError:
        problem = _FAILURES.get(function, "the iteration did not converge")
        raise LinAlgError(f"{operation}: {problem}, in the shape {widened[0].shape}") from None


def rounded(result: Tensor, source: DType) -> Tensor:
    """Return a result in the precision that operands of the dtype `source` give."""
    dtype = floating_result(source)
    dtype = complex_dtype(dtype) if result.dtype.kind == "c" else real_dtype(dtype)
    return astype(result, dtype, copy=False)


def _factorise_rounded(name: str, x: Operand, square: bool = True, **options: Any) -> list[Tensor]:
    x = as_matrices(x, name, square)
    return [rounded(result, x.dtype) for result in factorise(name, name, x, **options)]


@op(axis_rules.like(0), module="linalg")
def cholesky(x: Operand, /, *, upper: bool = False) -> Tensor:
    """Return the lower-triangular L with L @ conj(L).mT == x, or with `upper` its adjoint.

    Only that triangle of x is read.
    """
    x = as_matrices(x, "cholesky", True)
    return (
        _factorise_rounded("cholesky", x.mT)[0].mT
        if upper
        else _factorise_rounded("cholesky", x)[0]
    )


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


@op(product_rules.solve, module="linalg")
def solve(x1: Operand, x2: Operand, /) -> Tensor:
    """Return y with x1 @ y == x2, where x2 is one vector or a stack of matrices."""
    x1, x2, dtype = promoted_pair(x1, x2, "solve")
    a, b = as_matrices(x1, "solve", True), x2[:, None] if x2.ndim == 1 else x2
    if b.ndim == 0 or b.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: the numbers of rows differ: {x1.shape} and {x2.shape}")
    stack = common_shape([a.shape[:-2], b.shape[:-2]], "solve")
    a, b = (  # CuPy neither broadcasts nor promotes as we do
        broadcast_view(
            astype(x, factorising_dtype(dtype), copy=False), stack + x.shape[-2:], "solve"
        )
        for x in (a, b)
    )
    solution = rounded(factorise("solve", "solve", a, b)[0] if b.size else b.copy(), dtype)
    return solution[..., 0] if x2.ndim == 1 else solution


@op(product_rules.per_matrix("r-", "-c"), module="linalg")
def qr(x: Operand, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Return Q with orthonormal columns, square if `mode` is "complete", and upper-triangular R."""
    if not isinstance(mode, str) or mode not in ("reduced", "complete"):
        raise ValueError(f"qr: mode must be 'reduced' or 'complete', not {mode!r}")
    return QRResult(*_factorise_rounded("qr", x, False, mode=mode))


@op(product_rules.per_matrix("r-", "-", "-c"), module="linalg")
def svd(x: Operand, /, *, full_matrices: bool = True) -> SVDResult:
    """Return U, the singular values S in descending order, and Vh, with (U * S) @ Vh == x."""
    return SVDResult(*_factorise_rounded("svd", x, False, full_matrices=bool(full_matrices)))


def singular_values(x: Tensor, operation: str) -> Tensor:
    return factorise(operation, "svd", x, compute_uv=False)[0]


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
