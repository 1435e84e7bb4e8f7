"""The attributes and special methods of an ndarray, and subclasses of it."""

import copy
import ctypes
import pickle

import numpy
import pytest
from numpy_oracle import check_compiled, check_device, check_gradient, check_plain, each

import tensorx as tx
import tensorx.numpy as np

SMOOTH = """
    m.flat[5], m.T.flat[-2], m.T.flat[1:9:3], m.flat[i], t.flat.copy()
    sum(x * x for x in m.T.flat)
    m.flat[::5] = v[:2]; m.flat[1] = v[3]; m
    m.T.flat[i[:3]] = v; m.T.flat[-1] = 0; m
    s.flat[::5] += v[0]; s
    m.flat = v; m
    z.real = m; z.imag *= n; z.real + z.imag, m.real, m.imag
    m.fill(v[0]); n.fill(2); m, n
    m.view(), m.view(np.ndarray), m.view(float), m.copy(), m.astype(complex)
    y = m.copy(); y.resize(2, 7, refcheck=False); y
    y = m.copy("F"); y.resize((2, 2), refcheck=False); y
"""
ODD = """
    [repr(y.flags) for y in (m, m.T, m[:, 1:], v, v[::2], m[:0], m[:1], np.zeros(()))]
    [m.T.flags[key] for key in "C F W O A X B CA FA FNC FORC FORTRAN C_CONTIGUOUS".split()]
    m.flags.num, m.T.flags.num, m.flags == n.flags, m.flags == m.T.flags
    m.flags["Q"]
    m.flags.c_contiguous = False; m
    m.flags.writeable = False; m[0, 0] = 1; m
    m.setflags(write=False); m[0].flat[1:] = 1; m
    m.flags["W"] = False; m.sort(); m
    m.setflags(False); m.setflags(True); m[0] = 1; m
    m.setflags(write=False); m[0].setflags(write=True)
    np.frombuffer(bytes(8)).setflags(write=True)
    y = np.frombuffer(bytearray(8)); y.setflags(write=0); y.setflags(write=1); y.flags.writeable
    y = m.T.flat; next(y); next(y); y.index, y.coords, len(y), list(y), isinstance(y, np.flatiter)
    m.flat.base is m, np.array(m.T.flat), m.flat == m.flat[3], list(np.zeros(()).flat)
    m.flat[12]
    m.flat[b.reshape(-1)]
    m.flat[1, 2]
    k.flat[:] = m.T.flat; k
    m.data.shape, bytes(m.T.data), m.ctypes.data == m.__array_interface__["data"][0]
    m.imag = 1; m
    m.imag[0] = 1; m
    z.real.base is z, m.real is m, m.strides, m.T.strides, m.device == "cpu", m.to_device("cpu")
    m.item(5), m.item(-1), m.item(1, 2), m.item((2, 0)), m[:1, :1].item(), m.tolist()
    m.item()
    m.item(12)
    m.item(0, 0, 0)
    m[0, 0] in m, 9 in m, "a" in m, None in m
    repr(m), str(k), repr(f), repr(m[:0]), repr(np.arange(2000)), f"{v}", f"{np.array(0.5):.2f}"
    f"{v:.2f}"
    int(np.array(2.5)), float(np.array(2)), complex(np.array(2)), bool(v[:1]), [1, 2][np.array(1)]
    float(v[:1])
    int(v)
    bool(v)
    bool(v[:0])
    m.view("int64"), m.view("uint8").shape, m.view(complex).base is m, m.view("S8").dtype.str
    m.T.view("uint8")
    type(m.view(np.recarray)).__name__, m.view(dtype="int64", type=np.ndarray)
    k.fill(2.7); m.fill(np.float32(1)); b.fill(2); k, m, b
    m.fill(v)
    u.fill(300)
    y = m[0]; m.resize(20)
    m[1:].resize(20)
    m[:, ::2].resize(6)
    y = m.copy(); y.resize(6, 2); y.resize(); y
    k.byteswap(), k.byteswap(True) is k, k, m.T.tobytes("A"), z.getfield(float, 8)
    z.setfield(1, float); z
    np.ndarray((2, 3), "int8", order="F").strides, np.ndarray(2, float, v, 8, (16,))
    m.__array_wrap__(v), m.__array_wrap__(np.array(1.0), None, True), m.__array_priority__
    m.__array_namespace__() is np, np.ndarray[float, int].__origin__ is np.ndarray
    m.values
"""


@each(SMOOTH, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SMOOTH)
def test_gradient(expression):
    check_gradient(expression)


@each(SMOOTH)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each("m.flat[::5] = v[:2]; m.T.flat[1:9:3], np.array(m.item(5))")
def test_cuda(expression):
    check_device(expression)


def test_it_has_every_attribute_of_numpys():
    names = [name for name in dir(numpy.ndarray) if name[0] != "_" or name[1] == "_"]
    missing = [name for name in names if not hasattr(np.ndarray, name)]
    assert [name for name in missing if hasattr(numpy.zeros((1, 1)), name)] == []


def test_shape_and_dtype_can_be_set():
    x = np.zeros((2, 4))
    x.shape = (4, -1)
    x.dtype = "int32"
    assert (x.shape, x.dtype) == ((4, 4), numpy.int32)
    with pytest.raises(AttributeError, match="in-place"):
        x.T.shape = 16


def test_a_gradient_never_keeps_an_old_shape():
    w = np.ones(6).requires_grad_()
    w.sum().backward()
    with pytest.raises(RuntimeError, match="gradient is wanted"):
        w.shape = (6, 1)
    w.requires_grad_(False)
    w.shape = (6, 1)
    assert w.grad is None


@pytest.mark.parametrize("other", [2**70, ["a", "b"], [1, 2]])
def test_a_product_in_place_needs_a_matrix(other):
    x = np.ones((2, 2))
    with pytest.raises((TypeError, ValueError)):
        x @= other


def test_ctypes_reaches_the_memory():
    x = np.zeros(2)
    x.ctypes.data_as(ctypes.POINTER(ctypes.c_double))[1] = 3
    assert x.tolist() == [0, 3]


def test_a_trace_repeats_a_write_to_flat():
    @tx.jit
    def before_and_after(x):
        y = np.array([1, 2])
        before = y * np.asarray(x)
        y.flat[:1] = 5
        return tx.asarray(before + y)

    assert [before_and_after(tx.ones(2)).tolist() for _ in range(3)] == [[6, 4]] * 3


@pytest.mark.parametrize(
    "write",
    [
        "x.sort()",
        "x.partition(1)",
        "x.put(0, 9)",
        "x.fill('9')",
        "x.setfield(9, float)",
        "x.byteswap(inplace=True)",
        "x.flat[:2] = 9",
        "np.copyto(x, ['9'], 'unsafe')",
    ],
)
def test_a_write_is_counted(write):
    x = np.array([3.0, 1, 2])
    before = tx._core.count_writes(x)
    exec(write, {"np": np, "x": x})
    assert tx._core.count_writes(x) > before


@pytest.mark.parametrize("protocol", range(2, 6))
def test_pickle(protocol):
    grid = np.arange(24.0).reshape(2, 3, 4)
    for x in (grid, grid.T, grid[:, ::2], np.array(1), np.zeros((0, 2), bool)):
        y = pickle.loads(pickle.dumps(x, protocol))
        assert type(y) is np.ndarray and (y.dtype, y.shape) == (x.dtype, x.shape)
        assert y.tolist() == x.tolist() and y.flags.fnc == x.flags.fnc and y.flags.writeable


def test_pickle_lends_its_memory_out_of_band():
    x, buffers = np.zeros((2, 3), order="F"), []
    y = pickle.loads(pickle.dumps(x, 5, buffer_callback=buffers.append), buffers=buffers)
    y[1, 2] = 1
    assert x[1, 2] == 1


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_duplicate_keeps_the_order_and_is_a_leaf_of_its_own(duplicate):
    x = np.ones((2, 3), order="F")
    assert duplicate(x).flags.f_contiguous and not np.shares_memory(duplicate(x), x)
    y = duplicate(x.requires_grad_())
    (y[0, 0] * 2).backward()
    assert type(y) is np.ndarray and y.grad[0, 0] == 2 and x.grad is None


def test_the_methods_of_tensor_work():
    x = np.array([1.0, 2]).requires_grad_()
    (x[0] * x[1]).backward()
    assert type(x.grad) is type(x.detach()) is type(x.to(tx.float32)) is np.ndarray
    assert x.grad.numpy().tolist() == x.detach().to_numpy().tolist()[::-1]
    assert x.detach().to_sparse().to_dense().tolist() == [1, 2]


def test_text_of_arrays_that_numpy_cannot_take(capsys):
    x = np.array([1.0, 2]).requires_grad_()
    assert repr(x) == "array([1., 2.], dtype=float64, requires_grad=True)"
    assert (str(x), str(x[0]), f"{x[1]:.1f}") == ("[1. 2.]", "1.0", "2.0")
    assert repr(np.ones(1, tx.bfloat16)) == "array([1.], dtype=bfloat16)"

    def show(x):
        print(repr(np.asarray(x)), f"{np.asarray(x)[0]}")
        return x

    tx.jit(show)(tx.ones(2))
    tx.vmap(show)(tx.ones((3, 2)))
    assert set(capsys.readouterr().out.splitlines()) == {
        f"array({text}, shape=(2,), dtype=float32) {text}" for text in ("<traced>", "<batched>")
    }
    x.close()
    assert repr(x) == "array(<released>)"


@pytest.mark.cuda
def test_text_on_cuda():
    x = np.array([1.0, 2])
    assert (repr(x), str(x)) == ("array([1., 2.], dtype=float64, device='cuda:0')", "[1. 2.]")


def test_the_address_of_a_tracked_array_is_not_given_out():
    x = np.ones(2).requires_grad_()
    assert not hasattr(x, "__array_interface__")
    with pytest.raises(RuntimeError, match="gradient"):
        numpy.asarray(x)


def test_a_subclass_is_one_of_numpys_class():
    class Labelled(np.ndarray):
        def __new__(cls, data, label):
            self = np.asarray(data).view(cls)
            self.label = label
            return self

        def __array_finalize__(self, parent):
            self.label = getattr(parent, "label", None)

        def __getitem__(self, key):
            return np.ndarray.__getitem__(self, key)

        def __repr__(self):
            return f"{self.label}: {np.ndarray.__repr__(self.view(np.ndarray))}"

    x = Labelled([1.0, 2], "metres")
    assert isinstance(x, numpy.ndarray) and isinstance(x, np.ndarray)
    assert repr(x[1:]) == "metres: array([2.])"
    assert (np.ones(2) + x).label == np.ndarray.copy(x).label == "metres"
    assert np.asanyarray(x) is x and type(np.asarray(x)) is np.ndarray
    assert type(np.ndarray.__new__(Labelled, (2,), buffer=np.ones(2))) is Labelled
    assert np.ndarray.__getitem__(np.arange(3), 1) == 1
