"""What release 0.1.0 stored opens whole, and its seeds give the same numbers."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from released import store
from support import assert_close, assert_same, read

import tensorx as tx
from tensorx._cli.bench.storage import read_run

FOLDER = Path(__file__).parent / "released" / "0.1.0"
DRAWS = json.loads((FOLDER / "draws.json").read_text())


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def described(x):
    return x.dtype.name, x.shape, x.names, x.requires_grad, x.tolist()


@pytest.mark.parametrize("protocol", store.PROTOCOLS)
def test_tensors(protocol):
    found = unpickled(f"tensors-{protocol}")
    assert {key: described(x) for key, x in found.items()} == {
        key: described(x) for key, x in store.tensors().items()
    }
    assert found["int8"].tolist() == [[0, 1, 2], [3, 100, 5]]
    assert found["0-d"].add_(1).item() == -1.5


def test_sparse_tensors():
    found = unpickled("sparse")
    assert all(isinstance(x, tx.SparseTensor) for x in found.values())
    assert {key: described(x.to_dense()) for key, x in found.items()} == {
        "plain": ("float32", (2, 3), (None, None), False, [[0, 0, 3.5], [-4, 0, 0]]),
        "named": ("int16", (2, 3), ("row", "column"), False, [[0, 0, 3], [-4, 0, 0]]),
        "empty": ("float32", (2, 3), (None, None), False, [[0, 0, 0], [0, 0, 0]]),
    }


@pytest.mark.parametrize("route", ["pickle", "state_dict"])
@pytest.mark.parametrize("name", store.SETTINGS)
def test_optimizers_resume_and_then_keep_small_updates(name, route):
    params, optimizer = unpickled(name)
    stored = tx.load(FOLDER / f"{name}.safetensors")
    if route == "state_dict":
        optimizer = getattr(tx.optim, name)(params)
        optimizer.load_state_dict(stored)
    state = optimizer.state_dict()
    assert (stored.pop(f"{name}/version").item(), state.pop(f"{name}/version").item()) == (1, 2)
    assert {key: described(x) for key, x in state.items()} == {
        key: described(x) for key, x in stored.items()
    }

    store.take_step(params, optimizer)
    for key, x in tx.load(FOLDER / f"{name}-next-step.safetensors").items():
        assert_same(params[key].detach(), read(x))

    before, optimizer.lr = params["bfloat16"].detach().copy(), 1e-4
    for _ in range(200):
        store.take_step(params, optimizer)
    assert (abs(params["bfloat16"]) < abs(before))[:2].all()


def test_generators():
    stored = tx.load(FOLDER / "generator.safetensors")
    for generator in (unpickled("generator"), tx.Generator.from_state(stored["state"])):
        assert_same(generator.state, read(stored["state"]))
        assert_same(tx.random.integers(generator, 9, 1000)[0], read(stored["next"]))
    tx.random.set_state(stored["state"])
    assert_same(tx.randint(1000, (9,)), read(stored["next"]))


@pytest.mark.parametrize("expression", DRAWS)
def test_seeds(expression):
    found, stored = store.drawn(expression), DRAWS[expression]
    if re.search("randn|normal|exponential|gumbel", expression):
        # The last bit of a logarithm depends on whether the processor has fused multiply-add.
        dtype = {"complex64": "float32", "complex128": "float64"}.get(*[stored["dtype"]] * 2)
        assert_close(tx.tensor(found["last"], dtype=dtype), np.array(stored["last"]), dtype, 4, 1)
        assert (found["dtype"], found["state"]) == (stored["dtype"], stored["state"])
    else:
        assert found == stored


def test_a_saved_benchmark(cli):
    (row,) = json.loads((FOLDER / "bench.json").read_text())["results"]
    saved = read_run(FOLDER / "bench.json")
    assert list(saved.seconds.values()) == [row["libraries"]["tensorx"]["seconds"]]
    options = ["--quick", "--op", "elementwise/add", "--peers", "none"]
    status, out, _ = cli("bench", *options, "--compare", str(FOLDER / "bench.json"))
    assert status == 0 and "bench.json" in out
