"""Factorisations, determinants and spectra in `numpy.linalg`.

No rule gives the signs of LAPACK's eigenvectors and singular vectors, or the order of its general
eigenvalues. So ours serve only where NumPy's code cannot run: for gradients, traces and GPUs.
Where the values can be read on the host, our vectors then take the signs of NumPy's.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg._linalg import EighResult, EigResult, QRResult, SlogdetResult, SVDResult

import tensorx as tx

from ..._core import DType, Tensor, given_names, numpy_can_take, tracks
from .._arguments.operands import as_array
from .._dispatch.handover import ANY_SIZE, prefer_numpy
from .._dispatch.registry import NUMPY_VERSION, implements, require
from .matrices import WRITTEN_OUT, as_matrices, mirrored, rounded


def _needs_us(a: Any) -> Tensor:
    x = as_array(a)
    prefer_numpy(x)
    return x


def _readable(x: Tensor) -> Any:
    """Return NumPy's array of the values, if they are finite and at hand; or else None."""
    values = x.detach()
    return values.numpy() if numpy_can_take(values) and values.isfinite().all() else None


def _signs(ours: Tensor, theirs: Any) -> Tensor:
    """Return the row of constant signs or phases that turns our columns nearest to NumPy's."""
    overlap = (ours.detach().numpy().conj() * theirs).sum(-2, keepdims=True)
    return tx.tensor(np.sign(np.where(overlap == 0, 1, overlap)))


def _named(kind: Any, results: tuple[Tensor, ...], precision: DType) -> Any:
    return kind._make(
        results if precision is tx.float64 else [rounded(x, precision) for x in results]
    )


@implements("linalg.det", small=WRITTEN_OUT, checks=True)
def det(a: Any) -> Tensor:
    a, precision = as_matrices(a, True)
    return rounded(tx.linalg.det(a), precision)


@implements("linalg.slogdet", small=WRITTEN_OUT, checks=True)
def slogdet(a: Any) -> Any:
    a, precision = as_matrices(a, True)
    return _named(SlogdetResult, tx.linalg.slogdet(a), precision)


@implements("linalg.cholesky", small=WRITTEN_OUT)
def cholesky(a: Any, /, *, upper: bool = False) -> Tensor:
    a, precision = as_matrices(a, True)
    factor = rounded(tx.linalg.cholesky(a, upper=upper), precision)
    return factor.contiguous() if upper else factor


@implements("linalg.qr", small=WRITTEN_OUT)
def qr(a: Any, mode: Any = "reduced") -> Any:
    require(mode in ("reduced", "complete", "r"))
    a, precision = as_matrices(a)
    if mode == "r":
        from ..._ops.linalg.factorisations import factorise

        require(not given_names(a))
        return rounded(factorise("qr", "qr_r", a)[0], precision)
    return _named(QRResult, tx.linalg.qr(a, mode=mode), precision)


@implements("linalg.svdvals")
def svdvals(x: Any, /) -> Tensor:
    x, precision = as_matrices(x)
    return rounded(tx.linalg.svdvals(x), precision)


@implements("linalg.svd")
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if not compute_uv:
        return tx.sort(eigvalsh(a).abs(), descending=True) if hermitian else svdvals(a)
    a, precision = as_matrices(_needs_us(a))
    u, values, vh = tx.linalg.svd(mirrored(a) if hermitian else a, full_matrices=full_matrices)
    if (array := _readable(a)) is not None:
        theirs, count = np.linalg.svd(array, full_matrices, True, hermitian), values.shape[-1]
        left, right = _signs(u, theirs.U), _signs(vh.mT, theirs.Vh.mT)
        right[..., :count] = left[..., :count].conj()  # so that the product stays
        u, vh = u * left, vh * right.mT
    return _named(SVDResult, (u, values, vh), precision)


def _lower(a: Tensor, UPLO: str) -> Tensor:
    """Return matrices whose lower triangle stands for the one that is to be read."""
    require(UPLO in ("L", "l", "U", "u"))
    return a if UPLO in "Ll" else a.mT.conj()


@implements("linalg.eigvalsh")
def eigvalsh(a: Any, UPLO: str = "L") -> Tensor:
    a, precision = as_matrices(a, True)
    return rounded(tx.linalg.eigvalsh(_lower(a, UPLO)), precision)


@implements("linalg.eigh", small=ANY_SIZE)
def eigh(a: Any, UPLO: str = "L") -> Any:
    a, precision = as_matrices(_needs_us(a), True)
    values, vectors = tx.linalg.eigh(_lower(a, UPLO))
    if (array := _readable(a)) is not None:
        vectors = vectors * _signs(vectors, np.linalg.eigh(array, UPLO).eigenvectors)  # type: ignore[call-overload]
    return _named(EighResult, (values, vectors), precision)


def _real_if_possible(a: Tensor, *results: Tensor) -> tuple[Tensor, ...]:
    """Before 2.5, NumPy gives real results for real matrices whose eigenvalues are all real."""
    values = results[0]
    if NUMPY_VERSION >= (2, 5) or a.dtype.kind == "c" or values._traced or values._batched:
        return results
    return results if values.imag.any() else tuple(x.real for x in results)


@implements("linalg.eig", small=ANY_SIZE)
def eig(a: Any) -> Any:
    a, precision = as_matrices(_needs_us(a), True)
    values, vectors = tx.linalg.eig(a)
    if tracks(vectors) and vectors.size:  # LAPACK keeps the largest component of each one real
        largest = vectors.detach().abs().argmax(-2, keepdims=True)
        pivot = tx.take_along_axis(vectors, largest, axis=-2)
        phase = pivot / pivot.abs()
        vectors = vectors * (phase.detach() / phase)
    if (array := _readable(a)) is not None:
        vectors = vectors * _signs(vectors, np.linalg.eig(array).eigenvectors)
    return _named(EigResult, _real_if_possible(a, values, vectors), precision)


@implements("linalg.eigvals", small=ANY_SIZE)
def eigvals(a: Any) -> Tensor:
    a, precision = as_matrices(_needs_us(a), True)
    return rounded(_real_if_possible(a, tx.linalg.eigvals(a))[0], precision)
