"""Sorts, selection, searches and sets."""

import numpy as np
import pytest
from devices import some
from support import (
    DTYPES,
    INTEGERS,
    LAYOUTS,
    ORDERED,
    assert_same,
    make,
    read,
    sample,
    special_values,
    widened,
)

import tensorx as tx

pytestmark = pytest.mark.each_device


def stable_order(array, axis, descending):
    if not descending:
        return np.argsort(widened(array), axis, kind="stable")
    backwards = np.argsort(np.flip(widened(array), axis), axis, kind="stable")
    return array.shape[axis] - 1 - np.flip(backwards, axis)


def check(array, axis=-1, layout="contiguous", ks=()):
    x = make(array, layout)
    for descending in (False, True):
        order = stable_order(array, axis, descending)
        ordered = np.take_along_axis(array, order, axis)
        assert_same(tx.argsort(x, axis, descending=descending), order)
        assert read(tx.sort(x, axis, descending=descending)).tobytes() == ordered.tobytes()
        for k in ks:
            values, indices = tx.topk(x, k, axis, descending)
            assert_same(indices, order.take(range(k), axis))
            assert read(values).tobytes() == ordered.take(range(k), axis).tobytes()


def any_bits(dtype, shape, seed=0):
    """Values from all of the dtype's range, with NaNs of every kind, and many ties."""
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return rng.random(shape) < 0.5
    size = np.prod(shape, dtype=int)
    array = np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype).reshape(shape)
    return np.where(rng.random(shape) < 0.3, rng.choice(special_values(dtype), shape), array)


@pytest.mark.each_device(share=0.4)
@pytest.mark.parametrize("dtype", ORDERED)
def test_every_axis_and_layout(dtype):
    for layout in LAYOUTS:
        for axis in range(3):
            check(any_bits(dtype, (3, 5, 37)), axis, layout, (0, 1, 3))
    check(any_bits(dtype, (2, 4500)), ks=(7, 600))
    check(any_bits(dtype, (0, 3)), 0), check(any_bits(dtype, (0, 3)), 1, ks=(2,))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_every_size_of_network(dtype):
    for size in [*range(1, 70), *(2**bits + off for bits in range(7, 16) for off in (-1, 0, 1))]:
        check(
            any_bits(dtype, (19 if size < 70 and size % 2 else 2, size), size),
            ks=(1, size // 9, size),
        )


def clustered(rng, size):
    """Many that agree in their leading bits, and a few that are far away."""
    values = 1 + rng.integers(0, 1 << 30, size) * 2.0**-52 * rng.integers(0, 2, size)
    values[:3] = -1e300, 1e300, 0
    return values


SPREADS = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "rising": lambda _, size: np.arange(size) - 9.0,
    "falling": lambda _, size: 9.0 - np.arange(size),
    "constant": lambda _, size: np.ones(size),
    "few": lambda rng, size: rng.integers(0, 3, size) * 1e6,
    "powers": lambda rng, size: 2.0 ** rng.integers(0, 31, size) - rng.integers(0, 2, size) - 1,
    "clustered": clustered,
    "countable": lambda rng, size: rng.integers(-20_000, 20_000, size) // 3 * 3,
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_long_lines_at_several_thread_counts(dtype, spread, restore_threads):
    array = SPREADS[spread](np.random.default_rng(0), 170_001).astype(dtype)
    for threads in (1, 2, 5):
        tx.set_num_threads(threads)
        check(array, ks=(5, 3000))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint16", "float16", "bfloat16"])
def test_long_lines_of_narrow_elements(dtype, restore_threads):
    for threads, size in ((1, 700), (1, 9000), (3, 170_001)):
        tx.set_num_threads(threads)
        check(any_bits(dtype, size), ks=(size // 2,))


def test_selection_over_several_rounds():
    check(any_bits("int16", 20_000), ks=(500,))


def test_sort_refusals():
    with pytest.raises(TypeError, match=r"^sort: .*complex64"):
        tx.sort(tx.tensor([1j]))
    with pytest.raises(ValueError, match=r"^topk: k=3 .*\(2,\)"):
        tx.ones(2).topk(3)
    with pytest.raises(ValueError, match=r"^topk: .*-1"):
        tx.ones(2).topk(-1)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted(side):
    for dtype in some(ORDERED, 3):
        for size in (0, 1, 2, 77):
            table, wanted = any_bits(dtype, size), any_bits(dtype, (30, 11), 1)
            order = stable_order(table, 0, False)
            expected = np.searchsorted(widened(table[order]), widened(wanted), side)
            assert_same(
                tx.searchsorted(
                    make(table[order], "stepped"), make(wanted, "transposed"), side=side
                ),
                expected,
            )
            assert_same(
                tx.searchsorted(make(table), make(wanted), side=side, sorter=make(order)), expected
            )


def test_searches_go_by_value():
    table = make(np.uint8([0, 5, 255]))
    assert [tx.searchsorted(table, each).item() for each in (-1, 4.5, 255, 256)] == [0, 1, 2, 3]
    large = make(np.int64([2**24, 2**24 + 1]))
    assert tx.isin(large, make(np.float32([2**24]))).tolist() == [True, False]
    assert tx.isin(table, 261).tolist() == [False] * 3
    assert (tx.isin(5, table).item(), tx.isin(-251, table, invert=True).item()) == (True, True)


@pytest.mark.parametrize("invert", [False, True])
def test_isin(invert):
    for dtype in some(DTYPES, 3):
        array = special_values(dtype)
        for members in (array[::3], array[1::2], array[:0]):
            expected = (array[:, None] == members).any(1) != invert
            assert_same(tx.isin(make(array), make(members[::-1]), invert=invert), expected)


def test_unique():
    for dtype in some(DTYPES, 3):
        for shape in ((7, 9), (), (0, 2)):
            array = np.round(widened(sample(dtype, shape, (-2, 2)))).astype(dtype)
            x, expected = make(array, "transposed"), np.unique_all(widened(array))
            expected = expected._replace(values=array.ravel()[expected.indices])
            assert_same(tx.unique_values(x), expected.values)
            for result in (tx.unique_all(x), tx.unique_counts(x), tx.unique_inverse(x)):
                for field, got in result._asdict().items():
                    assert_same(got, getattr(expected, field))


def test_each_nan_is_unique_and_the_zeros_are_one():
    values, counts = tx.unique_counts(make([np.nan, -0.0, 0.0, np.nan]))
    assert_same(values, [-0.0, np.nan, np.nan])
    assert counts.tolist() == [2, 1, 1]


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", INTEGERS)
def test_many_searches(dtype):
    array, members = any_bits(dtype, 50_000), any_bits(dtype, 999, 1)
    assert_same(tx.isin(make(array), make(members)), np.isin(array, members))
    for end in np.iinfo(dtype).min, np.iinfo(dtype).max:
        near = np.array([end, end - 2 if end > 0 else end + 2], dtype)
        assert_same(tx.isin(make(array), make(near), invert=True), ~np.isin(array, near))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "uint64", "float32", "float64"])
def test_the_first_few_of_short_lines(dtype):
    for size in (17, 32, 47, 64, 65, 128, 200, 511, 1000):
        ks = [k for k in (1, 2, 4, 8, 9, 16, 31, 32, 33) if k <= size]
        check(any_bits(dtype, (17, size), size), ks=ks)
        lines = [np.resize(np.arange(period), size) for period in (1, 2, 16, 32, 64, size)]
        lines += [np.full(size, each) for each in special_values(dtype)]
        check(np.stack([line.astype(dtype) for line in lines]), ks=ks)


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_lines_that_give_bad_pivots(dtype):
    """Most of what remains is always its least value, or else one of the dtype's extremes."""
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    check((rng.geometric(0.55, 60_000) * (limits.max // 64)).astype(dtype))
    check(rng.choice(np.array([limits.min, limits.max, limits.max - 1], dtype), 9001))
    for size in (1100, 2600, 5000, 10_000, 23_456):
        check(np.resize(rng.integers(limits.min, limits.max, size // 64, dtype), size))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["int16", "uint64", "float32", "float64"])
@pytest.mark.parametrize("size", [17, 64, 257, 9000])
def test_the_first_of_lines_that_are_nearly_in_order(dtype, size):
    lines = [np.arange(size) // run + 1 for run in (1, 2, 7, size // 5, size)]
    for line in lines[:]:
        for place in (0, 7, 8, size // 3, size - 9, size - 8, size - 1):
            for value in (0, line[7], line[-8], size + 1):
                lines.append(np.where(np.arange(size) == place, value, line))
    check(np.stack(lines).astype(dtype), ks=(1, 8, size // 8, size // 2))
