"""save and load, against NumPy and the safetensors library."""

import io
import json
import os
import random
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, assert_same, make, sample

import tensorx as tx
from tensorx._backends.cuda.nvrtc import cache_folder

LACKS = {".npy": "bfloat16", ".npz": "bfloat16", ".safetensors": "complex128"}
every_format = pytest.mark.parametrize("suffix", LACKS)
mapped_or_not = pytest.mark.parametrize("mmap", [False, True])

pytestmark = pytest.mark.usefixtures("scratch_directory")


def only(loaded):
    return loaded["arr_0"] if isinstance(loaded, dict) else loaded


def written(name, content):
    with open(name, "wb") as file:
        file.write(content)
    return name


def content_of(name):
    with open(name, "rb") as file:
        return file.read()


def safetensors_file(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return written("x.safetensors", len(text).to_bytes(8, "little") + text + data)


def field(dtype="F32", shape=(1,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@every_format
@mapped_or_not
def test_round_trip(suffix, mmap):
    for dtype in set(DTYPES) - {LACKS[suffix]}:
        for shape, layout in [
            ((), "contiguous"),
            ((0, 3), "contiguous"),
            *(((2, 3), each) for each in LAYOUTS),
        ]:
            array = sample(dtype, shape)
            tx.save(f"x{suffix}", make(array, layout))
            assert_same(only(tx.load(f"x{suffix}", mmap=mmap)), array)


@pytest.mark.each_device
def test_names_keep_their_order_and_tensors_go_to_the_default_device(device):
    names = ["z", "a/b.npy", "", "été\n", "w" * 300]
    tensors = {name: tx.arange(3, dtype=DTYPES[1 + i]) for i, name in enumerate(names)}
    for suffix in (".npz", ".safetensors"):
        tx.save(f"x{suffix}", tensors)
        loaded = tx.load(f"x{suffix}", mmap=True)
        assert list(loaded) == names
        assert all(
            x.device == tensors["z"].device and x.tolist() == [0, 1, 2] for x in loaded.values()
        )
        assert tx.load(f"x{suffix}", device="cpu")["z"].device == "cpu"


def test_other_libraries_read_ours_and_we_theirs():
    reference = pytest.importorskip("safetensors.numpy")
    arrays = {dtype: sample(dtype, (3, 5)) for dtype in DTYPES if dtype not in LACKS.values()}
    tx.save("ours.safetensors", arrays), tx.save("ours.npz", arrays)
    reference.save_file(reference.load_file("ours.safetensors"), "theirs.safetensors", {"a": "b"})
    with np.load("ours.npz") as loaded:
        np.savez("theirs.npz", **loaded), np.savez_compressed("small.npz", **loaded)
    for name in ("theirs.safetensors", "theirs.npz", "small.npz"):
        for mmap in (False, True):
            loaded = tx.load(name, mmap=mmap)
            assert loaded.keys() == arrays.keys()
            for dtype, array in arrays.items():
                assert_same(loaded[dtype], array)


@mapped_or_not
@pytest.mark.parametrize("dtype", [">i2", ">f8", ">c8", "<f4"])
def test_fortran_order_and_big_endian(dtype, mmap):
    array = sample(np.dtype(dtype).name, (2, 3, 4))
    stored = np.asfortranarray(array.astype(dtype))
    np.savez("x.npz", stored)
    assert_same(only(tx.load("x.npz", mmap=mmap)), array)
    for version in ((1, 0), (2, 0), (3, 0)):
        with open("x.NPY", "wb") as file:
            np.lib.format.write_array(file, stored, version)
        assert_same(tx.load("x.NPY", mmap=mmap), array)


@mapped_or_not
def test_a_big_endian_number(mmap):
    np.save("x.npy", np.array(1.5, ">f4"))
    assert tx.load("x.npy", mmap=mmap).add_(1).item() == 2.5


@mapped_or_not
def test_unaligned_safetensors(mmap):
    header = {"b": field("F64", [1], [1, 9]), "a": field("U8", [], [0, 1])}
    loaded = tx.load(safetensors_file(header, b"\x07" + np.float64(1.5).tobytes()), mmap=mmap)
    assert (loaded["a"].item(), (loaded["b"] + 1).tolist()) == (7, [2.5])


@every_format
def test_a_mapped_tensor_is_the_file_itself_and_outlives_its_replacement(suffix):
    name = f"x{suffix}"
    data = tx.full(3, 0.5, dtype="float64")
    tx.save(name, data if suffix == ".npy" else {"odd": tx.ones(3, dtype="int8"), "arr_0": data})
    x = only(tx.load(name, mmap=True))
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1
    with open(name, "r+b") as file:
        file.seek(content_of(name).index(data.numpy().tobytes()))
        file.write(np.float64(7).tobytes())
    tx.save(name, x[:1] + 1)
    assert (x.tolist(), only(tx.load(name)).add_(1).tolist()) == ([7, 0.5, 0.5], [9])


@pytest.mark.parametrize(
    ("header", "size", "message"),
    [
        (b"{", 0, "not valid JSON"),
        (b"\xff\xff\xff\xff\xff", 0, "not valid JSON"),
        pytest.param(b"[" * 100_000, 0, "nested too deeply", id="deep"),
        (b'{"a": 1, "a": 2}', 0, "'a' occurs twice"),
        ([], 0, "not a JSON object"),
        ({"a": {}}, 0, "lacks its dtype"),
        ({"__metadata__": {"a": 1}}, 0, "__metadata__"),
        ({"a": field("F8_E4M3")}, 4, "'F8_E4M3', which tensorx lacks"),
        ({"a": field(shape=[-1])}, 4, "impossible shape"),
        ({"a": field(shape=[True])}, 4, "impossible shape"),
        ({"a": field(shape=[1] * 33)}, 4, "more than 32 dimensions"),
        ({"a": field(shape=[2**62, 0], offsets=[0, 0])}, 0, "too large"),
        ({"a": field(shape=[2**40], offsets=[0, 2**42])}, 4, "cut short"),
        ({"a": field(shape=[2])}, 4, "needs 8 bytes"),
        ({"a": field(offsets=[0, 4.0])}, 4, "impossible data_offsets"),
        ({"a": field(offsets=[-4, 0])}, 0, "overlaps"),
        ({"a": field(), "b": field()}, 4, "'b' overlaps"),
        ({"a": field(offsets=[4, 8])}, 8, "follows a gap"),
        ({"a": field()}, 6, "2 bytes at the end"),
    ],
)
def test_bad_safetensors_headers(header, size, message):
    with pytest.raises(ValueError, match=rf"^load: x\.safetensors: .*{message}"):
        tx.load(safetensors_file(header, bytes(size)))


def test_what_numpy_can_store_and_a_tensor_cannot():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    for array, message in [
        ([Trap()], "pickled"),
        (["text"], "<U4"),
        (np.zeros(1, "i4,f4"), "lacks"),
    ]:
        np.save("x.npy", array), np.savez("x.npz", array)
        for name in ("x.npy", "x.npz"):
            with pytest.raises(ValueError, match=message):
                tx.load(name)
    assert not os.path.exists("unpickled")


def test_a_huge_shape_is_refused_before_memory_is_taken():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
    )
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.writestr("a.npy", header.getvalue())
    for name in ("x.npz", written("x.npy", header.getvalue())):
        with pytest.raises(ValueError, match="cut short"):
            tx.load(name)


@mapped_or_not
@pytest.mark.parametrize("name", ["x.npy", "x.npz", "small.npz", "x.safetensors"])
def test_any_damage_is_a_value_error(name, mmap):
    (np.savez_compressed if name == "small.npz" else tx.save)(name, np.arange(12.0).reshape(3, 4))
    whole, rng = content_of(name), random.Random(0)
    for size in range(len(whole)):
        with pytest.raises(ValueError, match=f"^load: {name}: "):
            tx.load(written(name, whole[:size]), mmap=mmap)
    for _ in range(1500):
        changed = bytearray(whole)
        for place in rng.sample(range(len(whole)), rng.randint(1, 3)):
            changed[place] = rng.choice([0, 255, rng.randrange(256), changed[place] ^ 1])
        try:
            loaded = tx.load(written(name, changed), mmap=mmap)
            assert len(loaded) == (1 if isinstance(loaded, dict) else 3)
        except ValueError as error:
            assert str(error).startswith(f"load: {name}: ")


def test_a_damaged_zip_directory_loses_no_tensor():
    tx.save("x.npz", {"a": [1], "b": [2]})
    content = bytearray(content_of("x.npz"))
    content[content.index(b"PK\1\2") + 33] = 255  # a comment that swallows the second member
    with pytest.raises(ValueError, match="1 of 2 members"):
        tx.load(written("x.npz", content))


def test_a_changed_element_in_a_zip_is_noticed():
    tx.save("x.npz", tx.full(9999, 1.0))
    with pytest.raises(ValueError, match="CRC"):
        tx.load(written("x.npz", content_of("x.npz").replace(b"\x80\x3f", b"\x81\x3f", 1)))


@pytest.mark.parametrize(
    ("error", "name", "data", "message"),
    [
        *(
            (ValueError, f"x{suffix}", tx.ones(1, dtype=dtype), dtype)
            for suffix, dtype in LACKS.items()
        ),
        (ValueError, "x.npy", {"a": [1]}, "no names"),
        (ValueError, "x.pt", [1], "suffix"),
        (ValueError, "x.safetensors", {"__metadata__": [1]}, "reserves"),
        (ValueError, "x.safetensors", {"\ud800": [1]}, "surrogates"),
        (ValueError, "x.npz", {"a\0b": [1]}, "cannot hold the name"),
        (TypeError, "x.npz", {1: [1]}, "must be text"),
        (TypeError, "x.npz", {"a": object()}, "'a'"),
    ],
)
def test_a_refused_save_leaves_the_old_file(error, name, data, message):
    with pytest.raises(error, match=f"^save: .*{message}"):
        tx.save(written(name, b"old"), data)
    assert (os.listdir(), content_of(name)) == ([name], b"old")


@every_format
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_leaves_the_old_file(suffix, killed):
    code = (
        "import resource, signal, tensorx as tx;"
        f"signal.signal(signal.SIGXFSZ, signal.{'SIG_DFL' if killed else 'SIG_IGN'});"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000));"
        f"tx.save('{written(f'x{suffix}', b'old')}', tx.ones(100_000))"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert content_of(f"x{suffix}") == b"old"
    if killed:
        assert finished.returncode < 0
    else:
        assert f"File too large: 'x{suffix}'" in finished.stderr and os.listdir() == [f"x{suffix}"]


def test_what_is_not_a_file():
    os.mkfifo("pipe.npy"), os.mkdir("folder.npy")
    for name in ("pipe.npy", "folder.npy"):
        with pytest.raises(ValueError, match="not a regular file"):
            tx.load(name)
    with pytest.raises(FileNotFoundError):
        tx.load("absent.npy")


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
@pytest.mark.parametrize("default", ["float32", "bfloat16"])
def test_python_numbers_keep_their_values(suffix, default):
    saved = {
        "lr": (0.1, "float64"),
        "times": ([(1700000000.5, 1e300), (5e-324, 3)], "float64"),
        "step": (2**53 + 1, "int64"),
        "seed": (2**64 - 1, "uint64"),
        "whole": ([2**53 + 1, 2.0], "int64"),
        "scalars": ([np.int64(2**53 + 1), 2.0], "int64"),
        "beside": ([np.float32(0.5), 2**24 + 1], "float64"),
        "tensors": ([tx.tensor(0.5), tx.tensor(2**24 + 1)], "float64"),
        "objects": (np.array([0.1, 2], object), "float64"),
        "array": (np.float32([0.5]), "float32"),
        "flags": ([True], "bool"),
    }
    with tx.defaults(dtype=default):
        tx.save(f"x{suffix}", {name: data for name, (data, _) in saved.items()})
        assert tx.tensor(0.5).dtype.name == default
    for name, x in tx.load(f"x{suffix}").items():
        assert_same(x, np.array(*saved[name]))


def test_complex_numbers_are_kept_or_refused():
    tx.save("x.npy", [0.1 + 0.2j, 3]), tx.save("x.safetensors", 1 + 0.5j)
    assert np.load("x.npy").tolist() == [0.1 + 0.2j, 3]
    assert only(tx.load("x.safetensors")).item() == 1 + 0.5j
    with pytest.raises(ValueError, match=r"use \.npz"):
        tx.save("x.safetensors", 0.1j)


@pytest.mark.parametrize(
    ("data", "error"),
    [
        ([2**53 + 1, 0.5], ValueError),
        ([[2**53 + 1], [float("nan")]], ValueError),
        ([2**53 + 1, 1j], ValueError),
        ([np.array([2**53 + 1]), [0.5]], ValueError),
        (2**64, OverflowError),
    ],
)
def test_numbers_that_no_dtype_holds_are_not_rounded(data, error):
    with pytest.raises(error, match=r"^save: 'n': .*(9007199254740993|does not fit)"):
        tx.save("x.npz", {"n": data})
    assert os.listdir() == []


def test_metadata():
    reference = pytest.importorskip("safetensors")
    metadata = {"format": "pt", "é": "1\n2", "": ""}
    tx.save("x.safetensors", {"w": [1]}, metadata=metadata), tx.save("x.npz", [1], metadata={})
    with reference.safe_open("x.safetensors", "np") as file:
        assert file.metadata() == tx.load_metadata("x.safetensors") == metadata
    assert (list(tx.load("x.safetensors")), tx.load_metadata("x.npz")) == (["w"], {})


@pytest.mark.parametrize(
    ("error", "name", "metadata", "message"),
    [
        (ValueError, "x.npz", {"a": "b"}, r"only \.safetensors"),
        (ValueError, "x.npy", {"a": "b"}, r"only \.safetensors"),
        (TypeError, "x.safetensors", {"step": 3}, "'step' to 3"),
        (TypeError, "x.safetensors", {3: "a"}, "3 to 'a'"),
        (TypeError, "x.safetensors", "text", "must be a dict"),
        (ValueError, "x.safetensors", {"a": "\ud800"}, "surrogates"),
    ],
)
def test_metadata_that_would_be_lost_is_refused(error, name, metadata, message):
    with pytest.raises(error, match=f"^save: .*{message}"):
        tx.save(name, [1], metadata=metadata)
    assert os.listdir() == []


def test_a_write_protected_file_is_spared():
    code = """
        import os, sys, tensorx as tx
        from tensorx._cli.main import main
        os.chdir(sys.argv[1])
        tx.save("best.npy", [1]), tx.save("new.npy", [2]), os.symlink("best.npy", "link.npy")
        main(["convert", "new.npy", "other.npy"])  # imports all that is needed
        os.chmod("best.npy", 0o444)
        if os.getuid() == 0:  # for whom permissions do not count
            for name in (".", *os.listdir()):
                os.chown(name, 65534, -1)
            os.seteuid(65534)
        for name in ("best.npy", "link.npy", "other.npy"):
            try:
                tx.save(name, [3])
            except PermissionError as error:
                print(error.filename)
        print(main(["convert", "new.npy", "best.npy", "--force"]), len(os.listdir()))
        print(tx.load("best.npy").item(), tx.load("other.npy").item())
    """
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        command = [sys.executable, "-c", textwrap.dedent(code), folder]
        finished = subprocess.run(command, capture_output=True, text=True)
    assert "write-protected" in finished.stderr
    assert finished.stdout.splitlines()[1:] == ["best.npy", "link.npy", "2 4", "1 3"]


def test_the_home_folder_is_expanded(cli, tmp_path, monkeypatch):
    os.mkdir("home"), os.mkdir("~"), monkeypatch.setenv("HOME", str(tmp_path / "home"))
    tx.save("~/a.safetensors", [1], metadata={"a": "b"}), tx.save(Path("~/b.npy"), [2])
    tx.save("./~/b.npy", [3])
    assert (tx.load("~/b.npy").item(), tx.load("./~/b.npy").item()) == (2, 3)
    assert tx.load_metadata("~/a.safetensors") == {"a": "b"}
    assert [cli("convert", "~/b.npy", "~/c.json")[0] for _ in range(2)] == [0, 2]
    assert cli("inspect", "~/c.json")[0] == 0
    assert sorted(os.listdir("home")) == ["a.safetensors", "b.npy", "c.json"]
    monkeypatch.setenv("TENSORX_CACHE_DIR", "~/kernels")
    assert cache_folder() == tmp_path / "home" / "kernels"
    monkeypatch.delenv("TENSORX_CACHE_DIR"), monkeypatch.setenv("XDG_CACHE_HOME", "~/all")
    assert cache_folder() == tmp_path / "home" / "all" / "tensorx"
    assert pytest.importorskip("tensorx.dask").load("~/b.npy").compute().item() == 2


@pytest.mark.parametrize("suffix", [*LACKS, ".json"])
def test_a_git_lfs_pointer_is_named(cli, suffix):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    name = written(f"x{suffix}", pointer.encode())
    with pytest.raises(ValueError, match=f"^load: {name}: it is a Git LFS pointer"):
        tx.load(name)
    for command in (["inspect", name], ["convert", name, "y.npz"], ["bench", "--compare", name]):
        status, _, err = cli(*command)
        assert status == 2 and "git lfs pull" in err
