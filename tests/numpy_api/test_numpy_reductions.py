"""Sums, extremes, moments and cumulative sums, and their forms that skip NaN."""

import numpy
import pytest
from numpy_oracle import (
    assert_same,
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
)

import tensorx as tx
import tensorx.numpy as np

SMOOTH = """
    np.sum(t), np.sum(t, 1, keepdims=True), t.sum(axis=(0, 2)), np.sum(z, 0)
    np.sum(m, 0, where=b, initial=2), n.sum(where=b[0], initial=w[0])
    np.prod(m, 0), m.prod(where=b, initial=3), np.prod(z, 1)
    np.max(m), np.min(t, (0, 2)), np.amax(m, 1), np.amin(m), m.max(0, keepdims=True), m.min(-1)
    np.max(m, 0, initial=0.25, where=b), m.min(initial=v[0]), np.max(v[:0], initial=1.5)
    np.ptp(m), np.ptp(t, (0, 1), keepdims=True)
    np.mean(m), t.mean(1), np.mean(z, 0), m.mean(1, where=n > 0.2), np.mean(z, where=b)
    np.var(m, ddof=1), np.std(t, 0), m.var(1, keepdims=True), np.std(z, correction=1)
    np.var(m, where=b, ddof=1), np.std(m, 1, mean=n.mean(1, keepdims=True)), z.var(where=b)
    np.std(t, 1, ddof=1, mean=t.mean(1, keepdims=True)), m.var(mean=0)
    np.average(m), np.average(m, 1, w[:4]), np.average(t, (2, 1), n.T, keepdims=True)
    np.average(m, 0, n, returned=True)
    np.average(m, 1, w[:4], returned=True)
    np.cumsum(m), np.cumprod(m, 1), m.cumsum(0), v.cumprod()
    np.sum(m, 0, out=v[:4]), np.max(n, 1, out=v[4:]), v
    np.mean(m, 0, out=v[:4]), np.std(n, 1, out=v[4:]), np.cumsum(m, 0, None, t[0]), v
"""
SKIPPING = """
    np.nansum(holes, 0), np.nanprod(holes, 1), np.nansum(holes, where=holes < 2, initial=1)
    np.nanmax(holes, 0), np.nanmin(holes), np.nanmax(holes, 1, initial=2)
    np.nanmin(holes, 0, initial=0, where=holes > -1.5)
    np.nanmean(holes, 0), np.nanmean(holes, where=holes < 2), np.nanmean(z)
    np.nanvar(holes, 1, correction=1), np.nanstd(holes), np.nanstd(holes, mean=0.5)
    np.nancumsum(holes, 0), np.nancumprod(holes)
"""
EXACT = """
    u.sum(), k.sum(0), b.sum(), u.prod(1), np.sum(k, dtype="int8"), np.sum(f, (0, 1), "float64")
    k.mean(), u.mean(0), b.mean(), np.mean(f, 1, "float64"), np.mean(k, dtype="float32")
    k.var(), u.std(1), f.var(dtype=float), np.var(k, where=b), np.nanstd(k), np.nanmean(u, 0)
    np.argmax(t), np.argmin(m, 0, keepdims=True), m.argmax(1), b.argmin(), holes.argmax(1)
    np.nanargmax(holes), np.nanargmin(holes, 1), np.nanargmax(k, 0)
    np.any(b, 0), np.all(m), b.all(1), k.any(), np.all(m > 0, where=b), np.any(m > 1, 0, where=b)
    np.count_nonzero(k, axis=0), np.count_nonzero(b, 1, keepdims=True), np.ptp(u, 0)
    u.cumsum(), b.cumsum(1), np.cumprod(k, 0, float), np.average(u, weights=u), u.max(initial=250)
"""
ODD = """
    b.any(0, None, None, True), b.all(0, bool), b.any(dtype=int), type(np.count_nonzero(m))
    b.any(0, b[0].copy())
    np.sum([1, 2.5]), np.max([[1, 2], [3, 0]], 1), np.mean((True, False)), np.sum(3), np.cumsum(2.0)
    np.sum(m, axis=[0, 1])
    m.sum(2)
    m.sum(True)
    m.argmax((0, 1))
    m.sum(where=k)
    m.max(where=b)
    u.sum(initial=300.5), k.max(initial=20.5)
    u.max(initial=300)
    np.sum(b, dtype=bool), np.sum(-m * 300, dtype="int8")
    np.sum(z, dtype=float)
    np.max(z), z.argmin(0), np.nanmax(z)
    m[:0].sum(0), m[:0].prod(), m[:0].all(), m[:0].max(1), m[:0].cumsum()
    m[:0].max()
    m[:0].mean(0)
    m[:0].std()
    m.var(0, ddof=3)
    m.mean(0, where=m > 1)
    np.ptp(b)
    np.average(v[:2], weights=[1, -1])
    np.average(m, weights=w[:4])
    np.average(k, 0, returned=True)
    (w * 1e308).sum()
    (w * 1e308).cumsum(out=v)
    np.array([np.inf, -np.inf]).mean()
    np.nanmax(holes[:1], 0)
    np.nanmean(holes[:1], 0)
    np.nanvar(holes, 0, ddof=1)
    np.nanvar([1, np.inf, np.nan])
    np.nanargmin(holes[:1], 0)
    np.nanargmax([np.nan, -np.inf])
    y = np.zeros((), "float32"); np.sum(k, out=y) is y, y
    y = np.zeros(4, int); np.mean(m * 9, 0, out=y), m.argmax(0, y) is y
    y = np.arange(3000) % 7; y.sum(), y.argmax(), y.any(), y.mean(), np.count_nonzero(y > 2)
"""
if hasattr(numpy, "cumulative_sum"):
    SMOOTH += "np.cumulative_sum(m, axis=1, include_initial=True), np.cumulative_prod(v)"
    ODD += "np.cumulative_sum(m)"


@each(SMOOTH, SKIPPING, EXACT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(
    """
    np.sum(t, 1, where=b), np.prod(m, 0), np.max(m), np.amin(m, 1), np.ptp(k), np.argmax(t)
    np.any(b, 0), np.all(m), np.count_nonzero(k, axis=0), np.argmin(m, 0, keepdims=True)
    np.mean(k), np.var(m, ddof=1), np.std(u, 0), np.average(m, 0, n), np.cumsum(b), np.cumprod(m, 1)
    """,
    SKIPPING,
)
def test_tensors(expression):
    check_tensors(expression)


@each(SMOOTH, SKIPPING, "np.sum(m, 0, keepdims=np._NoValue), np.var(m, where=np._NoValue)")
def test_gradient(expression):
    check_gradient(expression)


@each(SMOOTH, SKIPPING, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each("""
    np.sum(m, 0, where=b, initial=2), np.max(m, 0, initial=0.25), m.argmax(1)
    np.var(m, where=b, ddof=1), np.nanmean(holes, 0), np.average(m, 1, w[:4])
""")
def test_cuda(expression):
    check_device(expression)


@pytest.mark.parametrize("dtype", "?bBhHiIlLefdFD")
def test_every_dtype_over_each_axis(dtype):
    theirs = (numpy.arange(24).reshape(2, 3, 4) * 7 % 4).astype(dtype)[:, ::-1]
    ours = np.asarray(theirs)
    for name in [
        "sum",
        "prod",
        "mean",
        "max",
        "min",
        "argmax",
        "argmin",
        "any",
        "all",
        "count_nonzero",
    ]:
        for axis in (None, 0, 1, -1):
            expected = getattr(numpy, name)(theirs, axis)
            assert_same(getattr(np, name)(ours, axis), expected)
            assert_same(getattr(np, name)(ours, axis=axis), expected)


def test_errstate_is_honoured():
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        np.array([1e308, 1e308]).sum()


def test_names_and_bfloat16_are_kept():
    x = tx.ones((2, 3), dtype="bfloat16", names=("a", "b"))
    for function in (numpy.sum, numpy.max, numpy.mean, numpy.std, numpy.nanmean, numpy.median):
        result = function(x, "a")
        assert (result.dtype, result.names) == (tx.bfloat16, ("b",))
    assert numpy.quantile(x, 0.5, "b").names == ("a",)
    assert numpy.cumsum(x, "b").names == numpy.sort(x, "a").names == ("a", "b")
    assert numpy.diff(x, axis="b").names == numpy.diff(x, 1, "b", 0).names == ("a", "b")
    assert numpy.quantile(x.with_names(None), 0.5).dtype == tx.bfloat16
