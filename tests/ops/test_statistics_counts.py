"""`histogram` and `bincount`, against NumPy."""

import numpy as np
import pytest
from devices import some
from support import (
    INTEGRAL,
    LAYOUTS,
    ORDERED,
    assert_close,
    assert_same,
    make,
    peak_bytes,
    read,
    sample,
)

import tensorx as tx

pytestmark = pytest.mark.each_device(share=0.1)
RULES = ["auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges"]


def check_histogram(array, *arguments, layout="contiguous"):
    with tx.defaults(dtype="float64"):
        counts, edges = tx.histogram(make(array, layout), *arguments)
    expected = np.histogram(array, *arguments)
    assert_same(edges, expected[1], signed_zeros=False)
    assert_same(counts, expected[0])


def around(edges, dtype):
    edges = edges.astype(dtype)
    return np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])


@pytest.mark.parametrize("dtype", [each for each in ORDERED if each not in ("bool", "bfloat16")])
def test_histograms_of_every_dtype(dtype):
    array = sample(dtype, (7, 311), (-50, 90))
    for layout in some(LAYOUTS):
        check_histogram(array, layout=layout)
        check_histogram(array, 37, (1, 75), layout=layout)
        check_histogram(array, [-3.5, 0, 0, 1, 7, 60], layout=layout)


def test_bools_and_bfloat16():
    assert tx.histogram(tx.tensor([True, False, True]), 2).hist.tolist() == [1, 2]
    counts, edges = tx.histogram(tx.arange(9, dtype="bfloat16"), 4)
    assert (counts.tolist(), edges.dtype) == ([2, 2, 2, 3], tx.bfloat16)
    assert tx.histogram([1, 2]).bin_edges.dtype == tx.float32


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("span", [(-4, 4), (0, 100), (0.1, 0.7), (1e4, 1e4 + 30), (-1e-30, 3e-30)])
def test_values_at_and_beside_the_edges(dtype, span):
    for bins in some([1, 3, 8, 100, 777, 5000]):
        array = around(np.linspace(*span, bins + 1), dtype)
        array = np.concatenate([array, sample(dtype, (3000,), span)])
        check_histogram(array, bins)
        check_histogram(array, bins, tuple(np.array(span, dtype)))
        check_histogram(array, bins, tuple(np.array(span, "float64")))
        array[::50] = np.resize([np.nan, np.inf, -np.inf], array[::50].shape)
        check_histogram(array, bins, span)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_uneven_edges(dtype):
    for count in some([1, 2, 9, 34, 100, 3000]):
        edges = np.sort(sample(dtype, (count,)))
        array = np.concatenate([around(edges, dtype), sample(dtype, (2000,), (-12, 12))])
        for each in array, np.sort(array), np.append(array, np.nan).astype(dtype):
            check_histogram(each, edges)
            check_histogram(each, np.array([-np.inf, *edges, np.inf]))


def test_integers_beyond_double_precision():
    check_histogram(2**60 + np.arange(100), 2**60 + np.array([1, 2, 50, 99]))


@pytest.mark.cpu_only
@pytest.mark.filterwarnings("ignore:The number of bins")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_rules(rule, dtype):
    for size in (0, 1, 2, 64, 100, 1000):
        array = (np.random.default_rng(size).gamma(2, 9, size)).astype(dtype)
        check_histogram(array, rule)
        check_histogram(array, rule, (5, 40))
    check_histogram(np.ones(5, dtype), rule)


@pytest.mark.cpu_only
@pytest.mark.parametrize("rule", ["auto", "doane", "scott"])
def test_rules_do_not_widen_integers(rule):
    array = (np.random.default_rng(0).gamma(2, 3000, 1 << 21) - 30000).clip(None, 30000)
    x = make(array.astype("int16"))
    assert_same(tx.histogram(x, rule).hist, np.histogram(read(x).astype("int32"), rule)[0])
    assert peak_bytes(lambda: tx.histogram(x, rule)) < 2 * x.nbytes


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64", "complex128"])
@pytest.mark.parametrize("bins", [7, [-9.0, -1, 0, 5]])
def test_weights_and_density(dtype, bins):
    array, weights = sample("float64", (40, 50)), sample(dtype, (40, 50), (1, 100), 1)
    wide = weights.astype({"int8": "int64", "float32": "float64"}.get(dtype, dtype))
    found = tx.histogram(make(array), bins, weights=make(weights, "transposed")).hist
    expected = np.histogram(array, bins, weights=wide)[0]
    assert_close(found, expected, "int64" if dtype == "int8" else dtype, 64)
    found = tx.histogram(make(array), bins, density=True, weights=make(weights)).hist
    expected = np.histogram(array, bins, density=True, weights=wide)[0]
    assert_close(found, expected, expected.dtype.name, 64)
    expected = np.histogram(array, bins, density=True)[0]
    assert_close(tx.histogram(make(array), bins, density=True).hist, expected, "float64", 4)


def test_histogram_errors():
    x = make([1.0, 2.0, np.inf])
    for message, arguments in [
        ("must be finite", ()),
        ("must be finite", (3, (0, np.nan))),
        ("must not fall", (3, (2, 1))),
        ("must not fall", ([0, 2, 1],)),
        ("count of bins must be", (0, (0, 1))),
        ("count of bins must be", (10**15, (0, 1))),
        ("cannot cut this range", (9, (1, 1 + 2e-16))),
        ("must be a vector", ([[0, 1]],)),
        ("must be a vector", ([],)),
        ("a rule for bins is one of", ("best", (0, 1))),
        ("weights have the shape", (3, (0, 1), False, [1.0])),
    ]:
        with pytest.raises(ValueError, match=message):
            tx.histogram(x, *arguments)
    for arguments in [(2.5, (0, 1)), (3, 1), (3, (0, 1j)), ("fd", (0, 1), False, x)]:
        with pytest.raises(TypeError, match="histogram"):
            tx.histogram(x, *arguments)
    with pytest.raises(ValueError, match="asks for"):
        tx.histogram(make([0, 1, 2, 3, 4, 5, 1e30]), "fd")


@pytest.mark.parametrize("dtype", INTEGRAL)
def test_bincount_of_every_dtype(dtype):
    for size, layout in some(zip([0, 1, 100, 40_001], LAYOUTS, strict=True)):
        array = sample(dtype, (size,), (0, 127))
        expected = np.bincount(array.astype("int64"), minlength=3)
        assert_same(tx.bincount(make(array, layout), minlength=3), expected)


@pytest.mark.cpu_only
@pytest.mark.parametrize("bins", [1, 200, 1000, 2000, 30_000, 1_000_000])
def test_bincount_has_the_same_bits_on_any_threads(bins, restore_threads):
    array, weights = sample("int64", (300_007,), (0, bins - 1)), sample("float64", (300_007,))
    array[1000:5000] = bins - 1
    sums = []
    for threads in (1, 3):
        tx.set_num_threads(threads)
        assert_same(tx.bincount(make(array)), np.bincount(array))
        sums.append(tx.bincount(make(array), make(weights)))
    assert_same(sums[0], read(sums[1]))
    assert_close(
        sums[0], np.bincount(array, weights), "float64", 8, np.bincount(array, abs(weights))
    )


def test_dtypes_of_weighted_bincount():
    assert_same(tx.bincount([1, 1], [2**62, 2**62]), np.array([0, 2**63], "float32"))
    assert_same(tx.bincount([1, 1], [1j, 2]), np.array([0, 2 + 1j], "complex64"))
    ones = tx.ones(5000, dtype="float16")
    assert_same(tx.bincount(ones.astype("int8"), ones), np.array([0, 5000], "float16"))
    assert tx.bincount([]).shape == (0,)


def test_bincount_errors():
    for message, arguments in [
        ("must be 0 or more, not -1", ([3, -1],)),
        ("too many", ([2**62],)),
        ("too many", (np.array([2**64 - 1], "uint64"),)),
        ("too many", ([], None, 2**40)),
        ("minlength must be 0 or more", ([1], None, -1)),
        ("expected a vector", ([[1]],)),
        ("weights have the shape", ([1], [1, 2])),
    ]:
        with pytest.raises(ValueError, match=message):
            tx.bincount(*arguments)
    with pytest.raises(TypeError, match="must be integers"):
        tx.bincount([1.0])


@pytest.mark.parametrize("transform", [tx.jit, tx.vmap])
def test_sizes_that_depend_on_values(transform):
    x = make([[0, 3, 3], [1, 1, 2]])[slice(None) if transform is tx.vmap else 0]
    with pytest.raises(RuntimeError, match="pass a minlength"):
        transform(tx.bincount)(x)
    with pytest.raises(RuntimeError, match="pass a count of bins"):
        transform(lambda x: tx.histogram(x, "auto"))(x)
    counting = transform(lambda x: tx.bincount(x, minlength=4))
    for _ in range(3):
        assert read(counting(x)).reshape(-1, 4)[0].tolist() == [1, 0, 0, 2]
    with pytest.raises(ValueError, match="minlength must exceed every value"):
        counting(x + 1)
    with pytest.raises(ValueError, match="must be 0 or more"):
        counting(x - 1)


def test_histogram_under_jit_and_vmap():
    def histograms(x):
        return *tx.histogram(x, 5), tx.histogram(x, 4, (-3, 3))[0], tx.histogram(x, [0, 1, 5])[0]

    rows, compiled = sample("float32", (9, 200)), tx.jit(histograms)
    mapped = tx.vmap(histograms)(make(rows))
    for i, row in enumerate(rows):
        expected = *np.histogram(row, 5), np.histogram(row, 4, (-3, 3))[0]
        expected += (np.histogram(row, [0, 1, 5])[0],)
        for found, batch, wanted in zip(compiled(make(row)), mapped, expected, strict=True):
            assert_same(found, wanted)
            assert_same(batch[i], wanted)
