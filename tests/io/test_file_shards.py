"""Sharded checkpoints, with the index that Hugging Face writes."""

import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest

import tensorx as tx
from tensorx._io.files import LOADED_FORMATS, format_of, reading

INDEX = "model/model.safetensors.index.json"
PLACES = {"a": "one.safetensors", "b": "two.safetensors", "c": "one.safetensors"}
EXPECTED = [("a", [1.5, 2.5]), ("b", [70_001]), ("c", [[3.0]])]


def write_index(places, path=INDEX, encoding="utf-8"):
    document = {"metadata": {"total_size": 32}, "weight_map": places}
    Path(path).write_text(json.dumps(document, indent=2), encoding)


@pytest.fixture(autouse=True)
def checkpoint(scratch_directory):
    os.mkdir("model"), write_index(PLACES)
    one = {"a": [1.5, 2.5], "b": [-1], "c": [[3.0]]}  # the index says that "b" is elsewhere
    tx.save("model/one.safetensors", one, metadata={"format": "pt", "part": "1"})
    tx.save("model/two.safetensors", {"b": [70_001]}, metadata={"format": "pt", "part": "2"})


def values(tensors):
    return [(name, x.tolist()) for name, x in tensors.items()]


@pytest.mark.each_device
@pytest.mark.parametrize("mmap", [False, True])
def test_load(mmap, device):
    loaded = tx.load(INDEX, mmap=mmap)
    assert values(loaded) == EXPECTED and loaded["a"].device == tx.ones(1).device
    assert tx.load(INDEX, mmap=mmap, device="cpu")["a"].numpy().flags.writeable != mmap
    assert tx.load_metadata(INDEX) == {"format": "pt"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_index_is_known_by_its_content(cli, encoding):
    write_index(PLACES, path := "model/model.safetensors.index.fp16.json", encoding)
    assert values(tx.load(path)) == EXPECTED
    assert "3 tensors, 4 elements" in cli("inspect", path)[1]
    Path("config.json").write_text('{"layers": 2}', encoding)
    with pytest.raises(ValueError, match="not the index of a sharded checkpoint"):
        tx.load("config.json")


def test_keys_need_only_their_shards(cli):
    os.remove("model/two.safetensors")
    assert values(tx.load(INDEX, keys=["c", "a"])) == [EXPECTED[2], EXPECTED[0]]
    with pytest.raises(FileNotFoundError, match=r"index\.json names a shard .*two\.safetensors"):
        tx.load(INDEX)
    with pytest.raises(KeyError, match="'d'"):
        tx.load(INDEX, keys=["d"])
    status, _, err = cli("inspect", INDEX)
    assert status == 2 and "two.safetensors" in err


def test_convert_joins_the_shards(cli):
    assert cli("convert", INDEX, "whole.safetensors", "--dtype", "bf16")[0] == 0
    whole = tx.load("whole.safetensors")
    assert values(whole) == EXPECTED and whole["a"].dtype == tx.bfloat16
    assert tx.load_metadata("whole.safetensors") == {"format": "pt"}
    assert cli("convert", INDEX, "model/two.safetensors")[0] == 2
    assert "shards are not written" in cli("convert", INDEX, INDEX, "--force")[2]
    assert values(tx.load(INDEX)) == EXPECTED


def test_dask_reads_each_tensor_from_its_shard():
    lazy = pytest.importorskip("tensorx.dask").load(INDEX, 1)
    os.chdir("model")
    assert values({name: x.compute() for name, x in lazy.items()}) == EXPECTED
    tx.save("two.safetensors", {"b": [1, 2]})
    with pytest.raises(ValueError, match=r"two\.safetensors has changed"):
        lazy["b"].compute()


def test_a_shard_that_changes_after_its_header_is_read():
    with reading(INDEX, format_of(INDEX, LOADED_FORMATS, "load"), False, "load") as contents:
        tx.save("model/two.safetensors", {"b": [1, 2]})
        with pytest.raises(ValueError, match="has changed"):
            contents.entries[1].read()


def test_the_links_of_the_hubs_cache():
    os.mkdir("blobs"), os.makedirs("snapshots/main")
    for number, name in enumerate(os.listdir("model")):
        os.rename(f"model/{name}", f"blobs/{number}")
        os.symlink(f"../../blobs/{number}", f"snapshots/main/{name}")
    assert values(tx.load("snapshots/main/model.safetensors.index.json")) == EXPECTED


def test_more_shards_than_files_may_be_open():
    reference = pytest.importorskip("safetensors.numpy")
    os.mkdir("model/parts")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = max(map(int, os.listdir("/proc/self/fd"))) + 20
    for i in range(limit):
        reference.save_file({str(i): np.array([i])}, f"model/parts/{i}.safetensors")
    write_index({str(i): f"parts/{i}.safetensors" for i in range(limit)})
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    try:
        loaded = tx.load(INDEX)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert [x.item() for x in loaded.values()] == list(range(limit))


@pytest.mark.parametrize(
    ("shard", "message"),
    [
        ("../outside.safetensors", "leaves the folder"),
        ("a/../../outside.safetensors", "leaves the folder"),
        ("{cwd}/outside.safetensors", "leaves the folder"),
        ("pytorch_model-00001-of-00002.bin", "pickles are never loaded"),
        ("model.safetensors.index.json", r"must be \.safetensors"),
        ("a\0.safetensors", "not the name of a file"),
        (["one.safetensors"], "not the name of a file"),
        ("two.safetensors", r"'a' is said to be in 'two\.safetensors', which lacks it"),
        ("pointer.safetensors", r"the shard 'pointer\.safetensors': it is a Git LFS pointer"),
        ("short.safetensors", r"the shard 'short\.safetensors': the file is cut short"),
        ("pipe.safetensors", "not a regular file"),
    ],
)
def test_a_bad_shard_is_named(shard, message):
    tx.save("outside.safetensors", {"a": [1]}), os.mkfifo("model/pipe.safetensors")
    Path("model/pointer.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("model/short.safetensors").write_bytes(Path("outside.safetensors").read_bytes()[:-1])
    write_index({"a": shard.format(cwd=os.getcwd()) if isinstance(shard, str) else shard})
    with pytest.raises(ValueError, match=f"^load: {INDEX}: .*{message}"):
        tx.load(INDEX)
