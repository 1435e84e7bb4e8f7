"""Memory that another library or another thread can write."""

import hashlib
import io
import subprocess
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, make, peak_bytes, read, sample

import tensorx as tx

IMPORTS = {
    "operand": lambda a: a,
    "asarray": tx.asarray,
    "view": lambda a: tx.asarray(a[::-1])[::-1],
    "read-only view": lambda a: tx.asarray(np.broadcast_to(a, (1, a.size))),
    "buffer": lambda a: tx.asarray(memoryview(a)),
    "dlpack": tx.from_dlpack,
}
EXPORTS = {
    "numpy": lambda x: x.numpy(),
    "asarray": np.asarray,
    "dlpack": np.from_dlpack,
    "view": lambda x: x[::-1].numpy(),
    "round trip": lambda x: tx.asarray(x.numpy()).numpy(),
}


@pytest.mark.parametrize("size", [1, 10_000])
@pytest.mark.parametrize("share", IMPORTS.values(), ids=IMPORTS)
def test_a_refilled_buffer_gives_the_right_gradient(share, size):
    buffer, w, loss = np.ones(size, "float32"), tx.ones(size, requires_grad=True), 0
    x = share(buffer)
    for value in (1, 2, 2, 3):
        buffer[:] = value
        loss = loss + (w * x).sum()
    buffer[:] = np.nan
    loss.backward()
    assert (w.grad == 8).all()


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_a_write_through_an_export_leaves_the_gradients_right(export, early):
    w = tx.full(2, 3.0, requires_grad=True)
    array = export(w.detach()) if early else None
    y = w.exp()
    loss = (w * w * y).sum()
    (export(w.detach()) if array is None else array)[...] = 0
    export(y.detach())[...] = 0
    loss.backward(create_graph=True)
    first, w.grad = w.grad, None
    first.sum().backward()
    np.testing.assert_allclose(
        [first.detach(), w.grad], np.exp(3) * np.outer([15, 23], [1, 1]), 1e-6
    )


@pytest.mark.cuda
def test_memory_shared_on_the_device_is_saved_as_a_copy():
    x, w = tx.full(2, 3.0), tx.ones(2, requires_grad=True)
    loss = (w * x).sum()
    other = tx.asarray(SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__))
    loss = loss + (w * other).sum()
    tx.asarray(SimpleNamespace(__cuda_array_interface__=x.__cuda_array_interface__)).fill_(0)
    loss.backward()
    assert w.grad.tolist() == [6, 6]


def test_a_write_through_the_base_leaves_the_gradient_right():
    w, x = tx.ones(2, requires_grad=True), tx.asarray(np.ones(2))
    loss = (w * x).sum()
    x.base.fill(5)
    loss.backward()
    assert w.grad.tolist() == [1, 1]


def test_our_own_write_before_an_export_is_still_an_error():
    w, x = tx.ones(2, requires_grad=True), tx.ones(2)
    loss = (w * x).sum()
    x += 1
    x.numpy()
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_only_memory_that_others_can_write_is_copied_and_only_once(tmp_path):
    held = np.ones((1000, 1000), "float32")
    tx.save(tmp_path / "w.npy", held)
    formerly_exported = tx.tensor(held)
    formerly_exported.numpy()
    private = [tx.asarray(held.copy()), tx.load(tmp_path / "w.npy", mmap=True), formerly_exported]

    def steps(weights):
        state = tx.ones(1000, requires_grad=True)
        for _ in range(20):
            state = weights @ state

    assert all(peak_bytes(lambda w=w: steps(w)) < held.nbytes / 4 for w in private)
    for shared in (held, tx.asarray(held)):
        assert held.nbytes <= peak_bytes(lambda w=shared: steps(w)) < 2 * held.nbytes


@pytest.mark.parametrize(
    "trip",
    [
        "tx.asarray(y).numpy()",
        "np.asarray(tx.asarray(y))[:]",
        "np.from_dlpack(tx.from_dlpack(y))",
        "memoryview(tx.asarray(y))",
    ],
)
def test_round_trips_make_no_chain_that_overflows_the_stack(trip):
    code = f"import numpy as np, tensorx as tx\ny = np.ones(3)\nfor _ in range(100_000): y = {trip}"
    assert subprocess.run([sys.executable, "-c", code + "\ndel y"], check=False).returncode == 0


def test_round_trips_through_numpy_hold_no_more_memory():
    def trips(y):
        for _ in range(10_000):
            y = np.asarray(tx.asarray(y[:]))

    assert peak_bytes(lambda: trips(np.ones(3))) < 20_000


def test_files_and_hashes_get_the_bytes(monkeypatch):
    x, file = tx.arange(3), io.BytesIO()
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert io.BytesIO(bytes(x)).readinto(x) == 24
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(TypeError):
        io.BytesIO(bytes(24)).readinto(x)
    file.write(x)
    assert hashlib.sha256(x).digest() == hashlib.sha256(file.getvalue()).digest()
    assert np.frombuffer(x, "int64").tolist() == [0, 1, 2]
    io.BytesIO(bytes(24)).readinto(memoryview(x))
    assert x.tolist() == [0, 0, 0]


def test_pytorch_gets_the_values_or_an_error():
    torch = pytest.importorskip("torch")
    x = tx.tensor([[1, 2], [3, 4]])
    for each in (x, x.astype("float32"), x.astype("uint8")[0], x[0, 0], x.T):
        assert torch.as_tensor(each).tolist() == each.tolist()
        with pytest.raises(RuntimeError):
            torch.asarray(each)


def test_an_array_whose_operators_know_no_tensors_is_told_how_to_convert():
    class Foreign:
        __dlpack__ = None

    x = tx.ones(2)
    for expression in ("x + t", "t * x", "x == t", "x @ t", "x ** t", "x.__iadd__(t)"):
        with pytest.raises(TypeError, match=r"tensorx\.asarray"):
            eval(expression, {"x": x, "t": Foreign()})


@pytest.mark.each_device
@pytest.mark.parametrize("layout", LAYOUTS)
def test_masked_writes_in_every_layout(layout, device):
    for dtype in DTYPES if device == "cpu" else ["float32"]:
        values, mask = sample(dtype, (70, 131)), sample("bool", (70, 131), seed=1)
        for chosen in (mask, mask[:, :1], mask[0]):
            for source in (values[0, 0], values[::-1], values[:, :1]):
                x = make(values, layout)
                tx.where(make(chosen), make(source), x, out=x)
                assert np.array_equal(read(x), np.where(chosen, source, values))


@pytest.mark.parametrize(
    "write",
    [
        lambda x, mask, index, value: x.__setitem__(mask, value),
        lambda x, mask, index, value: x.masked_fill_(mask, value),
        lambda x, mask, index, value: x.T.put_(index, value),
        lambda x, mask, index, value: x.view(-1).scatter_reduce_(0, index, 1, "sum"),
    ],
)
def test_disjoint_writes_from_two_threads_all_count(write):
    x, lost = tx.zeros((600, 600)), []
    barrier = threading.Barrier(2)

    def work(parity):
        mask = (tx.arange(x.size) % 2 == parity).reshape(x.shape)
        index = tx.arange(parity, x.size, 2)
        for value in range(1, 30):
            barrier.wait()
            write(x, mask, index, value)
            barrier.wait()
            lost.append(int((x != value).sum()))

    threads = [threading.Thread(target=work, args=(parity,)) for parity in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert lost == [0] * 58
