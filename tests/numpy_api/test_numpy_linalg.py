"""`numpy.linalg`."""

import numpy
import pytest
from numpy_oracle import (
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
)

import tensorx as tx
import tensorx.numpy

SAMPLE = """
    np.linalg.norm(t), np.linalg.norm(m, 1), np.linalg.norm(m, np.inf, 0)
    np.linalg.matrix_power(s, 3)
"""
SMOOTH = """
    np.linalg.solve(s, v[:4]), np.linalg.solve(s, t.mT), np.linalg.solve(s, z.T)
    np.linalg.inv(s), np.linalg.det(s)
    np.linalg.slogdet(s + 1j)
    np.linalg.cholesky(s @ s.T), np.linalg.cholesky(s @ s.T, upper=True)
    np.linalg.qr(m.T)
    np.linalg.qr(z)
    np.linalg.qr(m, "r"), np.linalg.qr(s, "complete").Q
    np.linalg.svdvals(z), np.linalg.svd(t, compute_uv=False), np.linalg.svd(m, False).S
    np.linalg.svd(s + s.T, compute_uv=False, hermitian=True)
    U, S, V = np.linalg.svd(s + s.T, hermitian=True); S, U * S @ V
    np.linalg.eigvalsh(s + s.T), np.linalg.eigvalsh(np.vecdot(z[:, None], z), "U")
    np.abs(np.linalg.eigh(s + s.T, "U").eigenvectors)
    np.vdot(*[np.linalg.eigvals(s + 1j)] * 2), np.linalg.norm(np.linalg.eig(s + 1j)[1], 1)
    np.linalg.tensorsolve(s[..., None], m[0]), np.linalg.tensorinv(s[None])
    np.linalg.tensorsolve(s[:, None], m[:1], axes=(0,))
    np.linalg.matrix_power(s, -2), np.linalg.matrix_power(s, 1), np.linalg.matrix_power(s, 2)
    np.linalg.pinv(m), np.linalg.pinv(t, [1e-9, 1e-9]), np.linalg.pinv(z, rtol=None)
    np.linalg.pinv(s, hermitian=True)
    np.linalg.lstsq(m.T, v[:4])
    np.linalg.lstsq(m, z, -1)
    np.linalg.lstsq(m.T, n.T, rcond=None)
    np.linalg.norm(v), np.linalg.norm(v, 1), np.linalg.norm(z), np.linalg.norm(m, "f")
    np.linalg.norm(z, axis=1), np.linalg.norm(v, 3), np.linalg.norm(v, -1), np.linalg.norm(v, 2)
    np.linalg.norm(t, 2, (2, 0), True), np.linalg.norm(m, "nuc"), np.linalg.norm(m, -np.inf)
    np.linalg.norm(m, "fro"), np.linalg.norm(m, np.inf), np.linalg.norm(t, keepdims=True)
    np.linalg.vector_norm(t, axis=(0, 2), ord=1), np.linalg.matrix_norm(t, keepdims=True)
    np.linalg.cond(s), np.linalg.cond(m, -2), np.linalg.cond(s, 1), np.linalg.cond(s, "fro")
"""
EXACT = """
    np.linalg.inv(f[:, :3]), np.linalg.det(k[:, :3]), np.linalg.solve(f[:, :3], k)
    np.linalg.svdvals(f), np.linalg.pinv(f), np.linalg.norm(u), np.linalg.norm(b, 0, 1)
    np.linalg.matrix_power(u[:, :3], 5), np.linalg.matrix_power(k[:, :3], 0)
    np.linalg.matrix_rank(k.T @ k), np.linalg.matrix_rank(t, 1.0), np.linalg.matrix_rank(f)
    np.linalg.matrix_rank(s, rtol=0.7, hermitian=True)
    np.linalg.eigvalsh(s), np.linalg.eigvalsh(z[:, :3], "u")
"""
# The signs and the order are LAPACK's.
ARBITRARY = """
    np.linalg.eigh(s), np.linalg.svd(m), np.linalg.svd(z, False)
    np.linalg.eig(s), np.linalg.eigvals(z[:, :3]), np.linalg.eig(s + s.T)
"""
ODD = """
    np.linalg.inv(m)
    np.linalg.inv(s * 0)
    np.linalg.inv(np.array(s, "float16"))
    np.linalg.solve(s, v)
    np.linalg.solve(s * 0, m.T[:, :0])
    np.linalg.cholesky(-s)
    np.linalg.det(s[:0, :0]), np.linalg.det(s * 1e200)
    np.linalg.qr(m, "raw")
    np.linalg.svdvals(holes)
    np.linalg.eigvalsh(s, "X")
    np.linalg.matrix_power(s, 1.5)
    np.linalg.matrix_power(s, 1) is s
    np.linalg.pinv(m, 0.1, rtol=0.1)
    np.linalg.pinv(m[:0]), np.linalg.pinv(s, 0.7)
    np.linalg.lstsq(m.T[:, [0, 0]], v[:4])
    np.linalg.lstsq(m, v)
    np.linalg.norm(v, "fro")
    np.linalg.norm(t, 1)
    np.linalg.norm(m, axis=[0, 1])
    np.linalg.norm(v[:0]), np.linalg.norm(3), np.linalg.norm(holes, np.inf, 1)
    np.linalg.norm(i, -1)
    np.linalg.matrix_rank(v), np.linalg.matrix_rank(s * 0)
    np.linalg.cond(s * 0), np.linalg.cond(s * 0, -2), np.linalg.cond(s * 0, 1)
"""


@each(SAMPLE, SMOOTH, EXACT, ARBITRARY, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each("np.linalg.norm(x), np.linalg.norm(x, axis=0), np.linalg.norm(x, 1), np.linalg.norm(x + 1j)")
def test_large_arrays(expression):
    check_plain(expression, x=numpy.random.default_rng(0).random((300, 300)))


@each(SAMPLE, SMOOTH, EXACT, ARBITRARY)
def test_tensors(expression):
    check_tensors(expression)


@each(SAMPLE, SMOOTH)
def test_gradient(expression):
    check_gradient(expression)


@each(SAMPLE, SMOOTH, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each(SAMPLE)
def test_cuda(expression):
    check_device(expression)


@each("np.linalg.inv(h), np.linalg.solve(h, h[0] + 1), np.linalg.det(h), np.linalg.svdvals(h)")
def test_float32_is_computed_in_double(expression):
    hilbert = 1 / (1 + numpy.add.outer(range(5), range(5)))
    check_plain(expression, h=hilbert.astype("float32"))


def test_errors_are_numpys_where_there_is_a_gradient():
    for shape in ((2, 2), (2, 3), (2,)):
        with pytest.raises(numpy.linalg.LinAlgError):
            numpy.linalg.inv(tx.zeros(shape, requires_grad=True))


def test_jit_refuses_the_rank_that_would_change_the_residuals():
    fit = tx.jit(lambda a: numpy.linalg.lstsq(a, a[:, 0])[1])
    assert fit(tx.eye(3, 2)).shape == (1,)
    with pytest.raises(ValueError, match="rank-deficient"):
        fit(tx.ones((3, 2)))


def test_names_and_bfloat16_are_kept():
    x = tx.eye(3, dtype=tx.bfloat16).with_names("i", "j")
    inverse = numpy.linalg.inv(x)
    assert inverse.names == ("j", "i") and inverse.dtype is tx.bfloat16
    assert numpy.linalg.norm(x, axis="j").names == ("i",)
