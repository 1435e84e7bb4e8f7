"""Indexing under autograd is right in any layout, and as cheap as what it touches."""

import numpy as np
import pytest
from support import make, read, sample

import tensorx as tx

KEYS = [
    [2, 0, 2],
    (slice(None), [[1, -1], [1, 0]]),
    ([0, 3, 0], [1, 2, 1]),
    ([0, 3, 0], slice(None), [1, -2, 1]),
    (slice(1, 3), [[0], [2]], [1, 1, 4]),
    (None, 1, ..., [4, 4]),
    np.array([True, False, True, True]),
    np.arange(60).reshape(4, 3, 5) % 7 == 0,
    (slice(None), np.eye(3, 5, dtype=bool)),
    ([], slice(None), []),
    True,
]
VIEWS = {
    "whole": lambda x: x[:60].reshape(4, 3, 5),
    "permuted": lambda x: x[:60].reshape(5, 3, 4).swapaxes(0, 2),
    "gaps": lambda x: x.reshape(4, 4, 10)[::-1, 1:, ::2],
}


def on_device(key):
    if type(key) is tuple:
        return tuple(map(on_device, key))
    return make(key) if isinstance(key, np.ndarray) else key


@pytest.mark.each_device(share=0.15)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_gradients_follow_the_positions_that_numpy_picks(key, view):
    places = view(np.arange(160))[key]
    weights, after = sample("float64", places.shape), sample("float64", 160, seed=1)
    own = on_device(key)
    x, value = make(np.arange(160.0)).requires_grad_(), make(weights).requires_grad_()

    picked = view(x)[own]
    (picked * make(weights)).sum().backward()
    assert np.array_equal(read(picked.detach()), places)
    np.testing.assert_allclose(read(x.grad), np.bincount(places.ravel(), weights.ravel(), 160))

    x.grad, y = None, x * 1
    view(y)[own] = value
    (y * make(after)).sum().backward()
    writer = np.full(160, -1)
    writer[places.ravel()] = np.arange(places.size)
    survives = writer[places] == np.arange(places.size).reshape(places.shape)
    assert np.array_equal(read(x.grad), np.where(writer < 0, after, 0))
    assert np.array_equal(read(value.grad), np.where(survives, after[places], 0))


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "amax"])
def test_a_few_places_of_a_large_target_to_the_second_order(reduce, include_self):
    def f(x, source):
        y = (x * x).scatter_reduce_(0, [3, 30, 3], source, reduce, include_self)
        y[[3, 5]] += y[[30, 3]] * source[0]
        return (y * y).sum()

    inputs = make(sample("float64", 40, (1, 2))), make(sample("float64", 3, (1, 4), seed=1))
    assert tx.autograd.gradcheck(f, inputs)
    assert tx.autograd.gradcheck(lambda *both: tx.concat(tx.grad(f, (0, 1))(*both)), inputs)


def test_an_index_may_be_reused_after_it_has_served():
    w, index = tx.ones(3, requires_grad=True), tx.tensor([0])
    y = tx.zeros(3)
    for step in range(3):
        y[index] = w[index] * (step + 1)
        index += 1
    y.sum().backward()
    assert w.grad.tolist() == [1, 2, 3]


def rows(i):
    return tx.full((1, 128), i)


STEPS = {
    "rows": lambda out, table, i: out.__setitem__([i], table[[i]]),
    "columns": lambda out, table, i: out.T.__setitem__((..., [i]), table.T[:, [i]]),
    "apart": lambda out, table, i: out.view(-1, 8, 16).__setitem__(
        ([i], slice(None), [0]), table[i, :8]
    ),
    "added": lambda out, table, i: out.__setitem__([i], out[[i - 1]] + table.take([i], 0)),
    "elements": lambda out, table, i: out.T.put_([i], table.T.take([i]), accumulate=True),
    "scatter": lambda out, table, i: out.scatter_(0, rows(i), table.gather(0, rows(i))),
    "maximum": lambda out, table, i: out.scatter_reduce_(
        0, rows(i), tx.nn.embedding([i], table), "amax"
    ),
}


@pytest.mark.emulator
@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_a_step_of_a_loop_costs_the_same_in_a_larger_tensor(step, emulator):
    def cost(size, steps):
        table, out = tx.ones((size, 128), requires_grad=True), tx.zeros((size, 128))
        before = emulator.blocks
        for i in range(steps):
            step(out, table, i)
        out.sum().backward()
        return emulator.blocks - before

    assert cost(400, 5) - cost(400, 3) == cost(50, 5) - cost(50, 3) > 0


def test_aux_keeps_history_only_where_it_leads_outside():
    outside = tx.ones(2, requires_grad=True)

    def f(w):
        states = [w * 2]
        for i in range(6):
            states.append(states[-1] * (outside if i == 3 else w))
        return states[2].sum(), [*states, outside, 1.5]

    *states, number = tx.grad(f, has_aux=True)(tx.ones(2))[1]
    assert [x.requires_grad for x in states] == [False] * 4 + [True] * 4 and number == 1.5
