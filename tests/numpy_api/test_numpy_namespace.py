"""Every name and module of NumPy's is there, and what has no kernel of ours works as in NumPy."""

import copy
import inspect
import pickle
import pydoc
import subprocess
import sys
from importlib import import_module

import numpy
import pytest
from numpy_oracle import check_plain, each

import tensorx as tx
import tensorx.numpy as np
from tensorx._core import Routine, count_writes, is_numpy_array

MODULES = """linalg fft random testing ma ma.extras polynomial polynomial.chebyshev typing char rec
    exceptions strings dtypes ctypeslib lib lib.stride_tricks lib.recfunctions lib.scimath"""


def in_a_new_process(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("path", ["numpy", *(f"numpy.{name}" for name in MODULES.split())])
def test_a_module_has_every_name_and_its_functions_pickle(path):
    ours, theirs = import_module(f"tensorx.{path}"), import_module(path)
    assert ours.__name__ == f"tensorx.{path}" and eval(f"tx.{path}") is ours
    exec(f"from tensorx.{path} import *", found := {})
    exec(f"from {path} import *", expected := {})
    assert set(found) ^ set(expected) <= {"__warningregistry__"} and dir(ours) == dir(theirs)
    for name, value in found.items():
        if getattr(expected.get(name), "__name__", "") == "<lambda>":  # nor does NumPy's pickle
            continue
        if isinstance(value, Routine) or inspect.isfunction(value):
            assert pickle.loads(pickle.dumps(value)) is value is copy.deepcopy(value)
            assert value.__doc__ == expected[name].__doc__


def test_what_numpy_lacks_is_lacking():
    for name in ("nothing", "linalg.nothing", "lib._function_base_impl", "sum", "ma.core.np"):
        with pytest.raises(ModuleNotFoundError):
            import_module(f"tensorx.numpy.{name}")
    with pytest.raises(AttributeError, match="float64"):
        np.float_  # noqa: B018


def test_importing_is_light():
    in_a_new_process("""if True:
        import sys, numpy
        before = set(sys.modules)
        import tensorx as tx
        assert "tensorx.numpy" not in sys.modules
        tx.numpy.ones(3).sum()
        assert not {"numpy.random", "numpy.testing", "numpy.ma"} & set(sys.modules) - before
    """)


def test_a_routine_has_its_path_however_it_is_first_reached():
    in_a_new_process("""if True:
        import numpy, tensorx as tx, tensorx.numpy as np
        from tensorx._core import ROUTINES
        numpy.lib.scimath.log2(tx.ones(2)), numpy.linalg.tensorinv(tx.eye(2), 1)
        assert np.emath.log2 is ROUTINES[numpy.emath.log2]
        assert np.emath.log2.path == "lib.scimath.log2"
        assert np.linalg.tensorinv.path == "linalg.tensorinv"
        import tensorx.numpy.matlib
        assert np.matlib.busday_count.path == "busday_count" and np.matlib.ndarray is np.ndarray
    """)


def test_help_shows_numpys_signature_and_text():
    for name in ("sum", "linspace", "load", "linalg.solve", "testing.assert_equal"):
        ours, theirs = (eval(f"{root}.{name}") for root in ("np", "numpy"))
        assert inspect.signature(ours) == inspect.signature(theirs)
        assert inspect.getdoc(theirs).splitlines()[0] in pydoc.render_doc(ours)
    assert "Add arguments element-wise" in pydoc.render_doc(np.add)
    assert "normal (Gaussian)" in pydoc.render_doc(np.random.default_rng().normal)


DELEGATED = """
    isinstance(np.add, np.ufunc), isinstance(np.sum, np.ufunc), np.add.nin, np.add.identity
    isinstance(np.frompyfunc(abs, 1, 1), np.ufunc), np.frompyfunc(max, 2, 1)(v, w).tolist()
    np.vectorize(lambda a, b: a if a > b else 0.0)(v, w), np.vectorize(abs, otypes=[int])(m * 9)
    np.vectorize(np.dot, signature="(n),(n)->()")(m, n), np.vectorize(otypes=[float])(abs)(k)
    [float(x) for x in np.nditer(m.T)], [x + y for x, y in np.nditer([v, w])]
    it = np.nditer(m, op_flags=["readwrite"]); [x.__imul__(2) for x in it]; it.close(); m
    it = np.nditer([v, w], [], [["readonly"], ["writeonly"]]); [b.fill(a) for a, b in it]; w
    it = np.nditer(m, ["multi_index"]); isinstance(it, np.nditer), [it.multi_index for _ in it]
    list(np.ndenumerate(k)), list(np.ndindex(m.shape)), np.broadcast(m, n[0]).shape
    p = np.poly1d(v); p(w), p(2.0), np.array(p.deriv().coeffs), np.array((p * p + 1).c), str(p)
    a = np.matrix(s); np.array(a * a.I), np.array(a * s), np.array(s * a), type(a + s).__name__
    a = np.ma.masked_invalid(holes); a.mean(), np.ma.filled(a * holes, 0), np.ma.filled(holes + a)
    a = np.ma.array(m, mask=b); np.ma.filled(a), np.array(a.compressed()), np.ma.add.reduce(a)[0]
    a = np.ma.masked_where(m > 0, m); a[b] = 1; np.ma.getmaskarray(a), np.sum(a), np.ma.median(a)
    np.array(np.float64(k)), np.array(np.int8(m * 9)), np.float32(v[0]), np.float64(np.array(2))
    np.polynomial.polynomial.polyval(v, w), np.array(np.polynomial.Chebyshev.fit(v, w, 2)(v))
    np.array(divmod(v, np.polynomial.Polynomial(w[:3]))[1].coef)
    np.emath.sqrt(v), np.lib.stride_tricks.sliding_window_view(v, 3), np.char.mod("%d", i).tolist()
    np.strings.str_len(np.array(["a", "bc"])), np.rec.fromarrays([v, i], names="a,b").tolist()
    np.testing.assert_allclose(v, v + 1e-12), np.testing.assert_array_equal(i, i.tolist())
    np.testing.assert_equal({"a": [v, 1]}, {"a": [v + 0, 1]}), np.testing.assert_array_less(w, 1)
    np.testing.assert_equal({"a": v}, {"a": w})
    np.testing.assert_array_equal(v, v.astype("float32"), strict=True)
    np.testing.assert_almost_equal(v, w)
    np.testing.assert_raises(ZeroDivisionError, lambda x: 1 / (type(x) is not np.ndarray), v)
    np.printoptions(precision=2)(lambda: (str(v), repr(m), np.array2string(v)))()
    np.errstate(invalid="raise")(np.sqrt)(v)
    x = type("Wrapper", (), {"__array__": lambda *_, **__: v})(); np.array(x), np.sum([x, x]), w + x
    np.lib.stride_tricks.as_strided(v, (3, 2), (16, 8))
    np.lib.stride_tricks.as_strided(m.T, (2,), (8,))
    x = np.lib.stride_tricks.as_strided(v[1:], (2,), (-8,)); x[1] = 5; v
    np.lib.stride_tricks.as_strided(v, (2,), (8,), writeable=False).fill(0)
    type("Holder", (), {"draw": np.random.rand})().draw(2).shape
"""


@each(DELEGATED)
def test_as_numpy(expression):
    check_plain(expression)


WRITES = """
    np.copyto(x, 5.0)
    np.put(x, [0], 5.0)
    np.place(x, x > 0, [5.0])
    np.putmask(x, x > 0, 5.0)
    np.fill_diagonal(x, 5.0)
    np.put_along_axis(x, np.array([[0, 0]]), 5.0, 0)
    numpy.place(tx.asarray(x), [[1, 1], [1, 1]], [5.0])
    np.random.RandomState(0).shuffle(x)
    np.random.default_rng(0).random(out=x)
"""


@each(WRITES)
def test_a_write_leaves_earlier_gradients_right(expression):
    x, weight = np.array([[1.0, 2.0], [3.0, 4.0]]), tx.ones((2, 2), requires_grad=True)
    total = tx.sum(weight * tx.asarray(x))
    before = count_writes(x)
    eval(expression, {"np": np, "numpy": numpy, "tx": tx, "x": x})
    assert x.tolist() != [[1, 2], [3, 4]] and count_writes(x) > before
    try:
        total.backward()
    except RuntimeError as error:
        assert "in place" in str(error)
    else:
        assert weight.grad.tolist() == [[1, 2], [3, 4]]


def test_overlapping_strides_see_a_later_write_with_a_gradient():
    def total(values):
        x = np.zeros(4)
        windows = np.lib.stride_tricks.as_strided(x, (3, 2), (8, 8))
        x[:] = values
        return windows.sum()

    assert tx.grad(total)(tx.ones(4, dtype=tx.float64)).tolist() == [1, 2, 2, 1]


def test_files_hold_our_arrays(tmp_path):
    x = np.arange(6.0).reshape(2, 3)
    np.save(tmp_path / "a.npy", x)
    np.savez(tmp_path / "a.npz", x, named=x, text=np.array(["a"]))
    np.savetxt(tmp_path / "a.txt", x)
    with np.load(tmp_path / "a.npz") as archive:
        assert isinstance(archive, np.lib.npyio.NpzFile) and archive["text"].tolist() == ["a"]
        loaded = [archive["arr_0"], dict(archive)["named"], archive.f.named, archive.get("named")]
    loaded += [np.load(tmp_path / "a.npy"), np.loadtxt(tmp_path / "a.txt")]
    assert all(is_numpy_array(each) and each.tolist() == x.tolist() for each in loaded)
    assert isinstance(np.load(tmp_path / "a.npy", mmap_mode="r"), np.memmap)


@pytest.mark.parametrize(
    "call", ["np.load(path)", "np.save(path, [1])", "np.loadtxt(path)", "np.savetxt(path, [1])"]
)
def test_jit_refuses_files(call, tmp_path):
    scope = {"np": np, "path": tmp_path / "a.npy"}
    with pytest.raises(RuntimeError, match=r"^jit: numpy\.\w+ cannot be compiled"):
        tx.jit(lambda x: (eval(call, scope), x)[1])(tx.ones(2))


@each("""
    np.vectorize(abs, signature="()->()")(x)
    np.nditer(x)
    np.float64(x)
    np.float32(x[0])
    np.ma.masked_array(x)
    np.random.gamma(x)
""")
def test_no_gradient_is_lost_silently(expression):
    with pytest.raises(RuntimeError, match="detach"):
        eval(expression, {"np": np, "x": np.asarray(tx.ones(2, requires_grad=True))})
