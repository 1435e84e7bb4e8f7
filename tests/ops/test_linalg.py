"""`linalg`: identities that the results must satisfy."""

import numpy as np
import pytest
from support import FLOATS, floating, make, read, real_part, sample, widened

import tensorx as tx
from tensorx import linalg

pytestmark = pytest.mark.each_device(share=0.35)
every_dtype = pytest.mark.parametrize("dtype", ["int32", *FLOATS, "complex64", "complex128"])
TOLERANCES = {"float16": 2e-2, "bfloat16": 1e-1, "float64": 1e-12, "complex128": 1e-12}


def values(x):
    return widened(read(x)) if isinstance(x, tx.Tensor) else x


def assert_near(got, expected, dtype):
    got, expected = values(got), values(expected)
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() <= TOLERANCES.get(dtype, 1e-5) * np.abs(expected).max()


def adjoint(a):
    return a.conj().mT


def definite(dtype):
    a = widened(sample(dtype, (2, 4, 4), (-1, 1)))
    return (a + adjoint(a) + 12 * np.eye(4)).astype(dtype)


@every_dtype
def test_factorisations_multiply_back(dtype):
    array, tall = definite(dtype), sample(dtype, (2, 5, 3))
    x, a = make(array, "transposed"), widened(array)
    lower, upper = values(linalg.cholesky(x)), values(linalg.cholesky(x, upper=True))
    assert_near(np.tril(lower) @ adjoint(lower), a, dtype)
    assert_near(adjoint(upper) @ np.triu(upper), a, dtype)
    for mode, columns in (("reduced", 3), ("complete", 5)):
        q, r = map(values, linalg.qr(make(tall), mode=mode))
        assert q.shape == (2, 5, columns)
        assert_near(q @ np.triu(r), widened(tall), dtype)
    u, s, vh = linalg.svd(make(tall), full_matrices=False)
    assert (u.dtype.name, s.dtype.name) == (floating(dtype), real_part(floating(dtype)))
    assert_near(values(u) * values(s)[:, None] @ values(vh), widened(tall), dtype)
    assert_near(linalg.svdvals(make(tall)), s, dtype)
    for pairs, alone in ((linalg.eigh, linalg.eigvalsh), (linalg.eig, linalg.eigvals)):
        w, v = map(values, pairs(x))
        assert_near(a @ v, v * w[:, None], dtype)
        assert_near(np.sort(values(alone(x)).real), np.sort(w.real), dtype)


@every_dtype
def test_functions_of_matrices(dtype):
    array, b = definite(dtype), sample(dtype, (4, 2))
    x, a = make(array), widened(array)
    for name in ("inv", "det", "pinv", "trace", "diagonal", "matrix_rank"):
        assert_near(getattr(linalg, name)(x), getattr(np.linalg, name)(a), dtype)
    assert_near(linalg.slogdet(x).logabsdet, np.linalg.slogdet(a)[1], dtype)
    assert_near(a @ values(linalg.solve(x, make(b))), np.stack([widened(b)] * 2), dtype)
    assert linalg.solve(x, make(b[:, 0])).shape == (2, 4)
    for n in (-2, 0, 1, 3):
        assert_near(linalg.matrix_power(x, n), np.linalg.matrix_power(a, n), dtype)
    for order in ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf):
        assert_near(linalg.matrix_norm(x, ord=order), np.linalg.matrix_norm(a, ord=order), dtype)
    assert_near(
        linalg.cross(x[..., :3], x[0, ::-1, 1:]), np.cross(a[..., :3], a[0, ::-1, 1:]), dtype
    )


@pytest.mark.each_device
def test_linalg_refusals():
    for call, x, message in [
        (linalg.inv, tx.ones((2, 2)), "^inv: .*singular"),
        (linalg.cholesky, -tx.eye(2), "^cholesky: .*not positive definite"),
        (linalg.svd, tx.full((2, 2), np.nan), "^svd: .*NaN"),
        (linalg.det, tx.ones((2, 3)), r"^det: .*square.*\(2, 3\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(x)


@pytest.mark.cpu_only
def test_a_huge_stack_of_empty_matrices():
    assert linalg.inv(tx.empty((2**40, 0, 0))).shape == (2**40, 0, 0)
    assert linalg.det(tx.empty((2, 0, 0))).tolist() == [1, 1]
