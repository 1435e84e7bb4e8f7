"""NumPy code that is not made of array operations alone keeps its gradient, or else raises."""

import numpy
import pytest
from numpy_oracle import SAMPLES, assert_same, check_compiled, check_gradient, check_plain, each

import tensorx as tx
import tensorx.numpy as np

COMPILABLE = """
    np.vectorize(lambda a, c: a * c + 1)(m, n[0]), np.vectorize(abs)(v[0])
    np.vectorize(lambda a, c: (a * c, a > 0))(v, c=w)
    np.vectorize(lambda c, a: np.polyval(c, a), excluded=[0], otypes=[complex])(v, w)
    [x * sum(place) for place, x in np.ndenumerate(m)]
    p = np.polynomial.polynomial; p.polyval(w, v), p.polyval(w, [1, 2]), p.polyval(w, c=m)
    p = np.polynomial; p.chebyshev.chebval(w, v), p.legendre.legval(0.3, v)
    p = np.polynomial; p.laguerre.lagval(w, v), p.hermite.hermval(w, v), p.hermite_e.hermeval(w, v)
    p = np.polynomial; p.polynomial.polyder(v, 2), p.chebyshev.chebder(v), p.legendre.legder(m)
    p = np.polynomial; p.polynomial.polyvander(w, 2), p.legendre.legvander(w, 3)
    np.poly(v)
"""
READING_VALUES = """
    np.vectorize(lambda a: a if a > 0 else 0.5 * a * a)(v)
    (*np.polydiv(v, w[:3] + 1), np.kaiser(5, w[0]))
    np.sort(np.roots(w[:4]).real)
    np.emath.sqrt(v), np.emath.log(w), np.emath.power(v, 0.5), np.emath.arccos(w)
    np.arange(v[0], 2, w[0]), np.arange(0, 2, w[1]), np.arange(w[2] * 5)
    r = np.random.default_rng(0); r.normal(v, w), r.normal(scale=w[0], size=(2, 3)), r.random(2)
    r = np.random.default_rng(0); r.uniform(-w[0], w, (2, 7)), r.lognormal(v[0], w[0], 2)
    r = np.random.RandomState(0); r.laplace(v, w), r.logistic(v), r.gumbel(0, w), r.rayleigh(w)
    r = np.random; r.seed(0); r.normal(0, w[0], 3), r.exponential(w), r.uniform(high=w)
    r = np.random; r.seed(0); r.permutation(m), r.choice(v, 3, False), r.choice(v)
    r = np.random.default_rng(0); r.permutation(m, 1), r.choice(m, 2, axis=1), r.choice(v, (2, 2))
    r = np.random.default_rng(0); r.shuffle(m, 1); r.shuffle(v); np.random.seed(0); m, v
    np.random.seed(0); np.random.shuffle(m); m
"""
SIGNED = """
    np.linalg.svd(m, full_matrices=False)
    np.linalg.svd(s)
    np.linalg.eig(s)
    np.linalg.eig(z[:, :3])
    np.linalg.svd(t.mT, full_matrices=False)
    np.linalg.svd(s + s.T - 8 * np.eye(4), hermitian=True)
    (*np.linalg.eigh(s), np.linalg.eigh(-s, "U")[1])
"""


@each(COMPILABLE, READING_VALUES, SIGNED)
def test_gradient(expression):
    check_plain(expression)
    check_gradient(expression)


@each(COMPILABLE)
def test_compiled(expression):
    check_compiled(expression)


def test_a_vectorized_function_may_close_over_the_argument():
    def f(k):
        return np.vectorize(lambda a: a * k if a > 0 else 0.0)([1, -1, 2]).sum()

    assert tx.grad(f)(0.5) == 3 and tx.jit(f)(np.array(2.0)) == 6
    assert tx.vmap(f)(np.arange(2.0)).tolist() == [0, 3]


@pytest.mark.parametrize("name", ["m", "z"])
def test_singular_vectors_with_a_gradient_have_numpys_signs(name):
    x = np.array(SAMPLES[name])
    assert_same(np.linalg.svd(x.requires_grad_()), numpy.linalg.svd(SAMPLES[name]))


@pytest.mark.parametrize(
    "draw", [lambda k: np.random.normal(0, -k), lambda k: np.random.normal(k * np.ones(3), 1, 1)]
)
def test_a_draw_checks_parameters_with_a_gradient(draw):
    with pytest.raises(ValueError, match=r"scale < 0|size"):
        tx.grad(lambda k: draw(k).sum())(1.0)


@pytest.mark.parametrize(
    "read", [lambda x: x[0].item(), lambda x: x.item(1), lambda x: x.tolist()[0]]
)
def test_python_numbers_drop_no_gradient_unasked(read):
    x = np.ones(2)
    for derivative in (tx.grad, tx.jacfwd, tx.jacrev):
        with pytest.raises(RuntimeError, match="gradient, which would be lost"):
            derivative(lambda x: read(x) * x.sum())(x)
    assert tx.grad(lambda x: read(x.detach()) * len(f"{x[0]:.1f}") * x[0])(x).tolist() == [3, 0]
    assert read(x.requires_grad_() * 2) == 2


@pytest.mark.parametrize(
    "draw",
    [np.random.rand, np.random.default_rng(0).normal, lambda: np.random.shuffle(np.ones(2))],
)
def test_vmap_refuses_a_draw_that_all_examples_would_share(draw):
    def f(x):
        draw()
        return x * 2

    with pytest.raises(RuntimeError, match="every example the same numbers"):
        tx.vmap(f)(np.ones(3))
    assert tx.jacfwd(f)(np.ones(1)).tolist() == [[2]]


def test_jit_follows_the_errstate():
    inverse = tx.jit(lambda x: 1 / x)
    strictly = tx.jit(np.errstate(divide="raise")(lambda x: 1 / x))
    for _ in range(2):
        assert inverse(np.zeros(1)) == np.inf
        with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
            inverse(np.zeros(1))
        with pytest.raises(FloatingPointError):
            strictly(np.zeros(1))
    x = np.ones(1).requires_grad_()
    with np.errstate(divide="raise"):
        y = inverse(x).sum()
    y.backward()
    assert x.grad == -1


class Simulation:
    def __init__(self):
        self.fields = {"u": np.ones(2)}

    def run(self, k):
        self.fields["u"] *= k
        return self.fields["u"].sum()


def test_the_state_that_a_function_fills_stays_a_constant():
    simulation, total = Simulation(), np.zeros(1)

    def f(k):
        total[0] += k * simulation.run(k)
        return total[0]

    assert [tx.grad(simulation.run)(3.0), tx.grad(f)(2.0)] == [2, 24]
    assert numpy.asarray(simulation.fields["u"]).tolist() == [6, 6] and float(total[0]) == 24
    assert tx.grad(lambda k: tx.grad(f)(k) * 0 + total[0])(1.0) == 24
