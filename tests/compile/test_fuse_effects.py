"""`fuse` puts work off, and nothing that its function does can tell."""

import pickle
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from compiled import assert_agree
from support import peak_bytes

import tensorx as tx
from tensorx._backends.cpu.backend import SANITIZED
from tensorx._compile import compiler, native

SIZE = 1 << 17


def test_python_runs_on_every_call():
    state = types.SimpleNamespace(t=0, generator=tx.Generator(0), log=[])

    @tx.fuse
    def f(x):
        state.t += 1
        noise, state.generator = tx.random.normal(state.generator, x.shape)
        state.log.append(x * state.t + 1)
        return x + noise

    assert len({f(tx.ones(SIZE))[0].item() for _ in range(4)}) == 4
    assert [y[-1].item() for y in state.log] == [2, 3, 4, 5]


READS = {
    "item": lambda y: y[5].item(),
    "branch": lambda y: 3 if y.sum() > 0 else 0,
    "list": lambda y: y.tolist()[5],
    "numpy": lambda y: y.numpy()[5],
    "dlpack": lambda y: np.from_dlpack(y)[5],
    "buffer": lambda y: memoryview(y)[5],
    "pickle": lambda y: pickle.loads(pickle.dumps(y[::2]))[5].item(),
    "nested": lambda y: tx.tensor([y, y])[1, 5].item(),
    "text": lambda y: float(str(y)[1]),
    "index": lambda y: tx.arange(9)[y.astype("int64")[0, ...]].item(),
    "mask": lambda y: y[y > 2][5].item(),
    "product": lambda y: (y @ y / SIZE).sqrt().item(),
    "sort": lambda y: y.sort()[5].item(),
    "kernel": lambda y: round(tx.fft.fft(y)[0].real.item() / SIZE),
    "jit": lambda y: tx.jit(lambda y: y[5])(y).item(),
    "thread": lambda y: ThreadPoolExecutor(1).submit(lambda: (y * 1)[5].item()).result(),
}


@pytest.mark.parametrize("name", READS)
def test_reading_a_value_computes_it(name):
    assert tx.fuse(lambda x: READS[name](x * 2 + 1))(tx.ones(SIZE)) == 3


WRITES = {
    "element": lambda x: x.__setitem__(5, 9.0),
    "small": lambda x: x[:9].fill_(9),
    "large": lambda x: x.mul_(9),
    "scatter": lambda x: x.put_([5], 9),
    "numpy": lambda x: x.numpy().fill(9),
    "thread": lambda x: ThreadPoolExecutor(1).submit(x.fill_, 9).result(),
    "close": tx.Tensor.close,
}


@pytest.mark.parametrize("name", WRITES)
def test_a_later_write_does_not_reach_earlier_work(name):
    @tx.fuse
    def f(x):
        y = x * 2 + 1
        WRITES[name](x)
        return y + tx.full(SIZE, 7.0)

    for _ in range(3):
        assert f(tx.ones(SIZE))[5] == 10


def test_an_array_may_change_under_its_tensor():
    array = np.ones(SIZE)

    @tx.fuse
    def f(x):
        y = x * 2 + 1
        array[:] = 9
        return y

    assert f(tx.asarray(array))[5] == 3


def test_tensors_are_computed_although_the_function_or_the_compiler_raises(monkeypatch):
    kept = []

    @tx.fuse
    def f(x):
        kept.append((x * 2 + 1).sum())
        raise KeyError

    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyError):
        f(tx.ones(SIZE))
    monkeypatch.setattr(compiler, "compile_program", interrupted)
    with pytest.raises(KeyboardInterrupt):
        f(tx.ones(SIZE + 1))
    monkeypatch.undo()
    assert [x.item() for x in kept] == [3 * SIZE, 3 * SIZE + 3]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's allocator reserves nothing")
def test_a_temporary_may_be_larger_than_memory():
    def f(x):
        return (x * x + 1).sum()

    x = tx.ones(1 << 20).broadcast_to((1 << 20, 1 << 20))
    assert "0 bytes of temporaries" in tx.jit(f).explain(x)
    assert tx.fuse(lambda x: (x * x).shape)(x) == x.shape
    with pytest.raises(MemoryError, match="cannot allocate"):
        tx.fuse(lambda x: x * x + 1)(x)


def test_numbers_and_slices_that_change_need_no_new_program():
    f, data = tx.fuse(lambda x, s: (x * s + 1).sum()), tx.ones(2 * SIZE)
    native.forget_fused_programs()
    assert [f(data[i : i + SIZE], i + 2.0).item() / SIZE for i in range(4)] == [3, 4, 5, 6]
    assert native.count_fused_programs() == 1
    for size in range(300):
        tx.fuse(lambda x: x * 2 + 1)(data[: SIZE + size])
    assert native.count_fused_programs() == 256


def test_inputs_that_the_function_drops_are_not_held_for_long():
    @tx.fuse
    def f():
        total = tx.zeros(1 << 21)
        for _ in range(40):
            total += tx.rand(1 << 21)

    assert peak_bytes(f) < 100 << 20


def test_a_training_step_inside():
    def run(wrap):
        w = tx.linspace(-1, 1, SIZE, dtype="float64").requires_grad_()
        optimizer = tx.optim.SGD([w], 10.0, momentum=0.5)

        @wrap
        def step():
            optimizer.zero_grad()
            ((w * w).tanh() - w).square().mean().backward()
            optimizer.step()

        for _ in range(3):
            step()
        return w, w.grad

    assert_agree(run(tx.fuse), run(lambda f: f), exact=True)
