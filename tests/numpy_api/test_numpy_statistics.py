"""Quantiles, histograms, correlations, and the calculus of sampled functions."""

import numpy
import pytest
from numpy_oracle import (
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
)

from tensorx._ops.statistics.quantiles import METHODS

SMOOTH = """
    np.median(v), np.median(t, (0, 2)), np.median(m, 1, keepdims=True)
    np.quantile(m, 0.25, 1), np.quantile(t, [0.5, 1], method="lower", keepdims=True)
    np.quantile(v, w[:2]), np.percentile(m, 30), np.percentile(t, [[25], [90]], (0, 1))
    np.median(m, 0, out=v[:4]), np.quantile(n, 0.4, 1, out=v[4:]), v
    np.nanmedian(holes), np.nanmedian(holes, 0), np.nanmedian(m, 1, keepdims=True)
    np.nanquantile(holes, [0.2, 0.9], 1), np.nanpercentile(holes, 30), np.nanquantile(m, 0.3, 0)
    np.histogram(m, [-1, 0, 2], weights=n)
    np.histogram(v, 2, (-3, 3), True, w)
    np.histogram2d(v, w, [2, [0, 0.5, 1]], [(-2, 2), None], weights=w, density=True)
    np.histogramdd(m.T, 2, [(-3, 3)] * 3, weights=w[:4])[0], np.bincount(i, v, 8)
    np.cov(m), np.cov(m, v[:4], ddof=0), np.cov(v), np.cov(z, rowvar=False), np.cov(v, aweights=w)
    np.corrcoef(m), np.corrcoef(v, w)
    np.convolve(v, w[:2], "same"), np.convolve(z[0], v), np.convolve(v[:3], w, "valid")
    np.correlate(v, w), np.correlate(v[:4], w, "same"), np.correlate(v, z[0], "full")
    np.interp(m, [-1, 0, 1, 2], v[:4]), np.interp(v, w, v, period=1), np.interp(0.3, np.sort(w), v)
    np.diff(m, 2, 0), np.diff(v, prepend=0), np.diff(m, append=n, prepend=v[0])
    np.ediff1d(m), np.ediff1d(v, w[:2], 0)
    np.gradient(m)
    np.gradient(m, 0.5, np.cumsum(w[:4]), edge_order=2)
    np.gradient(v, np.cumsum(w)), np.gradient(z, w[0], axis=1), np.gradient(v, np.arange(7))
    np.trapezoid(v), np.trapezoid(m, w[:3], axis=0), np.trapezoid(m, n), np.trapezoid(z, dx=w[0])
"""
EXACT = """
    np.median(k), np.median(f, 0), np.nanmedian(u), np.quantile(k, 0.3), np.quantile(u, [0, 1])
    np.quantile(f, 0.3), np.quantile(f, [0.3]), np.percentile(v, np.int8(50)), np.percentile(u, 10)
    (*np.histogram(k, 3), *np.histogram(f, 4, density=True), *np.histogram(m, 2, weights=u))
    (*np.histogram(m, 3, (np.float32(-1.1), 3)), *np.histogram(k, 3, (np.int8(-2), np.int8(3))))
    np.histogram_bin_edges(m, 4), np.bincount(i, minlength=9), np.bincount(i, i, 7)
    (*np.histogram2d(f[0], f[1], 2), *np.histogram2d(i, v, [0, 1, 2, 6]))
    np.histogramdd((v, i), (2, 3), density=True)[0], np.histogramdd(holes[0], [[-2, 1, 1.5]])[0]
    np.cov(k), np.cov(f, dtype="float32"), np.cov(v, fweights=i), np.corrcoef(u, rowvar=False)
    np.convolve(u[0], u[1]), np.correlate(k[0], f[0], "same"), np.interp(k, [0, 2], f[0, :2], 1, 2)
    np.diff(b), np.diff(u, prepend=300), np.gradient(u, axis=0), np.gradient(f[0]), np.trapezoid(u)
"""
ODD = """
    np.quantile(f, np.float64(0.3)), np.percentile(f, np.int8(30)), np.percentile(f, [30])
    np.percentile(v, 30, interpolation="lower")
    np.histogram(np.tile(i, 100), "sturges")
    np.median(holes, 0), np.quantile(holes, [0.5], 0), np.median(z), np.median([1, 2]), np.median(3)
    np.median([])
    np.quantile([1, 2, np.inf], 0.5)
    np.quantile(v, 1.5)
    np.percentile(v, [-1])
    np.quantile(v, 0.5, method="best")
    np.quantile(b, 0.5)
    np.quantile(z, 0.5)
    np.percentile(v, 30, method="inverted_cdf", weights=w)
    np.quantile(t, np.float16(np.arange(25) / 24), method="inverted_cdf")
    np.nanmedian(holes[:1], 0)
    np.nanquantile(holes[:1], 0.5, 0)
    np.histogram(t, "auto"), np.histogram_bin_edges(t, "fd"), np.histogram([])
    np.histogram(f.astype("float16"), "rice")
    np.histogram(holes)
    np.histogram(b)
    np.histogram(v, [9, 10], density=True)
    np.histogram2d(v, w[:3])
    np.histogramdd(m.T, 2), np.histogramdd([v, w], [2, [0, 1]])
    np.histogramdd(m, [2, 2])
    np.bincount(i), np.bincount([True, False]), np.bincount(i[:0], v[:0], 2)
    np.bincount(k[0] - 9)
    np.bincount(i, v * 1j)
    np.cov(m, ddof=4)
    np.cov(v[None], rowvar=False, ddof=0), np.corrcoef(v)
    np.corrcoef([1, 1, 1], v[:3])
    np.convolve(v, [])
    np.convolve(v, 2), np.convolve(b[0], b[1]), np.correlate(v, w[:2], 1)
    np.interp(t.repeat(5), w, v), np.interp(holes, [1], [2]), np.interp(v, [0, 1], z[0, :2])
    np.diff(v, 0) is v, np.diff(v, 9), np.diff([1, 4], 0)
    np.diff(1)
    np.diff([np.inf, np.inf])
    np.ediff1d(i, 0.5)
    np.gradient(v[:1])
    np.gradient(m, w[:3])
    np.gradient(v, i)
    np.trapezoid([]), np.trapezoid([1, 2], dx=2), np.trapezoid(b)
"""


@each(SMOOTH, EXACT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SMOOTH, EXACT)
def test_tensors(expression):
    check_tensors(expression)


@each(SMOOTH, "np.interp(0.5, [0, 1], [v[0], v[1]])")
def test_gradient(expression):
    check_gradient(expression)


@each(SMOOTH, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each("""
    np.nanquantile(holes, [0.2, 0.9], 1), np.percentile(m, 30)
    np.gradient(v, np.cumsum(w)), np.trapezoid(v), np.diff(v, prepend=0)
    np.histogram2d(v, w, 2)
""")
def test_cuda(expression):
    check_device(expression)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_of_quantiles(method):
    q = numpy.arange(25) / 24
    check_plain(f"np.quantile(t, q, (1, 2), method={method!r})", q=q)
    check_plain(f"np.nanquantile(holes, q, 0, method={method!r})", q=q)
