"""Graphs in memory, in scopes and in threads."""

import gc
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorx as tx


def records():
    return (tx.ones(1, requires_grad=True) * 2).requires_grad


def test_no_grad_nests_and_survives_errors():
    mode = tx.no_grad()
    with pytest.raises(KeyError), mode:
        with mode:
            assert not records()
        assert not records()
        raise KeyError
    assert records() and not mode(records)() and not tx.no_grad(records)() and records()


def test_no_grad_belongs_to_one_thread():
    with ThreadPoolExecutor(1) as pool, tx.no_grad():
        assert pool.submit(records).result() and not records()


def test_a_paused_generator_leaves_its_caller_recording():
    seen = []

    @tx.no_grad()
    def steps():
        try:
            seen.append((yield records()))
            yield records()
        finally:
            seen.append(records())

    generator = steps()
    assert not next(generator) and records()
    assert not generator.send("sent") and records()
    generator.close()
    assert seen == ["sent", False] and records()


def test_gradients_can_be_taken_under_no_grad():
    x = tx.ones(2, requires_grad=True)
    loss = (x * x).sum()
    with tx.no_grad():
        loss.backward()
        assert not x[:1].requires_grad
        assert tx.grad(tx.square)(3.0).item() == 6 and not records()
    assert x.grad.tolist() == [2, 2]


@pytest.mark.parametrize("walked", [False, True])
def test_a_deep_graph_needs_no_stack(walked):
    """Recursion would need 16 bytes a node at the least, which is more than this thread has."""
    x = tx.ones((), requires_grad=True)

    def run():
        y, one = x, tx.ones((), requires_grad=True)
        for _ in range(15000):
            y = (y * one).copy()
            y[...] += 1
        if walked:
            y.backward()
        return y.item()

    before = threading.stack_size(256 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(run).result() == 15001
    finally:
        threading.stack_size(before)
    assert x.grad.item() == 1 if walked else x.grad is None


def observed():
    """Return a tensor, and a function that tells whether its memory is still held."""
    owner = np.full(3, 2, "float32")
    reference = weakref.ref(owner)
    return tx.asarray(owner), lambda: reference() is not None


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
def test_saved_tensors_are_freed_as_backward_goes():
    seen = []

    class Probe(tx.autograd.Function):
        forward = staticmethod(lambda _, x: x)
        backward = staticmethod(lambda _, g: seen.append(is_held()) or g)

    factor, is_held = observed()
    x = tx.ones(3, requires_grad=True)
    loss = (Probe.apply(x) * factor).sum()
    del factor
    loss.backward(retain_graph=True)
    loss.backward()
    assert seen == [True, False]


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("create_graph", [None, True])
def test_a_graph_has_no_cycles(create_graph):
    factor, is_held = observed()
    x = tx.ones(3, requires_grad=True)
    y = (x * factor).exp().copy()
    y[1:] *= y[:2]
    loss = y.topk(2)[0].softmax(0)[0]
    if create_graph:
        loss.backward(create_graph=True)
    del factor, y, loss, x
    assert not is_held()


@pytest.mark.usefixtures("no_collector")
def test_training_gains_no_memory():
    w, x = tx.ones((4, 3), requires_grad=True), tx.ones((2, 4))
    optimizer = tx.optim.AdamW([w])

    def held_after(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            tx.nn.cross_entropy((x @ w).tanh(), [0, 2]).backward()
            optimizer.step()
            tx.grad(lambda v: (v * v).sum())(x)
        assert gc.collect() == 0  # which also empties Python's free lists
        return tracemalloc.get_traced_memory()[0]

    gc.collect()
    tracemalloc.start()
    try:
        settled = held_after(200)
        assert held_after(300) - settled < 300 * 16  # less than any object a step
    finally:
        tracemalloc.stop()


def test_a_graph_and_its_gradients_outlive_a_scope():
    x = tx.tensor([1.0, 2.0], requires_grad=True)
    with tx.scope() as scope:
        loss = scope.keep(((x + 1) * x).sum())
    with tx.scope():
        loss.backward()
    assert x.grad.tolist() == [3, 5]


def test_closed_tensors_in_a_graph():
    a, b = tx.ones(2, requires_grad=True), tx.full(2, 3.0, requires_grad=True)
    loss = (a * b).sum()
    b.close()
    loss.backward(retain_graph=True)
    a.grad.close()
    loss.backward()
    assert a.grad.tolist() == [3, 3]
    loss.close()
    with pytest.raises(RuntimeError, match="released"):
        loss.backward()


def test_threads_that_share_a_leaf_lose_no_gradient():
    """The leaf is large, so that adding to its gradient lets other threads run."""
    w, start = tx.ones(1 << 18, requires_grad=True), threading.Barrier(16)
    shared = w * 2

    def work(number):
        start.wait()
        for _ in range(3):
            (w + shared).sum().backward(retain_graph=True)
        return tx.grad(lambda x: x * x)(float(number)).item()

    with ThreadPoolExecutor(16) as pool:
        for _ in range(3):
            w.grad = None
            assert list(pool.map(work, range(16))) == list(range(0, 32, 2))
            assert tx.unique_values(w.grad).tolist() == [16 * 3 * 3]
