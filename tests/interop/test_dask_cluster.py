"""Tensors on `dask.distributed`, with workers in processes of their own on the loopback address."""

import os
import signal

import numpy as np
import pytest
from support import assert_same, read, sample

import tensorx as tx

distributed = pytest.importorskip("distributed")
cluster_fit = pytest.importorskip("cluster_fit")
td = pytest.importorskip("tensorx.dask")


@pytest.fixture(scope="module")
def client():
    with cluster_fit.connect(None, 2, "1GB") as client:
        yield client


def chunk_types(client, lazy):
    kept = lazy.persist()
    return set(client.gather(client.map(type, distributed.futures_of(kept))))


def test_the_cluster_listens_only_on_the_loopback_address(client):
    import psutil

    pids = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [each for pid in pids for each in psutil.Process(pid).net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("method", ["p2p", "tasks"])
@pytest.mark.parametrize("dtype", ["float32", "complex128", "bool"])
def test_rechunking(client, method, dtype):
    array = sample(dtype, (60, 40))
    lazy = td.from_tensor(array, (10, 40)).rechunk((60, 7), method=method)
    assert chunk_types(client, lazy) == {tx.Tensor}
    assert_same(lazy.compute(), array)


def test_workers_load_and_draw_their_own_chunks(client, tmp_path):
    array = sample("float64", (50, 6))
    tx.save(tmp_path / "x.npy", array)
    noise, _ = td.normal(tx.Generator(3), array.shape, chunks=(7, 4), dtype="float64")
    lazy = td.load(tmp_path / "x.npy", (7, 4)) + noise
    assert chunk_types(client, lazy) == {tx.Tensor}
    expected = array + read(tx.random.normal(tx.Generator(3), array.shape, dtype="float64")[0])
    assert_same(lazy.compute(), expected)


def test_workers_spill_tensors_and_cache_little(client):
    def spill(dask_worker):
        from tensorx._backends.cpu.backend import cached_bytes

        while dask_worker.data.fast:
            dask_worker.data.evict()
        return dask_worker.data.spilled_total.memory, cached_bytes()

    kept = td.uniform(tx.Generator(0), (40, 2**20), chunks=(1, -1))[0].persist()
    distributed.wait(kept)
    spilled, cached = zip(*client.run(spill).values(), strict=True)
    assert sum(spilled) >= kept.nbytes and max(cached) <= 1e9 / 16
    assert_same(kept[:, 9].compute(), read(tx.random.uniform(tx.Generator(0), kept.shape)[0][:, 9]))


def test_the_example_joins_a_scheduler_and_finds_the_weights(client, capsys):
    sizes = ["--data", "8MB", "--chunk", "1MB", "--features", "8"]
    cluster_fit.main(["--scheduler", client.scheduler.address, *sizes])
    last = capsys.readouterr().out.splitlines()[-1]
    assert last.startswith("step 6") and float(last.split()[4]) < 0.03


def test_killing_a_worker_leaves_the_fit_unchanged(client):
    x, labels, _ = cluster_fit.make_data(20_000, 8, 1000)
    *_, (_, undisturbed) = cluster_fit.fit(client, x, labels, 4)

    steps = cluster_fit.fit(client, x, labels, 4)
    next(steps)
    held = client.has_what()
    victim = max(held, key=lambda worker: len(held[worker]))
    assert len(held[victim]) >= 10
    os.kill(client.run(os.getpid)[victim], signal.SIGKILL)
    *_, (_, disturbed) = steps
    assert victim not in client.has_what()
    assert_same(disturbed, read(undisturbed))

    rows, targets, weights = read(x.compute()), read(labels.compute()), np.zeros(8)
    for _ in range(4):
        weights -= 4 * rows.T @ (1 / (1 + np.exp(-rows @ weights)) - targets) / len(rows)
    np.testing.assert_allclose(disturbed, weights, atol=1e-5)
