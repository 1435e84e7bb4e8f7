"""On CUDA, a function without a kernel of ours is CuPy's. In the emulator NumPy stands in."""

import numpy
import pytest
from numpy_oracle import SAMPLES, assert_same, each, evaluate, samples_in

import tensorx as tx
import tensorx.numpy as np
from tensorx._core import is_numpy_array

pytestmark = pytest.mark.cuda


@pytest.fixture(autouse=True)
def without_kernels(monkeypatch):
    for name in ("kron", "hstack", "split", "trapezoid", "place", "modf", "cbrt", "linalg.slogdet"):
        routine = eval(f"np.{name}")
        monkeypatch.setattr(routine, "ours", None)


def from_the_device(value):
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(from_the_device, value))
    if isinstance(value, bool | None):
        return value
    assert is_numpy_array(value) and tx.asarray(value).device.type == "cuda"
    return tx.asarray(value).to("cpu")


@each("""
    np.kron(v, w), np.hstack([v, w]), np.split(m, 2, 1), np.trapezoid(v), np.linalg.slogdet(s)
    np.place(m, b, v), m
    np.place(m.T, b.T, v), m
    np.cbrt(v, out=w, casting="same_kind") is w, w
    np.modf(v, out=(v, w)), v, w
    np.kron(v, host)
    r = np.random.default_rng(0); r.normal(size=3), r.normal(v, w), r.shuffle(m), m
    r = np.random.default_rng(0); r.random(out=v) is v, v
    np.testing.assert_allclose(v, v), np.testing.assert_equal([v], [v])
""")
def test_results_stay_on_the_device(expression):
    arrays, host = samples_in(expression), {"host": numpy.arange(2.0)}
    ours = {name: np.asarray(tx.tensor(x)) for name, x in arrays.items()}
    expected = evaluate(expression, numpy, {name: x.copy() for name, x in arrays.items()} | host)
    assert_same(from_the_device(evaluate(expression, np, ours | host)), expected)


def test_numpys_own_function_gives_a_tensor():
    found = numpy.kron(tx.tensor([1, 2]), tx.tensor([3]))
    assert type(found) is tx.Tensor and found.device.type == "cuda" and found.tolist() == [3, 6]


def test_a_file_goes_through_the_host(tmp_path):
    np.save(tmp_path / "v.npy", tx.tensor(SAMPLES["v"]))
    assert_same(from_the_device(np.load(tmp_path / "v.npy")), SAMPLES["v"])


@each("""
    np.busday_count(x, x)
    np.vectorize(abs)(x)
    np.place(numpy.ones(2), x, x)
    np.kron(tx.ones(2, dtype="bfloat16"), x)
""")
def test_what_cupy_cannot_do_says_so(expression):
    with pytest.raises(TypeError, match=r'on cuda, and .*; move it with to\("cpu"\)$'):
        eval(expression, globals() | {"x": np.asarray(tx.ones(2))})


def test_gradients_and_read_only_tensors_are_respected():
    x = tx.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="detach"):
        np.kron(x, x)
    with pytest.raises(ValueError, match="read-only"):
        np.place(tx.ones(2).broadcast_to((2, 2)), [[1, 1], [1, 1]], 2)
