"""`polyval`, `polyfit` and the arithmetic of coefficients."""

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

SAMPLE = """
    np.polyval(v, m), np.polyder(v), np.polyint(v), np.polysub(v[:2], w)
"""
SMOOTH = """
    np.polyval([1, 2, 3], z), np.polyval(v, 0.5), np.polyval(m, v[:4]), np.polyval(v[:1], k)
    np.polyder(v, 3), np.polyder(v, 0), np.polyint(v, 2, w), np.polyint(i, 3, w[0])
    np.polyadd(v, w[:3]), np.polyadd(2, v), np.polymul(v, w[:3]), np.polymul([1, 2], v)
    np.polyfit(v, w, 2), np.polyfit(v[:3], m, 1), np.polyfit(i, v, 1, w=w)
    np.polyfit(v, w, 1, cov=True)
    np.polyfit(v[:3], m, 1, cov="unscaled")
    np.polyfit(v, w, 2, full=True)[:4]
"""
EXACT = """
    np.polyval(i, k), np.polyval(u[0], u), np.polyder(u[0]), np.polyder(v, 9), np.polyint(f[0])
    np.polyfit(f[0], f[1], 1), np.polysub(u[0], u[1, :2]), np.polymul(u[0], u[1])
"""
ODD = """
    np.polyval([], v), np.polyval(b[0], b), np.polyval(np.poly1d([1, 2]), v)
    np.polyval([1, 2], [np.inf])
    np.polyval(v, m * 1e200)
    np.polymul([0, 0, 1, 2], v), np.polymul([0, 0], v)
    np.polymul(np.poly1d([1, 2]), v).order
    np.polyder(v, -1)
    np.polyint(v, 3, [1, 2])
    np.polyfit(v[:2], w[:2], 3)
    np.polyfit(v[:2], w[:2], 1, cov=True)
    np.polyfit(v, m, 1)
    np.polyfit(v, w, 1, full=True)
"""


@each(SAMPLE, SMOOTH, EXACT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SAMPLE, SMOOTH)
def test_tensors(expression):
    check_tensors(expression)


@each(SAMPLE, SMOOTH)
def test_gradient(expression):
    check_gradient(expression)


@each(SAMPLE, SMOOTH, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each(SAMPLE)
def test_cuda(expression):
    check_device(expression)


@each("np.polyval([1, 2, 3], x)\nnp.polyval([1, 2, 3], x * 1e200)")
def test_a_long_vector_of_points(expression):
    check_plain(expression, x=numpy.linspace(-1, 1, 50_000))


SERIES = "polynomial.poly chebyshev.cheb legendre.leg laguerre.lag hermite.herm hermite_e.herme"
BRANCHING = "sqrt log log2 log10 arccos arcsin arctanh"


@each(
    *(
        f"np.polynomial.{series}{call}"
        for series in SERIES.split()
        for call in ("val(w, v)", "vander(w, 3)", "der(v)")
    ),
    *(f"np.emath.{name}(w)" for name in BRANCHING.split()),
    "np.emath.logn(2, w), np.emath.power(w, 1.5)",
)
def test_numpys_own_code_keeps_a_gradient(expression):
    check_plain(expression)
    check_gradient(expression)
