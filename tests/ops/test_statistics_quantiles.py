"""Medians and quantiles, against NumPy."""

from functools import partial

import numpy as np
import pytest
from devices import some
from support import (
    INTEGRAL,
    LAYOUTS,
    ORDERED,
    assert_close,
    assert_same,
    floating,
    make,
    peak_bytes,
    read,
    sample,
    special_values,
    widened,
)

import tensorx as tx

pytestmark = pytest.mark.each_device(share=0.1)
CHOOSING = ["inverted_cdf", "closest_observation", "lower", "higher", "nearest"]
BLENDING = ["linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen"]
BLENDING += ["weibull", "median_unbiased", "normal_unbiased"]
LONG = 1 << 16


def check_ranks(array, shares, axis=-1, layout="contiguous"):
    found = tx.quantile(make(array, layout), shares, axis, method="lower")
    ranks = np.floor((array.shape[axis] - 1) * np.array(shares)).astype(int)
    expected = np.moveaxis(np.sort(widened(array), axis).take(ranks, axis), axis, 0)
    assert_same(found, expected.astype(array.dtype), signed_zeros=False)


@pytest.mark.parametrize("dtype", ORDERED)
def test_every_dtype_and_length(dtype):
    shapes = [(1, 1), (700, 3), (70, 4), (67, 9), (40, 33), (35, 128), (3, 129), (2, 1001), (1, 20)]
    for shape in some([*shapes, (1, LONG + 7), (9, LONG)]):
        array = sample(dtype, shape, (-100, 100))
        check_ranks(array, [0.5, 0, 0.9, 1])
        check_ranks(array.T, [0.3], 0)
        exact = np.median(array.astype(float), 1)
        assert_close(tx.median(make(array), 1), exact, floating(dtype), 0.5)


@pytest.mark.parametrize("dtype", ORDERED)
def test_the_extremes_of_each_dtype(dtype):
    values = special_values(dtype)
    values = values if dtype in INTEGRAL else values[:-1]
    for shape in some([(50, 5), (2, 300), (1, LONG)]):
        check_ranks(np.random.default_rng(0).choice(values, shape), np.linspace(0, 1, 16))


@pytest.mark.cpu_only
def test_every_short_length():
    for length in range(1, 140):
        for rows in (1, 40):
            check_ranks(sample("float32", (rows, length), seed=length), [0, 0.2, 0.5, 0.51, 1])
            check_ranks(sample("int64", (rows, length), seed=length), [0, 0.2, 0.5, 0.51, 1])


@pytest.mark.parametrize("method", CHOOSING + BLENDING)
def test_methods(method):
    shares = np.arange(41) / 40
    for length in some([1, 2, 5, 8, 10, 11, 21]):
        array = sample("float64", (length,))
        x, expected = make(array), np.quantile(array, shares, method=method)
        assert_close(tx.quantile(x, shares, method=method), expected, "float64", 2, 9)
        for q, wanted in some(zip(shares.tolist(), expected, strict=True)):
            assert_close(tx.quantile(x, q, method=method), wanted, "float64", 2, 9)
        # NumPy finds these positions in float32, with an error of an epsilon of the length.
        narrow = shares[::4].astype("float32")
        expected, error = np.quantile(array, narrow, method=method), length * 2.0**-23 * 18
        np.testing.assert_allclose(read(tx.quantile(x, narrow, method=method)), expected, 0, error)
    integers = tx.quantile(make(np.array([2**62 + 1] * 3)), 0.5, method=method)
    assert_same(integers, np.array(2**62 + 1, "int64" if method in CHOOSING else "float32"))


@pytest.mark.parametrize("shape", [(40, 7), (3, 7), (300, 200)])
def test_many_quantiles(shape):
    array, shares = sample("float32", shape), sample("float64", (250,), (0, 1))
    expected = np.quantile(array.astype(float), shares, 1)
    assert_close(tx.quantile(make(array), shares, 1), expected, "float32", 1)


@pytest.mark.cpu_only
@pytest.mark.parametrize("count", [16, 17, 250, 2000])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_many_quantiles_of_long_lines(dtype, count):
    shares = sample("float64", (count,), (0, 1))
    shares[:4] = 1, 0, shares[4], shares[5] + 1e-9
    for shape, layout in [((1, 9 * LONG + 1), "reversed"), ((8, LONG), "contiguous")]:
        array = sample(dtype, shape, (-1e4, 1e4) if dtype != "uint8" else (0, 255))
        check_ranks(array, shares, layout=layout)
        expected = np.quantile(np.sort(array.astype(float)), shares, 1)
        assert_close(tx.quantile(make(array), shares, 1), expected, floating(dtype), 1)


@pytest.mark.cpu_only
def test_many_quantiles_of_long_lines_under_transforms():
    array, shares = sample("float64", (2, LONG)), sample("float64", (2, 40), (0, 1))
    array[1, 5] = np.nan
    compiled = tx.jit(tx.vmap(tx.quantile))
    for rows in (array, array[::-1]):
        expected = [np.quantile(*pair) for pair in zip(rows, shares, strict=True)]
        assert_close(compiled(make(rows), make(shares)), expected, "float64", 2, 9)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (3, 1), (1, 2), ()])
def test_axes(axis, layout):
    array = sample("float64", (40, 3, 6, 5))
    x, shares = make(array, layout), [[0.1, 0.5], [1.0, 0.75]]
    for keepdims in (False, True):
        expected = np.quantile(array, 0.5, axis, keepdims=keepdims)
        assert_close(tx.median(x, axis, keepdims=keepdims), expected, "float64", 2, 9)
        expected = np.quantile(array, shares, axis, keepdims=keepdims)
        assert_close(tx.quantile(x, shares, axis, keepdims=keepdims), expected, "float64", 2, 9)


@pytest.mark.cpu_only
@pytest.mark.parametrize("length", [5000, 3 * LONG + 1])
def test_patterns(length):
    rising = np.arange(length)
    patterns = [rising, -rising, rising * 0, rising % 2, rising % 16, rising % 1024, rising // 999]
    patterns += [np.minimum(rising, rising[::-1]), 2.0 ** (rising % 200 - 100), rising == 77]
    for pattern in patterns:
        for dtype, layout in [("float32", "contiguous"), ("float64", "reversed")]:
            check_ranks(pattern.astype(dtype), [0.5], layout=layout)
            check_ranks(pattern.astype(dtype), [0, 1e-4, 0.25, 0.26, 0.5, 0.999, 1], layout=layout)
    assert tx.median(tx.tensor(3.0).broadcast_to((length,))).item() == 3


def sampled_places(length, samples):
    """Where `sample_place` of quickselect.h looks."""
    stride, places = length // samples, []
    for i in range(samples):
        mixed = (i + 1) * 0x9E3779B97F4A7C15 % 2**64
        places.append(
            i * stride + ((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 % 2**64 * stride >> 64)
        )
    return places


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("planted", [(-9e6, -8e6), (8e6, 9e6), (-1e9, 1e9)])
def test_data_that_misleads_the_sample(dtype, planted):
    """The brackets lie under the ranks, over them, or hold more than there is room for."""
    for length, samples in [(LONG, 1024), (4000, 16), (4000, 8)]:
        array = sample(dtype, (length,), (-1e6, 1e6))
        array[sampled_places(length, samples)] = sample(dtype, (samples,), planted)
        check_ranks(array, [0.5])
        check_ranks(array, [0.1, 0.11, 0.7])
        check_ranks(array, np.linspace(0.3, 0.7, 20))


@pytest.mark.parametrize("shape", [(50, 4), (5, 300), (3, LONG)])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_spoils_only_its_line(shape, dtype):
    array = sample(dtype, shape)
    array[0, -1], array[2, 0] = np.nan, -np.nan
    expected = np.quantile(array.astype(float), [0, 0.5], 1)
    assert_close(tx.quantile(make(array), [0, 0.5], 1), expected, dtype, 1, 9)
    many = tx.quantile(make(array[:3]), np.linspace(0, 1, 20), 1)
    assert many.isnan().sum(0).tolist() == [20, 0, 20]


@pytest.mark.parametrize("count", [1, 20])
def test_blends_do_not_overflow(count):
    big, inf = np.finfo(float).max, np.inf
    pairs = [(big, big), (-big, big), (big / 2, big), (inf, inf), (-inf, 1), (1, inf), (-inf, inf)]
    x = make(np.array([*pairs, (5e-324, 2.5e-323)]))
    middles = [big, 0, 0.75 * big, inf, -inf, inf, np.nan, 1.5e-323]
    quarters = [big, -big / 2, 0.625 * big, inf, -inf, inf, np.nan, 1e-323]
    assert_close(tx.quantile(x, [0.5] * count, 1)[0], middles, "float64", 0.5)
    assert_close(tx.quantile(x, [0.25] * count, 1)[0], quarters, "float64", 1)
    assert_same(tx.quantile(x, [0] * count, 1)[0], read(x)[:, 0])
    assert tx.median(make(np.array([-128, 127], "int8"))).item() == -0.5


def test_empty():
    assert_same(tx.median(tx.zeros((2, 0)), 1), np.full(2, np.nan, "float32"))
    assert_same(tx.quantile(tx.zeros(0), [0.5, 1]), np.full(2, np.nan, "float32"))
    assert tx.median(tx.zeros((0, 3)), 1).shape == (0,)
    assert tx.quantile(tx.zeros((2, 3)), [], 1).shape == (0, 2)
    assert tx.grad(lambda x: tx.quantile(x, []).sum())(tx.ones(2)).tolist() == [0, 0]
    assert tx.median(4).item() == 4


def test_errors():
    x = tx.ones(3)
    for q in (-0.1, 1.5, np.nan, [0.5, 2], make(np.array(np.nan))):
        with pytest.raises(ValueError, match="q must be from 0 to 1"):
            tx.quantile(x, q)
    with pytest.raises(ValueError, match="method must be one of"):
        tx.quantile(x, 0.5, method="cubic")
    with pytest.raises(TypeError, match="must be real"):
        tx.median(x * 1j)
    with pytest.raises(ValueError, match="no element to choose"):
        tx.quantile(tx.zeros(0, dtype="int32"), 0.5, method="lower")


@pytest.mark.parametrize("count", [1, 6])
def test_ties_share_the_gradient(count):
    x = make(np.array([[1.0, 2, 2, 2, 5], [7, 3, 3, 9, 8], [1, np.nan, 0, np.nan, 2]]))
    found = tx.grad(lambda x: tx.quantile(x, [0.375] * count, 1).mean(0).sum())(x)
    expected = [[0, 1 / 3, 1 / 3, 1 / 3, 0], [0.5, 0.25, 0.25, 0, 0], [0, 0.5, 0, 0.5, 0]]
    assert_close(found, expected, "float64", 4)


def test_jit_follows_new_values():
    compiled = tx.jit(lambda x, q, r: (tx.median(x, 0), tx.quantile(x, q, 1), tx.quantile(x, r)))
    for seed, shares in enumerate([[0.1, 0.9], [0.5, 0.2], [1.0, 0.0]]):
        array = sample("float64", (6, 40), seed=seed)
        expected = np.median(array, 0), np.quantile(array, shares, 1), np.quantile(array, shares[0])
        found = compiled(make(array), make(shares), shares[0])
        for each, wanted in zip(found, expected, strict=True):
            assert_close(each, wanted, "float64", 2, 9)
    with pytest.raises(ValueError, match="q must be from 0 to 1"):
        compiled(make(array), make([0.5, 1.5]), 1.0)


def test_names():
    x = tx.zeros((2, 3), names=("row", "column"))
    assert tx.median(x, "row").names == ("column",)
    assert tx.quantile(x, tx.ones(4, names=("q",)), "column").names == ("q", "row")


@pytest.mark.cpu_only
def test_a_long_line_is_not_copied():
    x = tx.randn((1 << 21,))
    tx.median(x)
    assert peak_bytes(lambda: tx.median(x)) < x.nbytes / 4


@pytest.mark.cpu_only
@pytest.mark.parametrize("count", [16, 101])
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_many_quantiles_take_under_twice_the_line(dtype, count):
    x, shares = make(sample(dtype, (1 << 21,)), "reversed"), np.linspace(0, 1, count)
    np.quantile(x, shares)
    for quantile in (tx.quantile, np.quantile):
        assert peak_bytes(partial(quantile, x, shares)) < 2 * x.nbytes
