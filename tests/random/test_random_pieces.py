"""Large draws are made in pieces, with the same bits and little memory beside the result."""

import tracemalloc

import numpy as np
import pytest
from support import assert_same, read

import tensorx as tx
from tensorx.random import _draws as draws
from tensorx.random import _window as window

G = tx.random.uniform(tx.Generator(3), 5)[1]
DRAWS = [
    ("integers", (-100, 100), "int8"),
    ("integers", (7, 1000), "uint16"),
    ("integers", (0, 2**32), "uint32"),
    ("integers", (-(2**40), 2**41), "int64"),
    ("bernoulli", (0.3,), "bool"),
    ("bernoulli", (0.3,), "float16"),
    ("uniform", (-1, 3), "float16"),
    ("normal", (1, 2), "bfloat16"),
    ("exponential", (2,), "float16"),
    ("gumbel", (), "bfloat16"),
]


def cut_small(monkeypatch):
    monkeypatch.setattr(window, "MIN_PIECE", {"cpu": 30, "cuda": 30})


def peak_over_result(make):
    tx.empty_cache()
    tracemalloc.start()
    try:
        size = make().nbytes
        return tracemalloc.get_traced_memory()[1] / size
    finally:
        tracemalloc.stop()


@pytest.mark.each_device(share=0.15)
@pytest.mark.parametrize("shape", [(101,), (9, 13), (2, 1, 37)])
@pytest.mark.parametrize(("name", "parameters", "dtype"), DRAWS)
def test_pieces_hold_the_bits_of_the_whole(name, parameters, dtype, shape, monkeypatch):
    whole, successor = getattr(tx.random, name)(G, shape, *parameters, dtype=dtype)
    cut_small(monkeypatch)
    x, after = getattr(tx.random, name)(G, shape, *parameters, dtype=dtype)
    assert_same(x, read(whole))
    assert after == successor


@pytest.mark.parametrize("box", [np.s_[1:8, 3:12], np.s_[2:9, 0:13], np.s_[0:9, 5:6]])
@pytest.mark.parametrize(("name", "parameters", "dtype"), DRAWS[:4])
def test_pieces_of_a_window(name, parameters, dtype, box, monkeypatch):
    whole, successor = tx.random.integers(G, (9, 13), *parameters, dtype=dtype)
    cut_small(monkeypatch)
    cursor = window.WindowCursor(G, name, (9, 13), box)
    x = draws.integers(cursor, name, cursor.shape, dtype, None, *parameters)
    assert_same(x, read(whole[box]))
    assert cursor.generator == successor


@pytest.mark.parametrize("shape", [(9, 1), (13,), (9, 13), ()])
def test_probabilities_broadcast_over_pieces(shape, monkeypatch):
    p = tx.random.uniform(tx.Generator(0), shape)[0]
    whole, _ = tx.random.bernoulli(G, (9, 13), p)
    cut_small(monkeypatch)
    assert_same(tx.random.bernoulli(G, (9, 13), p)[0], read(whole))


@pytest.mark.parametrize(("name", "parameters", "dtype"), DRAWS)
def test_memory(name, parameters, dtype):
    draw = getattr(tx.random, name)
    assert 1 <= peak_over_result(lambda: draw(G, 4_200_000, *parameters, dtype=dtype)[0]) < 1.5


def test_memory_of_draws_from_tensors():
    p, flags = tx.full(4_200_000, 0.5, dtype="float16"), tx.empty(4_200_000, dtype="bool")
    assert peak_over_result(lambda: tx.random.bernoulli(G, p=p)[0]) < 1.8
    assert peak_over_result(flags.bernoulli_) < 1.5
    assert peak_over_result(lambda: tx.random.categorical(G, [0, 1], 2_000_000)[0]) < 1.5


@pytest.mark.parametrize(("name", "dtype"), [("integers", "int8"), ("uniform", "float16")])
def test_memory_of_a_dask_chunk(name, dtype):
    td = pytest.importorskip("tensorx.dask")
    lazy, _ = getattr(td, name)(G, (4000, 4001), 0, 1, chunks=(-1, 2001), dtype=dtype)
    chunk = lazy.to_delayed()[0, 0]
    chunk.compute(scheduler="sync")  # Dask imports modules on its first use
    assert peak_over_result(lambda: chunk.compute(scheduler="sync")) < 1.9


def test_lists_are_not_rounded_to_float32():
    x, _ = tx.random.categorical(G, [1e9, 1e9 + 30], 100)
    assert x.tolist() == [1] * 100
    x, _ = tx.random.permutation(G, [0.1, 1700000001.0], dtype="float64")
    assert sorted(x.tolist()) == [0.1, 1700000001.0]
    with pytest.raises(ValueError, match="from 0 to 1"):
        tx.random.bernoulli(G, p=[1 + 1e-9])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_16_bit_draw_is_the_rounding_of_a_wide_one(dtype):
    """The deviation is beyond float16's range, and the mean between its numbers."""
    for mean, std in [(2049.0, 1.0), (0.0, 7e4)]:
        wide, narrow = (tx.random.normal(G, 99, mean, std, dtype=d)[0] for d in ("float32", dtype))
        assert_same(narrow, read(wide).astype(read(narrow).dtype))
