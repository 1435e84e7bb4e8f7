"""Fits a logistic regression on a Dask cluster, to more data than its workers may hold in memory.

The rows stay on the workers, which spill them to disk. In each step every chunk gives its own
gradient, and only the weights and the gradients travel.
"""

import argparse
from collections.abc import Iterator

import dask.array as da
from dask.utils import format_bytes, parse_bytes
from distributed import Client, futures_of

import tensorx as tx
import tensorx.dask
from tensorx import Tensor


def connect(scheduler: str | None, workers: int, memory_limit: str) -> Client:
    if scheduler is not None:
        return Client(scheduler)
    return Client(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
    )


def make_data(rows: int, features: int, chunk_rows: int) -> tuple[da.Array, da.Array, Tensor]:
    """Return the rows, their noisy labels, and the weights that made the labels."""
    truth, generator = tx.random.normal(tx.Generator(0), features, std=features**-0.5)
    x, generator = tensorx.dask.normal(generator, (rows, features), chunks=(chunk_rows, -1))
    chance, _ = tensorx.dask.uniform(generator, rows, chunks=chunk_rows)
    scores = x.map_blocks(tx.matmul, truth, drop_axis=1, meta=chance._meta)
    return x, chance < scores.map_blocks(tx.sigmoid), truth


def total_loss(weights: Tensor, x: Tensor, labels: Tensor) -> Tensor:
    scores = x @ weights
    return (tx.nn.softplus(scores) - scores * labels).sum()


def loss_and_gradient(x: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    return tx.value_and_grad(total_loss)(weights, x, labels)


def fit(
    client: Client, x: da.Array, labels: da.Array, steps: int
) -> Iterator[tuple[float, Tensor]]:
    """Yield the mean loss before each step, and the weights after it."""
    x, labels = client.persist([x, labels])
    chunks = [sorted(futures_of(array), key=lambda future: future.key) for array in (x, labels)]
    weights = tx.zeros(x.shape[1])
    for _ in range(steps):
        parts = client.gather(client.map(loss_and_gradient, *chunks, weights=weights))
        # Summed in the order of the chunks, so the result does not depend on who computed what.
        loss, gradient = (tx.stack(each).sum(0) / len(x) for each in zip(*parts, strict=True))
        weights = weights - 4 * gradient  # the curvature is at most 1/4
        yield float(loss), weights


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scheduler", help="join this one, instead of starting a local cluster")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory-limit", default="500MB", help="of each local worker")
    parser.add_argument("--data", type=parse_bytes, default="2GB", help="the size of the rows")
    parser.add_argument("--chunk", type=parse_bytes, default="16MB")
    parser.add_argument("--features", type=int, default=128)
    parser.add_argument("--steps", type=int, default=6)
    options = parser.parse_args(argv)

    row_bytes = 4 * options.features
    rows, chunk_rows = (max(size // row_bytes, 1) for size in (options.data, options.chunk))
    x, labels, truth = make_data(rows, options.features, chunk_rows)
    with connect(options.scheduler, options.workers, options.memory_limit) as client:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        memory = sum(worker["memory_limit"] for worker in workers)
        print(f"{format_bytes(x.nbytes)} of rows, and {format_bytes(memory)} for all workers")
        for step, (loss, weights) in enumerate(fit(client, x, labels, options.steps), 1):
            print(f"step {step}: loss {loss:.5f}, {weights.dist(truth):.4f} from the true weights")


if __name__ == "__main__":
    main()
