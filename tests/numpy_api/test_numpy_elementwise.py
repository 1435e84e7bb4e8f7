"""Elementwise functions that are not ufuncs, and questions about dtypes."""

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
import tensorx.numpy as np

pytestmark = pytest.mark.filterwarnings("ignore:numpy.fix is deprecated")

SMOOTH = """
    np.where(b, m, n), np.where(m > 0, m, 0.5), np.where(k, 2, m[0]), np.where(b, k, m)
    np.where(b, z, [1, 2, 3, 4]), np.where([True, False, True, True], m, n)
    np.clip(m, -0.5, 0.5), np.clip(m, None, n), np.clip(m, 0, None), np.clip(k, m, 2.5)
    np.clip(m, 0, 1, out=n); n
    np.clip(m, 0, 1, out=n, where=b), np.clip(z, 0, 1)
    np.round(m * 9), np.round(m, 2), np.around(m * 100, -1), np.round(z, 1), np.fix(m * 3)
    np.round(m, 1, out=n); n
    np.nan_to_num(holes), np.nan_to_num(holes, nan=2, posinf=3), np.nan_to_num(z)
    np.nan_to_num(holes, copy=False); holes
    np.real(z), np.imag(z), np.real(m), np.imag(m), np.angle(z), np.angle(z, deg=True)
    np.unwrap(v * 4), np.unwrap(m * 3, axis=0, period=2), np.unwrap(v * 4, 5.0)
    np.sinc(m), np.sinc(z), np.sinc(m - m), np.i0(m * 5)
    np.select([m > 1, b], [m, n]), np.select([b], [2], m)
"""
METHODS = """
    m.clip(0, 1), m.clip(max=0), m.clip(n), m.round(1), z.conj(), z.conjugate(), m.conj()
"""
# The values decide what these call or return.
UNCOMPILED = """
    np.piecewise(v, [v < 0, v > 1], [lambda x: -x, 2, lambda x: np.exp(x)])
    np.piecewise(m, [b], [lambda x, y: x * y], 3.0)
    np.real_if_close(z), np.real_if_close(m + 1e-15j), np.real_if_close(m)
    np.unwrap(v * 4, period=w[0] + 2)
"""
EXACT = """
    np.where(b, 1, 0), np.where(b, 1.5, k), np.where(b, f, k)
    np.where(b, u, 7), np.where(b, f, 0.1), np.where(b, u, 0.5), np.where(b, b, 2)
    np.clip(k, -3, 3), np.clip(u, k, 100), np.clip(k, 0.5, 3), np.clip(b, 0, 1)
    np.round(k), np.round(u, -1), np.round(f, 3), np.round(k, 2), np.nan_to_num(k)
    np.isclose(m, m + 1e-7), np.isclose(k, 3, atol=2), np.isclose(f, 0.5, 1), np.isclose(m, f, 0.9)
    np.isclose(z, z * 1.1, 0.2), np.isclose(holes, holes, equal_nan=True), np.isclose(m, n, atol=n)
    np.allclose(m, m), np.allclose(m, n), np.allclose(holes, holes, equal_nan=True)
    np.array_equal(m, m), np.array_equal(k, k * 1.0), np.array_equal(holes, holes, equal_nan=True)
    np.array_equiv(m, m[0]), np.array_equiv(k * 0, [0])
    np.iscomplex(z), np.iscomplex(m), np.isreal(z), np.isreal(k), np.angle(k), np.sinc(u), np.i0(k)
    np.isposinf(np.where(b, np.inf, m)), np.isneginf(np.where(b, -np.inf, f)), np.isposinf(k)
    np.unwrap(k, period=4), np.unwrap(k, period=5), np.unwrap(k)
    np.select([b, k > 0], [k, 3]), np.select([b], [f], 0.5)
"""
QUERIES = """
    np.result_type(m, f), np.result_type(k, 1.5, "int8"), np.result_type(u, 300)
    np.can_cast(m, "float32"), np.can_cast(m, "float32", "same_kind"), np.min_scalar_type(m)
    np.common_type(f, k), np.iscomplexobj(z), np.iscomplexobj(m), np.isrealobj(m)
    np.array_equal(m, v), np.array_equiv(m, v)
"""
ODD = """
    np.where(b), np.where(m > 9), np.where(True, 1, 2), np.where(np.array(True), v[0], 2.0)
    np.where(b, m)
    np.where(b, u, 300)
    np.where(b, m, None).tolist()
    np.where(b, m, v)
    np.clip(m, 1, 0), np.clip(m, np.nan, 1), np.clip(2.5, 0, 1), np.clip(np.array(3), 0, 1)
    np.clip(m, min=0), np.clip(m, max=n)
    np.clip(m, 0)
    np.clip(u, 300, 400)
    np.clip(m, 0, 1, out=k)
    np.round(np.array([0.5, 1.5, 2.675, 1e300, np.inf]), 2), np.round(np.array(1.26), 1)
    np.round(m, 400), np.round(b), np.round(1.26, 1), np.round(m, np.int8(1))
    np.round(m, 1.0)
    np.nan_to_num(np.array([np.inf, -np.inf], "float32"), neginf=-1), np.nan_to_num(np.nan)
    np.nan_to_num([1.0], copy=False)
    np.isclose(np.array([np.inf, -np.inf, 1]), np.inf)
    np.isclose(1, 1.0), np.isclose(u, -1, atol=50)
    np.isclose(m, n, atol=np.inf)
    np.allclose(m, v)
    np.array_equal(m, None), np.array_equal([[1], [1, 2]], m), type(np.allclose(m, n))
    np.real(m) is m, m.conj() is m, np.real(z).base is z, np.real(2j), np.imag([1j])
    np.isposinf(z)
    np.i0(np.array([710.0, np.inf])), np.i0(1), np.sinc(0), np.sinc(np.array([np.inf]))
    np.select([k], [m])
    np.select([], [])
    np.piecewise(k, [k > 0], [0.5, lambda x: x / 2]), np.piecewise(2.0, [True], [1])
    np.unwrap(v[:0]), np.unwrap(v[:1]), np.unwrap(u), np.unwrap(holes)
    np.min_scalar_type(np.array(300)), np.min_scalar_type(-1), np.result_type(int, "U1")
"""
if numpy.lib.NumpyVersion(numpy.__version__) >= "2.1.0":
    SMOOTH += "np.clip(m, None, None)"
    EXACT += "np.clip(u, -5, 300)"
ON_CUDA = """
    np.where(b, m, 0.5), np.clip(m, 0, 1), np.round(m, 2), np.nan_to_num(holes)
    np.isclose(m, n, 0.5), np.array_equal(m, m), np.angle(z), np.select([b], [m])
"""


@each(SMOOTH, METHODS, UNCOMPILED, EXACT, QUERIES, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SMOOTH, UNCOMPILED, EXACT, QUERIES)
def test_tensors(expression):
    check_tensors(expression)


@each(SMOOTH, METHODS, UNCOMPILED)
def test_gradient(expression):
    check_gradient(expression)


@each(SMOOTH, METHODS, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each(ON_CUDA)
def test_cuda(expression):
    check_device(expression)


def test_queries_need_no_values():
    def ask(x):
        assert np.result_type(x, 1j) == numpy.complex64 and np.can_cast(x, float)
        assert np.min_scalar_type(x) == numpy.float32 and np.common_type(x) is numpy.float32
        assert np.isrealobj(x) and not np.iscomplexobj(x)
        return x.sum()

    for transform in (tx.jit, tx.grad, tx.vmap):
        transform(ask)(tx.ones((2, 2)))


def test_names_and_bfloat16_are_kept():
    x = tx.full((2, 3), 1.25, dtype="bfloat16", names=("a", "b"))
    for result in (numpy.where(x > 0, x, 0), numpy.clip(x, 0, None), numpy.round(x, 1)):
        assert (result.dtype, result.names) == (tx.bfloat16, ("a", "b"))
    assert numpy.isclose(x, 1.25).names == ("a", "b")
