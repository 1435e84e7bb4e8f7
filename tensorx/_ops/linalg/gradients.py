"""The VJPs of the factorisations, as functions of the results and their gradients."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._core import across_batch, differentiate, is_recording, tracks, watched
from ..comparison import where
from ..concat import concat
from ..creation import zeros_like
from ..dtypes import finfo
from ..ranges import arange
from .cofactors import cofactors
from .parts import adjoint, on_diagonal
from .pivots import permuted
from .repeated_values import divide_by_gaps, divide_by_sums, is_tied, without_second_derivative
from .routines import UNIT_DIAGONAL, UPPER
from .simple_eigenpairs import simple_eigenpairs_vjp
from .systems import solved

if TYPE_CHECKING:
    from ..._core import Tensor

    Gradients = list[Tensor | None]
    Factorise = Callable[..., list[Tensor]]


def _onto_lower(g: Tensor) -> Tensor:
    """The gradient of a Hermitian matrix of which only the lower triangle was read."""
    return on_diagonal(g.diagonal().real, (g + adjoint(g)).tril(-1))


def _or_zeros(gradients: Gradients, results: list[Tensor]) -> list[Tensor]:
    return [zeros_like(y) if g is None else g for g, y in zip(gradients, results, strict=True)]


def _check_phase(name: str, *terms: Tensor) -> None:
    """A complex vector is fixed only up to its phase, so a loss must not depend on that."""
    if terms[0].dtype.kind == "c" and terms[0].size:
        phase_grad = sum(
            (term.detach().diagonal().imag for term in terms), terms[0].new_zeros(()).real
        )
        scale = max(float(across_batch(term).detach().abs().max()) for term in terms)
        if float(across_batch(phase_grad).abs().max()) > finfo(phase_grad).eps ** 0.5 * scale:
            raise RuntimeError(f"{name}: the loss depends on the vectors' arbitrary phases")


def _without_completion(name: str, g: Tensor | None, rank: int) -> Tensor | None:
    if g is None or g.shape[-1] == rank:
        return g
    if across_batch(g)[..., rank:].any():
        raise RuntimeError(f"{name}: the columns that complete a basis have no gradient")
    return g[..., :rank]


def _inv_vjp(_: Factorise, gradients: Gradients, _x: Tensor, results: list[Tensor]) -> Tensor:
    inverse = adjoint(results[0])
    return -(inverse @ _or_zeros(gradients, results)[0] @ inverse)


def _det_vjp(
    factorise: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]
) -> Tensor:
    g, found = _or_zeros(gradients, results)[0], cofactors(factorise, x, results[0])
    return g[..., None, None] * (found.conj() if x.dtype.kind == "c" else found)


def _slogdet_vjp(
    factorise: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]
) -> Tensor:
    grad_sign, g = _or_zeros(gradients, results)
    if x.dtype.kind == "c":
        g = g + 1j * (results[0].conj() * grad_sign).imag
    return g[..., None, None] * adjoint(factorise("slogdet", "inv", x)[0])


def _lu_vjp(_: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]) -> Tensor:
    """The square part is differentiated first; the rest of a factor is solved from that."""
    (lu, pivots), g, rank = results, _or_zeros(gradients, results)[0], min(x.shape[-2:])
    if not x.size:
        return g
    own, below, right = (..., slice(rank), slice(rank)), g[..., rank:, :rank], g[..., :rank, rank:]
    square = adjoint(lu[own])
    of_lower = on_diagonal(lu.new_ones(rank), square.triu()) @ g[own].tril(-1)
    of_lower = of_lower - right @ adjoint(lu[..., :rank, rank:])
    of_upper = g[own].triu() @ square.tril() - adjoint(lu[..., rank:, :rank]) @ below
    inner = concat([of_lower.tril(-1) + of_upper.triu(), below], -2)
    inner = adjoint(solved("lu_factor", lu[own], adjoint(inner), UPPER))
    top = solved("lu_factor", square, concat([inner[own], right], -1), UPPER | UNIT_DIAGONAL)
    whole = concat([top, inner[..., rank:, :]], -2) if below.size else top
    return permuted(whole, pivots, back=True)


def _cholesky_vjp(_: Factorise, gradients: Gradients, _x: Tensor, results: list[Tensor]) -> Tensor:
    upper = adjoint(results[0])
    inner = (upper @ _or_zeros(gradients, results)[0]).tril()
    inner = on_diagonal(inner.diagonal() / 2, inner)
    for _side in range(2):
        inner = adjoint(solved("cholesky", upper, inner, UPPER))
    return _onto_lower(inner)


def _ties_are_unused(tied: Tensor, used: Tensor) -> bool:
    return bool(across_batch(tied).any() and not across_batch(tied & used).any())


def _used_untied_vectors(tied: Tensor, grad_vectors: Tensor) -> Tensor | None:
    """Return which vectors the loss uses, if some values are tied and it uses none of theirs."""
    used = grad_vectors.any(-2)
    return used if _ties_are_unused(tied, used) else None


def _eigh_vjp(_: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]) -> Tensor:
    (values, vectors), grad_vectors = results, gradients[1]
    inner: Tensor | float = 0
    apart = None
    if grad_vectors is not None:
        projected = adjoint(vectors) @ grad_vectors
        _check_phase("eigh", projected)
        if (
            is_recording()
            and (used := _used_untied_vectors(is_tied(values), grad_vectors)) is not None
        ):
            whole = on_diagonal(x.diagonal().real, x.tril(-1) + adjoint(x.tril(-1)))
            given = [zeros_like(values), grad_vectors]
            apart = simple_eigenpairs_vjp(given, whole, results, used)
            projected = where(used[..., None, :], 0, projected)
        skew = (projected - adjoint(projected)) / 2
        inner = divide_by_gaps(skew, values, gradients[0], projected, [grad_vectors])
    found = vectors @ on_diagonal(_or_zeros(gradients, results)[0], inner) @ adjoint(vectors)
    return _onto_lower(found if apart is None else found + apart)


def _eig_vjp(_: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]) -> Tensor:
    (values, vectors), given = results, _or_zeros(gradients, results)
    vectors_h = adjoint(vectors)
    overlaps, projected = (
        vectors_h @ vectors,
        None if gradients[1] is None else vectors_h @ given[1],
    )
    if projected is not None:
        _check_phase("eig", projected)
    # A repeated value may have fewer vectors than repeats, and then the library repeats one.
    defective = (overlaps.detach().abs() > 1 - finfo(values).eps ** 0.5).sum(-1) > 1
    constant = is_recording() and projected is None and not tracks(given[0])
    if constant and across_batch(given[0] == given[0][..., :1]).all():
        return on_diagonal(given[0])  # the trace, where the vectors cancel
    if is_recording() or across_batch(defective).any():
        tied, used = defective | is_tied(values), (given[0] != 0) | given[1].any(-2)
        if _ties_are_unused(tied, used):
            chosen = ~tied if is_recording() else used  # a gradient of 0 may have a derivative
            return simple_eigenpairs_vjp(given, x, results, chosen)
    inner: Tensor | float = 0
    if projected is not None:
        projected = projected - overlaps * projected.diagonal().real[..., None, :]
        inner = divide_by_gaps(
            projected, values.conj(), gradients[0], projected, given[1:], orthogonal=False
        )
    inner = without_second_derivative(on_diagonal(given[0], inner), values, given[0])
    return solved("eig", vectors_h, inner @ vectors_h)


def _simple_triples_vjp(
    grad_vectors: Tensor, x: Tensor, pairs: list[Tensor], chosen: Tensor
) -> Tensor:
    """A left vector above a right one is an eigenvector of [[0, x], [x^H, 0]]."""
    *stack, rows, columns = x.shape
    upper = concat([x.new_zeros((*stack, rows, rows)), x], -1)
    whole = concat([upper, concat([adjoint(x), x.new_zeros((*stack, columns, columns))], -1)], -2)
    found = simple_eigenpairs_vjp([zeros_like(pairs[0]), grad_vectors], whole, pairs, chosen)
    return found[..., :rows, rows:] + adjoint(found[..., rows:, :rows])


def _svd_vjp(_: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]) -> Tensor:
    values, rank = results[1], results[1].shape[-1]
    u, v = results[0][..., :rank], adjoint(results[2])[..., :rank]
    grad_u = _without_completion("svd", gradients[0], rank)
    grad_v = _without_completion(
        "svd", None if gradients[2] is None else adjoint(gradients[2]), rank
    )
    grad_values = _or_zeros(gradients, results)[1]
    if not values.size or (grad_u is None and grad_v is None):
        return (u * grad_values[..., None, :]) @ adjoint(v)
    grad_u, grad_v = _or_zeros([grad_u, grad_v], [u, v])
    left, right = adjoint(u) @ grad_u, adjoint(v) @ grad_v
    _check_phase("svd", left, right)
    result: Tensor | float = 0
    if is_recording():
        grad_uv, tied = (
            concat([grad_u, grad_v], -2),
            is_tied(concat([values, -values], -1))[..., :rank],
        )
        if (used := _used_untied_vectors(tied, grad_uv)) is not None:
            result = _simple_triples_vjp(grad_uv, x, [values, concat([u, v], -2)], used)
            grad_u, grad_v, left, right = (
                where(used[..., None, :], 0, each) for each in (grad_u, grad_v, left, right)
            )
    together, apart, both = left + right, left - right, [grad_u, grad_v]
    opposed = divide_by_sums((apart - adjoint(apart)) / 2, values, grad_values, both, True)
    skew = (together - adjoint(together)) / 2
    inner = divide_by_gaps(skew, values, gradients[1], together, both, opposed)
    result = u @ (on_diagonal(grad_values, inner) + opposed) @ adjoint(v) + result
    if u.shape[-2] > rank:
        result = result + divide_by_sums(
            grad_u - u @ left, values, grad_values, both, False
        ) @ adjoint(v)
    if v.shape[-2] > rank:
        result = result + u @ adjoint(
            divide_by_sums(grad_v - v @ right, values, grad_values, both, False)
        )
    return result


def _qr_vjp(_: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]) -> Tensor:
    rank = min(x.shape[-2:])
    q, r = results[0][..., :rank], results[1][..., :rank, :]
    grad_r = _or_zeros(gradients, results)[1][..., :rank, :]
    (grad_q,) = _or_zeros([_without_completion("qr", gradients[0], rank)], [q])
    grad_q = grad_q + x[..., rank:] @ adjoint(grad_r[..., rank:])
    inner = (grad_r[..., :rank] @ adjoint(r[..., :rank]) - adjoint(q) @ grad_q).triu()
    inner = on_diagonal(inner.diagonal().real, inner + adjoint(inner))
    square = adjoint(solved("qr", r[..., :rank], adjoint(grad_q + q @ inner), UPPER))
    return concat([square, q @ grad_r[..., rank:]], -1)


FACTORISATION_VJPS: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky_vjp,
    "det": _det_vjp,
    "eig": _eig_vjp,
    "eigh": _eigh_vjp,
    "inv": _inv_vjp,
    "lu": _lu_vjp,
    "qr": _qr_vjp,
    "slogdet": _slogdet_vjp,
    "svd": _svd_vjp,
}


def _undefined_vectors(routine: str, x: Tensor, results: list[Tensor]) -> Tensor | None:
    """Return which columns of the vectors are not fixed by x, and so have no derivative."""
    if routine == "qr":
        return arange(results[0].shape[-1], device=x.device) >= min(x.shape[-2:])
    if routine not in ("eig", "eigh", "svd"):
        return None
    values = results[routine == "svd"].detach()
    if routine != "svd":
        return is_tied(values)
    is_free = x.shape[-2] != x.shape[-1] or x.dtype.kind == "c"  # at a singular value of 0
    tied = is_tied(concat([values, zeros_like(values[..., : int(is_free)])], -1))
    beyond = tied.new_ones((*values.shape[:-1], max(x.shape[-2:]) - values.shape[-1]))
    return concat([tied[..., : values.shape[-1]], beyond], -1)


def factorisation_jvp(
    factorise: Factorise, routine: str, t: Tensor, x: Tensor, results: list[Tensor]
) -> Gradients:
    """The JVP, as the transpose of the VJP. Vectors that have no derivative get NaN."""
    points = [watched(zeros_like(y), False, "jvp") for y in results if y.dtype.kind in "fc"]
    absent = [None] * (len(results) - len(points))  # for pivots
    given = [each[...] for each in points] + absent
    gradient = FACTORISATION_VJPS[routine](factorise, given, x, results)
    gradient = gradient if x.dtype.kind == "c" else gradient.real
    found, _ = differentiate([gradient], [t], points, False)
    if (undefined := _undefined_vectors(routine, x, results)) is not None:
        for i in {"qr": [0], "svd": [0, 2]}.get(routine, [1]):
            tangent = _or_zeros(found, results)[i]
            columns = tangent.mT if i == 2 else tangent
            columns = where(undefined[..., None, : columns.shape[-1]], math.nan, columns)
            found[i] = columns.mT if i == 2 else columns
    return found + absent
