"""The special functions and their derivatives, against mpmath and SciPy."""

import accuracy
import mpmath as mp
import numpy as np
import pytest
import scipy.special
import special_accuracy
from special_accuracy import REFERENCES, REFLECTED, bessel, erfcx, erfinv, ndtr, ndtri
from support import LAYOUTS, assert_close, assert_same, make, read, sample

import tensorx as tx
from tensorx import special

pytestmark = pytest.mark.each_device(share=0.1)
each_function = pytest.mark.parametrize("name", REFERENCES)
wide_floats = pytest.mark.parametrize("dtype", ["float32", "float64"])

BOUNDS = {
    **dict.fromkeys(("erfc", "erfinv", "ndtr", "logit"), 2),
    **dict.fromkeys(("gammaln", "digamma", "erfcx", "log_ndtr", "ndtri"), 3),
    **dict.fromkeys(("i0", "i1"), 4),
}
BOUNDS_BELOW_ZERO = {"gammaln": 4, "digamma": 8}


@each_function
@wide_floats
def test_the_bounds_hold_over_the_whole_range(name, dtype):
    x = special_accuracy.operands(name, dtype, 2000 if dtype == "float32" else 100)
    bound = BOUNDS[name]
    excess = special_accuracy.errors(name, x) / np.where(
        x < 0, BOUNDS_BELOW_ZERO.get(name, bound), bound
    )
    assert excess.max() <= 1, x[excess.argmax()]


@each_function
@wide_floats
def test_special_values_are_scipys(name, dtype):
    huge = np.finfo(dtype).max
    x = np.array(
        [0, -0.0, 1, -1, 2, -2, 0.5, 1e30, -1e30, huge, -huge, np.inf, -np.inf, np.nan], dtype
    )
    with np.errstate(all="ignore"):
        expected = getattr(scipy.special, name)(x.astype(float)).astype(dtype)
    if name in ("i0", "i1"):  # where SciPy has NaN
        expected[np.isinf(x)] = [np.inf, np.inf if name == "i0" else -np.inf]
    if name in ("erfinv", "i1"):  # which are odd
        expected[1] = -0.0
    found = read(getattr(special, name)(make(x)))
    exact = ~np.isfinite(expected) | np.isin(expected, [0, 0.5, 1, 2])
    assert_same(make(found[exact]), expected[exact])
    np.testing.assert_allclose(found, expected, rtol=8 * np.finfo(dtype).eps)


@each_function
@wide_floats
def test_a_result_does_not_depend_on_its_neighbours(name, dtype):
    x = np.concatenate([special_accuracy.operands(name, dtype, 9), accuracy.special_values(dtype)])
    for f in (getattr(special, name), derivative(name, 1), derivative(name, 3)):
        assert_same(f(make(np.repeat(x, 16)))[::16], read(f(make(x))))


@each_function
def test_other_dtypes_layouts_and_forms(name):
    f, x = getattr(special, name), sample("float32", (5, 7), (0.1, 0.9))
    expected = read(f(make(x)))
    for layout in LAYOUTS:
        assert_same(f(make(x, layout)), expected)
    half = x.astype("float16")
    assert_same(f(make(half)), read(f(make(half.astype("float32")))).astype("float16"))
    assert_same(f(make(np.arange(3))), read(f(make(np.arange(3, dtype="float32")))))
    assert_same(tx.fuse(lambda y: f(y * 2) * 2)(make(x / 2)), expected * 2)
    assert_same(tx.jit(f)(make(x)), expected)
    assert f(make(x).with_names(("a", "b"))).names == ("a", "b")
    assert f(tx.empty((0, 2))).shape == (0, 2)
    out = make(x.copy())
    assert f(out, out=out) is out
    assert_same(out, expected)
    with pytest.raises(TypeError, match=f"^{name}: .*complex64"):
        f(tx.ones(2, dtype="complex64"))


@wide_floats
def test_expit_erf_and_xlogy(dtype):
    x = sample(dtype, (99,), (-30, 30))
    assert_close(special.expit(make(x)), scipy.special.expit(x.astype(float)), dtype, 3)
    assert special.erf is tx.erf
    assert_close(special.xlogy(make(x), make(x * x)), x * np.log((x * x).astype(float)), dtype, 3)
    a, b = accuracy.all_pairs(np.array([0, 1, -1, np.inf, -np.inf, np.nan], dtype))
    assert_same(special.xlogy(make(a), make(b)), scipy.special.xlogy(a, b))


def test_the_gradients_of_xlogy_where_x_is_zero():
    x, y = make(np.array([0.0, 0.0, 3.0])), make(np.array([0.0, 2.0, 1.0]))
    by_x, by_y = tx.grad(lambda x, y: special.xlogy(x, y).sum(), (0, 1))(x, y)
    assert (by_x.tolist(), by_y.tolist()) == ([-np.inf, np.log(2), 0], [0, 0, 3])
    mixed = tx.grad(lambda x: tx.grad(lambda y: special.xlogy(x, y).sum())(y)[1])(x)
    assert mixed.tolist() == [0, 0.5, 0]


def derivative(name, order):
    f = getattr(special, name)
    for _ in range(order):
        f = tx.grad(lambda x, f=f: f(x).sum())
    return f


def polygamma(order, x):
    """mpmath's own would take a step for each integer above a negative x."""
    if x > 0:
        return mp.psi(order, x)
    poles = mp.diff(lambda y: mp.pi * mp.cot(mp.pi * y), mp.frac(x), order)
    return (-1) ** order * mp.psi(order, 1 - x) - poles


def exact_derivative(name, order, x):
    if name in REFLECTED:
        return polygamma(order - (name == "gammaln"), x)
    if name in ("erfc", "ndtr"):  # from the slope, since the function itself rounds to its limit
        slope = mp.npdf if name == "ndtr" else lambda y: -2 * mp.exp(-y * y) / mp.sqrt(mp.pi)
        return mp.diff(slope, x, order - 1)
    if name in ("i0", "i1"):
        n = order + (name == "i1")
        return sum(mp.binomial(n, k) * bessel(abs(n - 2 * k), x) for k in range(n + 1)) / 2**n
    if name in ("erfinv", "ndtri"):
        y = erfinv(x) * mp.sqrt(2) if name == "erfinv" else ndtri(x)
        found = [1, y, 1 + 2 * y * y, 7 * y + 6 * y**3][order - 1] / mp.npdf(y) ** order
        return found / mp.sqrt(2) / 2**order if name == "erfinv" else found
    if name == "logit":
        return mp.factorial(order - 1) * ((1 - x) ** -order - (-x) ** -order)
    if name == "log_ndtr":
        return mp.diff(lambda y: mp.npdf(y) / ndtr(y), x, order - 1)
    return mp.diff(erfcx, x, order)


POSITIVE = [1e-5, 0.3, 0.9, 1.7, 3.1, 7.2, 8.5, 11.3, 25, 29, 37, 400, 3e4]
POINTS = {
    **dict.fromkeys(REFLECTED, (*POSITIVE, 1e20, -1e-4, -0.3, -0.8, -1.1, -6.99, -4000.25)),
    **dict.fromkeys(("erfc", "ndtr"), (*POSITIVE[:-2], -0.2, -3, -9, -25)),
    **dict.fromkeys(("i0", "i1"), (*POSITIVE[:-1], 1e-20, 85, 705, -0.4, -50)),
    "erfcx": (*POSITIVE, 0, 0.6, 0.75, 1e6, -0.4, -3, -20),
    "log_ndtr": (*POSITIVE[:-2], 0, -0.5, -2, -12, -45, -1e3, -1e6),
    "erfinv": (1e-20, 0.1, -0.6, 0.99, 1 - 2**-23, 2**-23 - 1),
    **dict.fromkeys(("ndtri", "logit"), (1e-300, 1e-70, 1e-30, 1e-7, 0.1, 0.3, 0.8, 1 - 2**-23)),
}


@each_function
@wide_floats
@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_derivatives_are_right_in_the_tails(name, dtype, order):
    info, x = np.finfo(dtype), np.array(POINTS[name], dtype)
    x = x[x > 0] if name in ("ndtri", "logit") else x
    found = read(derivative(name, order)(make(x)))
    # Higher derivatives of log_ndtr are differences of terms that are larger near 0.
    epsilons = 8 if order == 1 else 8**order if name == "log_ndtr" else 40
    with mp.workprec(200):
        for point, value in zip(x.tolist(), found.tolist(), strict=True):
            exact = exact_derivative(name, order, mp.mpf(point))
            if 1e4 * float(info.tiny) < abs(exact) < float(info.max) / 1e4:
                assert abs(value / exact - 1) <= epsilons * float(info.eps), point


@wide_floats
def test_derivatives_at_limits(dtype):
    inf = np.inf
    for name, order, x, expected in [
        ("i1", 1, [0, inf, -inf], [0.5, inf, inf]),
        ("i1", 2, [0, inf, -inf], [0, inf, -inf]),
        ("i1", 3, [0], [0.375]),
        ("i0", 2, [0], [0.5]),
        ("erfinv", 1, [1, -1, 2], [inf, inf, np.nan]),
        ("ndtri", 1, [0, 1, -1], [inf, inf, np.nan]),
        ("log_ndtr", 1, [-inf, inf], [inf, 0]),
        ("log_ndtr", 2, [-inf, inf], [-1, 0]),
        ("digamma", 1, [0, -3, inf], [inf, inf, 0]),
        ("digamma", 2, [inf, np.nan], [0, np.nan]),
        *(("erfcx", order, [inf, np.nan], [0, np.nan]) for order in (1, 2, 3)),
        *((f, order, [inf, -inf], [0, 0]) for f in ("erfc", "ndtr") for order in (1, 2, 3)),
    ]:
        found = derivative(name, order)(make(np.array(x, dtype)))
        np.testing.assert_array_equal(read(found), expected, f"{name} {order}")
