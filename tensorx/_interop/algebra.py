"""NumPy's products, `numpy.linalg` and `numpy.fft`."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from .fallback import Function, Table, require
from .promotion import promoted


def _promoting(ours: Function) -> Function:
    return lambda a, b, /, **options: ours(*promoted([a, b], weak=False), **options)


def _dot(a: Any, b: Any, out: None = None) -> Any:
    require(out is None)
    a, b = promoted([a, b], weak=False)
    if not a.ndim or not b.ndim:
        return tx.multiply(a, b)
    return tx.matmul(a, b) if b.ndim <= 2 else tx.tensordot(a, b, ([-1], [-2]))


def _inner(a: Any, b: Any, /) -> Any:
    a, b = promoted([a, b], weak=False)
    return tx.tensordot(a, b, ([-1], [-1])) if a.ndim and b.ndim else tx.multiply(a, b)


def _outer(a: Any, b: Any, out: None = None) -> Any:
    require(out is None)
    return tx.outer(*(x.reshape(-1) for x in promoted([a, b], weak=False)))


def _einsum(*operands: Any, dtype: Any = None, optimize: Any = False) -> Any:
    """The order of contraction is always optimised."""
    if isinstance(operands[0], str):
        return tx.einsum(operands[0].replace(" ", ""), *promoted(operands[1:], dtype, weak=False))
    arguments, pairs = list(operands), len(operands) // 2
    arguments[: 2 * pairs : 2] = promoted(arguments[: 2 * pairs : 2], dtype, weak=False)
    return tx.einsum(*arguments)


def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return tx.diagonal(a, offset, axis1, axis2).sum(-1, dtype=dtype)


def _svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    return tx.linalg.svd(a, full_matrices=full_matrices) if compute_uv else tx.linalg.svdvals(a)


def _hermitian(ours: Function) -> Function:
    def hermitian(a: Any, UPLO: str = "L") -> Any:
        require(UPLO in ("L", "U"))
        return ours(a if UPLO == "L" else a.mT.conj())

    return hermitian


def _real_if_possible(ours: Function) -> Function:
    """For a real matrix whose eigenvalues are all real, NumPy before 2.5 gives real results."""
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0.dev0":
        return ours

    def eigen(a: Any) -> Any:
        result = ours(a)
        values = result[0] if isinstance(result, tuple) else result
        if a.dtype.kind == "c" or values.imag.any():
            return result
        return values.real if result is values else type(result)(*(x.real for x in result))

    return eigen


def _fft_1d(ours: Function) -> Function:
    return lambda a, n=None, axis=-1, norm=None: ours(a, n=n, axis=axis, norm=norm or "backward")


def _fft_nd(ours: Function, default: tuple[int, ...] | None) -> Function:
    return lambda a, s=None, axes=default, norm=None: ours(
        a, s=s, axes=axes, norm=norm or "backward"
    )


_SAME_SIGNATURE = (
    "cholesky det diagonal matrix_norm matrix_transpose slogdet svdvals trace vector_norm inv"
)
_BINARY = "cross matmul outer solve tensordot vecdot"
_ONE_AXIS, _MANY_AXES = "fft ifft rfft irfft hfft ihfft", "fft ifft rfft irfft"

FUNCTIONS: Table = {
    np.dot: _dot,
    np.inner: _inner,
    np.outer: _outer,
    np.tensordot: lambda a, b, axes=2: _promoting(tx.tensordot)(a, b, axes=axes),
    np.cross: _promoting(tx.linalg.cross),
    np.einsum: _einsum,
    np.trace: _trace,
    **{getattr(np.linalg, name): getattr(tx.linalg, name) for name in _SAME_SIGNATURE.split()},
    **{getattr(np.linalg, name): _promoting(getattr(tx.linalg, name)) for name in _BINARY.split()},
    np.linalg.norm: lambda x, ord=None, axis=None, keepdims=False: tx.linalg.norm(
        x, ord, axis, keepdims
    ),
    np.linalg.svd: _svd,
    np.linalg.qr: lambda a, mode="reduced": tx.linalg.qr(a, mode=mode),
    np.linalg.eigh: _hermitian(tx.linalg.eigh),
    np.linalg.eigvalsh: _hermitian(tx.linalg.eigvalsh),
    np.linalg.eig: _real_if_possible(tx.linalg.eig),
    np.linalg.eigvals: _real_if_possible(tx.linalg.eigvals),
    np.linalg.pinv: lambda a, rcond=1e-15: tx.linalg.pinv(a, rtol=rcond),
    np.linalg.matrix_rank: lambda A, *, rtol=None: tx.linalg.matrix_rank(A, rtol=rtol),
    np.linalg.matrix_power: lambda a, n: tx.linalg.matrix_power(a, n),
    **{getattr(np.fft, name): _fft_1d(getattr(tx.fft, name)) for name in _ONE_AXIS.split()},
    **{
        getattr(np.fft, name + suffix): _fft_nd(getattr(tx.fft, f"{name}n"), axes)
        for name in _MANY_AXES.split()
        for suffix, axes in (("n", None), ("2", (-2, -1)))
    },
    np.fft.fftshift: lambda x, axes=None: tx.fft.fftshift(x, axes=axes),
    np.fft.ifftshift: lambda x, axes=None: tx.fft.ifftshift(x, axes=axes),
}
