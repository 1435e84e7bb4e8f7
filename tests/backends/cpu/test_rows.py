"""Rows that end within a vector, operands that are repeated, and masks of every density."""

import numpy as np
import pytest
from support import DTYPES, NUMBERS, assert_same, make, read, sample

import tensorx as tx
import tensorx.numpy

pytestmark = pytest.mark.usefixtures("restore_threads")
WIDTHS = [1, 2, 3, 5, 8, 15, 16, 17, 33, 63, 64, 65, 130, 600, 4200]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_row_is_written_to_its_end_and_no_further(dtype):
    for width in WIDTHS:
        whole, other = sample(dtype, (4, 5, width + 2)), sample(dtype, (2, 3, width), seed=1)
        for part in (other, other[..., :1], other[0, 0], other[:, :1, :1]):
            mask = sample("bool", other.shape, seed=2)
            expected, x = whole.copy(), make(whole)
            inside = x[1:-1, 1:-1, 1:-1]
            assert_same(inside == make(part), whole[1:-1, 1:-1, 1:-1] == part)
            inside[...] = tx.where(make(mask), inside, make(part))
            np.copyto(expected[1:-1, 1:-1, 1:-1], part, where=~mask)
            if dtype in NUMBERS:
                inside -= make(part)
                expected[1:-1, 1:-1, 1:-1] -= part
            assert_same(x, expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_spare_lanes_raise_no_flag(dtype):
    xp = tensorx.numpy
    for width in WIDTHS:
        ones = xp.ones((3, width + 1), dtype)[:, 1:]
        nans, infinities = ones * np.nan, ones * np.inf
        with xp.errstate(all="raise"):
            for a, b in [(ones, ones), (nans, 0), (nans, xp.zeros((3, 1), dtype))]:
                xp.divide(a, b)
            xp.multiply(ones, infinities[:, :1])
            with pytest.raises(FloatingPointError):
                xp.subtract(infinities, infinities)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_thread_may_begin_at_any_tile(threads):
    tx.set_num_threads(threads)
    whole = sample("float64", (9, 7, 12, 11, 21))
    for part in (np.s_[1:, ::-2, 1:, 2:, 1:], np.s_[..., 1:, :3, :9], np.s_[:, 1:, 1:, 1:, ::2]):
        x = make(whole)[part]
        assert_same(tx.maximum(x, x[:1]), np.maximum(whole[part], whole[part][:1]))


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "reversed", "stepped"])
@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
def test_small_repeated_operands_that_need_staging(dtype, layout):
    large = sample("float64", (6, 5, 7, 9))
    for shape in [(), (9,), (7, 1), (5, 7, 9), (6, 1, 1, 9)]:
        small = sample(dtype, shape, seed=1)
        for order in ("contiguous", "transposed"):
            assert_same(make(large, order) * make(small, layout), large * small)
    column = sample(dtype, (40, 1))
    assert_same(make(column, layout).T - make(column, layout), column.T - column)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64", "complex128"])
def test_masks_with_full_empty_and_mixed_stretches(dtype):
    density = np.repeat([1, 0, 0.5, 1, 0.03, 0.9, 0.2, 1], 150)
    flags = np.random.default_rng(0).random(density.size) < density
    for size in (1200, 1153, 70_001):
        mask, values = np.resize(flags, size), sample(dtype, (size,))
        assert_same(make(values)[make(mask)], values[mask])
        assert_same(tx.nonzero(make(mask))[0], np.flatnonzero(mask))


@pytest.mark.parametrize("axis", [0, 1, None])
def test_any_byte_but_zero_counts_once(axis):
    for shape in [(3, 1000), (130, 70), (200, 3)]:
        raw = np.random.default_rng(0).choice(np.array([0, 1, 2, 128, 255], "uint8"), shape)
        counts = make(raw).view("bool").sum(axis=axis)
        np.testing.assert_array_equal(read(counts), np.count_nonzero(raw, axis=axis))


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "int32", "float16", "float32", "float64", "complex64"]
)
def test_narrow_panels_in_bands_have_the_bits_of_each_alone(dtype):
    for shape in [(70, 5, 16), (3, 9, 6), (5, 70, 9), (9, 0, 17), (11, 3, 100)]:
        x = make(sample(dtype, shape))
        functions = [tx.sum, tx.any] + [tx.max] * (shape[1] > 0 and "complex" not in dtype)
        for function in functions + [tx.var] * (shape[1] > 0 and dtype.startswith("float")):
            alone = np.stack([read(function(panel, axis=0)) for panel in x])
            assert_same(function(x, axis=1), alone)
    whole = sample("int32", (4, 7, 5, 6, 20))
    part = np.s_[:, 1:, 1:4, 2:4, 1:]
    assert_same(make(whole)[part].max(axis=(2, 3)), whole[part].max(axis=(2, 3)))
