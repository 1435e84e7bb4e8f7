"""`tensorx.numpy.random` gives NumPy's numbers, as our arrays."""

import copy
import pickle

import numpy
import pytest
from numpy_oracle import assert_same, check_plain, each

import tensorx as tx
import tensorx.numpy as np

SOURCES = [
    "np.random.seed(3); r = np.random",
    "r = np.random.RandomState(3)",
    "r = np.random.RandomState(i)",
    "r = np.random.default_rng(3)",
    "r = np.random.default_rng(i)",
    "r = np.random.Generator(np.random.Philox(np.random.SeedSequence(i)))",
]
DRAWS = """
    r.random(), r.random(3), r.normal(), r.normal(v, w), r.normal(size=(2, 3)), r.uniform(0, n)
    r.standard_normal(), r.standard_normal(3), r.standard_normal(()), r.poisson(i), r.bytes(3)
    r.choice(v), r.choice(v, 3, p=w / w.sum()), r.choice(7, 3, False, w / w.sum()), r.choice(9, 4)
    r.permutation(5), r.permutation(m), r.permutation([1.5, 2, 3]), r.binomial(i, w)
    r.multivariate_normal(v[:4], s @ s.T, 2), r.dirichlet(w, 2), r.multinomial(9, w / w.sum())
    r.shuffle(m), r.shuffle(v[::2]), m, v
    rows = list(t[0]); r.shuffle(rows); rows
    pairs = list(zip(m, i)); r.shuffle(pairs); pairs
    r.choice(["a", "b"], 5).tolist()
    r.normal(0, -w)
    r.shuffle(np.broadcast_to(v, (2, 7)))
"""


@pytest.mark.parametrize("source", SOURCES)
@each(DRAWS)
def test_draws(source, expression):
    check_plain(f"{source}; {expression}")


@each("""
    np.random.seed(i); np.random.rand(2, 3), np.random.randn(), np.random.randint(0, 9, 4)
    r = np.random; r.seed(1); a = r.get_state(); r.rand(); r.set_state(a); r.rand()
    r = np.random.RandomState(1); r.randn(); a = r.get_state(); r.randn(); r.set_state(a); r.randn()
    r = np.random.RandomState(); r.seed(4); r.rand(2), r.randint(i + 1), str(r)
    r = np.random.default_rng(1); r.integers(9), r.integers(i + 1), r.integers(0, 9, 2, "u1")
    r = np.random.default_rng(1); r.random(out=v) is v, r.standard_normal(out=f, dtype="f"), v
    r = np.random.default_rng(1); r.shuffle(m, axis=1), r.permuted(n, axis=1, out=n), m, n
    [r.random(2) for r in np.random.default_rng(1).spawn(2)]
    [np.random.default_rng(q).random(2) for q in np.random.SeedSequence(1).spawn(2)]
    r = np.random.default_rng(); r.bit_generator.state = np.random.PCG64(1).state; r.random(2)
    r = np.random.default_rng(1); np.random.default_rng(r) is r, np.random.Generator.normal(r, v)
""")
def test_each_kind_of_generator(expression):
    check_plain(expression)


def test_the_legacy_functions_share_numpys_state():
    np.random.seed(5)
    assert [numpy.random.rand(), np.random.rand()] == numpy.random.RandomState(5).rand(2).tolist()


@pytest.mark.parametrize("name", ["default_rng", "RandomState"])
def test_a_generator_copies_and_pickles(name):
    rng = getattr(np.random, name)(1)
    rng.normal()  # after which RandomState keeps the second of a pair
    twins = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng)]
    draws = [*(twin.normal for twin in twins), pickle.loads(pickle.dumps(rng.normal))]
    expected = rng.normal(size=3).tolist()
    for found in (draw(size=3) for draw in draws):
        assert type(found) is np.ndarray and found.tolist() == expected


def test_instances_pass_for_each_others():
    for first, second in [(np.random, numpy.random), (numpy.random, np.random)]:
        rng = first.default_rng()
        assert isinstance(rng, second.Generator) and not isinstance(rng, second.RandomState)
        assert isinstance(first.RandomState(), second.RandomState)
        assert isinstance(rng.bit_generator, second.PCG64)
        assert isinstance(first.PCG64(), second.BitGenerator)


def test_a_subclass_keeps_its_methods():
    class Doubled(np.random.Generator):
        def normal(self, size=None):
            return 2 * super().normal(size=size)

    ours, theirs = Doubled(np.random.PCG64(1)), numpy.random.default_rng(1)
    for _ in range(2):
        assert_same(ours.normal(3), 2 * theirs.normal(size=3))
    assert not isinstance(theirs, Doubled)


@each("""
    np.random.rand()
    np.random.normal(size=2)
    np.random.seed(0)
    np.random.shuffle([1, 2])
    rng.random()
    rng.spawn(1)
    state.randn(2)
""")
def test_jit_refuses_a_draw(expression):
    scope = {"np": np, "rng": np.random.default_rng(0), "state": np.random.RandomState(0)}
    eval(expression, scope)
    with pytest.raises(RuntimeError, match=r"^jit: numpy\.random\.[\w.]+ cannot be compiled"):
        tx.jit(lambda x: (eval(expression, scope), x)[1])(tx.ones(2))
