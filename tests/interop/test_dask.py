"""Dask arrays of tensors in one process, against Dask arrays of NumPy's."""

import os
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DTYPES, assert_same, read, sample

import tensorx as tx
from tensorx.random import _draws as draws
from tensorx.random._window import WindowCursor

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
td = pytest.importorskip("tensorx.dask")

STAY_TENSORS = """
    1 - x; x * x / 2; x ** 2 // 1; x @ x.T; x.sum(); x.mean(0); x.var(0, ddof=1); x.std(); x.max()
    x.min(0); x.prod(1); (x > 0).all(0); x.cumsum(0); x.cumprod(1); x[1:7:2, ::-1]; x[3, 2]
    x[:, [0, 5, 3]]; x[x[:, 0] > 0]; x[x > 0]; x.reshape(2, 4, 6); x.rechunk((2, 6)); x.ravel()
    x.astype("int8"); da.tanh(x); np.exp(x); da.nanstd(x, 1); da.nanmax(x); da.stack([x, x], 1)
    da.block([[x, x]]); da.where(x > 0, x, 0); da.clip(x, 0, 1); da.einsum("ij,kj->ik", x, x)
    da.outer(x[0], x[1]); da.diag(x[0]); da.tril(x); da.roll(x, 2, 0); da.pad(x, 1); da.diff(x)
    da.zeros_like(x); da.isin(x, [1, 2]); da.cov(x); da.average(x, 0, x * x); da.linalg.norm(x)
    da.linalg.svd(x.rechunk({1: 6}))[1]; da.fft.fft(x.rechunk({1: 6})); x.vindex[[1, 2], [3, 4]]
    x.map_overlap(lambda b: b + np.roll(b, 1, 0), depth=1, boundary="reflect"); np.ones(6) + x
    x + da.ones((8, 6), chunks=3); x + row; row + x; np.add(row, x); np.concatenate([row[None], x])
    da.median(x, 0); da.histogram(x, 3, (-2, 2))[0]; da.bincount((x[0] > 0) * 2, minlength=3)
    da.percentile(x[:, 0], 50); da.percentile(x[:, 0], [25, 50]); da.topk(x, 2)
"""
STAY_TENSORS = [
    each.strip() for line in STAY_TENSORS.strip().splitlines() for each in line.split(";")
]
BECOME_ARRAYS = ["x.argmin(0)"]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("expression", STAY_TENSORS + BECOME_ARRAYS)
def test_against_numpy_chunks(expression):
    array = sample("float64", (8, 6), (-2, 2))
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (
            eval(expression, {"np": np, "da": da, "x": split(data, (3, 4)), "row": data[0]})
            for split, data in [(td.from_tensor, tx.tensor(array)), (da.from_array, array)]
        )
        actual, expected = ours.compute(), theirs.compute()
    assert isinstance(actual, tx.Tensor) == (expression in STAY_TENSORS)
    assert ours.dtype == actual.dtype == expected.dtype
    np.testing.assert_allclose(np.asarray(actual), expected, 1e-12, 1e-12)


def assert_as_numpy_chunks(expression, array, tolerance):
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (
            eval(expression, {"np": np, "da": da, "x": split(data, (3, 4)), "row": data[0]})
            for split, data in [(td.from_tensor, tx.tensor(array)), (da.from_array, array)]
        )
        actual, expected = ours.compute(), theirs.compute()
    assert isinstance(actual, tx.Tensor) and ours.dtype == actual.dtype == expected.dtype
    np.testing.assert_allclose(np.asarray(actual), expected, tolerance)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "expression",
    [
        *("x.std()", "x.var(0, ddof=1)", "np.std(x, 1)", "x.std(split_every=2)", "x.moment(4)"),
        *("da.nanstd(x)", "da.nanvar(x, 1, keepdims=True)", "da.moment(x, 3, 0)", "da.nanmean(x)"),
    ],
)
def test_moments_of_complex_numbers(expression, dtype):
    array = sample(dtype, (8, 6), (-2, 2))
    if "nan" in expression:
        array[2, 3] = np.nan
    assert_as_numpy_chunks(expression, array, 1e-5 if dtype == "complex64" else 1e-12)


@pytest.mark.parametrize("dtype", ["int32", "uint64"])
@pytest.mark.parametrize(
    "expression",
    [
        *("x / 2", "1 / x", "x / x", "x * 0.1", "0.5 + x", "0.5 - x", "x // 0.7", "x % 2.5"),
        *("x ** 0.5", "x * 1j", "x - x.astype('float32')", "(x / 3).astype('float64')", "x // 2"),
        *("row / da.full(6, 2)", "da.full(6, 0.5, dtype='float32') * x", "x * np.float32(2)"),
        *("x.astype('float32') + [1] * 6", "x // 0", "x == x.astype('int64')", "(x > 0) ** 2"),
        *("(x % 4).astype('float32') / 10 == 0.1", "(x > 0) << (x > 0)", "x * 1j > 1"),
    ],
)
def test_operators_on_integers_give_the_dtype_that_dask_announces(expression, dtype):
    assert_as_numpy_chunks(
        expression, np.arange(2**24, 2**24 + 48, dtype=dtype).reshape(8, 6), 1e-14
    )


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "complex64"])
@pytest.mark.parametrize(
    "expression",
    [
        "x / 2",
        "x * 0.5",
        "x + row",
        "x.mean(0)",
        "x.std()",
        "x.sum() / 3",
        "x.cumsum(0)",
        "x @ x.T",
    ],
)
def test_chunks_of_ndarrays_have_the_dtype_that_dask_announces(expression, dtype):
    array = np.arange(48).reshape(8, 6).astype(dtype)
    ours, theirs = (
        eval(expression, {"x": da.from_array(data, (3, 4)), "row": np.ones(6, "float16")})
        for data in (tx.numpy.array(array), array)
    )
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(np.asarray(ours.compute()), theirs.compute(), 1e-5, strict=True)


def test_percentiles_of_integers_have_the_dtype_that_dask_announces():
    lazy = np.percentile(td.from_tensor(tx.arange(2**24, 2**24 + 9), 9), [50])
    assert lazy.dtype == lazy.compute().dtype == "float64"


@pytest.mark.parametrize("dtype", DTYPES)
def test_from_tensor_keeps_the_dtype_and_takes_a_copy(dtype):
    for shape, chunks in [((5, 4), (2, 3)), ((5, 4), "16 B"), ((0, 3), "auto"), ((), ())]:
        array = sample(dtype, shape)
        x = tx.tensor(array)
        lazy = td.from_tensor(x, chunks)
        x.fill_(False)
        assert_same(lazy.compute(), array)


def test_equal_tensors_share_a_name_and_others_do_not():
    x = tx.arange(6)
    names = [td.from_tensor(each, 2).name for each in (x, x.copy(), x + 1, x.view("uint64"))]
    assert names[0] == names[1] and len(set(names)) == 3


def test_from_tensor_drops_names_and_refuses_a_graph():
    assert td.from_tensor(tx.ones(3, names=("a",)), 2).compute().names == (None,)
    with pytest.raises(RuntimeError, match=r"^from_tensor: .*detach"):
        td.from_tensor(tx.ones(3, requires_grad=True), 2)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dask_array_has_numpys_dtype_and_its_chunks_ours(dtype):
    lazy = td.from_tensor(tx.ones(4, dtype=dtype), 2)
    assert lazy.dtype is tx.bfloat16 if dtype == "bfloat16" else isinstance(lazy.dtype, np.dtype)
    assert lazy.dtype == getattr(tx, dtype) and lazy.compute().dtype is getattr(tx, dtype)


def test_base_tells_a_view_from_an_owner():
    x, array = tx.ones((4, 4)), np.ones(3)
    assert x.base is None and x.copy().base is None
    assert x[1:].base is not None and tx.asarray(array).base is array


def test_the_entry_point_sizes_tensors_without_importing_them_early():
    code = """if True:
        import sys
        from dask.sizeof import sizeof
        assert "tensorx" not in sys.modules
        import tensorx as tx
        x = tx.ones((1000, 10))
        print(sizeof(x), sizeof(x[0].expand(99, 10)), sizeof(x.to_sparse()))
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["40000", "40", "200000"], done.stderr


SAVERS = {
    "ours.safetensors": lambda path, a: tx.save(path, {"first": np.ones(3, "int8"), "x": a}),
    "ours.npz": lambda path, a: tx.save(path, {"x": a}),
    "ours.npy": tx.save,
    "unaligned.npz": lambda path, a: np.savez(path, odd=np.ones(3, "int8"), x=a),
    "compressed.npz": lambda path, a: np.savez_compressed(path, x=a),
    "fortran.npy": lambda path, a: np.save(path, a.copy("F")),
    "swapped.npy": lambda path, a: np.save(path, a.astype(a.dtype.newbyteorder())),
}


@pytest.mark.parametrize("name", SAVERS)
def test_load(name, tmp_path):
    for dtype in ("bool", "float64", "complex64", *["bfloat16"] * name.endswith("safetensors")):
        for shape, chunks in [((5, 4, 3), (2, 3, -1)), ((0, 2), 1), ((), ())]:
            array = sample(dtype, shape)
            SAVERS[name](tmp_path / name, array)
            lazy = td.load(tmp_path / name, chunks if name.endswith("npy") else {"x": chunks})
            lazy = lazy if name.endswith("npy") else lazy["x"]
            assert lazy.chunks == da.from_array(array, chunks).chunks
            assert_same(lazy.compute(), array)


@pytest.mark.parametrize("name", ["ours.safetensors", "unaligned.npz"])
def test_a_chunk_costs_only_its_own_memory(name, tmp_path):
    SAVERS[name](tmp_path / name, np.arange(4_000_000.0))
    td.load(tmp_path / name, 100_000)["x"][:1].compute()
    tracemalloc.start()
    try:
        assert td.load(tmp_path / name, 100_000)["x"][-1].compute() == 3_999_999
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def test_load_refuses_what_would_be_wrong(tmp_path):
    path = tmp_path / "x.safetensors"
    tx.save(path, {"x": tx.ones(4)})
    lazy = td.load(path, 2)["x"]
    with pytest.raises(ValueError, match="'y'"):
        td.load(path, {"y": 2})
    tx.save(path, {"x": tx.zeros(4)})
    os.utime(path, (0, 0))
    with pytest.raises(ValueError, match="has changed"):
        lazy.compute()
    assert td.load(path, 2)["x"].name != lazy.name
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match="cut short"):
        td.load(path)


DRAWS = [
    *(("uniform", (), dtype) for dtype in ("float16", "float32", "float64", "complex128")),
    *(("normal", (1, 2), dtype) for dtype in ("bfloat16", "float32", "float64", "complex64")),
    ("uniform", (-1, 3), None),
    ("exponential", (2,), None),
    ("gumbel", (), "float64"),
    ("integers", (10,), "int8"),
    ("integers", (-(2**40), 2**41), None),
    ("bernoulli", (0.3,), "bool"),
    ("gamma", (0.5, 2), None),
    ("beta", (2, 0.5), "float64"),
    ("truncated_normal", (0, 3), "float16"),
    ("poisson", (30,), None),
    ("binomial", (9, 0.3), "int8"),
]


@pytest.mark.parametrize(("name", "parameters", "dtype"), DRAWS)
@settings(max_examples=8)
@given(axes=st.lists(st.tuples(st.integers(0, 9), st.integers(2, 9)), max_size=3))
def test_draws_do_not_depend_on_the_chunks(name, parameters, dtype, axes):
    shape, chunks = tuple(size for size, _ in axes), tuple(chunk for _, chunk in axes)
    generator = tx.random.uniform(tx.Generator(7), 5)[1]
    expected, successor = getattr(tx.random, name)(generator, shape, *parameters, dtype=dtype)
    lazy, after = getattr(td, name)(generator, shape, *parameters, dtype=dtype, chunks=chunks)
    assert after == successor
    assert_same(lazy.compute(), read(expected))


@pytest.mark.each_device
def test_a_window_of_a_draw():
    window = (slice(1, 40), slice(3, 62))
    cursor = WindowCursor(tx.Generator(1), "uniform", (40, 71), window)
    expected = tx.random.uniform(tx.Generator(1), (40, 71))[0][window]
    assert_same(draws.uniform(cursor, "uniform", cursor.shape, None, None), read(expected))


def test_a_far_corner_of_a_huge_draw():
    """The oracle is the stream's definition. Its counters here need more than 32 bits."""
    corner = td.uniform(tx.Generator(5), (2**20, 2**20), chunks=((2**20 - 2, 2),) * 2)[0][-2:, -2:]
    for row, values in zip((2**20 - 2, 2**20 - 1), corner.compute(), strict=True):
        block = (row + 1) * 2**18 - 1
        counter = tx.tensor([block % 2**32, block >> 32, 0, 0], dtype="uint32")
        bits = tx.random.threefry4x32(tx.tensor([5, 0, 0, 0], dtype="uint32"), counter)
        assert_same(values, read(tx.random.bits_to_uniform(bits, tx.float32)[2:]))


def test_draws_check_arguments_and_take_defaults_at_once():
    with pytest.raises(ValueError, match=r"^normal: std"):
        td.normal(tx.Generator(0), 4, std=-1)
    with pytest.raises(TypeError, match="Generator"):
        td.uniform(0, 4)
    with tx.defaults(dtype="float64"):
        lazy, _ = td.normal(tx.Generator(0), 4)
    assert lazy.compute().dtype is tx.float64
