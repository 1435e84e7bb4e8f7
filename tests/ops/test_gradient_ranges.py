"""Gradients across the whole range of each float, against mpmath and exact fractions."""

import itertools
import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from support import FLOATS, finfo, make, read

import tensorx as tx
from tensorx import nn

pytestmark = pytest.mark.each_device(share=0.1)
wide_floats = pytest.mark.parametrize("dtype", ["float32", "float64"])


@pytest.fixture(autouse=True)
def precise():
    with mp.workprec(200):
        yield


def slope_of(function, argnums=0):
    return tx.grad(lambda *x: function(*x).real.sum(), argnums)


def assert_accurate(found, exact, dtype, epsilons=8):
    """Each element on its own, so that a small one cannot hide beside a large one."""
    limits, found = finfo(dtype), read(found).ravel()
    factors = np.broadcast_to(epsilons, found.shape)
    for i, (x, y) in enumerate(zip(found.tolist(), exact, strict=True)):
        if abs(y) < float(limits.max):
            unit = float(limits.eps) * max(abs(y), float(limits.smallest_normal))
            assert abs(x - y) <= factors[i] * unit, (i, x, y)


def whole_range(dtype):
    limits = finfo(dtype)
    sizes = [*2.0 ** np.linspace(limits.minexp - limits.nmant, limits.maxexp - 0.1, 90)]
    sizes += [0.3, 0.7, 2.5, 5, 9, 12, 18, 25, 40, 45, 80, 95, 300, 360, 700, 730]
    sizes += [1 + side * float(limits.eps) * 7**n for side in (1, -1) for n in range(5)]
    return np.array([*sizes, *(-x for x in sizes)], dtype)


def logistic(x):
    return 1 / (1 + mp.exp(-x))


def bell(x):
    return logistic(x) * logistic(-x)


SLOPES = {
    "exp": mp.exp,
    "expm1": mp.exp,
    "exp2": lambda x: 2**x * mp.ln2,
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / x / mp.ln2,
    "log10": lambda x: 1 / x / mp.ln10,
    "log1p": lambda x: 1 / (1 + x),
    "sqrt": lambda x: x**-0.5 / 2,
    "rsqrt": lambda x: -(x**-1.5) / 2,
    "reciprocal": lambda x: -(x**-2),
    "square": lambda x: 2 * x,
    "sigmoid": bell,
    "sin": mp.cos,
    "cos": lambda x: -mp.sin(x),
    "tan": lambda x: mp.sec(x) ** 2,
    "sinh": mp.cosh,
    "cosh": mp.sinh,
    "tanh": lambda x: mp.sech(x) ** 2,
    "asin": lambda x: (1 - x * x) ** -0.5,
    "acos": lambda x: -((1 - x * x) ** -0.5),
    "atan": lambda x: 1 / (1 + x * x),
    "asinh": lambda x: (1 + x * x) ** -0.5,
    "acosh": lambda x: (x - 1) ** -0.5 * (x + 1) ** -0.5,
    "atanh": lambda x: 1 / (1 - x * x),
}
REAL_SLOPES = {
    "cbrt": lambda x: abs(x) ** (mp.mpf(-2) / 3) / 3,
    "softplus": lambda x: logistic(x) if x <= 20 else 1,
    "elu": lambda x: mp.exp(min(x, 0)),
}
CURVATURES = {
    "sigmoid": lambda x: -bell(x) * mp.tanh(x / 2),
    "tanh": lambda x: -2 * mp.tanh(x) * mp.sech(x) ** 2,
    "softplus": lambda x: bell(x) if x <= 20 else 0,
    "asin": lambda x: x * (1 - x * x) ** -1.5,
    "atan": lambda x: -2 * x / (1 + x * x) ** 2,
    "asinh": lambda x: -x * (1 + x * x) ** -1.5,
    "atanh": lambda x: 2 * x / (1 - x * x) ** 2,
}


def in_domain(name, x):
    function = getattr(tx, name, None) or getattr(nn, name)
    return function, x[np.isfinite(read(function(make(x))))]


@wide_floats
@pytest.mark.parametrize("name", SLOPES | REAL_SLOPES)
def test_slopes(name, dtype):
    function, x = in_domain(name, whole_range(dtype))
    exact = [(SLOPES | REAL_SLOPES)[name](mp.mpf(each)) for each in x.tolist()]
    assert_accurate(slope_of(function)(make(x)), exact, dtype)


@wide_floats
@pytest.mark.parametrize("name", CURVATURES)
def test_curvatures(name, dtype):
    function, x = in_domain(name, whole_range(dtype))
    exact = [CURVATURES[name](mp.mpf(each)) for each in x.tolist()]
    assert_accurate(slope_of(slope_of(function))(make(x)), exact, dtype, 16)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", SLOPES)
def test_complex_slopes(name, dtype):
    parts = [1e-20, 0.6, -3, 20, -35, float(finfo(dtype).max) ** 0.6]
    x = np.array([complex(a, b) for a in parts for b in parts], dtype)
    function, x = in_domain(name, x[abs(x) < 100] if name == "exp2" else x)
    exact = [SLOPES[name](mp.mpc(each)).conjugate() for each in x.tolist()]
    assert_accurate(slope_of(function)(make(x)), exact, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["sigmoid", "tanh"])
def test_tails_in_place_fused_and_in_half_floats(name, dtype):
    x, function = np.array([-30, -9, -4, 0, 4, 9, 30], dtype), getattr(tx, name)

    exact = [SLOPES[name](mp.mpf(each)) for each in x.tolist()]
    forms = (lambda y: getattr(y.copy(), f"{name}_")(), tx.fuse(lambda y: function(y) * 1))
    for form in (function, *forms):
        assert_accurate(slope_of(form)(make(x)), exact, dtype, 4)

    def residual(y):
        h = y.copy()
        h += function(h)
        return h

    assert_accurate(slope_of(residual)(make(x)), [1 + each for each in exact], dtype, 4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_gradient_of_a_divisor(dtype):
    limits = finfo(dtype)
    sizes = 2.0 ** np.linspace(limits.minexp - limits.nmant + 2, limits.maxexp - 0.3, 7)
    cases = itertools.product([0, *sizes], [0, *-sizes], sizes)
    g, a, b = np.array([*cases]).astype(dtype).T
    divisor = make(b).requires_grad_()
    (make(a) / divisor).backward(make(g))
    exact = [
        -mp.mpf(float(x)) * float(y) / float(z) / float(z) for x, y, z in zip(g, a, b, strict=True)
    ]
    assert_accurate(divisor.grad, exact, dtype, 4)


@wide_floats
@pytest.mark.parametrize("name", ["hypot", "atan2", "logaddexp", "pow"])
def test_binary_slopes(name, dtype):
    first, second = {
        "hypot": (lambda a, b: a / mp.hypot(a, b), lambda a, b: b / mp.hypot(a, b)),
        "atan2": (lambda a, b: b / (a * a + b * b), lambda a, b: -a / (a * a + b * b)),
        "logaddexp": (lambda a, b: logistic(a - b), lambda a, b: logistic(b - a)),
        "pow": (lambda a, b: b * a ** (b - 1), lambda a, b: a**b * mp.log(a)),
    }[name]
    limits = finfo(dtype)
    values = [*2.0 ** np.linspace(limits.minexp - limits.nmant, limits.maxexp - 0.1, 11)]
    values += [0.75, 3, 40]
    others = {"logaddexp": [0], "pow": [0, 2.0**-9, 0.25, -0.5, 1, 1.5, -2, 7]}.get(name, values)
    a, b = np.array([*itertools.product(values, others)], dtype).T
    if name == "pow":  # whose gradients read the result, so they need that to be a normal number
        size = abs(read(tx.pow(make(a), make(b))))
        a, b = (x[(size >= limits.smallest_normal) & np.isfinite(size)] for x in (a, b))
    pairs = [(mp.mpf(x), mp.mpf(y)) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    found = slope_of(getattr(tx, name), (0, 1))(make(a), make(b))
    for gradient, exact in zip(found, (first, second), strict=True):
        assert_accurate(gradient, [exact(*pair) for pair in pairs], dtype)


@wide_floats
@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "cross_entropy"])
def test_a_confident_softmax(name, create_graph, dtype):
    logits = [[0, lead, -1] for lead in (1, 3, 8, 14, 20, 40, 70)]
    x = make(np.array(logits, dtype)).requires_grad_()
    if name == "cross_entropy":
        loss = -nn.cross_entropy(x, [1] * len(logits), reduction="sum")
    else:
        loss = getattr(nn, name)(x)[:, 1].sum()
    loss.backward(create_graph=create_graph)
    exact = []
    for row in logits:
        shares = [mp.exp(each) / sum(map(mp.exp, row)) for each in row]
        scale = shares[1] if name == "softmax" else 1
        exact += [scale * ((i == 1) - share) for i, share in enumerate(shares)]
    assert_accurate(x.grad.detach(), exact, dtype, 40)  # half an ULP of a logit of 70 is 32


@pytest.mark.parametrize("scale", [2.0**-125, 2.0**-70, 2.0**70, 2.0**120])
def test_std_and_norms_at_any_scale(scale):
    x = np.array([1, -2, 4, 8, -11]) * scale
    for function in (tx.std, tx.nanstd, tx.norm, lambda y: y.norm(3), lambda y: y.norm(0.5)):
        for weight in (2.0**-40, 2.0**40):
            slope = slope_of(lambda y, f=function, w=weight: f(y) * w)
            exact = read(slope(make(x / scale))).tolist()
            assert_accurate(slope(make(x.astype("float32"))), exact, "float32")


LENGTHS = {
    "norm": (lambda x: x.norm(2, -1), 0.5**0.5),
    "p = 3": (lambda x: x.norm(3, -1), 2 ** (-2 / 3)),
    "p = 0.5": (lambda x: x.norm(0.5, -1), 2),
    "dist": (lambda x: tx.stack([tx.dist(row, -row.detach()) for row in x]), 0.5**0.5),
    "hypot": (lambda x: tx.hypot(x[:, 0], x[:, 1]), 0.5**0.5),
    "fused": (tx.fuse(lambda x: tx.hypot(x[:, 0] * 1, x[:, 1]) * 1), 0.5**0.5),
    "std": (lambda x: x.std(-1, ddof=1), 0.5**0.5),
    "nanstd": (lambda x: tx.nanstd(x, -1, ddof=1), 0.5**0.5),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", LENGTHS)
def test_lengths_that_overflow_or_are_subnormal(name, dtype):
    (function, slope), limits = LENGTHS[name], finfo(dtype)
    sizes = [1, float(limits.max) * 0.9, float(limits.smallest_normal) * float(limits.eps)]
    if "std" in name and dtype == "float64":  # whose squares have no wider float
        sizes = [1, 1e200]
    for rows in (*([size] for size in sizes), sizes):
        x = np.outer(rows, [1, -1]).astype(dtype)
        assert_accurate(slope_of(function)(make(x)), [slope, -slope] * len(rows), dtype)


def test_a_norm_of_very_unequal_elements():
    x = np.array([2.0**-100, 2.0**100], "float32")
    assert_accurate(slope_of(lambda y: y.norm(1.5))(make(x)), [2.0**-100, 1], "float32")
    assert_accurate(slope_of(lambda y: y.norm(0.5))(make(x)), [2.0**100, 1], "float32")


@pytest.mark.parametrize("plane", [1, 20])
@pytest.mark.parametrize("scale", [2.0**-80, 2.0**80])
def test_batch_norm_at_any_scale(scale, plane):
    x, g = np.random.default_rng(0).normal(size=(2, 6, 2, plane)).astype("float32")
    unit = (x - x.mean((0, 2), keepdims=True)) / (spread := x.std((0, 2), keepdims=True))
    exact = g - g.mean((0, 2), keepdims=True) - unit * (g * unit).mean((0, 2), keepdims=True)
    slope = slope_of(lambda y: nn.batch_norm(y, training=True, eps=0) * make(g))
    np.testing.assert_allclose(read(slope(make(x) * scale)) * scale, exact / spread, atol=2e-6)


# Products.


def product_derivative(terms, x, places):
    """Of the sum of weight * prod(x[members]), exactly."""
    if len(set(places)) < len(places):
        return 0
    return sum(
        weight * math.prod(Fraction(x[i]) for i in members if i not in places)
        for weight, members in terms
        if set(places) <= set(members)
    )


def scattered(x):
    return x[:2].scatter_reduce(0, [0, 0, -2, 1], x[2:], "prod")


RUNNING = [(i + 1, range(i + 1)) for i in range(6)]
PRODUCTS = {
    "prod": (lambda x: x.prod() * 3, [(3, range(6))]),
    "axes": (lambda x: x.reshape(2, 1, 3).prod((0, 2)), [(1, range(6))]),
    "nanprod": (tx.nanprod, [(1, range(6))]),
    "fused": (tx.fuse(lambda x: (x * 1).prod()), [(1, range(6))]),
    "cumprod": (lambda x: x.cumprod() * tx.arange(1, 7), RUNNING),
    "nancumprod": (lambda x: tx.nancumprod(x)[3], [(1, range(4))]),
    "initial": (lambda x: x.cumulative_prod(include_initial=True)[-1], [(1, range(6))]),
    "scatter": (lambda x: scattered(x) * tx.arange(1, 3), [(1, [0, 2, 3, 4]), (2, [1, 5])]),
}


def factors(dtype):
    big = 1.5 * 2.0 ** int(finfo(dtype).maxexp * 0.7)
    small = 1 / big
    rows = [
        [0, 0, big, big, big, 2],
        [big, big, big, 0, 0, 0],
        [big, 3, big, 0, small, small],
        [small, small, 0, big, big, 3],
        [small, 2, small, big, big, 3],
        [big, big, small, small, 2, 3],
        [small, 2, small, 3, 1, 1],
        [2, 0, 3, 0.5, 0, 1.5],
        [2, 3, 4, 0.5, 0.25, 1.5],
    ]
    return np.array(rows).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", PRODUCTS)
def test_products(name, dtype):
    function, terms = PRODUCTS[name]
    for x, places in itertools.product(factors(dtype), [(), (0,), (3,), (2, 0)]):
        slope = slope_of(function)
        for place in places:
            slope = slope_of(lambda y, inner=slope, i=place: inner(y)[i])
        exact = [product_derivative(terms, x.tolist(), (*places, i)) for i in range(6)]
        exact = [mp.mpf(each.numerator) / each.denominator for each in exact]
        assert_accurate(slope(make(x)), exact, dtype)


@pytest.mark.parametrize("name", PRODUCTS)
def test_complex_products_with_zeros(name):
    x = np.array([0, 1e200j, 1e200 + 1e200j, 0, 1e-200, 2 - 1j])
    function, terms = PRODUCTS[name]

    def exact(*places):
        return sum(
            weight * mp.fprod(mp.mpc(x[i]) for i in members if i not in places)
            for weight, members in terms
            if set(places) <= set(members) and len(set(places)) == len(places)
        ).conjugate()

    slope = slope_of(function)
    assert_accurate(slope(make(x)), [exact(i) for i in range(6)], "complex128")
    second = slope_of(lambda y: slope(y)[0])(make(x))
    assert_accurate(second, [exact(0, i) for i in range(6)], "complex128")


@pytest.mark.parametrize("later", [math.nan, math.inf])
def test_factors_after_the_products_that_are_used_do_not_count(later):
    found = slope_of(lambda x: x.cumprod()[1])(make([2.0, 3, later, 5]))
    assert read(found).tolist() == [3, 2, 0, 0]
