"""Each parser gives the oracle's value or a clear refusal. `make fuzz` runs these for longer."""

import itertools
import signal
from pathlib import Path

import numpy as np
import pytest
from fuzzing import files, keys, nested, specs

import tensorx as tx

pytestmark = pytest.mark.usefixtures("scratch_directory")

CHECKS = {
    "nested": (nested.check, 2500),
    "keys": (keys.check, 2500),
    "numpy_specs": (specs.check_numpy, 1000),
    "ocannl_specs": (specs.check_ocannl, 1000),
    "safetensors": (files.check_safetensors, 1200),
    "npy": (files.check_npy, 500),
    "npz": (files.check_npz, 300),
    "json": (files.check_json, 700),
    "index": (files.check_index, 400),
}


@pytest.mark.parametrize("name", CHECKS)
def test_generated_input(fuzz, name):
    fuzz(*CHECKS[name])


@pytest.mark.parametrize(
    ("numbers", "dtype"),
    [
        ([np.uint8(9), 300], "int64"),
        ([np.uint32(9), 2**63 - 1, -1], "int64"),
        ([np.uint8(9), 2**63], "uint64"),
        ([np.int8(9), 2**63, 0.5], "float32"),
    ],
)
def test_the_order_of_a_list_does_not_change_its_dtype(numbers, dtype):
    for data in itertools.permutations(numbers):
        x = tx.tensor(data)
        assert (x.dtype.name, x.tolist()) == (dtype, list(data))


@pytest.mark.parametrize(
    ("items", "error"), [([np.int8(9), 2**63], OverflowError), ([np.ones((0, 2)), []], ValueError)]
)
def test_nor_its_refusal(items, error):
    for data in itertools.permutations(items):
        with pytest.raises(error, match=r"does not fit int64|ragged"):
            tx.tensor(data)


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 0, 3), (2, 0)])
@pytest.mark.parametrize("dtype", [None, "int8"])
def test_an_empty_array_of_objects_keeps_its_shape(shape, dtype):
    x = tx.tensor(np.empty(shape, object), dtype=dtype)
    assert (x.shape, x.dtype.name) == (shape, dtype or "float32")


@pytest.mark.parametrize("width", [None, 4000])
def test_a_signal_is_handled_in_the_middle_of_a_sequence(width):
    data = [0] * 30_000_000 if width is None else [[0] * width] * 8000
    before = signal.signal(signal.SIGVTALRM, lambda *_: data.pop())
    try:
        with pytest.raises(ValueError, match="changed while it was read"):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
            tx.tensor(data, dtype=tx.int8)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("{}".encode("utf-16-le"), "not valid JSON"),
        ("{}".encode("utf-8-sig"), "not valid JSON"),
        (b'{"a": NaN}', "NaN is not a number"),
        (rb'{"\ud800": {}}', "lone surrogate"),
        (rb'{"__metadata__": {"a": "\udc00"}}', "lone surrogate"),
        (b'{"__metadata__": 0}', "does not map names to text"),
    ],
)
def test_a_safetensors_header_is_strict_json(header, message):
    Path("x.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(ValueError, match=message):
        tx.load("x.safetensors")


@pytest.mark.parametrize(
    ("version", "size", "message"),
    [(b"\1\7", "0", r"version 1\.7"), (b"\1\0", f"-0x{'f' * 4000}", "does not fit 64 bits")],
    ids=["version", "size"],
)
def test_odd_npy_headers(version, size, message):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({size},)}}".encode()
    Path("x.npy").write_bytes(b"\x93NUMPY" + version + len(header).to_bytes(2, "little") + header)
    with pytest.raises(ValueError, match=rf"^load: x\.npy: .*{message}"):
        tx.load("x.npy")


@pytest.mark.parametrize("shape", [(0, 2), (2, 0)])
def test_a_diagonal_needs_equal_sizes_even_if_one_is_zero(shape):
    with pytest.raises(ValueError, match=rf"'i' is {shape[0]} in axis 0 .* but {shape[1]} in"):
        tx.einsum("ii->i", tx.ones(shape))
