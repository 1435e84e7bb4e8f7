"""`tensorx inspect` and `tensorx convert`."""

import itertools
import json
import math
import os
from pathlib import Path

import numpy as np
import pytest
from support import DTYPES, assert_same

import tensorx as tx
from tensorx._cli import convert, terminal
from tensorx._cli.casts import checked_cast
from tensorx._cli.errors import CommandError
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
    assert out.endswith("4 tensors, 8 elements, 72 bytes\n")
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
    array = np.array([[0.1, -0.0, np.nan], [3e300, np.inf, 5e-324]])
    np.save("start.npy", array)
    for source, target in itertools.pairwise(["start.npy", f"a{first}", f"b{second}", "end.npy"]):
        assert cli("convert", source, target) == (0, f"{target}: 1 tensor, 48 bytes\n", "")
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
    monkeypatch.setattr(json_lists, "_CHUNK_ELEMENTS", 4)
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    np.save("x.npy", array)
    cli("convert", "x.npy", "x.json")
    assert json.loads(Path("x.json").read_text()) == array.tolist()


def test_integers_among_floats_stay_exact(cli):
    Path("x.json").write_text("[9007199254740993, 2.0]")
    cli("convert", "x.json", "x.npy", "--dtype", "int64")
    assert tx.load("x.npy").tolist() == [2**53 + 1, 2]


def test_a_whole_number_with_a_point_stays_exact(cli):
    Path("x.json").write_text(
        '{"ids": [-9007199254740993.0, 2.0], "x": [9007199254740992.0, 1e30]}'
    )
    assert cli("convert", "x.json", "x.npz")[0] == 0
    assert [x.tolist() for x in np.load("x.npz").values()] == [[-(2**53) - 1, 2], [2**53, 1e30]]


def test_a_checkpoint_is_cast_in_place_with_its_metadata(cli):
    reference = pytest.importorskip("safetensors.numpy")
    reference.save_file(
        {"w": np.float32([1.5]), "ids": np.int64([70_001])}, "x.safetensors", {"format": "pt"}
    )
    status, out, _ = cli("convert", "x.safetensors", "x.safetensors", "--dtype=f16", "--force")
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
        ("[1e300]", ["--dtype", "f32"], "float32 cannot hold"),
        ("[Infinity, 1e999]", [], "too large even for float64"),
        ("[9007199254740993, 0.5]", [], "would round the integer 9007199254740993"),
        ("[9007199254740993, 0.5]", ["--dtype", "i64"], "would round the integer"),
        ("[18446744073709551616]", [], "--dtype float64 rounds it"),
        ("[1]", ["--keys", "a"], "no names"),
        ('{"ab": 1}', ["--keys", "a"], "x.json: nothing in it is named 'a'; did you mean 'ab'?"),
        ("[1e999]", [], "too large even for float64"),
        ('{"a": 1, "a": 2}', [], "occurs twice"),
        ('{"a": 1, "b": 2}', [], "out.npy: .npy holds one tensor, not 2"),
        ("[70000.0]", ["--dtype", "float16"], "float16 cannot hold"),
        ("[-1]", ["--dtype", "uint8"], "uint8 cannot hold"),
        ("[NaN]", ["--dtype", "int32"], "int32 cannot hold"),
        ("[1]", ["--dtype", "bfloat16"], "NumPy's formats lack"),
        ("[1]", ["--dtype", "float8"], "'float8' is not a dtype"),
    ],
)
def test_refusals_are_one_line_and_keep_the_old_file(cli, text, arguments, message):
    Path("x.json").write_text(text), Path("out.npy").write_text("old")
    status, out, err = cli("convert", "x.json", "out.npy", "--force", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
    assert (Path("out.npy").read_text(), len(os.listdir())) == ("old", 2)


def test_a_damaged_or_absent_file(cli):
    tx.save("x.safetensors", tx.ones(9))
    os.truncate("x.safetensors", os.path.getsize("x.safetensors") - 1)
    for name, message in (("x.safetensors", "cut short"), ("y.npz", "No such"), ("x.pt", "suffix")):
        for command in (["inspect", name], ["convert", name, "out.npz"]):
            status, _, err = cli(*command)
            assert status == 2 and message in err and name in err


@pytest.mark.parametrize("target", ["b.npz", "a.npz", "link.npz", "./absent/../b.npz"])
def test_an_old_file_is_replaced_only_with_force(cli, target):
    tx.save("a.npz", {"a": [1.5]}), tx.save("b.npz", {"b": [2]}), os.symlink("b.npz", "link.npz")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    status, _, err = cli("convert", "a.npz", target, "--dtype", "f16")
    assert status == 2 and "pass --force" in err
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before
    assert cli("convert", "a.npz", target, "--dtype", "f16", "--force")[0] == 0
    assert np.load(os.path.realpath(target))["a"].dtype == "float16"


def test_a_file_that_appears_during_the_work_is_spared(cli, monkeypatch):
    def cast_while_another_writes(x, *_):
        Path("out.npy").write_text("theirs")
        return x

    monkeypatch.setattr(convert, "checked_cast", cast_while_another_writes)
    tx.save("in.npy", [1])
    assert cli("convert", "in.npy", "out.npy")[0] == 2
    assert (Path("out.npy").read_text(), len(os.listdir())) == ("theirs", 2)


@pytest.mark.parametrize(
    ("short", "name"),
    [("f16", "float16"), ("BF16", "bfloat16"), ("u8", "uint8"), ("c64", "complex64")],
)
def test_short_dtype_names(cli, short, name):
    tx.save("in.npy", [1, 2])
    assert cli("convert", "in.npy", "out.safetensors", "--dtype", short)[0] == 0
    assert tx.load("out.safetensors")["arr_0"].dtype.name == name


EDGES = [0, 1, 2, -1, 0.5, -0.5, 1e-30, 257, 2049, 2**24 + 1, 2**53 + 1, 1e300, math.inf, math.nan]
EDGES += [n for bits in (7, 8, 15, 16, 31, 32, 63, 64) for n in (2**bits - 1, 2**bits, -(2**bits))]


def holds(dtype, value):
    """By Python's exact comparisons. A float may be rounded to a float."""
    if dtype == "bool":
        return value in (0, 1)
    if "int" in dtype:
        return value % 1 == 0 and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    nearest = complex(np.float64(value).astype(dtype)).real
    if isinstance(value, float):
        return math.isfinite(nearest) or not math.isfinite(value)
    return nearest == value


@pytest.mark.parametrize("source", [name for name in DTYPES if "complex" not in name])
def test_a_cast_only_ever_rounds_floats(source):
    values = [v for v in EDGES if "float" in source or holds(source, v)]
    for value in [float(v) if "float" in source else v for v in values]:
        x = tx.tensor([0, value], dtype=source)
        value = x[1].item()
        for dtype in DTYPES:
            if not holds(dtype, value):
                with pytest.raises(CommandError, match=rf"{dtype} cannot hold: .* at \[1\]"):
                    checked_cast(x, getattr(tx, dtype), "x")
                continue
            found = checked_cast(x, getattr(tx, dtype), "x")
            assert_same(found, np.array([0, value], source).astype(dtype))


@pytest.mark.parametrize(
    ("data", "dtype", "message"),
    [
        ([[1.0, 2.0], [-0.5, 3.0]], "int8", "-0.5 at [1, 0], whose fraction would be dropped"),
        (2.5, "i64", "2.5, whose fraction"),
        ([0, 1, 2], "bool", "bool cannot hold: 2 at [2]"),
        ([50_257], "bf16", "50257 at [0], an integer that would be rounded"),
        ([1j], "f64", "imaginary part"),
        ([1e300j], "c64", "complex64 cannot hold"),
    ],
)
def test_a_refused_cast_names_the_element(cli, data, dtype, message):
    tx.save("in.npy", data)
    status, _, err = cli("convert", "in.npy", "out.safetensors", "--dtype", dtype)
    assert (status, os.listdir()) == (2, ["in.npy"]) and message in err


def test_json_keeps_its_numbers(cli):
    document = {
        "times": [1700000000.5, 0.1, 1e300, 3],
        "ids": [2**53 + 1, -5, 2.0],
        "hashes": [2**64 - 1, 0, 1.0],
        "large": [2**70, 0.5],
        "ends": [-math.inf, 1],
    }
    Path("x.json").write_text(json.dumps(document))
    for source, target in itertools.pairwise(["x.json", "x.npz", "x.safetensors", "y.json"]):
        assert cli("convert", source, target)[0] == 0
    assert json.loads(Path("y.json").read_text()) == document
    rows = json.loads(cli("inspect", "x.json", "--json")[1])["tensors"]
    assert [row["max"] for row in rows] == [max(each) for each in document.values()]


@pytest.mark.parametrize("numbers", [[2**53 + 1, 0.5], [10**30 + 1], [-1, 2**63]])
def test_numbers_that_no_dtype_holds_are_rounded_only_on_request(cli, numbers):
    Path("x.json").write_text(json.dumps(numbers))
    assert cli("convert", "x.json", "x.npy")[0] == 2
    assert "Not read: " in cli("inspect", "x.json")[1]
    assert cli("convert", "x.json", "x.npy", "--dtype", "f64")[0] == 0
    assert np.load("x.npy").tolist() == [float(n) for n in numbers]


def test_an_unknown_user_is_no_home_folder(cli):
    tx.save("~nobody-by-this-name.npy", [1])
    assert cli("convert", "~nobody-by-this-name.npy", "x.json")[0] == 0


def test_a_sparse_array_is_named_and_not_converted(cli):
    np.savez("a.npz", format=b"csr", shape=[2, 3], data=[5, 7], indices=[2, 0], indptr=[0, 1, 2])
    status, out, _ = cli("inspect", "a.npz")
    assert status == 0 and "Not read" not in out
    assert out.endswith("a SciPy sparse csr array of the shape (2, 3)\n")
    found = json.loads(cli("inspect", "a.npz", "--json", "--no-stats")[1])
    assert found["sparse"] == {"format": "csr", "shape": [2, 3]}
    for options in ((), ("--skip-foreign",)):
        status, _, error = cli("convert", "a.npz", "b.safetensors", *options)
        assert status == 2 and "a.npz holds a SciPy sparse array" in error
        assert not Path("b.safetensors").exists()
    assert cli("convert", "a.npz", "b.npy", "--keys", "data")[0] == 0
    assert np.load("b.npy").tolist() == [5, 7]
    np.savez("a.npz", format=b"csr", shape=1.5, indices=[0])
    assert cli("inspect", "a.npz")[1].endswith("a SciPy sparse csr array\n")
