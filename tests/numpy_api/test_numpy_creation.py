"""Making arrays: from data, filled, in ranges and patterns, and by the index tricks."""

import itertools

import numpy
import pytest
from numpy_oracle import (
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
)

import tensorx as tx
import tensorx.numpy as np

# These reach us through NumPy's own functions too.
DISPATCHED = """
    np.copy(m.T), np.copy(t, order="F"), np.astype(m, "complex128")
    np.zeros_like(m, shape=(2,)) + np.ones_like(m, "int8")[0, :2], np.empty_like(m)[:0]
    np.full_like(m, v[1]), np.full_like(k, 2.7), np.full_like(f.T, 1, float, "C")
    np.copyto(m, n[0]); np.copyto(n, 2, where=b); m, n
    np.copyto(m, n[None, :1], where=b[0]); m
    np.linspace(v[0], v[1], 5), np.linspace(v, w, 4, endpoint=False, axis=1)
    np.linspace(0, v, 3, retstep=True)
    np.linspace(z[0], 1, 3), np.linspace(v, w, 1), np.linspace(v, v, 3)
    np.logspace(v[0], w, 4), np.logspace(0, v, 3, base=w, axis=-1)
    np.geomspace(w[0], w + 1, 4), np.geomspace(-w, -3, 3, endpoint=False, axis=1)
    np.meshgrid(v, w[:2], m)
    np.meshgrid(v, i, sparse=True, indexing="ij")
    np.meshgrid(v, w[:2], copy=False)
    np.vander(v), np.vander(w, 3, increasing=True), np.vander(i, 1), np.vander(u[0])
"""
SMOOTH = """
    np.array([v[0] * v[1], v[2], 0.5, 1])
    np.array([[1, 0], [w[0], -w[1]]]), np.array((v, w)), np.array([v, i, [1] * 7], ndmin=3)
    np.array([0.0, v[0]], complex), np.array(v[0]), np.asarray(v[0], order="C")
    np.array(m.T, order="C"), np.asarray(m, complex), np.asanyarray(m), np.array(m, copy=None)
    np.ascontiguousarray(m.T), np.asfortranarray(t), np.ascontiguousarray(v[0])
    np.asarray_chkfinite(m), np.require(m, complex, "FW"), np.require(m[:, 1:], None, ["C", "O"])
    np.full((2, 7), v), np.full(3, v[0], complex), np.full((2, 2), w[1], order="F")
    y = np.zeros((2, 7), order="F"); y[1] = v; y
    y = np.eye(7, k=1); y[0] = v; y = y + np.tri(7) * np.identity(7); y
    y = np.arange(7.0); y += v; y * np.linspace(0, 1, 7)
    np.fromfunction(lambda p, q, c: p * c + q, (2, 7), c=v)
    np.r_[0, v, w[0], 1:4, 0:1:3j], np.r_["1,2,0", v, w], np.r_["-1", m, n], np.r_[0 : w[0] : 4j]
    np.c_[v, w, i], np.c_[m, n[:, 0]]
    np.mgrid[0 : w[0] : 3j, 0:2], np.mgrid[v[0] : 4 : 3j], np.ogrid[0 : w[0] : 3j, 0:2][0]
    m[np.ix_(i[1:4] % 3, [0, 3])]
"""
EXACT = """
    np.arange(start=2, stop=5), np.arange(stop=3), np.arange(1, stop=3)
    (m * 200).astype("uint8"), (m * 1e5).astype("int16"), np.array(m * 9, int)
    m.astype(bool), k.astype("uint8"), u.astype("float16"), m.astype("float32", "F")
    np.array([k[0, 0], u[0, 0]]), np.array([f[0, 0], 1]), np.array([f[0], f[1]])
    np.array([b[0, 0], True]), np.array([m[0, 0] * 200, 1], "float32")
    np.linspace(k[0], 20, 4, dtype=int), np.linspace(f[0], 2, 3)
    np.r_[f[0], 1.5], np.r_[u[0], 1], np.r_[u[0], k[0]], np.r_[b[0], True]
    np.indices((2, 3)) + k[0, 0], np.mgrid[0:2, 0:1:3j] + k[0, 0]
"""
ODD = """
    np.arange(start=2)
    np.arange(1, 4, start=2)
    np.meshgrid(v, w, sparse=True, copy=False)
    np.zeros(()), np.ones([2, 0], bool), np.zeros(np.array([2, 3]), "i2")
    np.zeros(2, ">f8").dtype.str
    np.zeros(-1)
    np.zeros(2.0)
    np.zeros(2, order="K")
    np.zeros(2, device="gpu")
    np.zeros(2, device=v.device), np.ones(2, like=v), np.asarray([1], device="cpu")
    np.full(2, 2**63), np.full(2, np.float32(1)), np.full(2, True), np.full(2, -1.5, int)
    np.full(2, 300, "uint8")
    np.full(2, 1j, float)
    np.full(2, 1e300, "float32")
    np.array([]), np.array([[], []]), np.array([2**63]), np.array([2**63, -1]), np.array(range(3))
    np.array([1.9, -1.9], int), np.array([m * 200], "uint8"), np.array([2**60 + 1, 1.0], int)
    np.array([np.float32(1), 1]), np.array([np.int8(1), np.uint8(1)]), np.array(np.float16(1))
    np.array(["1.5"], float), np.array([1, None]).dtype.str, np.array(2**70).dtype.str
    np.array([1, [2]])
    np.array([v, m])
    np.array([300], "uint8")
    np.array([1], copy=False)
    np.asarray(m.T, order="C", copy=False)
    np.asarray(m) is m, np.asarray(m, float) is m, np.array(m) is m
    np.asarray(m.T, order="A").base is m
    m.astype(float, copy=False) is m, m.astype(float, "F", copy=False) is m
    np.array(m, copy=False) is m
    m.astype(int, casting="safe")
    z.astype(float)
    holes.astype(int)
    (m * 1e300).astype("float32")
    m.astype(str).tolist(), k.astype(object).tolist(), m.astype(">f4").dtype.str
    np.asarray_chkfinite(holes)
    np.require(m, None, "CF")
    np.copyto(k, m)
    np.copyto(k, 1.5)
    np.copyto(u, 300)
    np.copyto(u, m * 100, "unsafe"); np.copyto(f, 1); u, f
    np.copyto(m, v)
    np.copyto(v[1:], v[:-1]); v
    np.copyto(m, 1, where=k)
    np.arange(0), np.arange(-3), np.arange(1), np.arange(5, 0, -2), np.arange(True)
    np.arange(stop=3)
    np.arange(np.int8(3)), np.arange(0.5, 4, dtype=int), np.arange(3, dtype=complex)
    np.arange(i[0])
    np.arange(250, 260, dtype="uint8"), np.arange(3, dtype="float32")
    np.arange(0, 1, 0.1, "float32")
    np.arange(0, 3, 0)
    np.arange(np.inf)
    np.arange(start=3)
    np.linspace(0, 1, 0), np.linspace(0, 1, 1, retstep=True), np.linspace(2, 2, 3)
    np.linspace(-3, 3, 5, dtype=int), np.linspace(0, 1, 3, retstep=True), np.linspace(0, 1j, 3)
    np.linspace(0, 1, -1)
    np.linspace(0, 1, 2.0)
    np.linspace(0, np.inf, 3)
    np.geomspace(0, 1)
    np.eye(2, 4, 3), np.eye(4, 2, -3, bool), np.eye(2, k=5), np.eye(0), np.eye(3, 2, 1, int, "F")
    np.tri(3, 4, -1, int), np.tri(2, k=9), np.tri(0), np.tri(3, k=-9, dtype=bool)
    np.indices((2, 3), float, True), np.indices(()), np.indices((0, 2))
    np.meshgrid(), np.meshgrid(1, [2, 3])
    np.mgrid[0:3], np.mgrid[0:1:0.25, 1:3], np.mgrid[0:1:1j,], np.ogrid[0:2, 0:1:3j]
    np.r_[1, 2], np.r_[1.5, [1]], np.c_[1, 2], np.r_["0,3,1", v], np.r_[:3], np.r_[()]
    np.r_["r", v].shape, np.r_[["a"], ["b"]].tolist()
    np.r_[u[0], 300]
    np.mgrid[3:0, 0:2]
    np.ix_([], [True, False]), np.s_[1:, 2], np.index_exp[1]
    np.from_dlpack(m)
"""
ORDERS = """
    np.copy(y, order); y.copy(order); y.astype("float32", order); np.array(y, order=order)
    np.asarray(y, order=order); np.zeros_like(y, order=order)
    np.ones_like(y, None, order, True, (2, 3))
"""


@each(DISPATCHED, SMOOTH, EXACT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(DISPATCHED)
def test_tensors(expression):
    check_tensors(expression)


@each(DISPATCHED, SMOOTH)
def test_gradient(expression):
    check_gradient(expression)


@each(DISPATCHED, SMOOTH, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each("""
    np.array([[1, 0], [w[0], -w[1]]]), np.array([0.5, 1]) * v[0]
    np.arange(7.0) + np.linspace(0, 1, 7) + np.ones(7) + np.eye(7) + np.tri(7) + v
    np.r_[0, v, 1:4], np.full_like(m, v[1]), (m * 200).astype("uint8")
""")
def test_cuda(expression):
    check_device(expression)


@pytest.mark.cuda
def test_arrays_are_made_on_the_default_device():
    made = [np.zeros(2), np.array([1]), np.array(1.5), np.arange(0), np.hanning(3), np.r_[1:3]]
    made += [np.asarray(numpy.ones(2)), np.mgrid[0:2, 0:2], np.logspace(0, 1, 2)]
    assert [x.device for x in made] == ["cuda"] * len(made)
    assert np.zeros_like(np.ones(2, device="cpu")).device == "cpu"
    assert np.asarray(made[0], device="cpu").device == "cpu"


@pytest.mark.parametrize("call", ORDERS.strip().replace("\n    ", "; ").split("; "))
def test_memory_order(call):
    views = ["t", "t.T", "t.transpose(1, 2, 0)", "t[::-1, :, ::2].T"]
    for view, order in itertools.product(views, "CFAK"):
        check_plain(f"y = {view}; order = {order!r}; ({call}).strides")


def test_ranges_have_the_bits_of_numpys():
    for start, stop, count in numpy.random.default_rng(1).uniform(-50, 50, (300, 3)).tolist():
        for make in (
            lambda np, a, b, n: np.arange(a, b, n / 97),
            lambda np, a, b, n: np.linspace(a, b, int(abs(n)), endpoint=n > 0),
            lambda np, a, b, n: np.linspace([a, 0], [b, int(n) % 2], int(abs(n))),
        ):
            ours, theirs = (make(each, start, stop, count) for each in (np, numpy))
            assert ours.tobytes() == theirs.tobytes()


def test_asarray_shares_memory():
    tensor, theirs = tx.zeros(2), numpy.zeros(2)
    np.asarray(tensor)[0] = np.asarray(theirs)[0] = 1
    assert tensor.tolist() == theirs.tolist() == [1, 0]


def test_another_number_in_a_list_needs_no_new_trace(capsys):
    @tx.jit
    def pair(x, c):
        print("traced")
        return tx.asarray(np.array([c, 2 * c * x[0]]) * np.full(2, c) * np.r_[c, x[1] * c] / c)

    assert [pair(tx.ones(2), c).tolist() for c in (1.0, 2.0)] == [[1, 2], [4, 8]]
    assert capsys.readouterr().out
    assert pair(tx.ones(2), 3.0).tolist() == [9, 18] and not capsys.readouterr().out


def test_a_list_of_batched_scalars():
    found = tx.vmap(lambda x: tx.asarray(np.array([1.0, x[0] * x[1]])))(tx.ones((3, 2)) * 2)
    assert found.tolist() == [[1, 4]] * 3


def test_names_and_bfloat16_are_kept():
    x = tx.ones((2, 3), dtype=tx.bfloat16, names=("row", "column"))
    for y in (numpy.copy(x), numpy.zeros_like(x), numpy.full_like(x, 2)):
        assert type(y) is tx.Tensor and (y.names, y.dtype) == (x.names, x.dtype)
    assert numpy.astype(x, "int8").names == x.names


def test_like_a_tensor():
    x = tx.ones(2)
    for y in (numpy.zeros(3, like=x), numpy.arange(3.0, like=x), numpy.array([0.5] * 3, like=x)):
        assert type(y) is tx.Tensor and (y.shape, y.dtype) == ((3,), tx.float64)
