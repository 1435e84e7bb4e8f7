"""`tensorx inspect` and `tensorx convert`."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import assert_same

import tensorx as tx
from tensorx._cli import terminal
from tensorx._io import json_lists

SUFFIXES = (".json", ".npy", ".npz", ".safetensors")

pytestmark = pytest.mark.usefixtures("scratch_directory")


def test_inspect(cli):
    values = np.array([[1, np.nan, 3], [np.inf, 8, -np.inf]])
    tx.save("x.npz", {"[b]\x1b[2J": values, "none": tx.ones(0), "z": [3 + 4j], "n": 2**62 + 1})
    status, out, _ = cli("inspect", "x.npz")
    assert status == 0 and "\x1b" not in out
    assert out.splitlines()[1].split() == [
        "[b]\\x1b[2J",
        "(2,",
        "3)",
        "float64",
        "1",
        "8",
        "4",
        "2.9439",
        "1",
        "2",
    ]
    assert out.endswith("4 tensors, 8 elements, 64 bytes\n")
    rows = json.loads(cli("inspect", "x.npz", "--json")[1])["tensors"]
    assert [row["max"] for row in rows] == [8, None, 5, 2**62 + 1]
    assert cli("inspect", "x.npz", "--no-stats")[1].split()[:4] == [
        "name",
        "shape",
        "dtype",
        "[b]\\x1b[2J",
    ]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(SUFFIXES, repeat=2)))
def test_between_all_formats(cli, first, second):
    array = np.float32([[0.1, -0.0, np.nan], [3e38, np.inf, 1e-45]])
    np.save("start.npy", array)
    for source, target in itertools.pairwise(["start.npy", f"a{first}", f"b{second}", "end.npy"]):
        assert cli("convert", source, target) == (0, f"{target}: 1 tensor, 24 bytes\n", "")
    assert_same(tx.load("end.npy"), array)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_people_save_it(cli, encoding):
    Path("x.json").write_text('{"é": [[0.1, 2]],\r\n "n": 9007199254740993, "b": [true]}', encoding)
    assert cli("convert", "x.json", "x.npz", "--dtype", "float64")[0] == 0
    loaded = {name: (x.dtype.name, x.tolist()) for name, x in tx.load("x.npz").items()}
    assert loaded == {
        "é": ("float64", [[0.1, 2]]),
        "n": ("int64", 2**53 + 1),
        "b": ("bool", [True]),
    }


@pytest.mark.parametrize("shape", [(11,), (3, 7), (7, 2), (2, 3, 2), (9, 0), ()])
def test_json_is_written_in_pieces(cli, monkeypatch, shape):
    monkeypatch.setattr(json_lists, "_AT_ONCE", 4)
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    np.save("x.npy", array)
    cli("convert", "x.npy", "x.json")
    assert json.loads(Path("x.json").read_text()) == array.tolist()


def test_integers_among_floats_stay_exact(cli):
    Path("x.json").write_text("[9007199254740993, 2.0]")
    cli("convert", "x.json", "x.npy", "--dtype", "int64")
    assert tx.load("x.npy").tolist() == [2**53 + 1, 2]


def test_a_checkpoint_is_cast_in_place_with_its_metadata(cli):
    reference = pytest.importorskip("safetensors.numpy")
    reference.save_file(
        {"w": np.float32([1.5]), "ids": np.int64([70_001])}, "x.safetensors", {"format": "pt"}
    )
    status, out, _ = cli("convert", "x.safetensors", "x.safetensors", "--dtype", "float16")
    assert status == 0 and "1 tensor of another kind" in out
    loaded = reference.load_file("x.safetensors")
    assert (loaded["w"].dtype, loaded["w"].tolist(), loaded["ids"].tolist()) == (
        "float16",
        [1.5],
        [70_001],
    )
    assert cli("inspect", "x.safetensors")[1].endswith("format: pt\n")
    assert "metadata is left out" in cli("convert", "x.safetensors", "x.npz")[1]


def test_large_files_show_progress(cli, monkeypatch):
    monkeypatch.setattr(terminal, "_LARGE_FILE", 100)
    tx.save("x.npz", {"a": tx.ones(25), "b": tx.ones(25)})
    assert cli("convert", "x.npz", "x.safetensors")[2] == "[50%] 100 bytes\n[100%] 200 bytes\n"


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("", [], "x.json: the file is empty"),
        ("[1, 2", [], "not valid JSON: Expecting ',' delimiter: line 1"),
        ('{"a": [[1], [2, 3]]}', [], "'a': "),
        ("[1, null]", [], "[1]"),
        ('["1"]', [], "[0]"),
        ("[1e300]", [], "--dtype float64"),
        ("[1e999]", [], "too large even for float64"),
        ('{"a": 1, "a": 2}', [], "occurs twice"),
        ('{"a": 1, "b": 2}', [], "out.npy: .npy holds one tensor, not 2"),
        ("[70000.0]", ["--dtype", "float16"], "float16 cannot hold"),
        ("[-1]", ["--dtype", "uint8"], "uint8 cannot hold"),
        ("[NaN]", ["--dtype", "int32"], "int32 cannot hold"),
        ("[1]", ["--dtype", "bfloat16"], "NumPy's formats lack"),
        ("[1]", ["--dtype", "float8"], "invalid choice"),
    ],
)
def test_refusals_are_one_line_and_keep_the_old_file(cli, text, arguments, message):
    Path("x.json").write_text(text), Path("out.npy").write_text("old")
    status, out, err = cli("convert", "x.json", "out.npy", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert (Path("out.npy").read_text(), len(os.listdir())) == ("old", 2)


def test_a_damaged_or_absent_file(cli):
    tx.save("x.safetensors", tx.ones(9))
    os.truncate("x.safetensors", os.path.getsize("x.safetensors") - 1)
    for name, message in (("x.safetensors", "cut short"), ("y.npz", "No such"), ("x.pt", "suffix")):
        for command in (["inspect", name], ["convert", name, "out.npz"]):
            status, _, err = cli(*command)
            assert status == 2 and message in err and name in err
