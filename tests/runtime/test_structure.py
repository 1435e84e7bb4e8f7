"""Views, indexing, assignment and creation."""

import numpy as np
import pytest
from cases.structure import CREATION, METHODS, VIEWS
from devices import some
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices
from support import DTYPES, LAYOUTS, assert_same, make, read, sample

import tensorx as tx

pytestmark = pytest.mark.each_device

shapes = array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4)


def counted(shape):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


@pytest.mark.parametrize(("name", "arguments", "oracle"), VIEWS + METHODS)
def test_views(name, arguments, oracle):
    calls = [getattr(owner, name) for owner in (tx, tx.Tensor) if hasattr(owner, name)]
    assert calls
    for dtype in some(DTYPES, 3):
        array = sample(dtype, (2, 1, 3, 4))
        for layout in LAYOUTS:
            for call in calls:
                assert_same(call(make(array, layout), *arguments), oracle(array))


@pytest.mark.parametrize(("name", "arguments", "expected"), CREATION)
def test_creation(name, arguments, expected):
    for dtype in some(DTYPES, 3):
        assert_same(getattr(tx, name)(*arguments, dtype=dtype), expected.astype(dtype))


def test_ranges():
    assert_same(tx.arange(2**62, 2**62 + 3), np.arange(2**62, 2**62 + 3))
    assert_same(tx.arange(0, 1, 0.1), np.arange(0, 1, 0.1).astype("float32"))
    assert_same(tx.arange(0, 1, np.inf), np.float32([0]))
    assert_same(tx.arange(0, 1e-300, 1e300), np.float32([0]))
    assert_same(tx.linspace(0, 1, 4, endpoint=False), np.float32([0, 0.25, 0.5, 0.75]))
    for count in range(9):
        whole = read(tx.linspace(0, 1, count + 1, dtype="float64"))
        assert_same(tx.linspace(0, 1, count, dtype="float64", endpoint=False), whole[:-1])
    assert_same(tx.linspace(0, 2 + 4j, 3), np.complex64([0, 1 + 2j, 2 + 4j]))
    assert_same(tx.linspace(-1e308, 1e308, 3, dtype="float64"), [-1e308, 0, 1e308])
    assert_same(tx.logspace(0, 3, 4, base=2), np.float32([1, 2, 4, 8]))


@pytest.mark.parametrize("k", range(-4, 6))
def test_eye_diagonals(k):
    assert_same(tx.eye(3, 4, k=k), np.eye(3, 4, k, "float32"))


def test_grids_and_broadcasting():
    vectors = [np.arange(n) for n in (2, 3, 4)]
    for indexing in ("xy", "ij"):
        grids = tx.meshgrid(*map(make, vectors), indexing=indexing)
        for grid, expected in zip(grids, np.meshgrid(*vectors, indexing=indexing), strict=True):
            assert_same(grid, expected)
    arrays = counted((2, 1)), counted((3,))
    views = tx.broadcast_arrays(*map(make, arrays))
    for view, expected in zip(views, np.broadcast_arrays(*arrays), strict=True):
        assert_same(view, expected)
    assert tx.broadcast_shapes((2, 1), (0,), ()) == (2, 0)


def test_properties():
    array = sample("complex64", (2, 3))
    x = make(array)
    for name in ("shape", "strides", "ndim", "size", "itemsize", "nbytes"):
        assert getattr(x, name) == getattr(array, name)
    for name in ("T", "mT", "real", "imag"):
        assert_same(getattr(x, name), getattr(array, name))
    assert_same(x.permute(1, 0), array.T)
    assert (len(x), x.is_contiguous(), x.T.is_contiguous()) == (2, True, False)
    assert [row.tolist() for row in x] == array.tolist()
    assert array[1, 1] in x
    assert 100 not in x
    assert (tx.e, tx.pi, tx.inf, tx.newaxis, repr(tx.nan)) == (np.e, np.pi, np.inf, None, "nan")


@given(shapes, st.sampled_from(LAYOUTS), st.data())
def test_indexing_and_assignment(shape, layout, data):
    array, key = counted(shape), data.draw(basic_indices(shape, allow_newaxis=True))
    x = make(array, layout)
    assert_same(x[key], array[key])
    values = -1 - counted(array[key].shape)
    for value in (7, values, values[:1] if values.ndim else values):
        x[key] = make(value) if isinstance(value, np.ndarray) else value
        array[key] = value
        assert_same(x, array)


@given(array_shapes(max_dims=4, max_side=4), st.data())
def test_reshape_is_a_view_just_when_numpys_is(shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    key = tuple(slice(None, None, data.draw(st.sampled_from([1, 1, -1, 2]))) for _ in shape)
    array, x = counted(shape)[key].transpose(order), make(counted(shape))[key].permute(order)
    target, rest = [], array.size
    while rest > 1:
        target.append(data.draw(st.sampled_from([n for n in range(2, rest + 1) if rest % n == 0])))
        rest //= target[-1]
    result = x.reshape(target)
    assert_same(result, array.reshape(target))
    result.fill_(-1)
    assert (read(x) == -1).all() == np.shares_memory(array, array.reshape(target))


@given(st.data())
def test_overlapping_operands_act_as_if_copied(data):
    def window():
        key = []
        for step in data.draw(st.tuples(*[st.sampled_from([1, 2, -1, -2])] * 2)):
            start = data.draw(st.integers(0, 3))
            key.append((slice(start, start + 4 * abs(step), abs(step)), step < 0))
        turned = data.draw(st.booleans())
        flips = tuple(slice(None, None, -1 if flip else 1) for _, flip in key)
        return lambda a: (a.T if turned else a)[key[0][0], key[1][0]][flips]

    target, source, array = window(), window(), counted((10, 10))
    x = make(array)
    target(x).add_(source(x))
    target(array)[...] += source(array).copy()
    assert_same(x, array)
    source(x)[...] = target(x)
    source(array)[...] = target(array).copy()
    assert_same(x, array)
