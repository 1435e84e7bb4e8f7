"""Matrix products of small whole numbers, whose sums are exact before the last rounding."""

import itertools

import numpy as np
import pytest
from devices import some
from support import DTYPES, LAYOUTS, assert_same, make, promoted, read, sample, widened

import tensorx as tx

pytestmark = pytest.mark.each_device

SHAPES = [
    ((7,), (7,)),
    ((7,), (2, 7, 3)),
    ((2, 5, 7), (7,)),
    ((13, 19), (19, 35)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((3, 0), (0, 4)),
    ((0, 3), (3, 4)),
    ((0,), (0,)),
]


def whole(dtype, shape, seed=0):
    return np.round(widened(sample(dtype, shape, seed=seed))).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_shapes_and_layouts(dtype):
    for left, right in SHAPES:
        a, b = whole(dtype, left), whole(dtype, right, 1)
        expected = np.asarray(widened(a) @ widened(b)).astype(dtype)
        for first, second in itertools.product(LAYOUTS, repeat=2):
            assert_same(make(a, first) @ make(b, second), expected, signed_zeros=False)
            out = make(np.ones_like(expected), second)
            assert tx.linalg.matmul(make(a, first), make(b), out=out) is out
            assert_same(out, expected, signed_zeros=False)


def test_mixed_dtypes():
    for left, right in some(itertools.product(DTYPES, repeat=2), 12):
        if dtype := promoted(left, right):
            a, b = whole(left, (3, 5)), whole(right, (5, 4), 1)
            exact = widened(a.astype(dtype)) @ widened(b.astype(dtype))
            assert_same(make(a).matmul(make(b)), exact.astype(dtype), signed_zeros=False)


def test_an_operand_may_be_the_output_or_an_array():
    a = whole("int32", (9, 9))
    x = same = make(a)
    assert_same(a @ x, a @ a)
    x @= x
    assert_same(same, a @ a)


def test_integers_wrap_at_their_own_width_before_they_go_into_a_wider_output():
    a, b = np.int32([[-1, 2**30]]), np.int32([[5], [8]])
    for dtype in ("int64", "float64"):
        out = make(np.zeros((1, 1), dtype))
        assert_same(tx.matmul(make(a), make(b), out=out), (a @ b).astype(dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int16"])
def test_products_with_few_rows_or_columns(dtype):
    """These read the large operand where it lies, by dot products or by rows."""
    for rows, depth, few in itertools.product((1, 3, 4, 37, 130), (15, 64, 301), (1, 2, 5)):
        a, b = whole(dtype, (rows, depth)), whole(dtype, (depth, few), 1)
        expected = (widened(a) @ widened(b)).astype(dtype)
        for layout in LAYOUTS:
            assert_same(make(a, layout) @ make(b), expected, signed_zeros=False)
            assert_same(make(b.T) @ make(a.T, layout), expected.T, signed_zeros=False)


@pytest.mark.cpu_only
@pytest.mark.parametrize("tiny", [None, "a", "b", "both"])
@pytest.mark.parametrize("shape", [(7, 32, 32), (61, 97, 75), (50, 1100, 300)], ids=str)
def test_bfloat16_is_the_float32_product_rounded(shape, tiny):
    """The processor's instruction for pairs must round in the same order, and flush nothing."""
    m, k, n = shape
    rng = np.random.default_rng(k)
    a, b = rng.standard_normal((m, k)), rng.standard_normal((k, n))
    # The sums cancel, so that the roundings of float32 show in the result.
    half = k // 2
    a[:, -half:], b[-half:] = -a[:, :half], b[:half]
    if tiny == "a":
        a[m - 2] *= 2.0**-130
    elif tiny == "b":
        b[:, n - 1] *= 2.0**-130
    elif tiny:
        a, b = a * 2.0**-56, b * 2.0**-56
    a, b = a.astype("bfloat16"), b.astype("bfloat16")
    expected = read((make(a.astype("float32")) @ make(b.astype("float32"))).astype(tx.bfloat16))
    assert expected.any()
    for first, second in itertools.product(LAYOUTS, repeat=2):
        assert_same(make(a, first) @ make(b, second), expected)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_stacks_of_small_complex_matrices_have_the_bits_of_single_ones(dtype):
    for m, k, n in ((1, 1, 1), (2, 2, 2), (3, 3, 3), (4, 7, 1), (5, 3, 9), (12, 12, 12)):
        a, b = sample(dtype, (3, 17, m, k)), sample(dtype, (17, k, n), seed=1)
        single = np.array([[read(make(x[i]) @ make(b[i])) for i in range(17)] for x in a])
        np.testing.assert_allclose(single, a @ b, atol=1e-3)
        for layout in LAYOUTS:
            assert_same(make(a, layout) @ make(b, layout), single)
        assert_same(tx.jit(tx.matmul)(make(a), make(b)), single)
        np.testing.assert_allclose(read(make(a.real) @ make(b)), a.real @ b, atol=1e-3)
