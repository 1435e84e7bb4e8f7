"""Sixteen Python threads compute and differentiate at once, and get what one would alone."""

import itertools
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorx as tx

THREADS = 16


def at_once(work):
    """Return work(i) from each thread. They start together, and switch as often as they can."""
    start, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def run(i):
        start.wait()
        return work(i)

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(run, range(THREADS)))
    finally:
        sys.setswitchinterval(interval)


def alone(work):
    return [work(i) for i in range(THREADS)]


def bits(*tensors):
    return [x.detach().numpy().tobytes() for x in tensors]


def draw(seed, *shape):
    return tx.random.normal(tx.Generator(seed), shape)[0]


def whole_numbers(seed, *shape):
    """Their sums are exact, so the order in which threads add them cannot matter."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype("float32")


def test_each_trains_a_model_of_its_own():
    images, classes = draw(99, 4, 2, 12, 12), tx.tensor([0, 3, 1, 2])

    def train(i):
        shapes = [(16, 2, 3, 3), (25, 64), (64,), (64, 4)]
        weights = [(draw(i, *shape) / 4).requires_grad_() for shape in shapes]
        filters, hidden, gain, last = weights
        optimizer = tx.optim.AdamW(weights)
        for _ in range(4):
            x = tx.nn.max_pool2d(tx.nn.conv2d(images, filters), 2).flatten(2) @ hidden
            x = tx.nn.rms_norm(tx.nn.gelu(x), gain)[:, None]
            x = tx.nn.scaled_dot_product_attention(x, x, x, is_causal=True)
            logits = tx.einsum("bhtc,ck->bk", x, last)
            optimizer.zero_grad()
            tx.nn.cross_entropy(logits, classes).backward()
            optimizer.step()
        return bits(*weights)

    assert at_once(train) == alone(train)


def test_large_operations_compete_for_the_pool(restore_threads):
    tx.set_num_threads(2)
    shared = draw(0, 400, 400)

    def compute(i):
        x = shared + i
        flat = x.reshape(-1)
        order = flat.argsort()
        totals = tx.zeros(7).scatter_reduce(0, order % 7, flat, "sum")
        return bits(x @ x.T, x.var(0), flat.cumulative_sum(), flat[order], x[x > i], totals)

    assert at_once(compute) == alone(compute)


@pytest.mark.parametrize("side", [3, 300])  # additions that keep the GIL, and that release it
def test_a_shared_leaf_gets_every_gradient(side):
    w = tx.zeros((side, side), requires_grad=True)
    inputs = [whole_numbers(i, side, side) for i in range(THREADS)]

    def add_gradients(i):
        for _ in range(10):
            ((w * inputs[i]).sum() + w[i % side].sum()).backward()

    at_once(add_gradients)
    rows = np.bincount(np.arange(THREADS) % side, minlength=side)
    np.testing.assert_array_equal(w.grad, 10 * (sum(inputs) + rows[:, None]))


def test_no_first_gradient_replaces_another():
    leaves = [tx.zeros(200_000, requires_grad=True) for _ in range(20)]
    together = threading.Barrier(THREADS)

    def add_ones(_):
        for loss in [w.sum() for w in leaves]:
            together.wait(60)
            loss.backward()

    at_once(add_ones)
    assert all((w.grad == THREADS).all() for w in leaves)


def test_all_overwrite_an_ndarray_that_a_gradient_needs():
    import tensorx.numpy as xp

    for _ in range(30):
        x, w = xp.ones((THREADS, 100_000)), xp.ones((THREADS, 100_000)).requires_grad_()
        loss = (w * x).sum()
        at_once(lambda i, x=x: x.__setitem__(i, 5))
        loss.backward()
        assert (w.grad == 1).all()


def test_one_retained_graph_is_walked_by_all():
    a = whole_numbers(0, 100, 100)
    w = tx.tensor(a, requires_grad=True)
    loss = (w @ w).sum()
    at_once(lambda _: [loss.backward(retain_graph=True) for _ in range(5)])
    np.testing.assert_array_equal(w.grad, 5 * THREADS * (a.sum(1) + a.sum(0)[:, None]))


def test_second_derivatives_at_a_shared_point():
    a = whole_numbers(0, 5000)
    x = tx.tensor(a)

    def second(i):
        return tx.grad(lambda u: tx.grad(lambda v: (i * v * v * v).sum())(u).sum())(x)

    np.testing.assert_array_equal(tx.stack(at_once(second)), np.outer(range(THREADS), 6 * a))


def test_the_caches_of_einsum_overflow():
    def contract(i):
        for n in range(80):
            a, b = whole_numbers(n, 1 + i, 1 + n), whole_numbers(i, 1 + n, 2)
            found = tx.einsum(f"i{i},k{n};k{n},j=>i{i},j", a, b)
            np.testing.assert_array_equal(found, a @ b)

    at_once(contract)


class Scale:
    """An argument whose comparison lets other threads run, in the middle of a cache's lookup."""

    def __init__(self, value):
        self.value = value

    def __hash__(self):
        return self.value % 5

    def __eq__(self, other):
        time.sleep(0)
        return self.value == other.value


def test_the_traces_of_a_fused_function_overflow():
    f = tx.fuse(lambda x, scale: (x * x * scale.value).sum())

    def differentiate(i):
        for n in range(12):
            scale, a = (7 * i + 5 * n) % 100, whole_numbers(n, 3)
            x = tx.tensor(a, requires_grad=True)
            f(x, Scale(scale)).backward()
            np.testing.assert_array_equal(x.grad, 2 * scale * a)

    at_once(differentiate)


def test_one_trace_is_made_and_run_by_all():
    w = tx.tensor(whole_numbers(99, 200, 200), requires_grad=True)
    f = tx.fuse(lambda x: (x * w + 1).relu().sum())
    inputs = [whole_numbers(i, 200, 200) for i in range(THREADS)]
    at_once(lambda i: [f(tx.asarray(inputs[i])).backward() for _ in range(5)])
    expected = sum(a * (a * w.detach().numpy() + 1 > 0) for a in inputs)
    np.testing.assert_array_equal(w.grad, 5 * expected)


def test_shared_sparse_and_named_tensors():
    a = whole_numbers(0, 40, 30).clip(0)
    sparse, named = tx.tensor(a).to_sparse(), tx.tensor(a, names=("row", "column"))

    def multiply(i):
        b = whole_numbers(i, 30, 5)
        with tx.scope():  # which must not take the plan that the first product leaves behind
            x = tx.tensor(b, requires_grad=True)
            product = sparse @ x
            product.sum().backward()
            np.testing.assert_array_equal(product.detach(), a @ b)
            np.testing.assert_array_equal(x.grad[:, 0], a.sum(0))
            np.testing.assert_array_equal(pickle.loads(pickle.dumps(named)).sum("row"), a.sum(0))

    at_once(multiply)


@pytest.mark.parametrize(
    "sample",
    [
        lambda: tx.randn(5),
        lambda: tx.rand(20_000)[:5],
        lambda: tx.randint(10**9 + 7, (5,)),
        lambda: tx.randperm(30),
        lambda: tx.ones(100).dropout(0.5),
    ],
    ids=["randn", "rand", "randint", "randperm", "dropout"],
)
def test_the_default_stream_gives_each_block_once(sample):
    def outcome(run):
        tx.manual_seed(0)
        drawn = run(lambda _: bits(*(sample() for _ in range(20))))
        return sorted(itertools.chain(*drawn)), tx.random.get_state().tolist()

    assert outcome(at_once) == outcome(alone)


def test_modes_belong_to_their_thread():
    w, shared_no_grad = tx.ones(20_000, requires_grad=True), tx.no_grad()

    def switch(i):
        dtype, kept = (tx.float16, tx.float64)[i % 2], []
        for _ in range(30):
            with tx.scope() as scope, tx.defaults(dtype=dtype):
                with shared_no_grad:
                    assert not (w * 2).requires_grad
                dropped = w * 2
                assert dropped.requires_grad
                kept.append(scope.keep(tx.ones(2)))
            with pytest.raises(RuntimeError, match="released"):
                dropped.sum()
            kept.append(tx.ones(2))
        assert [x.sum().dtype for x in kept] == [dtype, tx.float32] * 30

    at_once(switch)


def first_uses():
    def use(i):
        x = tx.full(3, float(i), requires_grad=True)
        tx.fuse(lambda u: (u * u).sum())(x).backward()
        return x.grad[0].item(), x.with_names("n").sum("n").item(), len(repr(x.to_sparse())) > 0

    assert at_once(use) == [(2 * i, 3 * i, True) for i in range(THREADS)]

    def use_numpy(i):
        while (
            i and "tensorx.numpy._algebra.polynomials" not in sys.modules
        ):  # half of it has loaded
            time.sleep(0.001)
        return np.sort(w).requires_grad

    w = tx.ones(3, requires_grad=True)
    assert all(at_once(use_numpy))


def test_what_loads_on_first_use_is_loaded_by_all():
    subprocess.run([sys.executable, __file__], check=True, timeout=120)


if __name__ == "__main__":
    first_uses()
