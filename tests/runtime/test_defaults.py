"""The defaults, for the process and for a thread or task."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorx as tx
from tensorx import dsl


def default():
    return tx.tensor(1.0).dtype


def test_a_block_changes_every_default_and_restores_it():
    with pytest.raises(KeyError), tx.defaults(dtype="float64", device="cpu"):
        whole = tx.arange(3)
        results = [tx.zeros(1), whole / 2, tx.exp(whole), whole.mean(), tx.linspace(0, 1, 2)]
        assert {x.dtype for x in results} == {tx.float64}
        assert (tx.tensor(1j).dtype, whole.device) == (tx.complex128, "cpu")
        raise KeyError
    assert default() is tx.float32


def test_threads_see_only_the_process_default():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(default).result()  # started outside the block, so that it inherits nothing
        tx.set_defaults(dtype="float16")
        try:
            with tx.defaults(dtype="float64"):
                assert (default(), pool.submit(default).result()) == (tx.float64, tx.float16)
        finally:
            tx.set_defaults(dtype="float32")


def test_tasks_keep_their_own():
    async def task(dtype):
        with tx.defaults(dtype=dtype):
            await asyncio.sleep(0)
            return default()

    async def both():
        return await asyncio.gather(task("float16"), task("float64"))

    assert asyncio.run(both()) == [tx.float16, tx.float64]


def test_a_refused_change_changes_nothing():
    with pytest.raises(ValueError, match=r"^set_defaults"):
        tx.set_defaults(dtype="float64", device="abacus")
    with pytest.raises(TypeError, match=r"^set_defaults"):
        tx.set_defaults(dtype="int32")
    assert default() is tx.float32


MAKERS = [
    lambda **given: tx.tensor([[0.0, 2.0]], **given),
    lambda **given: tx.zeros((2, 2), **given),
    lambda **given: tx.empty((2, 2), **given),
    lambda **given: tx.ones((2, 2), **given),
    lambda **given: tx.full((2, 2), 1j, **given),
    lambda **given: tx.eye(2, **given),
    lambda **given: tx.arange(3.0, **given),
    lambda **given: tx.linspace(0, 1, 3, **given),
    lambda **given: tx.logspace(0, 1, 3, **given),
    lambda **given: tx.rand(3, names=["a"], **given),
    lambda **given: tx.randn(tx.TensorSpec({"a": 3}), **given),
]


def described(x):
    return x.layout, x.requires_grad


@pytest.mark.each_device
@pytest.mark.parametrize("make", MAKERS)
def test_layout_and_requires_grad_hold_unless_the_call_says_otherwise(make):
    with tx.defaults(layout=tx.sparse, requires_grad=True):
        assert described(make()) == described(make(layout=None)) == (tx.sparse, True)
        assert described(make(layout=tx.strided)) == (tx.strided, True)
        assert described(make(requires_grad=False)) == (tx.sparse, False)
        with tx.defaults(layout=tx.strided):
            assert described(make()) == (tx.strided, True)
        with tx.defaults(requires_grad=False):
            assert described(make()) == (tx.sparse, False)
    assert described(make()) == (tx.strided, False)


def test_what_the_creation_defaults_spare():
    x = tx.ones(2)
    with tx.defaults(layout=tx.sparse, requires_grad=True):
        spec = tx.TensorSpec(2, layout=tx.strided, requires_grad=False)
        for y in (tx.zeros(spec), tx.asarray([1.0]), tx.randint(3, (2,)), x + 1, x.new_ones(2)):
            assert described(y) == (tx.strided, False)
        assert described(tx.arange(3)) == (tx.sparse, False)
        assert described(tx.zeros_like(x)) == described(tx.randn_like(x)) == (tx.strided, True)
        assert tx.swapaxes(tx.eye(10**6, 2), 0, 1).shape == (2, 10**6)
        assert tx.eye(10**6).nnz == 10**6


def test_a_default_leaf_gets_its_gradient_and_a_copy_keeps_its_history():
    with tx.defaults(requires_grad=True):
        w = tx.full(2, 3.0)
        tx.tensor(w * w).sum().backward()
    assert described(w.grad) == (tx.strided, False) and w.grad.tolist() == [6, 6]


def test_the_library_s_own_tensors_ignore_the_creation_defaults():
    def work(x):
        model = dsl.param("w", output=[2]) @ dsl.wrap(x, batch=[3]) + dsl.offsets() + dsl.number(1)
        with tx.no_grad():
            built = dsl.build(model + dsl.uniform_at(3) + dsl.init(sum))()
        made = [np.zeros_like(x), np.ones_like(x, shape=2), np.full_like(x, 2), np.imag(x)]
        return [built, *made, tx.linalg.matrix_power(x, 0), tx.pad(x, 1), tx.fft.fftfreq(4)]

    x = tx.eye(3)
    with tx.defaults(layout=tx.sparse, requires_grad=True):
        found = work(x)
    for y, expected in zip(found, work(x), strict=True):
        assert described(y) == (tx.strided, False) and y.tolist() == expected.tolist()


def test_a_fused_function_follows_the_creation_defaults():
    f, x = tx.fuse(lambda x: x * tx.ones(2) + 1), tx.ones(2)
    for wanted in (False, True, True, False):
        with tx.defaults(requires_grad=wanted):
            assert f(x).requires_grad == wanted


def test_creation_defaults_of_the_process_reach_threads_and_those_of_a_block_do_not():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(default).result()
        tx.set_defaults(requires_grad=True)
        try:
            with tx.defaults(layout=tx.sparse, requires_grad=False):
                assert described(tx.ones(1)) == (tx.sparse, False)
                assert described(pool.submit(lambda: tx.ones(1)).result()) == (tx.strided, True)
        finally:
            tx.set_defaults(requires_grad=False)
    assert not tx.ones(1).requires_grad


@pytest.mark.parametrize(
    "bad", [{"layout": "sparse"}, {"layout": tx.TensorSpec()}, {"requires_grad": "yes"}]
)
def test_a_refused_creation_default_changes_nothing(bad):
    with pytest.raises(TypeError, match=r"^set_defaults"):
        tx.set_defaults(dtype="float64", **bad)
    with pytest.raises(TypeError, match=r"^defaults"), tx.defaults(dtype="float64", **bad):
        pass
    assert default() is tx.float32


@pytest.mark.each_device
def test_the_classes_of_dtypes_and_devices():
    x = tx.ones(1)
    assert isinstance(x.dtype, tx.DType) and isinstance(x.device, tx.Device)
    for device in (tx.Device(str(x.device)), tx.Device(x.device.type, x.device.index)):
        assert {device, pickle.loads(pickle.dumps(device))} == {x.device}
        assert x.to(device) is x and tx.ones(1, device=device).device is x.device
        with tx.defaults(device=device):
            assert tx.ones(1).device is x.device
    with pytest.raises(ValueError, match="cuda"):
        tx.Device("gpu")
    with pytest.raises(TypeError, match=r"tensorx\.float32"):
        tx.DType("float32")
