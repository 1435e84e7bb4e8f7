"""The distributions that have parameters, against SciPy and mpmath. The seeds are fixed."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats
from support import assert_same, make, read

import tensorx as tx
from tensorx import random
from tensorx._runtime.dtypes import uint64
from tensorx.random import _families, _window
from tensorx.random._generator import Cursor

pytestmark = pytest.mark.each_device(share=0.15)

G, COUNT, INF = tx.Generator(11), 40_000, math.inf
LEAST_P = 1e-4  # a right sample fails a test that rarely
DRAWS = {
    "gamma": (0.7, 2.0),
    "beta": (0.5, 3.0),
    "truncated_normal": (-1.0, 3.0, 0.5, 2.0),
    "poisson": (25.0,),
    "binomial": (100, 0.7),
}
each_draw = pytest.mark.parametrize("name", DRAWS)


def drawn(name, *parameters, shape=COUNT):
    dtype = None if name in ("poisson", "binomial") else "float64"
    return read(getattr(random, name)(G, shape, *parameters, dtype=dtype)[0])


def assert_follows(x, cdf):
    assert stats.kstest(x, cdf).pvalue > LEAST_P


def assert_frequencies(observed, shares):
    assert not observed[shares == 0].any()
    expected = shares[shares > 0] * observed.sum() / shares.sum()
    assert stats.chisquare(observed[shares > 0], expected).pvalue > LEAST_P


def assert_counts_follow(x, law):
    edges = np.unique(law.ppf(np.linspace(0.001, 0.999, 150)))
    observed = np.bincount(np.searchsorted(edges, x), minlength=edges.size + 1)
    assert_frequencies(observed, np.diff([0, *law.cdf(edges), 1]))


@pytest.mark.parametrize("a", [0.02, 0.5, 1 - 1e-9, 1, 2.5, 30, 1e6])
def test_gamma(a):
    assert_follows(drawn("gamma", a, 3.0), stats.gamma(a, scale=3).cdf)


@pytest.mark.parametrize(
    ("a", "b"), [(0.02, 2), (0.5, 0.5), (1, 1), (2, 7), (1e5, 0.7), (1e7, 3e7)]
)
def test_beta(a, b):
    assert_follows(drawn("beta", a, b), stats.beta(a, b).cdf)


def test_huge_and_tiny_shapes():
    assert_follows((drawn("gamma", 1e24) - 1e24) / 1e12, stats.norm.cdf)
    assert set(drawn("gamma", 1e300, shape=99)) == {1e300}
    assert set(drawn("gamma", [0, 5e-324, 1e-30], shape=(99, 3)).ravel()) == {0}
    for tiny in (1e-8, 1e-199, 1e-320):
        x = drawn("beta", tiny, 3 * tiny, shape=4000)
        assert_frequencies(np.bincount(x.round().astype(int)), np.array([3, 1]))
        rows = read(random.dirichlet(G, [tiny, 0, tiny, 2 * tiny], 4000)[0])
        assert_frequencies(rows.sum(0).round(), np.array([1, 0, 1, 2]))
    assert_same(random.beta(G, 9, 1e308, 1e308)[0], np.full(9, 0.5, "float32"))


def test_dirichlet():
    alpha = np.array([[0.3, 1, 4], [20, 0.1, 2]])
    x = read(random.dirichlet(G, make(alpha), (COUNT // 4, 2))[0])
    np.testing.assert_allclose(x.sum(-1), 1, rtol=1e-15)
    for i, j in np.ndindex(2, 3):
        assert_follows(x[:, i, j], stats.beta(alpha[i, j], alpha[i].sum() - alpha[i, j]).cdf)
    assert_follows(x[:, 0, 0] / x[:, 0, :2].sum(-1), stats.beta(0.3, 1).cdf)


@pytest.mark.parametrize("lam", [0.01, 1, 9.99, 10, 10.7, 14.2, 100, 12345.6])
def test_poisson(lam):
    assert_counts_follow(drawn("poisson", lam), stats.poisson(lam))


@pytest.mark.parametrize(
    ("n", "p"),
    [(1, 0.3), (19, 0.5), (20, 0.5), (45, 0.77), (1000, 0.009), (1000, 0.011), (10**6, 0.4)],
)
def test_binomial(n, p):
    assert_counts_follow(drawn("binomial", n, p), stats.binom(n, p))


def test_huge_and_certain_counts():
    n = 2**63 - 1
    for x, mean, variance in [
        (drawn("poisson", 1e13), 10**13, 1e13),
        (drawn("poisson", 9e18), 9 * 10**18, 9e18),
        (drawn("binomial", n, 0.75), n // 4 * 3, n * 3 / 16),
    ]:
        assert_follows((x - mean) / math.sqrt(variance), stats.norm.cdf)
        assert_frequencies(np.bincount(x % 8), np.ones(8))
    assert_counts_follow(drawn("binomial", 10**18, 3e-18), stats.poisson(3))
    assert_counts_follow(n - drawn("binomial", n, 1 - 2**-53), stats.poisson(1024))
    assert set(drawn("poisson", [0, 1e-300], shape=(99, 2)).ravel()) == {0}
    assert drawn("binomial", [n, n, 0], [0, 1, 0.5], shape=(9, 3)).tolist() == [[0, n, 0]] * 9


@pytest.mark.parametrize(
    ("low", "high"), [(-2, 2), (-INF, INF), (-INF, -5), (0, 0.1), (29, 31), (35, INF)]
)
def test_truncated_normal(low, high):
    x = drawn("truncated_normal", 1 + 2 * low, 1 + 2 * high, 1, 2)
    assert_follows(x, stats.truncnorm(low, high, 1, 2).cdf)


def quantile_of(x, low, high, mean, std):
    a, b, z = ((mp.mpf(each) - mean) / std for each in (low, high, x))
    side = -1 if a + b > 0 else 1
    return (mp.ncdf(side * z) - mp.ncdf(side * a)) / (mp.ncdf(side * b) - mp.ncdf(side * a))


HARD_INTERVALS = [  # low, high, mean, std
    (-1, 3, 0.5, 2),
    (-INF, 1, 0, 1),
    (8, INF, 0, 1),
    (-30.1, -30.01, 0, 1),
    (0, INF, -31, 1),
    (-INF, 0, 1e9, 3),
    (0, 1e-4, -1e3, 1),
    (0, 7e-6, -1, 1),
    (0, 9e-6, 1, 1),
    (-1e-20, 2e-20, 5, 1),
]


@pytest.mark.parametrize("parameters", HARD_INTERVALS)
def test_truncated_normals_and_their_gradients_in_far_tails_and_narrow_intervals(parameters):
    quantiles = special.ndtr(drawn("truncated_normal", -INF, INF, shape=8))
    given = [make(np.full(8, each, float)).requires_grad_() for each in parameters]
    x = random.truncated_normal(G, None, *given)[0]
    x.sum().backward()
    with mp.workprec(300):
        for i, value in enumerate(x.tolist()):
            point = [mp.mpf(each) for each in (value, *parameters)]
            assert abs(quantile_of(*point) - quantiles[i]) < 1e-10
            slopes = [
                (quantile_of(*point[:k], point[k] + 1e-60, *point[k + 1 :]) - quantile_of(*point))
                for k in range(5)
            ]
            expected = [float(-slope / slopes[0]) for slope in slopes[1:]]
            found = [each.grad[i].item() for each in given]
            assert found[:3] == pytest.approx(expected[:3], abs=1e-9)
            assert found[3] == pytest.approx(expected[3], abs=1e-9 + 1e-15 * abs(parameters[2]))


def test_degenerate_intervals():
    assert set(drawn("truncated_normal", 3, 3, shape=9)) == {3}
    assert set(drawn("truncated_normal", 3, 4, -1e300, 1e-300, shape=9)) == {3}
    assert set(drawn("truncated_normal", -1e308, 1e308, 1, 1e-300, shape=9)) == {1}


@pytest.mark.parametrize("a", [0.01, 0.3, 1, 4, 20, 31.9, 32, 500])
def test_the_gradient_of_gamma_keeps_the_quantile(a):
    def draw(a):
        return random.gamma(G, None, a)[0]

    shapes, slope = make(np.full(2000, a, float)), tx.grad(lambda a: draw(a).sum())
    x, first, second = (read(f(shapes)) for f in (draw, slope, tx.grad(lambda a: slope(a).sum())))
    with mp.workprec(150):
        for i in np.argsort(x)[[20, 400, 1000, 1600, 1980, 1999]]:
            point = (mp.mpf(a), mp.log(x[i]))

            def partial(*orders, point=point):
                return mp.diff(lambda a, y: mp.gammainc(a, 0, mp.exp(y), True), point, orders)

            s = -partial(1, 0) / partial(0, 1)
            curve = -(partial(2, 0) + 2 * s * partial(1, 1) + s * s * partial(0, 2)) / partial(0, 1)
            assert first[i] == pytest.approx(float(x[i] * s), rel=1e-12, abs=0)
            assert second[i] / x[i] == pytest.approx(float(curve + s * s), abs=1e-7 * float(s * s))
    with pytest.raises(RuntimeError, match="two derivatives"):
        tx.grad(tx.grad(tx.grad(draw)))(shapes[0])


def test_gradients_estimate_those_of_the_means():
    def mean_slopes(f, *values):
        given = [make(np.array(each, "float32")) for each in values]
        return [read(x) for x in tx.grad(lambda *x: f(*x).mean(), range(len(given)))(*given)]

    found = mean_slopes(lambda a, b: random.beta(G, COUNT, a, b)[0], 0.5, 1.5)
    assert found == pytest.approx([0.375, -0.125], rel=0.02)
    (found,) = mean_slopes(lambda alpha: random.dirichlet(G, alpha, COUNT)[0][:, 0], [1, 1, 2])
    assert found == pytest.approx([3 / 16, -1 / 16, -1 / 16], rel=0.02)
    assert mean_slopes(lambda a: random.gamma(G, 99, a)[0], 1e20) == pytest.approx([1])
    for a in (0, 1e-30):
        assert mean_slopes(lambda a: random.gamma(G, 99, a)[0], a) == [0]
    assert mean_slopes(lambda a: random.beta(G, 99, a, 1e-30)[0], 1e-30) == [0]


PINNED = {
    "gamma": [1.5369167089665028, 0.338760588575987, 0.04153804630518749, 0.028726820978613808],
    "beta": [0.1763406304660598, 0.02080902283484042, 0.0012719767627268424, 0.0008536391206659266],
    "truncated_normal": [
        0.9228189712267316,
        1.1328071732631517,
        0.4737214194998547,
        -0.06263825462421568,
    ],
    "poisson": [25, 26, 23, 21],
    "binomial": [70, 69, 71, 74],
    "others": [
        [3, 3, 2, 2, 3, 3],
        [4, 4, 3, 3, 3, 4],
        [96070.0, 422183.0, 481748.0],
        [6, 0, 1, 7],
        [680, 740, 580, 767],
        [3, 3, 2, 3],
        [4, 3, 1, 2],
    ],
}


@each_draw
def test_a_seed_keeps_its_numbers(name):
    assert drawn(name, *DRAWS[name], shape=4) == pytest.approx(PINNED[name], rel=1e-13)


def test_a_seed_keeps_its_small_counts_rows_and_choices():
    found = [
        random.poisson(G, 6, 3)[0],
        random.binomial(G, 6, 9, 0.4)[0],
        (random.dirichlet(G, [1, 2, 3], dtype="float64")[0] * 1e6).round(),
        *(random.choice(G, n, 4, False)[0] for n in (9, 1000)),
        *(random.choice(G, 5, 4, each, [0.1, 0.2, 0.3, 0.2, 0.2])[0] for each in (True, False)),
    ]
    assert [x.tolist() for x in found] == PINNED["others"]


@each_draw
def test_an_element_depends_only_on_its_place_and_its_parameters(name, monkeypatch):
    f, (first, *rest) = getattr(random, name), DRAWS[name]
    whole, after = f(G, (30, 50), first, *rest)
    assert after == random.uniform(G, 4 * 1500 * (2 if name == "beta" else 1))[1]
    mixed = np.where(np.arange(50) % 3, first // 25, first)
    mixed = mixed + (mixed == 0) * (name == "beta")
    found, also_after = f(G, (30, 50), make(mixed, "reversed"), *rest, dtype=whole.dtype)
    assert_same(found[:, ::3], read(whole)[:, ::3])
    monkeypatch.setattr(_window, "MIN_PIECE", dict.fromkeys(("cpu", "cuda"), 77))
    monkeypatch.setattr(_families, "MIN_PIECE", _window.MIN_PIECE)
    in_pieces, last_after = f(G, (30, 50), make(mixed), *rest, dtype=whole.dtype)
    assert_same(in_pieces, read(found))
    assert after == also_after == last_after


@pytest.mark.cpu_only
@pytest.mark.parametrize(("rows", "categories"), [(50_000, 3), (2, 140_000)])
def test_a_large_dirichlet_draw_keeps_its_rows_whole(rows, categories):
    x = random.dirichlet(G, tx.ones(categories), rows)[0]
    assert_same(x[:1], read(random.dirichlet(G, tx.ones(categories), 1)[0]))
    np.testing.assert_allclose(read(x).sum(-1, dtype=float), 1, rtol=1e-6)


@pytest.mark.cpu_only
@each_draw
def test_threads_do_not_change_a_draw(name):
    before, found = tx.get_num_threads(), []
    try:
        for threads in (1, 3):
            tx.set_num_threads(threads)
            found.append(drawn(name, *DRAWS[name], shape=200_001))
    finally:
        tx.set_num_threads(before)
    np.testing.assert_array_equal(*found)


@each_draw
def test_under_transforms(name):
    def f(g, last):
        x, g = getattr(random, name)(g, (2, 3), *DRAWS[name][:-1], last)
        return x + getattr(random, name)(g, 3, *DRAWS[name])[0]

    values, compiled = make(np.array([0.2, 0.5, 0.9], "float32")), tx.jit(f)
    for g, last in itertools.product(G.split(), (values, values[1], 0.25, 0.75)):
        assert_same(compiled(g, last), read(f(g, last)))
    assert_same(tx.vmap(lambda last: f(G, last))(values), np.stack([read(f(G, x)) for x in values]))
    for wrong in (-values, -0.5):
        with pytest.raises(ValueError, match=f"^{name}: "):
            compiled(G, wrong)
    assert f(G, values.with_names(("c",))).names == (None, "c")
    if name not in ("poisson", "binomial"):
        kept, again = (tx.grad(lambda x, h=h: h(G, x).sum()) for h in (f, tx.checkpoint(f)))
        assert_same(again(values), read(kept(values)))


def test_shapes_and_dtypes():
    doubles = make(np.ones((2, 1)))
    for x, shape, dtype in [
        (random.gamma(G), (), "float32"),
        (random.gamma(G, None, doubles, [1, 2, 3]), (2, 3), "float64"),
        (random.beta(G, (0, 2, 4), doubles, dtype="bfloat16"), (0, 2, 4), "bfloat16"),
        (random.truncated_normal(G, high=make(np.arange(3))), (3,), "float32"),
        (random.dirichlet(G, doubles, (5, 2)), (5, 2, 1), "float64"),
        (random.poisson(G, None, doubles), (2, 1), "int64"),
        (random.binomial(G, None, doubles * 5, dtype="float16"), (2, 1), "float16"),
        (random.binomial(G, 2, 5.0, dtype="uint8"), (2,), "uint8"),
        (random.choice(G, 5), (), "int64"),
        (random.choice(G, 0, 0, dtype="int8"), (0,), "int8"),
        (random.choice(G, doubles, (3, 4), axis=-1), (2, 3, 4), "float64"),
    ]:
        assert (x[0].shape, x[0].dtype.name) == (shape, dtype)
    narrow = random.gamma(G, 99, 2.0, dtype="float32")[0]
    assert_same(narrow, drawn("gamma", 2.0, shape=99).astype("float32"))


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("gamma(G, 3, -1)", ValueError, "a must be finite, and 0 or more, not -1"),
        ("gamma(G, 3, 1, [1, np.nan, 1])", ValueError, "every scale must be finite"),
        ("gamma(G, 3, 1j)", TypeError, "a must be real"),
        ("gamma(G, 3, dtype='int32')", TypeError, "not defined for int32"),
        ("gamma(G, 3, [[1], [2]])", ValueError, r"shape \(2, 1\) do not fit \(3,\)"),
        ("gamma(7, 3)", TypeError, "expected a Generator"),
        ("beta(G, 3, 0, 1)", ValueError, "a must be positive"),
        ("beta(G, 3, 1, INF)", ValueError, "b must be positive and finite"),
        ("dirichlet(G, 1.0)", ValueError, "needs a last axis"),
        ("dirichlet(G, [[1, 0], [0, 0]])", ValueError, "needs a positive alpha"),
        ("dirichlet(G, [[1], [2]], 1)", ValueError, "do not fit"),
        ("truncated_normal(G, 3, 1, 0)", ValueError, "low must not exceed high"),
        ("truncated_normal(G, 3, INF, INF)", ValueError, "low must be a number below infinity"),
        ("truncated_normal(G, 3, std=0)", ValueError, "std must be positive"),
        ("poisson(G, 3, 1e19)", ValueError, "lam must be from 0 to 9.2e18"),
        ("poisson(G, 3, 1e3, dtype='int8')", OverflowError, "a count does not fit int8"),
        ("poisson(G, 3, dtype='bool')", TypeError, "not defined for bool"),
        ("binomial(G, 3, 2.5)", ValueError, "n must be a whole number"),
        ("binomial(G, 3, 2**63)", ValueError, "n must be a whole number"),
        ("binomial(G, 2, [1, -1])", ValueError, "every n must be a whole number"),
        ("binomial(G, 3, 5, 1.1)", ValueError, "p must be from 0 to 1"),
        ("choice(G, 0, 1)", ValueError, "cannot draw from 0 items"),
        ("choice(G, 10**30)", OverflowError, "does not fit int64"),
        ("choice(G, 2, 5, [0.5, 0.5])", TypeError, "replace must be a bool"),
        ("choice(G, 2.5)", TypeError, "x"),
        ("choice(G, 3, 4, False)", ValueError, "cannot draw 4 of 3 items"),
        ("choice(G, 300, dtype='int8')", OverflowError, "299 does not fit int8"),
        ("choice(G, 3, p=[0.5, 0.5])", ValueError, r"must have the shape \(3,\)"),
        ("choice(G, 2, p=[0.5, 0.6])", ValueError, "sum to 1"),
        ("choice(G, 2, p=[-0.5, 1.5])", ValueError, "0 or more"),
        ("choice(G, 2, 2, False, [0, 1])", ValueError, "2 of the probabilities p must be positive"),
    ],
)
def test_bad_parameters(call, error, text):
    with pytest.raises(error, match=f"^{call.partition('(')[0]}: .*{text}"):
        eval(f"random.{call}")


def test_choice_with_replacement():
    p = np.array([0.5, 0, 0.125, 0.375])
    assert_frequencies(np.bincount(read(random.choice(G, 7, COUNT)[0])), np.ones(7))
    assert_frequencies(np.bincount(read(random.choice(G, 4, COUNT, p=make(p))[0])), p)
    items = np.arange(24.0).reshape(2, 4, 3)
    places = read(random.choice(G, 4, (5, 2), p=make(p))[0])
    found = random.choice(G, make(items).with_names(("a", "b", "c")), (5, 2), p=make(p), axis="b")[
        0
    ]
    assert found.names == ("a", None, None, "c")
    assert_same(found.with_names(None), items[:, places])


@pytest.mark.cpu_only
@pytest.mark.parametrize("p", [None, [0.5, 0.2, 0, 0.3]])
def test_choice_without_replacement_is_successive_draws(p):
    draw, g, pairs = tx.jit(lambda g: random.choice(g, 4, 2, False, p)), G, np.zeros((4, 4))
    for _ in range(2000):
        x, g = draw(g)
        pairs[tuple(x.tolist())] += 1
    p = np.array(p or [0.25] * 4)
    assert_frequencies(pairs, np.outer(p / (1 - p), p) * (1 - np.eye(4)))


@pytest.mark.parametrize(
    ("n", "count"), [(3000, 3000), (5000, 2300), (10**5, 2000), (2**22, 9000), (10**15, 2000)]
)
def test_choice_without_replacement_never_repeats(n, count):
    x = read(random.choice(G, n, count, False)[0])
    assert len(set(x)) == count
    if 2 * count < n <= 2**32:  # the stream's definition, whichever way a device finds them
        longer = random.integers(G, 2 * count, n)[0].tolist()
        np.testing.assert_array_equal(x, list(dict.fromkeys(longer))[:count])
    assert 0 <= x.min() <= x.max() < n
    for part in (x[:500], x[-500:]):
        assert_follows(part, stats.uniform(0, n).cdf)


@pytest.mark.parametrize(("n", "count"), [(1, 1), (9, 4), (200, 200), (3000, 1500), (3000, 3000)])
def test_choice_of_most_items_is_a_fisher_yates_shuffle(n, count):
    items, words = list(range(n)), Cursor(G, "choice").fill("choice", "bits", count, uint64, None)
    for i, word in enumerate(words.tolist()):
        j = i + (word * (n - i) >> 64)
        items[i], items[j] = items[j], items[i]
    assert random.choice(G, n, count, False)[0].tolist() == items[:count]


@pytest.mark.parametrize("name", ["gamma", "beta"])
def test_a_shape_of_one_gives_the_same_beside_other_shapes(name):
    mixed = drawn(name, np.resize([1, 0.5, 1, 3], 1200), 1.0, shape=1200)
    np.testing.assert_array_equal(mixed[::2], drawn(name, 1.0, 1.0, shape=1200)[::2])
