"""scatter, scatter_reduce and put, against loops over the elements."""

import math

import numpy as np
import pytest
from devices import some
from support import COMPLEXES, DTYPES, LAYOUTS, assert_close, assert_same, make, sample, widened

import tensorx as tx

pytestmark = pytest.mark.each_device

REDUCERS = {
    "sum": sum,
    "prod": math.prod,
    "mean": lambda items: (
        sum(items) // len(items) if type(items[0]) is int else sum(items) / len(items)
    ),
    "amax": max,
    "amin": min,
}
# The target's shape, the index's and the axis: short lines, long ones, and a large target.
SHAPES = [((4, 5), (3, 7), 1), ((3, 2, 4), (40, 2, 3), 0), ((2, 300), (2, 5), 1)]


def scattered(array, axis, index, source, reduce, include_self):
    met, result = {}, widened(array).astype(object)
    for at in np.ndindex(index.shape):
        place = (*at[:axis], index[at] % array.shape[axis], *at[axis + 1 :])
        met.setdefault(place, [result[place]] * include_self).append(widened(source)[at].item())
    for place, items in met.items():
        result[place] = reduce(items)
    if array.dtype.kind in "iu":
        return (result % 2**64).astype("uint64").astype(array.dtype)
    return result.astype(widened(array).dtype)


def operands(dtype, shape, index_shape, axis):
    domain = (1, 3) if "int" in dtype else (0.7, 1.2)
    index = sample("int64", index_shape, (-3, min(shape[axis] - 1, 2)))
    return (
        sample(dtype, shape, domain),
        index,
        sample(dtype, [n + 1 for n in index_shape], domain, 1),
    )


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", REDUCERS)
def test_scatter_reduce(reduce, include_self):
    refused = ("bool",) if reduce == "mean" else COMPLEXES if reduce[0] == "a" else ()
    for dtype in some([each for each in DTYPES if each not in refused], 2):
        for shape, index_shape, axis in SHAPES:
            array, index, source = operands(dtype, shape, index_shape, axis)
            exact = scattered(array, axis, index, source, REDUCERS[reduce], include_self)
            for layout in some(LAYOUTS, 2):
                x, given = (
                    make(array, layout),
                    (make(index, layout), make(source, layout), reduce, include_self),
                )
                assert_close(x.scatter_reduce(axis, *given), exact, dtype, 2)
                assert_same(x, array)
                assert x.scatter_reduce_(axis, *given) is x
                assert_close(x, exact, dtype, 2)
    for dtype in refused:
        with pytest.raises(TypeError, match=f"^scatter_reduce: .*{dtype}"):
            tx.ones(1, dtype=dtype).scatter_reduce(0, [0], 1, reduce)


def test_the_last_write_wins():
    for dtype in some(DTYPES, 3):
        for shape, index_shape, axis in SHAPES:
            array, index, source = operands(dtype, shape, index_shape, axis)
            expected = scattered(array, axis, index, source, lambda items: items[-1], False)
            assert_same(
                tx.scatter(make(array), axis, make(index), make(source)), expected.astype(dtype)
            )
    assert tx.zeros(3).scatter_(0, [2, 0], 5).tolist() == [5, 0, 5]


@pytest.mark.parametrize("columns", [1, 70])
def test_sums_of_rows_are_added_in_order(columns, device):
    count = 20_000 if device == "cpu" else 2500 // columns
    index, source = sample("int64", count, (0, 299)), sample("float64", (count, columns))
    expected = np.zeros((300, columns))
    np.add.at(expected, index, source)
    spread = make(index)[:, None].expand(count, columns)
    assert_same(make(expected * 0).scatter_reduce(0, spread, make(source), "sum"), expected)


@pytest.mark.cpu_only
def test_many_small_terms_are_not_lost():
    index = tx.zeros(1, dtype="int64").expand(20_000_000)
    assert tx.zeros(1).scatter_reduce(0, index, 1, "sum").item() == 20_000_000


def test_a_mean_leaves_other_elements_alone():
    x = make([complex(1, np.inf), 1]).scatter_reduce(0, [1], [3], "mean")
    assert_same(x, [complex(1, np.inf), 2])


def test_nan_propagates():
    for reduce in ("amax", "amin"):
        result = make([1.0, np.nan]).scatter_reduce(0, [0, 0, 1], make([np.nan, 5, 5]), reduce)
        assert_same(result, [np.nan, np.nan])


@pytest.mark.parametrize("size", [3, 300])
def test_an_index_out_of_range_changes_nothing(size):
    x, index = tx.zeros(size), [0, size]
    calls = [
        lambda: x.scatter_(0, index, 1),
        lambda: x.put_(index, [1, 1]),
        lambda: x.put_(index, 1, True),
    ]
    calls += [lambda each=each: x.scatter_reduce_(0, index, 1, each, False) for each in REDUCERS]
    for call in calls:
        with pytest.raises(IndexError, match=f"{size} is out of range"):
            call()
    assert not x.any()


def test_a_source_that_overlaps_acts_as_if_copied():
    for include_self, expected in ((True, [4, 3, 5]), (False, [3, 1, 2])):
        x = make([1, 2, 3])
        assert x.scatter_reduce_(0, [1, 2, 0], x, "sum", include_self).tolist() == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_put(layout):
    x = make(np.zeros((2, 3), int), layout)
    assert tx.put(x, [[1, -1, 1]], [7, 8, 9]).tolist() == [[0, 9, 0], [0, 0, 8]]
    assert x.put_([3, 3], [1, 2], accumulate=True) is x
    assert x.tolist() == [[0, 0, 0], [3, 0, 0]]
    with pytest.raises(ValueError, match=r"^put: 2 indices"):
        x.put([0, 1], [1, 2, 3])
