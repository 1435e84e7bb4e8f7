"""Each limit of docs/limits.md: reached, it works; passed, it is refused before the work starts.

test_einsum_limits.py has the length of a spec, and test_memory.py the block cache.
"""

import itertools
import json
import os
import tracemalloc
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import tensorx as tx

pytestmark = pytest.mark.usefixtures("scratch_directory")


@contextmanager
def refused_early(message, kind=ValueError):
    """Require the error, and that next to no memory was taken on the way to it."""
    tracemalloc.start()
    try:
        with pytest.raises(kind, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


class Untouchable:
    ndim = 1

    def __array__(self, *_, **__):
        raise AssertionError("an operand was converted")


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def loaded(name, content):
    Path(name).write_bytes(content)
    return tx.load(name)


def safetensors(shape, length=0):
    header = json.dumps({"a": {"dtype": "U8", "shape": shape, "data_offsets": [0, 1]}}).encode()
    return max(len(header), length).to_bytes(8, "little") + header.ljust(length) + b"\7"


def npy(shape, length=200):
    header = repr({"descr": "|u1", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\2\0" + length.to_bytes(4, "little") + header.ljust(length) + b"\7"


def ones(rank):
    return tx.ones((1,) * rank)


OF_RANK = {
    "ones": ones,
    "lists": lambda n: tx.tensor(nested(n)),
    "array": lambda n: tx.asarray(np.ones((1,) * n)),
    "array in a list": lambda n: tx.tensor([np.ones((1,) * (n - 1))]),
    "objects": lambda n: tx.tensor(np.empty((0,) * n, object)),
    "dlpack": lambda n: tx.from_dlpack(np.ones((1,) * n)),
    "buffer": lambda n: tx.asarray(memoryview(np.ones((1,) * n))),
    "reshape": lambda n: ones(1).reshape((1,) * n),
    "expand_dims": lambda n: tx.expand_dims(ones(n - 1), axis=0),
    "broadcast_to": lambda n: tx.broadcast_to(ones(1), (1,) * n),
    "stack": lambda n: tx.stack([ones(n - 1)]),
    "new axes": lambda n: ones(0)[(None,) * n],
    "indices": lambda n: ones(n - 1)[[[0]]],
    "tensordot": lambda n: tx.tensordot(ones(16), ones(n - 16), axes=0),
    "einsum": lambda n: tx.einsum("...,a->...a", ones(n - 1), ones(1)),
    "rand": lambda n: tx.rand((1,) * n),
    "safetensors": lambda n: loaded("x.safetensors", safetensors([1] * n))["a"],
    "npy": lambda n: loaded("x.npy", npy((1,) * n)),
}


@pytest.mark.parametrize("way", OF_RANK)
def test_rank(way):
    assert OF_RANK[way](32).ndim == 32
    with refused_early("32 dimensions"):
        OF_RANK[way](33)


def test_bytes_of_a_shape():
    assert tx.broadcast_to(tx.ones(1, dtype=tx.uint8), (2**63 - 2,)).nbytes == 2**63 - 2
    with refused_early("too large to address"):
        tx.empty((2**61,), dtype=tx.float32)
    with refused_early("cannot allocate", MemoryError):
        tx.empty((2**61 - 1,), dtype=tx.float32)


def test_items_of_a_key():
    assert ones(32)[(*[0, None] * 31, 0, True, ...)].ndim == 32
    assert ones(32)[(*[0, None] * 32, ...)].ndim == 32
    with refused_early("at most 65 items, not 66", IndexError):
        ones(32)[(Untouchable(),) * 66]


@pytest.mark.parametrize(
    "arguments", [lambda x, n: ["," * (n - 1), *[x] * n], lambda x, n: [x, []] * n]
)
def test_operands_of_einsum(arguments):
    assert tx.einsum(*arguments(tx.tensor(-1), 4097)).item() == -1
    with refused_early("at most 4097 operands"):
        tx.einsum(*arguments(Untouchable(), 4098))


def test_rank_of_a_product_on_the_way():
    """Every two of these share a label, and their product has all the others."""

    def clique(count):
        pairs = itertools.combinations(range(count), 2)
        labels = dict(zip(pairs, map(chr, itertools.count(0x100)), strict=False))
        sides = ["".join(c for pair, c in labels.items() if i in pair) for i in range(count)]
        return tx.einsum(",".join(sides), *[ones(count - 1)] * count)

    assert clique(5).item() == 1
    with pytest.raises(ValueError, match=r"^einsum: a product on the way would have \d+ dim"):
        clique(19)


def test_digits_in_a_spec():
    assert tx.einsum(f"t+{'9' * 18}*k; k => t", tx.ones(3), tx.ones(1)).tolist() == [1, 1, 1]
    with refused_early("at most 18 digits"):
        tx.einsum(f"t+{'9' * 19}*k; k => t", tx.ones(3), tx.ones(1))


def test_safetensors_header():
    assert loaded("x.safetensors", safetensors([], 100_000_000))["a"].item() == 7
    with open("x.safetensors", "r+b") as file:
        file.write((100_000_001).to_bytes(8, "little"))
    with refused_early("has 100,000,001 bytes; the limit is 100,000,000"):
        tx.load("x.safetensors")
    os.remove("x.safetensors")


def test_npy_header():
    assert loaded("x.npy", npy((), 10_000)).item() == 7
    with refused_early("has 10,001 bytes; the limit is 10,000"):
        loaded("x.npy", npy((), 10_001))


def test_a_long_npy_header_is_not_even_unpacked():
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", npy((), 8_000_000))
    with refused_early("the limit is 10,000"):
        tx.load("x.npz")


def test_empty_lists_in_json(cli):
    tx.save("x.npy", tx.empty((2**24 + 1, 0)))
    status, _, error = cli("convert", "x.npy", "x.json")
    assert status and "16,777,216" in error and os.listdir() == ["x.npy"]


def test_streams_of_a_split():
    with refused_early("from 0 to 16777216"):
        tx.Generator(0).split(2**24 + 1)


@pytest.mark.usefixtures("restore_threads")
def test_threads():
    tx.set_num_threads(64)
    assert tx.ones(1 << 20).sum().item() == 1 << 20
    with refused_early("expected from 1 to"):
        tx.set_num_threads(min(max(64, 4 * os.cpu_count()), 1024) + 1)


@pytest.mark.parametrize(("signatures", "traces"), [(64, 64), (65, 130)])
def test_traces_of_a_jitted_function(signatures, traces, capsys):
    double = tx.jit(lambda x: print("traced") or x * 2)
    for size in [*range(signatures)] * 2:
        assert double(tx.ones(size)).sum().item() == 2 * size
    assert capsys.readouterr().out.count("traced") == 2 * traces
