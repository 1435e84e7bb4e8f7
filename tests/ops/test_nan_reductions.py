"""Reductions that skip NaN, and logsumexp."""

import numpy as np
import pytest
from cases.reductions import total
from devices import some
from support import (
    COMPLEXES,
    FLOATS,
    LAYOUTS,
    assert_close,
    assert_same,
    floating,
    make,
    real_part,
    sample,
    widened,
)

import tensorx as tx

pytestmark = [
    pytest.mark.each_device,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # NumPy's, of slices that are all NaN
]
RESULTS = {
    **dict.fromkeys(("nansum", "nanprod", "nancumsum", "nancumprod", "cumsum", "cumprod"), total),
    **dict.fromkeys(("nanvar", "nanstd"), lambda dtype: real_part(floating(dtype))),
    **dict.fromkeys(("nanmax", "nanmin"), str),
    **dict.fromkeys(("nanargmax", "nanargmin"), lambda _: "int64"),
    "nanmean": floating,
}


@pytest.mark.parametrize("name", RESULTS)
def test_against_numpy(name):
    orders = name.endswith(("max", "min"))
    for dtype in some(("int16", *FLOATS, *(() if orders else COMPLEXES)), 2):
        array = sample(dtype, (3, 7), (0.7, 1.2))
        if dtype != "int16":
            array[0, ::2] = array[1, 1] = np.nan
            if "arg" not in name:
                array[:, 3] = np.nan
        for layout in LAYOUTS:
            for axis in (None, 0, -1):
                exact = getattr(np, name)(widened(array), axis=axis)
                assert_close(
                    getattr(tx, name)(make(array, layout), axis), exact, RESULTS[name](dtype), 16
                )


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
def test_ddof_is_the_correction(name):
    array = sample("float64", 5)
    assert_close(
        getattr(tx, name)(make(array), ddof=2), getattr(np, name)(array, ddof=2), "float64", 8
    )
    with pytest.raises(ValueError, match=rf"^{name}: .*not both"):
        getattr(tx, name)(make(array), ddof=1, correction=1)


@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanstd"])
def test_a_dtype_is_applied_first(name):
    array = sample("int16", 5)
    assert_close(
        getattr(tx, name)(make(array), dtype="float64"), getattr(np, name)(array), "float64", 8
    )


def test_a_large_mean_and_an_infinite_part():
    assert_close(tx.nanvar(make(1e15 + np.array([1, 2, np.nan, 2]))), 2 / 9, "float64", 4)
    assert_same(tx.nanvar(make([[np.inf, 1], [np.inf, np.inf]]), 1), [np.nan, np.nan])
    assert_same(tx.nanmean(make([complex(np.inf, 1), 0])), complex(np.inf, 0.5))


def test_nan_does_not_tie_with_an_infinity():
    assert tx.nanargmax(make([np.nan, -np.inf])).item() == 1
    with pytest.raises(ValueError, match=r"^nanargmin: .*NaN"):
        tx.nanargmin(make([[np.nan, np.nan], [1, 2]]), 1)


@pytest.mark.parametrize("dtype", ["int32", *FLOATS])
def test_logsumexp(dtype):
    array = sample(dtype, (5, 70), (900, 1000))
    for axis in (None, 0, 1):
        exact = np.logaddexp.reduce(array.astype(float), axis)
        assert_close(tx.logsumexp(make(array), axis), exact, floating(dtype), 4)


def test_logsumexp_of_special_values():
    rows = np.array([[-np.inf, -np.inf], [np.inf, 1], [np.inf, np.nan], [-np.inf, 3]])
    assert_same(make(rows).logsumexp(1), [-np.inf, np.inf, np.nan, 3])
    assert_same(tx.logsumexp(make(rows[:, :0]), 1, keepdims=True), np.full((4, 1), -np.inf))
