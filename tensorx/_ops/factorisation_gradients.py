"""The gradients of the factorisations, as functions of the results and their gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .axis_gradients import product_of_others
from .comparison import where
from .creation import eye, zeros_like
from .dtypes import finfo
from .joining import concat

if TYPE_CHECKING:
    from .._tensor import Tensor

    Gradients = list[Tensor | None]
    Factorise = Callable[..., list[Tensor]]


def adjoint(x: Tensor) -> Tensor:
    return (x.conj() if x.dtype.kind == "c" else x).mT


def _on_diagonal(values: Tensor, elsewhere: Tensor | float = 0) -> Tensor:
    size = values.shape[-1]
    return where(eye(size, dtype="bool", device=values.device), values[..., None], elsewhere)


def _gaps(values: Tensor) -> Tensor:
    """values[j] - values[i], and 1 on the diagonal."""
    return _on_diagonal(values.new_ones(values.shape), values[..., None, :] - values[..., None])


def _onto_lower(g: Tensor) -> Tensor:
    """The gradient of a Hermitian matrix of which only the lower triangle was read."""
    return _on_diagonal(g.diagonal().real, (g + adjoint(g)).tril(-1))


def _or_zeros(gradients: Gradients, results: list[Tensor]) -> list[Tensor]:
    return [zeros_like(y) if g is None else g for g, y in zip(gradients, results, strict=True)]


def _check_phase(name: str, *terms: Tensor) -> None:
    """A complex vector is fixed only up to its phase, so a loss must not depend on that."""
    if terms[0].dtype.kind == "c" and terms[0].size:
        turn = sum((term.detach().diagonal().imag for term in terms), terms[0].new_zeros(()).real)
        scale = max(float(term.detach().abs().max()) for term in terms)
        if float(turn.abs().max()) > finfo(turn).eps ** 0.5 * scale:
            raise RuntimeError(f"{name}: the loss depends on the vectors' arbitrary phases")


def _without_completion(name: str, g: Tensor | None, rank: int) -> Tensor | None:
    if g is not None and g[..., rank:].any():
        raise RuntimeError(f"{name}: the columns that complete a basis have no gradient")
    return None if g is None else g[..., :rank]


def _inv(_: Factorise, gradients: Gradients, _x: Tensor, results: list[Tensor]) -> Tensor:
    inverse = adjoint(results[0])
    return -(inverse @ _or_zeros(gradients, results)[0] @ inverse)


def _det(factorise: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]) -> Tensor:
    g, det = _or_zeros(gradients, results)[0], results[0]
    if (det != 0).all():
        return (g * det.conj())[..., None, None] * adjoint(factorise("det", "inv", x)[0])
    u, values, vh = factorise("det", "svd", x)  # which gives the cofactors of a singular matrix
    scale = g * (factorise("det", "det", u)[0] * factorise("det", "det", vh)[0]).conj()
    others = product_of_others(values, [values.ndim - 1])
    return (u * (scale[..., None] * others)[..., None, :]) @ vh


def _slogdet(
    factorise: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]
) -> Tensor:
    of_sign, g = _or_zeros(gradients, results)
    if x.dtype.kind == "c":
        g = g + 1j * (results[0].conj() * of_sign).imag
    return g[..., None, None] * adjoint(factorise("slogdet", "inv", x)[0])


def _cholesky(
    factorise: Factorise, gradients: Gradients, _x: Tensor, results: list[Tensor]
) -> Tensor:
    upper = adjoint(results[0])
    inner = (upper @ _or_zeros(gradients, results)[0]).tril()
    inner = _on_diagonal(inner.diagonal() / 2, inner)
    for _side in range(2):
        inner = adjoint(factorise("cholesky", "solve", upper, inner)[0])
    return _onto_lower(inner)


def _eigh(_: Factorise, gradients: Gradients, _x: Tensor, results: list[Tensor]) -> Tensor:
    values, vectors = results
    inner: Tensor | float = 0
    if gradients[1] is not None:
        turned = adjoint(vectors) @ gradients[1]
        _check_phase("eigh", turned)
        inner = (turned - adjoint(turned)) / (2 * _gaps(values))
    inner = _on_diagonal(_or_zeros(gradients, results)[0], inner)
    return _onto_lower(vectors @ inner @ adjoint(vectors))


def _eig(factorise: Factorise, gradients: Gradients, _x: Tensor, results: list[Tensor]) -> Tensor:
    values, vectors = results
    back = adjoint(vectors)
    inner: Tensor | float = 0
    if gradients[1] is not None:
        turned = back @ gradients[1]
        _check_phase("eig", turned)
        inner = (turned - back @ vectors * turned.diagonal().real[..., None, :]) / _gaps(
            values.conj()
        )
    inner = _on_diagonal(_or_zeros(gradients, results)[0], inner)
    return factorise("eig", "solve", back, inner @ back)[0]


def _svd(_: Factorise, gradients: Gradients, _x: Tensor, results: list[Tensor]) -> Tensor:
    values, rank = results[1], results[1].shape[-1]
    u, v = results[0][..., :rank], adjoint(results[2])[..., :rank]
    of_u = _without_completion("svd", gradients[0], rank)
    of_v = _without_completion("svd", None if gradients[2] is None else adjoint(gradients[2]), rank)
    of_values = _or_zeros(gradients, results)[1]
    if of_u is None and of_v is None:
        return (u * of_values[..., None, :]) @ adjoint(v)
    of_u, of_v = _or_zeros([of_u, of_v], [u, v])
    left, right = adjoint(u) @ of_u, adjoint(v) @ of_v
    _check_phase("svd", left, right)
    across = values[..., None, :]
    inner = (left - adjoint(left)) * across + values[..., None] * (right - adjoint(right))
    if u.dtype.kind == "c":
        of_values = of_values + 1j * left.diagonal().imag / values
    result = u @ _on_diagonal(of_values, inner / _gaps(values * values)) @ adjoint(v)
    if u.shape[-2] > rank:
        result = result + (of_u - u @ left) / across @ adjoint(v)
    if v.shape[-2] > rank:
        result = result + u @ adjoint((of_v - v @ right) / across)
    return result


def _qr(factorise: Factorise, gradients: Gradients, x: Tensor, results: list[Tensor]) -> Tensor:
    rank = min(x.shape[-2:])
    q, r = results[0][..., :rank], results[1][..., :rank, :]
    of_r = _or_zeros(gradients, results)[1][..., :rank, :]
    (of_q,) = _or_zeros([_without_completion("qr", gradients[0], rank)], [q])
    of_q = of_q + x[..., rank:] @ adjoint(of_r[..., rank:])
    inner = (of_r[..., :rank] @ adjoint(r[..., :rank]) - adjoint(q) @ of_q).triu()
    inner = _on_diagonal(inner.diagonal().real, inner + adjoint(inner))
    square = adjoint(factorise("qr", "solve", r[..., :rank], adjoint(of_q + q @ inner))[0])
    return concat([square, q @ of_r[..., rank:]], -1)


def pseudo_inverse_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    """Along the matrices of the same rank."""
    back, turned = adjoint(out), adjoint(g)
    left, right = turned @ out @ back, back @ out @ turned
    return left - x @ (out @ left) + right - right @ out @ x - back @ g @ back


OF_ONE_MATRIX: dict[str, Callable[..., Any]] = {
    "cholesky": _cholesky,
    "det": _det,
    "eig": _eig,
    "eigh": _eigh,
    "inv": _inv,
    "qr": _qr,
    "slogdet": _slogdet,
    "svd": _svd,
}
