"""Operators between tensors and SciPy's sparse types, against the same on NumPy's arrays."""

import itertools

import numpy as np
import pytest

import tensorx as tx

sparse = pytest.importorskip("scipy.sparse")
pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

MATRIX = np.array([[1.0, 0, 2], [0, 3, 0], [4, 0, 5]])
FORMATS = ("csr", "csc", "coo", "bsr", "dia", "lil", "dok")
OPERATORS = ("@", "*", "+", "-", "/", "==", "!=", "<", "<=", ">", ">=")


def dense(result):
    return result.toarray() if sparse.issparse(result) else np.asarray(result)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", FORMATS)
def test_operators(format, kind):
    s, checked = getattr(sparse, f"{format}_{kind}")(MATRIX), 0
    for shape, symbol in itertools.product([(3,), (3, 1), (1, 3), (3, 3)], OPERATORS):
        array = np.arange(1.0, 1 + np.prod(shape)).reshape(shape)
        for expression in (f"s {symbol} x", f"x {symbol} s"):
            try:
                expected = eval(expression, {"s": s, "x": array})
            except (ValueError, TypeError):  # what SciPy does not define
                continue
            found = eval(expression, {"s": s, "x": tx.tensor(array)})
            assert sparse.issparse(found) == sparse.issparse(expected), (expression, shape)
            np.testing.assert_array_equal(dense(found), dense(expected), expression, strict=True)
            checked += 1
    assert checked > 60


@pytest.mark.parametrize("dtype", ["bool", "int32", "float32", "complex64"])
def test_products_with_any_dtype_and_layout(dtype):
    array, s = np.arange(6).astype(dtype), sparse.csr_array(MATRIX)
    np.testing.assert_array_equal(s @ tx.tensor(array)[::-2], MATRIX @ array[::-2], strict=True)


def test_a_0d_tensor_scales():
    s, two = sparse.csr_array(MATRIX), tx.ones(2).sum()
    for found in (two * s, s * two, s / (1 / two), two * sparse.csr_matrix(s)):
        np.testing.assert_array_equal(found.toarray(), 2 * MATRIX)


def test_an_operator_in_place_writes_to_the_tensor_or_raises():
    x = alias = tx.ones((3, 3))
    x += sparse.csr_matrix(MATRIX)
    x *= sparse.coo_array(MATRIX)
    assert x is alias and x.tolist() == ((1 + MATRIX) * MATRIX).tolist()
    whole, row = tx.ones((3, 3), dtype="int64"), tx.ones(3)
    with pytest.raises(TypeError, match="float64 to int64"):
        whole += sparse.csr_array(MATRIX)
    with pytest.raises(ValueError, match="in place"):
        row -= sparse.csr_array(MATRIX)


@pytest.mark.parametrize("expression", ["s @ x", "x @ s", "x + s", "s - x"])
def test_a_gradient_is_not_lost_silently(expression):
    with pytest.raises(RuntimeError, match="detach"):
        eval(expression, {"s": sparse.csr_array(MATRIX), "x": tx.ones(3, requires_grad=True)})
