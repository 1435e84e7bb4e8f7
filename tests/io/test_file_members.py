"""Choosing members of a file by name, and members that no tensor can hold."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tensorx as tx

pytestmark = pytest.mark.usefixtures("scratch_directory")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def mixed_npz(save):
    foreign = {
        "labels": np.array(["a", "bc"]),
        "objects": np.array([Trap()]),
        "records": np.zeros((2, 3), "i4,f4"),
        "wide": np.zeros(1, [(f"column{i}", "f4") for i in range(600)]),
        "dates": np.zeros(1, "M8[s]"),
        "deep": np.zeros((1,) * 33),
    }
    save("x.npz", x=np.arange(2), **foreign, y=np.float32([1.5]))
    with zipfile.ZipFile("x.npz", "a") as archive:
        archive.writestr("notes.txt", "hello"), archive.writestr("empty", "")
    return "x.npz", [*foreign, "notes.txt", "empty"]


def mixed_safetensors():
    header = {
        "x": {"dtype": "I64", "shape": [2], "data_offsets": [0, 16]},
        "w8": {"dtype": "F8_E8M0", "shape": [3], "data_offsets": [16, 19]},
        "w4": {"dtype": "F4", "shape": [2, 2], "data_offsets": [19, 21]},
        "y": {"dtype": "F32", "shape": [1], "data_offsets": [21, 25]},
    }
    text, data = json.dumps(header).encode(), np.arange(2).tobytes() + bytes(5)
    content = len(text).to_bytes(8, "little") + text + data + np.float32(1.5).tobytes()
    Path("x.safetensors").write_bytes(content)
    return "x.safetensors", ["w8", "w4"]


def mixed_json():
    foreign = {"name": "run", "args": {"lr": 1}, "none": None, "tags": ["a"], "rows": [[1], []]}
    Path("x.json").write_text(json.dumps({"x": [0, 1], **foreign, "y": [1.5]}))
    return "x.json", list(foreign)


BINARY = {
    "npz": lambda: mixed_npz(np.savez),
    "compressed": lambda: mixed_npz(np.savez_compressed),
    "safetensors": mixed_safetensors,
}
MIXED = BINARY | {"json": mixed_json}


def values(tensors):
    return [(name, x.tolist()) for name, x in tensors.items()]


@pytest.mark.each_device
@pytest.mark.parametrize("kind", BINARY)
@pytest.mark.parametrize("mmap", [False, True])
def test_keys_read_the_rest(kind, mmap, device):
    path, foreign = BINARY[kind]()
    assert values(tx.load(path, keys=["y", "x"], mmap=mmap)) == [("y", [1.5]), ("x", [0, 1])]
    with pytest.raises(ValueError, match=f"'{foreign[0]}'.*'{foreign[1]}'.*keys=.*: 'x', 'y'$"):
        tx.load(path, mmap=mmap)
    for name in foreign:
        with pytest.raises(ValueError, match=f"^load: {path}: .*'{name}'"):
            tx.load(path, keys=[name], mmap=mmap)
    assert not os.path.exists("unpickled")


@pytest.mark.parametrize("kind", BINARY)
def test_dask_takes_keys(kind):
    dask, (path, _) = pytest.importorskip("tensorx.dask"), BINARY[kind]()
    assert dask.load(path, 1, keys=["x"])["x"].compute().tolist() == [0, 1]
    with pytest.raises(ValueError, match="keys="):
        dask.load(path)


@pytest.mark.parametrize("kind", MIXED)
def test_inspect_lists_every_member(cli, kind):
    path, foreign = MIXED[kind]()
    status, out, _ = cli("inspect", path)
    assert status == 0 and "2 tensors, 3 elements" in out and "Not read: " in out
    assert {line.split()[0] for line in out.splitlines()} >= {"x", "y", *foreign}
    rows = json.loads(cli("inspect", path, "--json")[1])["tensors"]
    assert [row["name"] for row in rows if "foreign" in row] == foreign
    assert [row["max"] for row in rows if row["max"] is not None] == [1, 1.5]
    assert not os.path.exists("unpickled")


def test_inspect_gives_the_shape_and_dtype_of_a_foreign_array(cli):
    np.save("x.npy", np.array([["a", "bc"]]))
    (row,) = json.loads(cli("inspect", "x.npy", "--json", "--no-stats")[1])["tensors"]
    assert (row["shape"], row["dtype"]) == ([1, 2], "<U2")


@pytest.mark.parametrize("kind", MIXED)
def test_convert_leaves_a_member_out_only_when_told(cli, kind):
    path, foreign = MIXED[kind]()
    status, _, err = cli("convert", path, "out.npz")
    assert (status, os.listdir()) == (2, [path]) and foreign[0] in err and "--skip-foreign" in err
    assert f"Left out: '{foreign[0]}'" in cli("convert", path, "out.npz", "--skip-foreign")[1]
    assert values(np.load("out.npz")) == [("x", [0, 1]), ("y", [1.5])]
    assert cli("convert", path, "out.npy", "--keys", "y")[0] == 0
    assert np.load("out.npy").tolist() == [1.5]


@pytest.mark.parametrize("path", ["x.npz", "x.safetensors"])
def test_forms_of_keys(path):
    tx.save(path, {"weight": 1, "bias": 2})
    for keys in ("bias", ("bias", "bias"), {"bias"}, iter(["bias"]), np.array(["bias"])):
        assert values(tx.load(path, keys=keys)) == [("bias", 2)]
    assert tx.load(path, keys=[]) == {}
    with pytest.raises(KeyError, match=f"{path}: .*'weights'; did you mean 'weight'"):
        tx.load(path, keys=["bias", "weights"])
    with pytest.raises(KeyError, match="it has 'weight', 'bias'"):
        tx.load(path, keys=["zzz"])
    for keys in (0, [0], b"bias"):
        with pytest.raises(TypeError, match="keys takes names"):
            tx.load(path, keys=keys)


def test_a_lone_array_has_no_keys():
    tx.save("x.npy", [1])
    with pytest.raises(ValueError, match="no names"):
        tx.load("x.npy", keys=["arr_0"])


def test_a_foreign_member_cannot_hide_an_overlap():
    header = {
        "a": {"dtype": "F4", "shape": [], "data_offsets": [0, 9]},
        "b": {"dtype": "F4", "shape": [], "data_offsets": [9, 0]},
    }
    text = json.dumps(header).encode()
    Path("x.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + bytes(9))
    with pytest.raises(ValueError, match="impossible data_offsets"):
        tx.load("x.safetensors", keys=[])
