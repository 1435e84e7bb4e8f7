"""Data in and out of host memory."""

import array as pyarray
import collections
import copy
import gc
import weakref
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support import (
    COMPLEXES,
    DTYPES,
    INTEGERS,
    LAYOUTS,
    assert_same,
    make,
    sample,
    special_values,
    widened,
)

import tensorx as tx


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return np.int16([1, 2])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (True, np.bool_(True)),
        (1.5, np.float32(1.5)),
        ([[], []], np.empty((2, 0), "float32")),
        ([True, 2], np.int64([1, 2])),
        ([(1, 2), [3, 4.5]], np.float32([[1, 2], [3, 4.5]])),
        ([1, 2.5, 1j], np.complex64([1, 2.5, 1j])),
        ([2**53 + 1], np.int64([2**53 + 1])),
        ([1, 2**64 - 1], np.uint64([1, 2**64 - 1])),
        ([np.uint8(1), 2**63], np.uint64([1, 2**63])),
        ([2**70, 0.5], np.float32([2**70, 0.5])),
        ([1e300, np.float64(1)], np.float64([1e300, 1])),
        ([range(2), np.int8([2, 3]), tx.tensor([4, 5])], np.arange(6).reshape(3, 2)),
        (collections.deque([1, 2]), np.int64([1, 2])),
        ([Decimal("1.5"), Fraction(1, 4)], np.float32([1.5, 0.25])),
        (np.array([[1, 2.5]], object), np.float32([[1, 2.5]])),
        (np.array(True, object), np.bool_(True)),
        (np.int16([[1, 2]]).view(np.matrix), np.int16([[1, 2]])),
        (np.ma.array([1, 2]), np.int64([1, 2])),
        (pyarray.array("h", [1, 2]), np.int16([1, 2])),
        (b"ab", np.uint8([97, 98])),
        ([Wrapper(), Wrapper()], np.int16([[1, 2], [1, 2]])),
    ],
)
def test_inferred_dtypes(data, expected):
    assert_same(tx.tensor(data), expected)
    assert_same(tx.asarray(data), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trips(dtype):
    array = special_values(dtype)
    values = widened(array).tolist()
    assert_same(tx.tensor(values, dtype=dtype), array)
    assert_same(tx.tensor(list(array)), array)
    assert_same(tx.tensor(array[1]), array[1])
    assert_same(tx.tensor(values, dtype=dtype, shape=(-1, 1)), array[:, None])
    assert_same(tx.tensor(array, dtype="complex128"), array.astype(complex))
    for layout in LAYOUTS:
        x = make(array, layout)
        assert repr(x.tolist()) == repr(values)
        assert repr(x[-1].item()) == repr(values[-1])
        assert_same(copy.deepcopy(x), array)
        if dtype != "bfloat16":
            assert memoryview(x).tobytes() == array.tobytes()


@pytest.mark.parametrize("dtype", [name for name in DTYPES if name != "bfloat16"])
def test_swapped_unaligned_and_record_arrays(dtype):
    array = sample(dtype, 67)
    awkward = [array.astype(array.dtype.newbyteorder())]
    for padding in ("u1", "u4"):
        records = np.zeros(67, [("padding", padding), ("value", dtype)])
        records["value"] = array
        awkward.append(records["value"])
    for data in awkward:
        assert_same(tx.tensor([data]), array[None])
        assert_same(tx.asarray(data) + data, array + array)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_must_fit(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for kind in (int, Decimal, Fraction):
        values = [low, high - 1, high]
        assert_same(tx.tensor(list(map(kind, values)), dtype=dtype), np.array(values, dtype))
        for value in (low - 1, high + 1):
            with pytest.raises(OverflowError, match=rf"at \[1\] does not fit {dtype}"):
                tx.tensor([0, kind(value)], dtype=dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sharing(dtype):
    array = sample(dtype, (4, 6))[::-1, ::2]
    assert np.shares_memory(tx.asarray(array, copy=False).numpy(), array)
    assert np.shares_memory(np.asarray(tx.asarray(array)), array)
    assert not np.shares_memory(tx.tensor(array).numpy(), array)
    assert not np.shares_memory(tx.asarray(array, copy=True).numpy(), array)
    if dtype not in COMPLEXES:
        with pytest.raises(ValueError, match="copy=False"):
            tx.asarray(array, dtype="complex64", copy=False)


def test_the_owner_lives_as_long_as_a_view():
    array = np.arange(5)
    owner, view = weakref.ref(array), tx.asarray(array)[1:].numpy()
    del array
    gc.collect()
    assert owner() is not None
    del view
    assert owner() is None


def test_read_only_memory_stays_read_only():
    frozen = np.arange(2)
    frozen.flags.writeable = False
    for x in (tx.asarray(frozen), tx.asarray(b"ab"), tx.broadcast_to(tx.tensor(1), (2,))):
        for view in (x, x[::-1], x.reshape(1, 2).T, x.real):
            assert not view.numpy().flags.writeable
            assert memoryview(view).readonly
            with pytest.raises(ValueError, match="read-only"):
                view[0] = 1
            with pytest.raises(ValueError, match="read-only"):
                view += 1


def test_python_numbers():
    x = tx.tensor(3)
    assert (int(x), float(x), complex(x), bool(x), "abcd"[x]) == (3, 3.0, 3 + 0j, True, "d")


@pytest.mark.parametrize(
    ("data", "dtype", "error", "message"),
    [
        ([[], [1]], None, ValueError, r"ragged.*\[1\]"),
        ([[1], [2], [[3]]], None, ValueError, r"ragged.*\[2\]\[0\]"),
        ([np.ones(2), np.ones(3)], None, ValueError, r"ragged.*\[1\]"),
        ([[1], [2], [None]], None, TypeError, r"\[2\]\[0\], not None"),
        ([1, "2"], "float32", TypeError, r"\[1\], not text"),
        (np.array(["1"]), None, TypeError, "text"),
        ([np.timedelta64(1, "s")], None, TypeError, "timedelta"),
        (np.ma.array([1], mask=[True]), None, ValueError, "mask"),
        ({1}, None, TypeError, r"list\(\)"),
        (iter([1]), None, TypeError, r"list\(\)"),
        ([1j], "float32", TypeError, "real"),
        (np.array([1j]), "float32", TypeError, "imaginary"),
        ([-1, 2**63], None, OverflowError, "does not fit"),
        ([10**5000], None, OverflowError, "does not fit"),
        ([1e300], None, OverflowError, "dtype=tx.float64"),
        ([np.nan], "int32", ValueError, "nan"),
        (np.ones((1,) * 33), None, ValueError, "32 dimensions"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, dtype, error, message):
    with pytest.raises(error, match=f"^tensor: .*{message}"):
        tx.tensor(data, dtype=dtype)
