"""Python's numbers and lists keep their precision. Its exact comparisons are the oracle."""

import bisect
import itertools
import math
import operator
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from devices import some
from support import FLOATS, ORDERED, make, read

import tensorx as tx

pytestmark = pytest.mark.each_device

HALVES = [name for name in FLOATS if name.endswith("16")]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
INTEGERS = [0, 1, -1, 127, 128, 2049, 70000, 2**24 + 1, 1700000001, 2**53 + 1, 2**63 - 1, -(2**63)]
REALS = [0.1, -0.1, 0.5, -0.0, 1e-8, -1e-50, 127.5, 65519.0, 1700000000.5, 2.0**53, 2.0**63]
REALS += [2.0**64, 1e39, -1e300, math.inf, -math.inf, math.nan]


def table_of(dtype):
    """The sorted values of the dtype that lie nearest to the numbers."""
    parts = [tx.astype(INTEGERS, dtype), tx.astype(REALS[:-1], dtype)]
    if parts[0].dtype.kind == "f":
        parts += [tx.nextafter(tx.concat(parts), side) for side in (math.inf, -math.inf)]
    elif dtype != "bool":
        parts += [tx.concat(parts) + 1, tx.concat(parts) - 1]
    return tx.concat(parts).sort()


def test_comparisons_go_by_value():
    for dtype, compare in some(itertools.product(ORDERED, COMPARISONS), 2):
        x = table_of(dtype)
        values = x.tolist()
        for number in [*INTEGERS, 2**64, -(10**400), *REALS]:
            assert compare(x, number).tolist() == [compare(v, number) for v in values], number
            assert compare(number, x).tolist() == [compare(number, v) for v in values], number
        for numbers in (REALS, REALS[:9], INTEGERS):
            expected = [[compare(v, number) for number in numbers] for v in values]
            assert compare(x[:, None], numbers).tolist() == expected


def test_numbers_and_complex_numbers_compare_by_value():
    assert not tx.equal(0.1, 0.1 + 1e-12) and tx.less(2**53, 2.0**53 + 2)
    z = tx.tensor([0.5 + 0.1j, 0.5 + 0.25j])
    assert (z == 0.5 + 0.1j).tolist() == [False, False] != (z == 0.5 + 0.25j).tolist()
    assert (tx.tensor([2**24, 2**24 + 1]) == complex(2**24)).tolist() == [True, False]


def test_numpy_s_comparisons_round_as_numpy_does():
    x = tx.tensor([0.1])
    assert np.equal(x, 0.1).tolist() == np.equal(read(x), 0.1).tolist() == [True]


def test_searches_go_by_value():
    for dtype in some(ORDERED):
        x = table_of(dtype)
        values = x.tolist()
        for side in ("left", "right"):
            find = getattr(bisect, f"bisect_{side}")
            for keys in (INTEGERS, REALS):
                expected = [find(values, key) if key == key else len(values) for key in keys]
                assert tx.searchsorted(x, keys, side=side).tolist() == expected, dtype
                assert [tx.searchsorted(x, key, side=side).item() for key in keys] == expected
        for keys in (INTEGERS, REALS):
            assert tx.isin(x, keys).tolist() == [v in keys for v in values], dtype
            assert tx.isin(keys, x).tolist() == [key in values for key in keys], dtype


@pytest.mark.cpu_only
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_search_for_a_few_keys_copies_no_table(side):
    rows = np.sort(np.random.default_rng(0).integers(0, 10**5, (10**6, 2)), 0).astype("float32")
    rows[-3:] = np.nan
    order = np.random.default_rng(1).permutation(len(rows))
    shuffled, x, whole = make(rows[order, 0]), make(rows), make(rows[:-3, 0].astype("int32"))
    sorter, keys = make(np.argsort(order)), [-1.0, 500.0, 500.5, 1e9, math.nan]
    tx.empty_cache()
    tracemalloc.start()
    found = [
        tx.searchsorted(x[:, 0], keys, side=side),
        tx.searchsorted(shuffled, keys, side=side, sorter=sorter),
        tx.searchsorted(whole, keys[:-1], side=side),
    ]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = np.searchsorted(rows[:, 0].astype("float64"), keys, side).tolist()
    assert [each.tolist() for each in found] == [expected, expected, expected[:-1]]
    assert peak < 100_000


def test_closeness_goes_by_value():
    start = 1_700_000_000_000_000_000
    x = tx.tensor([start, start + 1, start + 3])
    for other in (start, [start], float(start), tx.tensor(start, dtype="uint64")):
        assert tx.isclose(x, other, 0, 1).tolist() == [True, True, False]
        assert tx.isclose(other, x, 0, 0).tolist() == [True, False, False]
    assert not tx.isclose(tx.tensor([-(2**63)]), [2**63 - 1], 0, 5)
    assert not tx.isclose(x, [math.inf]).any() and not tx.isclose(x, math.nan).any()
    assert not tx.allclose(tx.tensor([1.0]), [1 + 1e-9], 0, 1e-10)
    assert not tx.allclose(tx.tensor([math.inf], dtype="float16"), 1e5)
    assert not tx.allclose([1700000001.0], [1700000002.0], 0, 0.5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / 65536.0,
        lambda x: x / 70000,
        lambda x: x * 3e-8,
        lambda x: 0.1 + x,
        lambda x: 1000.3 - x,
        lambda x: 70000.5 / x[::2],
        lambda x: x**0.7,
        lambda x: x % 0.3,
        lambda x: x * [70001],
        lambda x: tx.add(x, x, alpha=-0.9999),
        lambda x: tx.fma(x, 1e5, -1e8),
        lambda x: x.copy().mul_(1e-7),
        lambda x: tx.nn.leaky_relu(-x, 1e-7),
        lambda x: tx.einsum("i,->i", x, 1e-7),
        lambda x: tx.tensordot(x, 1e-7, 0),
        lambda x: tx.diff(x, prepend=0.2999),
        lambda x: tx.fuse(lambda v: (v + 0) / 65536.0)(x),
    ],
)
def test_a_16_bit_result_is_rounded_once(function):
    for dtype in some(HALVES):
        x = tx.tensor([0.3, 0.75, 3.0, 1000.0] * 21, dtype=dtype)
        found = function(x)
        assert found.dtype == dtype
        assert found.tolist() == function(x.astype("float32")).astype(dtype).tolist()


def test_numbers_beyond_the_range_of_float32():
    x = tx.tensor([1e-30, 1e30])
    assert read(x * 1e40)[0] == pytest.approx(1e10) and read(x * 1e-50)[1] == pytest.approx(1e-20)
    assert (x[1] / 10**45).item() == pytest.approx(1e-15)
    assert (x * 1e40).dtype == tx.float32
    assert tx.ones(1, dtype="float16").clip(0, 100_000).item() == 1


def test_integers_are_not_rounded_before_they_meet_a_float():
    times = tx.tensor([1_700_000_001, 1_700_000_062])
    for found in (
        times - 1700000000.5,
        times - [1700000000.5],
        tx.diff(times, prepend=1700000000.5).cumsum(),
    ):
        assert (found.dtype, found.tolist()) == (tx.float32, [0.5, 61.5])
    assert tx.dist(times[:1], 1700000000.5).item() == tx.dist([1700000000.5], times[:1]) == 0.5
    assert (tx.full(1, -1.0) ** (2**24 + 1)).item() == -1
    assert (times % 60.0).tolist() == [1_700_000_001 % 60, 1_700_000_062 % 60]


def test_a_gradient_sees_a_limit_as_it_was_rounded():
    x = tx.tensor([0.1, 0.7], requires_grad=True)
    (x.clip(None, 0.1)[0] + x.clip(0.7)[1]).backward()
    assert x.grad.tolist() == [1, 1]


LIST = [0.1, 1700000001.0, 0.7]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, v: tx.clip(x, v),
        lambda x, v: tx.clip(x, v, v),
        lambda x, v: tx.clip(v, None, x),
        lambda x, v: tx.where(tx.tensor([1, 1, 0]), v, x),
        lambda x, v: tx.fma(x.astype("complex64"), v, x),
        lambda x, v: tx.add(v, v, out=x.copy()),
        lambda x, v: tx.concat([x.astype("float32"), v, x]),
        lambda x, v: tx.dist(x, v),
        lambda x, v: tx.dist(v, x),
        lambda x, v: tx.einsum("i,i,i", x.astype("float32"), v, x),
        lambda x, v: tx.outer(v, x),
        lambda x, v: v @ x,
        lambda x, v: tx.nn.linear(v, x[None]),
        lambda x, v: tx.nn.batch_norm(x[None], v, v, v, v),
        lambda x, v: tx.astype(v, "float64"),
        lambda x, v: tx.astype(v, "int64"),
        lambda x, v: tx.sum(v, dtype="float64"),
        lambda x, v: tx.cumsum(v, dtype="float64"),
        lambda x, v: tx.cumulative_prod(v, dtype="float64"),
        lambda x, v: tx.nansum(v, dtype="float64"),
        lambda x, v: tx.nanmean(v, dtype="float64"),
        lambda x, v: tx.nancumsum(v, dtype="float64"),
        lambda x, v: tx.log_softmax(v, -1, dtype="float64"),
        lambda x, v: tx.tensor([tx.meanall(v), tx.varall(v), tx.normall(v)], dtype="float64"),
    ],
)
def test_a_list_is_as_precise_as_the_operation(function):
    x, exact = (tx.tensor(values, dtype="float64") for values in ([1.0, 2e9, 3.0], LIST))
    found, expected = function(x, LIST), function(x, exact)
    assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.cpu_only
def test_a_list_is_as_precise_as_an_array_that_follows_it():
    zeros = np.zeros(3)
    assert tx.add(LIST, zeros).tolist() == tx.stack([LIST, zeros])[0].tolist() == LIST
    with tx.defaults(dtype="float16"):
        assert tx.add(tx.zeros(1, dtype="float32"), [0.1]).item() == np.float32(0.1)


@pytest.mark.parametrize(
    ("start", "stop", "dtype"),
    [
        (1_700_000_000_000_000_001, 1_700_000_000_000_000_005, "int64"),
        (-(2**63), 2**63 - 1, "int64"),
        (2**64 - 1, 3, "uint64"),
        (100, -128, "int8"),
        (0.0, 1e18, "int64"),
    ],
)
def test_integer_linspace_is_exact(start, stop, dtype):
    for num, endpoint in [(0, True), (1, True), (5, True), (7, False), (70_001, True)]:
        step = Fraction(int(stop) - int(start), max(num - endpoint, 1))
        found = tx.linspace(start, stop, num, dtype=dtype, endpoint=endpoint).tolist()
        assert found[::-997] == [int(int(start) + i * step) for i in range(num)[::-997]]
        assert found[:7] == [int(int(start) + i * step) for i in range(min(num, 7))]


def test_integer_arange_is_exact_with_a_floating_step():
    start = 2**60 + 1
    assert (tx.arange(start, start + 5, 2.0, dtype="int64") - start).tolist() == [0, 2, 4]
