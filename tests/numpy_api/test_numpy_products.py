"""Products, `einsum` and traces."""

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
    np.dot(m, s), np.dot(v, w), np.dot(m, 2), np.dot(t, s[0])
    np.kron(m, n[0]), np.outer(m, v)
    np.einsum("ij,jk->ki", m, s), np.einsum("ii", s)
    np.cross(m[:, :3], v[:3]), np.trace(t, 1)
"""
SMOOTH = """
    np.matmul(m, t, axes=[(1, 0), (1, 2), (2, 0)]), np.matmul(m, s, order="F", subok=False)
    np.vecdot(m, n.T, axes=[0, 1]), np.vecdot(m, n, axes=[(1,), (1,), ()], out=v[:3] * 1)
    np.dot(m, t.mT), np.dot(m[0], t.mT), np.dot(k, s), np.dot(f, 2.0), np.dot(z, s)
    y = m * 0; np.dot(m, s, out=y); y
    np.vdot(m, n), np.vdot(z, z.T), np.vdot(v, i)
    np.inner(v, w), np.inner(m, n), np.inner(m, t), np.inner(2, m), np.inner(z, z)
    np.outer(v, [1.0, 2.0]), np.linalg.outer(v, i)
    y = s * 0; np.outer(m[0], n[0], y); y
    np.matmul(k, s), np.matmul(t, [1, 2, 3, 4]), np.linalg.matmul(m, s)
    y = m * 0; np.matmul(m, s, y); y
    y = z * 0; np.matmul(m, s, out=y); y
    np.matmul(m, s, dtype="complex128")
    np.vecdot(m, n), np.vecdot(z, m), np.vecdot(v, w), np.linalg.vecdot(t, m)
    np.vecdot(m, n, axis=0, keepdims=True), np.vecdot(t, v[:2], axis=0)
    np.tensordot(t, s, 1), np.tensordot(m, n), np.tensordot(v, m, 0)
    np.tensordot(m, t, ([0, 1], [1, 2])), np.tensordot(v, w, (0, 0))
    np.linalg.tensordot(m, s, axes=1)
    np.linalg.multi_dot([m, s, s, n.T]), np.linalg.multi_dot([v[:3], m, s[0]])
    np.linalg.multi_dot([m, s]), np.linalg.multi_dot([m, s, s[0]])
    np.kron(v, i), np.kron(2, z), np.kron(m, t)
    np.cross(m, n, axis=0), np.cross(t, v[:3], axisa=1, axisc=0), np.linalg.cross(v[:3], w[4:])
    np.trace(s), np.trace(t, -1, 2, 1, "complex128"), np.linalg.trace(t, offset=1)
    np.linalg.diagonal(t, offset=1)
    np.einsum("ij, jk -> ik", m, s), np.einsum("...j,j", t, s[0]), np.einsum("Ba,a", m, s[0])
    np.einsum("ij,ij->i", m, n), np.einsum("ij,ij->j", m, n), np.einsum("ij,ij->j", z, z)
    np.einsum("ij,ij", m, z), np.einsum("i,j", v, w), np.einsum("ij,ji->ij", s, s)
    np.einsum("ijk->ki", t), np.einsum("ijk->j", t), np.einsum("kii->ik", t[..., :3])
    np.einsum("i,ij,j", m[0], s, n[0]), np.einsum("ij,jk,lk->li", m, s, n, optimize=True)
    np.einsum("ij,k->ik", m, v), np.einsum("ij,ij->ij", m, n[:1]), np.einsum(",i", 2, v)
    np.einsum(m, [0, 1], s, [1, 2], [2, 0]), np.einsum(t, [..., 0])
    np.einsum("ij,ij->i", k, m, dtype="complex128"), np.einsum("ij,jk", m, s, order="F")
    y = z * 0; np.einsum("ij,jk", m, s, out=y); y
    y = s * 1; np.einsum("ii->i", y)[...] = v[:4]; y
"""
if hasattr(numpy, "matvec"):
    SMOOTH += "np.matvec(m, s[0]), np.matvec(t, m[:2]), np.vecmat(z[0], s), np.vecmat(z, s)"
METHODS = """
    m.dot(s), m.dot(n.T).trace(), t.trace(0, 1, 2)
    k @ s, [1, 2, 3] @ m, m @ [1, 2, 3, 4]
    m @= s; m
"""
EXACT = """
    np.dot(u, u.T), np.dot(b, b.T), np.dot(u, k.T), np.dot(b, True), np.inner(b, b)
    np.outer(b, b), np.kron(u, u), np.cross(u, u[::-1], axis=0), np.vecdot(u, u)
    np.trace(u), np.trace(b), np.trace(k), np.trace(u, dtype="int8")
    np.einsum("ij->", u), np.einsum("ij,kj", b, b), np.einsum("ij,ij->j", u, u)
    y = k[0] * 1; np.einsum("ij,ij->j", u, u, out=y)
"""
ODD = """
    np.dot(m, m)
    np.dot(m, s, out=f)
    np.dot(m, s, out=np.array(m.T.tolist()).T)
    np.dot(f[:, :0], [])
    np.dot(v * 1e200, v * 1e200), np.outer(v * 1e200, v * 1e200)
    np.matmul(m, 2)
    np.matmul(m, s, out=k)
    np.matmul(m, s, dtype="int64")
    np.matmul(t, t, axes=[(1, 2), (2, 1), (0, 1)])
    k @= s; k
    v @= w; v
    s @= [1, 2, 3, 4]; s
    np.vecdot(m, n[:, :1])
    np.linalg.outer(m, v)
    np.tensordot(m, n, 1)
    np.tensordot(m, n, np.array([[0], [0]]))
    np.linalg.multi_dot([m])
    np.cross(m, n)
    np.cross(v[:2], w[:2])
    np.trace(v)
    np.trace(m, dtype=int)
    np.linalg.diagonal(s)[0] = 1; s
    np.einsum("ij => ji", m)
    np.einsum("i...->i", m)
    np.einsum("i->ii", v)
    np.einsum("ii", m[:1])
    np.einsum("ij,ij", m, n, dtype="float32")
    np.einsum("ij,ij", m, n, optimize="unknown")
    np.einsum("ij->ji", k, dtype="float64")
    np.einsum("ij,kj", u, u, dtype=float, out=u[:, :3] * 0, casting="unsafe")
    np.matmul(u, u.T, u[:, :3] * 0, dtype=float, casting="unsafe")
    np.einsum("ij,jk,kl", m, s, s, optimize=["einsum_path", (1, 2), (0, 1)])
    np.einsum("ij,jk,kl", m, s, s, optimize=["einsum_path", (1, 2)])
    np.einsum("ij,jk", m[:, :0], s[:0])
    np.einsum("ij,k->k", b, v, optimize=True)
"""
LARGE = """
    np.vecdot(x, x), np.vecdot(x.reshape(-1, 3), x[0, :3]), np.vdot(x * 1j, x)
    np.einsum("ij,kj->ik", x, x), np.einsum("ij,ij,k->ik", x, x, x[0])
"""


@each(SAMPLE, SMOOTH, METHODS, EXACT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(LARGE)
def test_large_arrays(expression):
    check_plain(expression, x=numpy.random.default_rng(0).random((60, 90)))


@each(SAMPLE, SMOOTH)
def test_tensors(expression):
    check_tensors(expression)


@each(SAMPLE, SMOOTH, METHODS)
def test_gradient(expression):
    check_gradient(expression)


@each(SAMPLE, SMOOTH, METHODS, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each(SAMPLE)
def test_cuda(expression):
    check_device(expression)


def test_names_are_kept():
    x, v = tx.ones((3, 3), names=("i", "j")), tx.ones(3, names=("j",))
    assert numpy.dot(x, v).names == numpy.vecdot(x, v).names == ("i",)
    assert numpy.einsum("ab,b", x, v).names == numpy.tensordot(x, v, 1).names == ("i",)
    assert numpy.outer(x[:, 0], v).names == numpy.cross(x, v).names == ("i", "j")


def test_bfloat16_is_kept():
    x = tx.ones((3, 3), dtype=tx.bfloat16)
    for product in (numpy.dot, numpy.inner, numpy.outer, numpy.vecdot, numpy.cross, numpy.kron):
        assert product(x, x).dtype is tx.bfloat16
    assert numpy.einsum("ij,jk", x, x).dtype is numpy.trace(x).dtype is tx.bfloat16
