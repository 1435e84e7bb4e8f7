"""The default dtype, for the process and for a thread or task."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

import tensorx as tx


def default():
    return tx.tensor(1.0).dtype


def test_a_block_changes_every_default_and_restores_it():
    with pytest.raises(KeyError), tx.defaults(dtype="float64", device="cpu"):
        whole = tx.arange(3)
        results = [tx.zeros(1), whole / 2, tx.exp(whole), whole.mean(), tx.linspace(0, 1, 2)]
        assert {x.dtype for x in results} == {tx.float64}
        assert (tx.tensor(1j).dtype, whole.device) == (tx.complex128, "cpu")
        raise KeyError
    assert default() is tx.float32


def test_threads_see_only_the_process_default():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(default).result()  # started outside the block, so that it inherits nothing
        tx.set_defaults(dtype="float16")
        try:
            with tx.defaults(dtype="float64"):
                assert (default(), pool.submit(default).result()) == (tx.float64, tx.float16)
        finally:
            tx.set_defaults(dtype="float32")


def test_tasks_keep_their_own():
    async def task(dtype):
        with tx.defaults(dtype=dtype):
            await asyncio.sleep(0)
            return default()

    async def both():
        return await asyncio.gather(task("float16"), task("float64"))

    assert asyncio.run(both()) == [tx.float16, tx.float64]


def test_a_refused_change_changes_nothing():
    with pytest.raises(ValueError, match=r"^set_defaults"):
        tx.set_defaults(dtype="float64", device="abacus")
    with pytest.raises(TypeError, match=r"^set_defaults"):
        tx.set_defaults(dtype="int32")
    assert default() is tx.float32
