"""Times Dask on a local cluster, with tensors for chunks and with NumPy's arrays.

Both get the same values, chunks and workers, and take turns. The exit status is 1 if their results
differ.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))

import cluster_fit
import dask.array as da
import numpy as np
from dask.utils import parse_bytes
from distributed import Client, futures_of, wait

import tensorx as tx
import tensorx.dask
from tensorx._cli.formatting import format_ratio, format_seconds
from tensorx._cli.terminal import show_table

EXPRESSIONS: dict[str, Callable[[da.Array], da.Array]] = {
    "tanh(2x + 1).sum()": lambda x: da.tanh(2 * x + 1).sum(),
    "x.std(0)": lambda x: x.std(0),
    "(x - x.mean(0)).max(1).mean()": lambda x: (x - x.mean(0)).max(1).mean(),
    "x.T @ x": lambda x: x.T @ x,
    "x.cumsum(0)[-1]": lambda x: x.cumsum(0)[-1],
    "peer-to-peer rechunk": lambda x: x.rechunk((-1, x.shape[1] // 16), method="p2p").max(0),
}


def numpy_gradient(x: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (1 / (1 + np.exp(-(x @ weights))) - labels) @ x


def tensor_gradient(x: tx.Tensor, labels: tx.Tensor, weights: tx.Tensor) -> tx.Tensor:
    return cluster_fit.loss_and_gradient(x, labels, weights)[1]


def fit_step(client: Client, gradient: Callable, arrays: list[da.Array], weights: object) -> object:
    chunks = [sorted(futures_of(array), key=lambda future: future.key) for array in arrays]
    return sum(client.gather(client.map(gradient, *chunks, weights=weights, pure=False)))


def numpy_chunk(path: Path, block_info: dict) -> np.ndarray:
    window = tuple(slice(*span) for span in block_info[None]["array-location"])
    return np.array(np.load(path, mmap_mode="r")[window])


def race(ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> list[str]:
    """Return the best time of each, their ratio, and whether the results agree."""
    times, results = ([], []), [None, None]
    for _ in range(rounds):
        for side, run in enumerate((ours, theirs)):
            start = time.perf_counter()
            results[side] = np.asarray(run())
            times[side].append(time.perf_counter() - start)
            time.sleep(0.2)  # for the scheduler to forget the results
    best = [min(each) for each in times]
    agree = np.allclose(*results, rtol=0, atol=1e-3 * max(np.abs(results[1]).max(), 1))
    return [*map(format_seconds, best), format_ratio(best[1] / best[0]), "yes" if agree else "NO"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--data", type=parse_bytes, default="1GiB")
    parser.add_argument("--chunk", type=parse_bytes, default="64MiB")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    features = 256
    shape, chunks = (options.data // 4 // features, features), (options.chunk // 4 // features, -1)

    with cluster_fit.connect(None, options.workers, "auto") as client:
        *ours, truth = cluster_fit.make_data(*shape, chunks[0])
        ours = client.persist(ours)
        metas = [np.asarray(each._meta) for each in ours]
        theirs = client.persist(
            [each.map_blocks(np.array, meta=meta) for each, meta in zip(ours, metas, strict=True)]
        )
        wait([ours, theirs])
        cases = {
            name: (expression(ours[0]).compute, expression(theirs[0]).compute)
            for name, expression in EXPRESSIONS.items()
        }
        cases["a step of the example's fit"] = (
            partial(fit_step, client, tensor_gradient, ours, truth / 2),
            partial(fit_step, client, numpy_gradient, theirs, truth.numpy() / 2),
        )
        drawn = da.random.default_rng(0).standard_normal(shape, chunks=chunks, dtype=np.float32)
        cases["normal(...).mean()"] = (
            tensorx.dask.normal(tx.Generator(1), shape, chunks=chunks)[0].mean().compute,
            drawn.mean().compute,
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "x.npy")
            tx.save(path, ours[0].compute())
            loaded = da.map_blocks(numpy_chunk, path, chunks=ours[0].chunks, meta=metas[0])
            cases["load(...).max()"] = (
                tensorx.dask.load(path, chunks).max().compute,
                loaded.max().compute,
            )
            table = [[name, *race(*pair, options.rounds)] for name, pair in cases.items()]
    show_table(["case", "tensors", "arrays", "speed-up", "agree"], table)
    return int(any(row[-1] == "NO" for row in table))


if __name__ == "__main__":
    raise SystemExit(main())
