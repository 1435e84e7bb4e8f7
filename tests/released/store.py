"""Stores a file of each format in the folder that it is given, for tests/test_released.py.

Run it with the release whose files are to be kept. A folder, once committed, never changes.
"""

import hashlib
import json
import pickle
import subprocess
import sys
from pathlib import Path

import tensorx as tx

PROTOCOLS = (0, 2, 4, 5)
FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
DTYPES = ("bool", *INTEGERS, *FLOATS, "complex64", "complex128")
SETTINGS = {
    "SGD": {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.1, "nesterov": True},
    "AdamW": {"lr": 0.05, "betas": (0.8, 0.9), "weight_decay": 0.1, "amsgrad": True},
}
SEED, SMALL, LARGE = 20260101, (3, 3), (7, 43_001)


def tensors():
    rows = tx.tensor([[0, 1, 2], [3, 100, 5]])
    return {name: rows.astype(name) for name in DTYPES} | {
        "transposed": rows.T,
        "0-d": tx.tensor(-2.5),
        "empty": tx.zeros((2, 0)),
        "named": rows.with_names("batch", None),
        "leaf": tx.tensor([0.5, -1.5], dtype="bfloat16", requires_grad=True),
    }


def sparse_tensors():
    dense = tx.tensor([[0.0, 0.0, 3.5], [-4.0, 0.0, 0.0]])
    return {
        "plain": dense.to_sparse(),
        "named": dense.astype("int16").with_names("row", "column").to_sparse(),
        "empty": tx.zeros((2, 3)).to_sparse(),
    }


def take_step(params, optimizer):
    for x in params.values():
        x.grad = x.detach() * 2
    optimizer.step()


def draws():
    """Yield expressions that draw from `g` or from the default stream."""
    for dtype in (*FLOATS, "complex64", "complex128"):
        yield from (f"tx.{name}({SMALL}, dtype='{dtype}')" for name in ("rand", "randn"))
        yield f"tx.ones({SMALL}, dtype='{dtype}').dropout(0.25)"
    for shape in (SMALL, LARGE):
        for dtype in FLOATS:
            for call in ("uniform(g, {}, -0.1, 0.7", "normal(g, {}, 0.1, 0.02"):
                yield f"tx.random.{call.format(shape)}, dtype='{dtype}')"
            for call in ("exponential(g, {}, 0.3", "gumbel(g, {}"):
                yield f"tx.random.{call.format(shape)}, dtype='{dtype}')"
        for dtype in INTEGERS:
            yield f"tx.randint({-5 if dtype[0] == 'i' else 5}, 100, {shape}, dtype='{dtype}')"
        for low, high in ((-(2**40), 2**41 + 1), (-(2**63), 2**63)):
            yield f"tx.random.integers(g, {shape}, {low}, {high})"
        for dtype in ("bool", "float16"):
            yield f"tx.random.bernoulli(g, {shape}, 0.3, dtype='{dtype}')"
        yield f"tx.random.bernoulli(g, {shape}, tx.arange({shape[0]})[:, None] / 8)"
        yield f"tx.zeros({shape}, dtype='int8').bernoulli_(0.6)"
        yield f"tx.random.categorical(g, tx.arange(4) / 2, {shape})"
    yield "tx.random.categorical(g, tx.eye(9))"
    yield from (f"tx.randperm({n}, dtype='{d}')" for n in (9, 300_007) for d in ("int32", "int64"))
    yield "tx.random.permutation(g, tx.arange(8).reshape(4, 2))"
    yield "(tx.arange(36).reshape(9, 4) / 64).topp(0.7)"
    yield "tx.random.integers(g.split(3)[2].fold_in(7), 9, 1000)"


def drawn(expression):
    """Return the last numbers of a draw, a hash of all, and where the stream then stands."""
    tx.manual_seed(SEED)
    result = eval(expression, {"tx": tx, "g": tx.Generator(SEED)})
    x, state = (result[0], result[1].state) if type(result) is tuple else (result, None)
    numbers = (tx.view_as_real(x) if x.dtype.kind == "c" else x).flatten()
    return {
        "dtype": x.dtype.name,
        "last": numbers[-9:].tolist(),
        "hash": hashlib.sha256(numbers.view("uint8").numpy()).hexdigest()[:16],
        "state": (tx.random.get_state() if state is None else state).tolist(),
    }


def store(folder):
    folder.mkdir()
    for protocol in PROTOCOLS:
        (folder / f"tensors-{protocol}.pickle").write_bytes(pickle.dumps(tensors(), protocol))
    (folder / "sparse.pickle").write_bytes(pickle.dumps(sparse_tensors(), 4))

    for name, settings in SETTINGS.items():
        params = {d: tx.tensor([1.0, -2.0, 0.3], dtype=d, requires_grad=True) for d in FLOATS}
        optimizer = getattr(tx.optim, name)(params, **settings)
        for _ in range(3):
            take_step(params, optimizer)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((params, optimizer), 4))
        tx.save(folder / f"{name}.safetensors", optimizer.state_dict())
        take_step(params, optimizer)
        stepped = {key: x.detach() for key, x in params.items()}
        tx.save(folder / f"{name}-next-step.safetensors", stepped)

    _, generator = tx.random.uniform(tx.Generator(SEED).fold_in(3), 17)
    (folder / "generator.pickle").write_bytes(pickle.dumps(generator, 4))
    upcoming, _ = tx.random.integers(generator, 9, 1000)
    tx.save(folder / "generator.safetensors", {"state": generator.state, "next": upcoming})
    lines = (f"{json.dumps(each)}: {json.dumps(drawn(each))}" for each in draws())
    (folder / "draws.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    bench = ["bench", "--quick", "--op", "elementwise/add", "--peers", "numpy"]
    command = [sys.executable, "-m", "tensorx", *bench, "--json", folder / "bench.json"]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    store(Path(sys.argv[1]))
