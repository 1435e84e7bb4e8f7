"""Advanced indexing and assignment, against NumPy's."""

import collections

import numpy as np
import pytest
from devices import some
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support import DTYPES, INTEGERS, LAYOUTS, assert_same, make, sample

import tensorx as tx

pytestmark = pytest.mark.each_device


@st.composite
def keys(draw, shape):
    """Keys of every kind. Some are out of range, or do not broadcast."""
    items, axis = [], 0
    while draw(st.integers(0, 5)) and len(items) < 5:
        kinds = ["none", "flag", "ellipsis"] + [
            "slice",
            "integer",
            "indices",
            "indices",
            "mask",
        ] * 2 * (axis < len(shape))
        kind = draw(st.sampled_from(kinds))
        if kind == "ellipsis":
            if not any(item is ... for item in items):
                items.append(...)
                axis = draw(st.integers(axis, len(shape)))
        elif kind in ("none", "flag"):
            items.append(None if kind == "none" else draw(st.booleans()))
        elif kind == "mask":
            end = draw(st.integers(axis + 1, len(shape)))
            items.append(draw(arrays(bool, shape[axis:end])))
            axis = end
        else:
            size, axis = shape[axis], axis + 1
            places = st.integers(-size, max(size - 1, 0))
            sizes = st.sampled_from([(1,), (2,), (2,), (3, 1), (3, 2), (0,)])
            choices = {
                "slice": st.slices(size),
                "integer": places,
                "indices": arrays("int64", sizes, elements=places),
            }
            items.append(draw(choices[kind]))
    return tuple(items)


@pytest.mark.filterwarnings("error")  # NumPy only warns of a bad index if the result is empty
@settings(max_examples=400)
@given(
    array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4),
    st.sampled_from(LAYOUTS),
    st.data(),
)
def test_any_key(shape, layout, data):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    x, key = make(array, layout), data.draw(keys(shape))
    ours = tuple(make(item) if isinstance(item, np.ndarray) else item for item in key)
    try:
        expected = array[key]
    except (IndexError, DeprecationWarning):
        with pytest.raises(IndexError):
            x[ours]
        with pytest.raises(IndexError):
            x[ours] = 1
        return assert_same(x, array)
    assert_same(x[ours], expected)
    values = -1 - np.arange(expected.size).reshape(expected.shape)
    for value in (7, values, values[:1] if values.ndim else values):
        x[ours] = make(value, layout) if isinstance(value, np.ndarray) else value
        places = np.arange(array.size).reshape(shape)[key]
        for place, each in zip(places.flat, np.broadcast_to(value, places.shape).flat, strict=True):
            array.flat[place] = each  # one by one, as NumPy promises no order for duplicates
        assert_same(x, array)


@pytest.mark.each_device(share=0.4)
@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_columns_and_masks(dtype, device):
    rows = 700 if device == "cpu" else 70
    for columns in (1, 3, 64, 131):
        array = sample(dtype, (rows, columns))
        down, across = (
            sample("int64", rows + 9, (-rows, rows - 1)),
            sample("int64", 40, (0, columns - 1)),
        )
        masks = [sample("float32", array.shape, (0, 1)) < share for share in (0.02, 0.5, 1)]
        for layout in some(LAYOUTS, 2):
            for key in (down, (slice(None), across), masks[1][:, 0], *masks):
                x, changed = make(array, layout), array.copy()
                assert_same(x[key], array[key])
                changed[key] = value = sample(dtype, array[key].shape, seed=1)
                assert_same(x.index_put(key, make(value)), changed)
                assert_same(x, array)


def test_indices_of_any_kind():
    x = make(np.arange(5) * 10)
    for dtype in some(INTEGERS, 2):
        assert x[make(np.array([4, 0], dtype))].tolist() == [40, 0]
    assert [x[key].tolist() for key in ([], [[1], [-1]], range(1, 3), ((0, 2),))] == [
        [],
        [[10], [40]],
        [10, 20],
        [0, 20],
    ]
    assert x[collections.deque([1, 2])].tolist() == [10, 20]
    assert x[[True, False, False, False, True]].tolist() == [0, 40]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ([0, 3], "3 is out of range for axis 0 of size 3"),
        ((slice(None), [0, -5]), "-5 is out of range for axis 1 of size 4"),
        (([0, 1], [0, 4]), "4 is out of range for axis 1 of size 4"),
        (np.uint64([2**64 - 1]), "out of range"),
        ([2**70], "out of range"),
        ([0.0], "must be integers, not float32"),
        (["a"], "index: "),
        ([True, False], r"\(2,\) does not fit the sizes \(3,\)"),
        (([0, 1], [0, 1, 2]), r"\(2,\) and \(3,\) do not broadcast"),
        (([0], [0], [0]), "too many"),
    ],
)
def test_a_bad_key_changes_nothing(key, message):
    x = tx.zeros((3, 4))
    with pytest.raises(IndexError, match=message):
        x[key]
    with pytest.raises(IndexError, match=message):
        x[key] = 1
    assert not x.any()


def test_a_bad_value_changes_nothing():
    x = tx.zeros(3, dtype="int8")
    for error, value in ((ValueError, [1, 2, 3]), (OverflowError, 300), (TypeError, 1j)):
        for key in ([0, 1], [True, True, False]):
            with pytest.raises(error, match=r"^assignment: "):
                x[key] = value
    with pytest.raises(ValueError, match="read-only"):
        x.expand(2, 3)[[0]] = 1
    assert not x.any()


def test_overlapping_keys_and_values_act_as_if_copied():
    array = np.random.default_rng(0).permutation(100)
    x, expected = make(array), array.copy()
    x[x] = x[::-1]
    expected[array] = array[::-1]
    assert_same(x, expected)
    flags = make(array % 3 == 0)
    flags[flags[::-1]] = False
    assert_same(flags, (array % 3 == 0) & (array[::-1] % 3 != 0))


@pytest.mark.cpu_only
def test_a_bool_of_pytorch_is_a_mask():
    assert tx.ones(3)[pytest.importorskip("torch").tensor(False)].shape == (0, 3)


def test_an_empty_mask_fits_any_axis():
    assert tx.ones((2, 3, 4))[tx.ones((2, 0), dtype="bool")].shape == (0, 4)


def test_the_result_is_a_copy():
    x = tx.zeros(3)
    x[[0, 1]].fill_(1), x[True].fill_(1), x[x == 0].fill_(1)
    assert not x.any()


@pytest.mark.cpu_only
def test_a_long_mask_at_several_thread_counts(restore_threads):
    array = sample("float32", 1_000_003)
    for threads in (1, 3):
        tx.set_num_threads(threads)
        assert_same(make(array)[make(array) > 1], array[array > 1])
        assert_same(tx.nonzero(make(array) > 8.9)[0], np.flatnonzero(array > 8.9))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("count", [1, 5, 256, 257, 1024, 1025])
def test_a_few_elements(dtype, count):
    forms = (
        np.ndarray.tolist,
        make,
        lambda index: make(index.astype("int32"), "reversed"),
        lambda index: np.repeat(index, 2)[::2],
        lambda index: index.astype(">i8"),
    )
    i, j = sample("int64", (2, count), (-7, 6))
    values = sample(dtype, count, seed=1)
    for form in forms:
        for shape, key in (((7,), (i,)), ((7, 9), (i, j)), ((7, 3, 8), (i, -2, j))):
            array = sample(dtype, shape)
            x, ours = make(array, "stepped"), tuple(form(k) if np.ndim(k) else k for k in key)
            assert_same(x[ours], array[key])
            for value, source in ((values, make(values)), (values[0], make(values)[0]), (1, 1)):
                x[ours], array[key] = source, value
                assert_same(x, array)
    for layout in LAYOUTS:
        array, pairs = sample(dtype, (7, 9, 2)), np.stack([i, j], 1)
        x = make(array, layout)
        assert_same(x[make(i), make(j)], array[i, j])
        assert_same(x[make(pairs)], array[pairs])
        assert_same(x[:, 0, 0][make(pairs, layout)], array[:, 0, 0][pairs])
    x, array = make(values), values.copy()
    x[list(range(count))] = x[::-1]
    assert_same(x, array[::-1])


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("shape", [(1,), (63,), (200,), (9, 15), (8192,), (8193,)])
def test_short_masks(dtype, shape):
    rng = np.random.default_rng(0)
    for share in (0, 0.1, 0.99, 1):
        mask = rng.random(shape) < share
        any_bytes = (mask * rng.integers(1, 256, shape)).astype("uint8").view(bool)
        for ours in (make(mask), make(mask, "reversed"), any_bytes, tx.asarray(any_bytes)):
            for found, wanted in zip(tx.nonzero(ours), np.nonzero(mask), strict=True):
                assert_same(found, wanted)
            for layout in LAYOUTS:
                rows, array = sample(dtype, (*shape, 3)), sample(dtype, shape)
                assert_same(make(rows, layout)[ours], rows[mask])
                x, values = make(array, layout), sample(dtype, mask.sum(), seed=1)
                assert_same(x[ours], array[mask])
                for value, source in ((values, make(values, layout)), (1, 1)):
                    x[ours], array[mask] = source, value
                    assert_same(x, array)


def test_a_mask_and_values_that_share_the_target():
    flags = make(np.arange(200) % 3 == 0)
    flags[1:][flags[:-1]] = flags[0]
    assert_same(flags, np.arange(200) % 3 < 2)
    x = make(np.arange(200))
    x[x >= 50] = x[:150]
    assert_same(x, np.r_[:50, :150])
