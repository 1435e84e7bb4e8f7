"""Ctrl-C stops long operations and leaves the library usable. benchmarks/interrupts.py times it."""

import _thread
import contextlib
import faulthandler
import os
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import tensorx as tx
from tensorx._backends.cpu.backend import SANITIZED

PATIENCE = 30  # seconds, after which an operation that has not stopped ends the process
attention = tx.nn.scaled_dot_product_attention


@pytest.fixture(autouse=True)
def never_hangs():
    faulthandler.dump_traceback_later(PATIENCE, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(params=[1, 2])
def threads(request, restore_threads):
    tx.set_num_threads(request.param)


@contextlib.contextmanager
def ticking(handler, first, then=0):
    """Send signals as the process uses the processor, so that a busy machine changes nothing."""

    def until_it_raises(*_):
        try:
            handler()
        except BaseException:
            signal.signal(signal.SIGPROF, signal.SIG_IGN)
            raise

    before = signal.signal(signal.SIGPROF, until_it_raises)
    signal.setitimer(signal.ITIMER_PROF, first, then)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)  # which drops one that is on its way
        signal.signal(signal.SIGPROF, before)


def press_ctrl_c():
    raise KeyboardInterrupt


@contextlib.contextmanager
def interrupted(after=0.03):
    with pytest.raises(KeyboardInterrupt), ticking(press_ctrl_c, after):
        yield


@contextlib.contextmanager
def frees_its_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[0] < 1 << 18  # the least block that it sees
    finally:
        tracemalloc.stop()


def assert_usable():
    a = np.random.default_rng(0).integers(-3, 4, (300, 300)).astype("float32")
    x = tx.tensor(a, requires_grad=True)
    (x @ x).sum().backward()
    np.testing.assert_array_equal(x.grad, a.sum(1) + a.sum(0)[:, None])
    np.testing.assert_array_equal(tx.argsort(a.ravel()), np.argsort(a.ravel(), kind="stable"))


def repeated(*shape, dtype="float32"):
    return tx.ones(shape[-1], dtype=dtype).broadcast_to(shape)


def deep_product(product, dtype="float32", side=64):
    tall = repeated(1 << 40, side, dtype=dtype)
    return product(tall.T, tall)


HUGE = repeated(1 << 36, 1 << 10)
# Each would take from minutes to days, in a few tasks.
ENDLESS = {
    "sum": HUGE.sum,
    "var of columns": partial(HUGE.var, 0),
    "argmax": HUGE.argmax,
    "dist": partial(tx.dist, HUGE, HUGE, 3),
    "matmul": partial(deep_product, tx.matmul),
    "matmul of int8": partial(deep_product, tx.matmul, "int8"),
    "matmul of bfloat16": partial(deep_product, tx.matmul, "bfloat16"),
    "dot": partial(deep_product, tx.matmul, side=1),
    "tropical": partial(deep_product, partial(tx.tropical, "ij,jk->ik")),
    "attention": partial(attention, repeated(1, 1, 128, 64), *[repeated(1, 1, 1 << 36, 64)] * 2),
    "pooling": lambda: tx.nn.max_pool2d(tx.ones((1, 1, 2, 1 << 22)), (1, 1 << 21), 1),
    "while_loop": partial(
        tx.jit(lambda x: tx.while_loop(lambda v: v > 0, tx.sqrt, x)), tx.ones(())
    ),
    "scan of tiny steps": tx.jit(
        lambda: tx.scan(lambda y, _: (1 - y * y, None), 0.5, length=1 << 60)
    ),
}
if not SANITIZED:  # where a temporary cannot be larger than memory
    ENDLESS["fuse"] = partial(tx.fuse(lambda x: (x.sin() * x).sum()), HUGE[: 1 << 30])
    ENDLESS["jit"] = partial(tx.jit(lambda x: (x.sin() * x).sum()), HUGE[: 1 << 30])


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_operation_is_stopped(name, threads):
    with interrupted():
        ENDLESS[name]()
    assert_usable()


def test_a_real_sigint_stops_an_operation(threads):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    sender = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            sender.start()
            HUGE.sum()
    finally:
        signal.signal(signal.SIGINT, before)
    sender.join()


def test_a_stopped_operation_frees_its_result_and_scratch(threads):
    with frees_its_memory(), interrupted():
        deep_product(tx.matmul, "float16", 512)


@pytest.mark.parametrize("operation", [tx.sort, tx.argsort, partial(tx.topk, k=1000)])
def test_a_sort_can_be_stopped_in_any_phase(operation, restore_threads):
    tx.set_num_threads(2)
    a = np.random.default_rng(0).standard_normal(1 << 19)
    x = tx.asarray(np.stack([a] * 3))
    with frees_its_memory():
        for step in range(12):
            with interrupted(0.001 * (step + 1)):
                while True:
                    operation(x)
    np.testing.assert_array_equal(x.sort()[2], np.sort(a))


def test_an_interrupted_output_holds_old_and_new_elements(threads):
    out = tx.zeros(1 << 28, dtype="complex64")  # whose pages cost nothing until written

    def peek():
        if out[0] != 0:
            raise KeyboardInterrupt

    base = tx.full((), 2 + 1j).broadcast_to(out.shape)
    with pytest.raises(KeyboardInterrupt), ticking(peek, 0.01, 0.01):
        tx.pow(base, 0.3j, out=out)
    assert set(out[:: 1 << 18].tolist()) == {0, tx.pow(base[0], 0.3j).item()}


@pytest.mark.parametrize(
    "write",
    [
        lambda out: tx.add(out, 1, out=out),
        lambda out: out.__setitem__(..., 1),
        lambda out: out.view(1 << 10, -1).__setitem__(tx.arange(1 << 10), 1),
        lambda out: out.view(1 << 10, -1).scatter_(0, repeated(1 << 10, 1 << 18, dtype="int64"), 1),
    ],
    ids=["out", "assignment", "put", "scatter"],
)
def test_an_interrupted_write_counts_as_a_change(write):
    out, x = tx.zeros(1 << 28, dtype="float64"), tx.ones((), requires_grad=True)
    loss = x * out[1 << 18, ...]

    def peek():
        if out[1 << 18] != 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ticking(peek, 0.01, 0.01):
        write(out)
    with pytest.raises(RuntimeError, match="in place"):
        loss.backward()


@pytest.mark.parametrize(
    "operation",
    [
        partial(tx.tensor, range(1 << 26), dtype="int32"),
        partial(tx.tensor, [[1.0] * 1000] * (1 << 17), dtype="float16"),
        repeated(1 << 15, 1 << 10).tolist,
        tx.ones(1).broadcast_to((1 << 25,)).tolist,
        partial(tx.unstack, repeated(1 << 23, 1)),
        partial(tx.split, repeated(1 << 23, 1), 1),
        lambda: tx.concat([tx.ones(8)] * (1 << 23)),
    ],
    ids=["range", "rows", "tolist of rows", "tolist", "unstack", "split", "concat"],
)
def test_loops_over_python_objects_heed_signals(operation):
    calls = []

    def give_up_at_the_third():  # signals that wait for the end make only one call
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), ticking(give_up_at_the_third, 0.002, 0.002):
        operation()


def test_a_handler_may_compute_and_the_operation_goes_on(threads):
    x, sums = repeated(1 << 12, 1 << 10, dtype="int64"), []

    def handler():
        sums.append(int(x.sum()))

    rows = 1 << 17
    while len(sums) < 2:  # until the operation is long enough to be disturbed in its middle
        sums.clear()
        tall, rows = repeated(rows, 1 << 10, dtype="int64"), 2 * rows
        with ticking(handler, 0.05, 0.05):
            assert int(tall.sum()) == tall.size
    assert set(sums) == {x.size}


def test_other_threads_go_on():
    stop = threading.Event()
    x = repeated(1 << 14, 1 << 10, dtype="int64")

    def keep_summing():
        sums = {int(x.sum())}
        while not stop.is_set():
            sums.add(int(x.sum()))
        return sums

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(keep_summing)
        try:
            with interrupted(0.1):
                HUGE.sum()
        finally:
            stop.set()
        assert other.result() == {x.size}


def test_backward_is_stopped_and_can_be_repeated():
    class Slow(tx.autograd.Function):
        forward = staticmethod(lambda _, x: x * 2)
        backward = staticmethod(lambda _, g: g * 2 + 0 * work.sum())

    x, work = tx.ones(3, requires_grad=True), HUGE
    loss = Slow.apply(x).sum()
    with interrupted():
        loss.backward(retain_graph=True)
    assert x.grad is None and (x * x).requires_grad
    work = x.detach()
    loss.backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_no_grad_ends_though_the_signal_waits_for_its_exit():
    class Late:  # like a short operator, it returns with the signal still to be handled
        __neg__ = staticmethod(partial(_thread.interrupt_main, signal.SIGPROF))

    with interrupted(PATIENCE), tx.no_grad():
        -Late()
    assert (tx.ones(1, requires_grad=True) * 2).requires_grad


def test_an_interrupted_trace_leaves_no_traced_tensor():
    state = {"last": tx.zeros(2), "stops": True}

    @tx.jit
    def f(x):
        if state["stops"]:
            state["last"] = x + 1
            raise KeyboardInterrupt
        return x * 2

    with pytest.raises(KeyboardInterrupt):
        f(tx.ones(2))
    assert state["last"].tolist() == [0, 0]
    state["stops"] = False
    assert f(tx.ones(2)).tolist() == [2, 2]


def test_tasks_that_pass_checkpoints_give_right_results(threads):
    size = (1 << 22) + 1003
    a = np.random.default_rng(0).integers(-3, 4, size).astype("float32")
    a[[5, -5]] = -0.0
    x, index = tx.asarray(a), np.arange(size) % 1000
    check = np.testing.assert_array_equal
    tall, small, powers = a[: 1 << 22].reshape(-1, 8), a[:64].reshape(8, 8), np.exp(a, dtype="d")
    check(tx.cumulative_sum(a[:-3].reshape(-1, 8), axis=0), a[:-3].reshape(-1, 8).cumsum(0))
    check(tx.zeros(1000).scatter_reduce(0, index, x, "sum"), np.bincount(index, a))
    check(tx.matmul(tall, small), tall @ small)
    np.testing.assert_allclose(x.softmax(0), powers / powers.sum(), rtol=1e-6)
    order = np.argsort(a.astype("int8"), kind="stable")
    check(x.argsort(), order)
    check(x.sort().numpy().view("int32"), a[order].view("int32"))
