"""Devices, transfers, sharing and errors on CUDA, and the corners of the launch code."""

import gc
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from devices import some
from support import DTYPES, LAYOUTS, assert_same, make, mirror, read, sample

import tensorx as tx

on_cuda, emulated = pytest.mark.cuda, pytest.mark.emulator


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    return done.stdout + done.stderr


ASK = """
import tensorx as tx
print(tx.cuda.is_available(), tx.cuda.device_count(), tx.cuda.is_bf16_supported())
tx.empty_cache()
tx.ones(1).to("cuda")
"""


def test_without_cupy_the_error_says_what_to_install():
    output = run_python(f"import sys; sys.modules['cupy'] = None\n{ASK}")
    assert output.startswith("False 0 False\n")
    assert "RuntimeError: to: cannot use CUDA: CuPy cannot be imported; install 'cupy-" in output


def test_without_a_gpu_the_error_says_what_to_install():
    pytest.importorskip("cupy")
    output = run_python(ASK, CUDA_VISIBLE_DEVICES="")
    assert output.startswith("False 0 False\n")
    assert "RuntimeError: to: cannot use CUDA: no GPU answers" in output
    assert "install NVIDIA's driver" in output


@on_cuda
def test_devices_have_names():
    x = tx.ones(2)
    assert tx.cuda.is_available()
    assert (x.device, str(x.device), x.device.type) == ("cuda", "cuda:0", "cuda")
    assert x.to("cuda:0") is x
    assert repr(x) == "tensor([1., 1.], dtype=float32, device='cuda:0')"
    with pytest.raises(ValueError, match=f"^zeros: no device cuda:{tx.cuda.device_count()}"):
        tx.zeros(1, device=f"cuda:{tx.cuda.device_count()}")
    with pytest.raises(ValueError, match=r"^synchronize: expected a CUDA device"):
        tx.cuda.synchronize("cpu")


@on_cuda
@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trips(dtype):
    array = sample(dtype, (3, 5))
    for layout in LAYOUTS:
        with tx.defaults(device="cpu"):
            x = make(array, layout).to("cuda")
        assert x.device == "cuda"
        assert_same(x, array)
        assert make(array, layout).tolist() == x.to("cpu").tolist()


@on_cuda
def test_only_the_ends_of_a_large_tensor_are_printed():
    array = np.arange(3000).reshape(30, 100)
    assert str(make(array)) == str(array)
    assert len(repr(tx.broadcast_to(tx.ones(()), (10**8, 10**8)))) < 500


@on_cuda
@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: x + y,
        lambda x, y: y * x,
        lambda x, y: x @ y,
        lambda x, y: y @ x,
        lambda x, y: x.sum() + y.sum(),
        lambda x, y: tx.exp(x, out=y),
        lambda x, y: tx.matmul(x, x, out=y),
        lambda x, y: tx.where(y > 0, x, x),
        lambda x, y: x.fill_(y),
        lambda x, y: y.__setitem__(0, x[0]),
        lambda x, y: x.clip(y),
        tx.dist,
    ],
)
def test_mixed_devices_are_refused(call):
    x, y = tx.ones((2, 2)), tx.zeros((2, 2), device="cpu")
    with pytest.raises(ValueError, match=r"on (cuda:0 and on cpu|cpu and on cuda:0)"):
        call(x, y)
    assert (x.tolist(), y.tolist()) == ([[1, 1]] * 2, [[0, 0]] * 2)


@on_cuda
@pytest.mark.parametrize("call", [np.asarray, memoryview, tx.Tensor.numpy])
def test_nothing_goes_to_the_host_unasked(call):
    with pytest.raises((TypeError, BufferError), match=r"to\('cpu'\)"):
        call(tx.ones(2))


@emulated
def test_computing_moves_nothing(emulator):
    x = make(sample("float32", (40, 40)))
    with emulator.counting() as counts:
        tx.cumulative_sum(tx.exp(x * 2 + x.T) @ x, 0).var(1).argmax()
    assert set(counts) == {"launches", "allocations", "gemms"}


@emulated
def test_two_devices(emulator):
    array = sample("int32", (4, 4))
    near, far = make(array), make(array).to("cuda:1")
    assert (far @ far + 1).device == tx.zeros_like(far).device == "cuda:1"
    assert_same((far + far).to("cuda:0") + near, 3 * array)
    with pytest.raises(ValueError, match="cuda:0 and on cuda:1"):
        near + far
    assert tx.asarray(emulator.upload(array, 1), device="cuda:1", copy=False).device == "cuda:1"
    assert tx.cuda.is_bf16_supported("cuda:1")
    with emulator.counting() as counts:
        tx.cuda.synchronize("cuda:1")
        tx.empty_cache()
    assert counts == {"synchronizations": 1, "releases": 2}


@emulated
def test_memory_is_given_back_and_running_out_loses_nothing(emulator):
    gc.collect()
    before, x = emulator.allocated[0], tx.arange(100_000)
    with pytest.raises(MemoryError, match=r"^add: cannot allocate .* on cuda:0"):
        x[:, None] + x
    assert x.sum().item() == 4999950000
    del x
    gc.collect()
    assert emulator.allocated[0] == before


def offer(x, **changes):
    interface = x.__cuda_array_interface__ | changes
    return SimpleNamespace(__cuda_array_interface__=interface, owner=x, dtype=x.dtype)


@on_cuda
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_array_interface_shares_memory(layout):
    for dtype in some(DTYPES, 4):
        array = sample(dtype, (3, 5))
        x = make(array, layout)
        shared, copied = tx.asarray(offer(x)), tx.tensor(offer(x))
        x.fill_(True)
        del x
        assert_same(shared, np.ones_like(array))
        assert_same(copied, array)
    assert not hasattr(tx.ones(1, device="cpu"), "__cuda_array_interface__")


@emulated
def test_the_producers_stream_is_waited_for(emulator):
    x = tx.ones(2)
    emulator.stream_orders.clear()
    tx.asarray(offer(x)), tx.asarray(offer(x, stream=None)), tx.asarray(offer(x, stream=77))
    assert emulator.stream_orders == [(0, 77, 1)]


@on_cuda
def test_dlpack_is_preferred_to_an_interface_that_names_no_stream():
    x, stale = tx.ones(2), tx.zeros(2)
    producer = offer(stale)
    del producer.__cuda_array_interface__["stream"]
    assert tx.asarray(producer).tolist() == [0, 0]
    producer.__dlpack__, producer.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__
    assert tx.asarray(producer).tolist() == [1, 1]


@on_cuda
def test_a_bad_interface_is_refused():
    x = tx.ones(4)
    address = x.__cuda_array_interface__["data"][0]
    for changes, error in [
        ({"typestr": ">f4"}, TypeError),
        ({"mask": x}, ValueError),
        ({"data": (address + 1, False)}, ValueError),
        ({"data": (np.ones(4).ctypes.data, False)}, ValueError),
        ({"strides": (4, 4)}, ValueError),
        ({"data": None}, ValueError),
    ]:
        with pytest.raises(error):
            tx.asarray(offer(x, **changes))
    with pytest.raises(ValueError, match="read-only"):
        tx.asarray(offer(x, data=(address, True))).fill_(0)


def check_each_kernel(array):
    x, _ = mirror(array)
    assert_same(x + x[..., :1], array + array[..., :1])
    assert_same(x.copy(), array)
    for axis in (None, 0, -1):
        assert_same(x.sum(axis), array.sum(axis))
        assert_same(x.argmax(axis), array.argmax(axis))
    assert_same(x.cumulative_sum(-1), array.cumsum(-1))
    assert_same(x[..., :40, :] @ x[..., :9, :].mT, array[..., :40, :] @ array[..., :9, :].mT)


@on_cuda
def test_indices_of_64_bits(wide_indices):
    array = sample("int32", (3, 70, 331))
    for view in (array, array[:, ::-2, 1:], array.transpose(0, 2, 1)):
        check_each_kernel(view)
    assert_same(tx.arange(3000), np.arange(3000))


@on_cuda
def test_more_axes_than_the_narrow_walk_has():
    check_each_kernel(sample("int32", (3,) * 9)[(slice(2),) * 9].T)


@emulated
@pytest.mark.parametrize(
    ("left", "right", "gemms", "launches"),
    [
        (lambda a: a, lambda b: b, 1, 0),
        (lambda a: a.mT, lambda b: b[0, 0].T, 1, 0),
        (lambda a: a[..., :5, 1:], lambda b: b[..., 1:, :3], 1, 0),
        (lambda a: a.transpose(1, 0, 2, 3), lambda b: b[0, :2], 2, 0),
        (lambda a: a[..., ::2], lambda b: b[0, 0, ::-2], 1, 2),
    ],
)
def test_cublas_reads_operands_where_they_lie(left, right, gemms, launches, emulator):
    a, b = (sample("int8", (2, 3, 6, 6), seed=seed).astype("float32") for seed in (0, 1))
    a, b = left(a), right(b)
    b = b[:1] if b.ndim == 3 else b
    x, y = mirror(a)[0], mirror(b)[0]
    with emulator.counting() as counts:
        product = x @ y
    assert_same(product, a @ b, signed_zeros=False)
    assert (counts["gemms"], counts["launches"]) == (gemms, launches)


@on_cuda
@pytest.mark.parametrize("dtype", ["float16", "complex64"])
def test_a_stack_that_needs_many_calls_takes_the_tiled_kernel(dtype):
    a, b = sample("int8", (257, 1, 1, 2)).astype(dtype), sample("int8", (257, 2, 1)).astype(dtype)
    x, y = make(a), make(np.concatenate([b, b], 2))
    assert_same((x @ y)[..., :1], a @ b, signed_zeros=False)


@on_cuda
def test_the_largest_tile():
    a, b = sample("int16", (1500, 3)), sample("int16", (3, 1411))
    assert_same(make(a) @ make(b), a @ b)


@on_cuda
def test_a_running_product_recovers_from_overflow():
    factors = np.array([2.0**900, 2.0**900, 2.0**-900, 2.0**-900])
    np.testing.assert_array_equal(
        read(make(factors).cumulative_prod()), [2.0**900, np.inf, 2.0**900, 1]
    )
