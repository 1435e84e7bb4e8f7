"""`interp`, `convolve`, `cov` and `corrcoef`, against NumPy."""

import numpy as np
import pytest
from devices import some
from support import (
    DTYPES,
    INTEGRAL,
    LAYOUTS,
    ORDERED,
    assert_close,
    assert_same,
    floating,
    make,
    read,
    sample,
    widened,
)

import tensorx as tx

pytestmark = pytest.mark.each_device(share=0.1)
MODES = ("full", "same", "valid")
INF, NAN = np.inf, np.nan


@pytest.mark.parametrize("dtype", ORDERED)
def test_interp_of_every_dtype(dtype):
    x, xp, fp = sample(dtype, (9, 70)), np.unique(sample(dtype, (9,), seed=1)), sample(dtype, (9,))
    fp = fp[: len(xp)]
    expected = np.interp(*(each.astype(float) for each in (x, xp, fp)))
    for layout in some(LAYOUTS):
        found = tx.interp(*(make(each, layout) for each in (x, xp, fp)))
        assert_close(found, expected, floating(dtype), 1, 9)


@pytest.mark.parametrize("points", [1, 2, 17, 1000])
@pytest.mark.parametrize("is_even", [False, True])
def test_interp_at_between_and_beyond_the_points(points, is_even):
    xp = np.linspace(-8, 8, points) if is_even else np.sort(sample("float64", (points,)).round(1))
    x = np.concatenate([sample("float64", (3001,), (-10, 10), 1), xp, [INF, -INF]])
    fp = sample("float64", (points,), seed=2)
    for each in x, np.sort(x):
        for ends in (), (-1.5, NAN), (None, np.float64(3)):
            found = tx.interp(make(each), make(xp), make(fp), *ends)
            assert_close(found, np.interp(each, xp, fp, *ends), "float64", 2, 9)


def test_interp_with_a_period_and_complex_values():
    x, xp = sample("float64", (50,), (-700, 700)), sample("float64", (6,), (-400, 400), 1)
    fp = sample("complex128", (6,))
    expected = np.interp(x, xp, fp, 5, period=-360)
    assert_close(tx.interp(x, xp, fp, 5, period=-360), expected, "complex128", 8, 9)
    expected = np.interp(x, np.sort(xp), fp, 1j, 2)
    assert_close(tx.interp(x, np.sort(xp), fp, 1j, 2), expected, "complex128", 8, 9)


def test_interp_of_extreme_numbers():
    for x, xp, fp, expected in [
        (NAN, [0, 1], [1, 2], NAN),
        (0.5, [0, 1], [INF, INF], INF),
        (0.5, [0, 1], [-INF, 1], -INF),
        (0, [0, 1], [1, NAN], 1),
        (1, [0, 1], [NAN, 2], 2),
        (0.5, [0, 1], [-1.5e308, 1.5e308], 0),
        (0, [-1.5e308, 1.5e308], [0, 2], 1),
        (5e299, [0, 1e300], [0, 2e-300], 1e-300),
        (1e-320, [0, 2e-320], [0, 2], 1),
        (-5, [-INF, 0], [1, 2], 2),
        (5, [0, INF], [1, 2], 1),
    ]:
        found = tx.interp(*(make(np.array(each, float)) for each in (x, xp, fp)))
        assert_close(found, expected, "float64", 1)


def test_interp_reads_lists_exactly():
    found = tx.interp([1e9 + 0.5], [1e9, 1e9 + 1], [0, 1])
    assert_same(found, np.array([0.5], "float32"))
    assert tx.interp(tx.zeros((0, 2)), [0], [1]).shape == (0, 2)


def test_interp_errors():
    for message, arguments in [
        ("must not fall", ([1, 0], [1, 2])),
        ("must not fall", ([*range(20), 3, *range(20, 40)], [0] * 41)),
        ("must not fall", (np.arange(9000, 0, -1), np.zeros(9000))),
        ("must not fall", ([0, NAN], [1, 2])),
        ("vectors of one size", ([0, 1], [1])),
        ("vectors of one size", ([], [])),
        ("period must be finite", ([0], [1], None, None, 0)),
        ("left must be one number", ([0], [1], [1, 2])),
    ]:
        with pytest.raises(ValueError, match=message):
            tx.interp(0.5, *arguments)
    with pytest.raises(TypeError, match="x must be real"):
        tx.interp(1j, [0], [1])


def check_convolve(a, v, mode, layout="contiguous"):
    found, dtype = tx.convolve(make(a, layout), make(v, layout), mode), a.dtype.name
    a, v = widened(a), widened(v)
    scale = None if dtype in INTEGRAL else np.convolve(abs(a), abs(v), mode)
    assert_close(found, np.convolve(a, v, mode), dtype, 1 if found.itemsize == 2 else 8, scale)


@pytest.mark.parametrize("dtype", DTYPES)
def test_convolve_of_every_dtype(dtype):
    sizes = [(1, 1), (5, 2), (4, 9), (300, 64), (3500, 7), (700, 300), (1000, 997)]
    for i, (length, taps) in some(enumerate(sizes)):
        a, v = sample(dtype, (length,), (-3, 3)), sample(dtype, (taps,), (-3, 3), 1)
        for mode in MODES:
            check_convolve(a, v, mode, LAYOUTS[i % 4])


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_every_count_of_taps(dtype):
    for taps in [*range(1, 135), 255, 256, 257, 513]:
        check_convolve(sample(dtype, (3300,)), sample(dtype, (taps,), seed=1), "full")


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "complex128", "int32"])
@pytest.mark.parametrize("results", [1, 40, 1700])
def test_few_results_of_a_long_filter(dtype, results, restore_threads):
    a, v = sample(dtype, (20_000 + results,)), sample(dtype, (20_001,), seed=1)
    check_convolve(a, v, "valid")
    found = []
    for threads in (1, 3):
        tx.set_num_threads(threads)
        found.append(tx.convolve(a, v, "valid"))
    assert_same(found[0], read(found[1]))


@pytest.mark.parametrize("taps", [3, 70, 300])
def test_nan_and_infinities_stay_local(taps):
    for spoiled, value in some([(0, NAN), (0, INF), (1, NAN), (1, -INF)]):
        pair = [sample("float64", (size,), (1, 2)) for size in (900, taps)]
        pair[spoiled][len(pair[spoiled]) // 2] = value
        check_convolve(*pair, "full")


def test_convolve_wraps_promotes_and_refuses():
    big = np.array([2**62 + 1, 3, -(2**61)])
    assert_same(tx.convolve(make(big), make(big)), np.convolve(big, big))
    assert_same(tx.convolve([1, 2], 0.5), np.array([0.5, 1], "float32"))
    for arguments in [([], [1]), ([1], [[1]]), ([1], [1], "circular")]:
        with pytest.raises(ValueError, match="convolve"):
            tx.convolve(*arguments)


@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "float64", "complex128"])
def test_cov_and_corrcoef(dtype):
    x, y = sample(dtype, (3, 40)), sample(dtype, (2, 40), seed=1)
    counts, weights = sample("int64", (40,), (0, 4)), sample("float64", (40,), (0, 2))
    for arguments in some(
        [(x,), (x[0],), (x, y), (x[0], y[0]), (x.T, y.T, False), (x.T, y[0], False)]
    ):
        wide = [each if each is False else widened(each) for each in arguments]
        assert_close(tx.corrcoef(*arguments), np.corrcoef(*wide), floating(dtype), 8, 1)
        for options in [
            {},
            {"bias": True},
            {"bias": True, "ddof": 3},
            {"fweights": counts},
            {"aweights": weights, "ddof": 2},
            {"fweights": counts, "aweights": weights},
        ]:
            expected = np.cov(*wide, **options)
            assert_close(tx.cov(*arguments, **options), expected, floating(dtype), 8, 60)


def test_covariance_far_from_zero_and_from_one():
    x = (sample("float64", (2, 500)) + 3e6).astype("float32")
    assert_close(tx.cov(make(x)), np.cov(x), "float32", 8, 30)
    x = sample("float32", (2, 50)) * np.array([[1e30], [1e-30]], "float32")
    assert_close(tx.corrcoef(make(x)), np.corrcoef(x), "float32", 8, 1)
    assert tx.corrcoef(make(x)).diagonal().tolist() == [1, 1]


def test_degenerate_covariances():
    assert tx.cov([1.0]).isnan() and tx.cov([1.0, 2.0], ddof=3).isnan() and tx.cov([]).isnan()
    assert tx.corrcoef([[0.1] * 3, [1, 2, 4]]).isnan().tolist() == [[True, True], [True, False]]
    assert tx.cov(tx.zeros((0, 3))).shape == tx.corrcoef(tx.zeros((0, 3))).shape == (0, 0)
    for message, options in [
        ("2 and 3 observations", {"y": [1, 2, 3]}),
        ("at most two axes", {"y": [[[1, 2]]]}),
        ("whole numbers", {"fweights": [1, 0.5]}),
        ("must be 0 or more", {"aweights": [1, -1]}),
        ("needs the shape", {"aweights": [1]}),
        ("all 0", {"fweights": [0, 0]}),
    ]:
        with pytest.raises(ValueError, match=message):
            tx.cov([1.0, 2.0], **options)


def test_jit_follows_new_values():
    def work(xp, x, points, values):
        found = xp.interp(x, points, values, 0.5), xp.convolve(x, values, "same")
        return *found, xp.cov(points, values, aweights=abs(values)), xp.corrcoef(points, values)

    compiled = tx.jit(lambda *operands: work(tx, *operands))
    for seed in range(3):
        x, points, values = (sample("float64", (n,), seed=seed + n) for n in (3000, 8, 9))
        arrays = x, np.sort(points), values[:8]
        for found, expected in zip(compiled(*map(make, arrays)), work(np, *arrays), strict=True):
            assert_close(found, expected, "float64", 8, 200)
    with pytest.raises(ValueError, match="must not fall"):
        compiled(make(x), make(points), make(values[:8]))
