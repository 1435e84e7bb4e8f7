"""The block cache, and how much memory operations take."""

import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import tensorx as tx
from tensorx._backends.cpu import backend
from tensorx._backends.cpu.backend import SANITIZED

needs_cache = pytest.mark.unsanitized(reason="a sanitized build caches no blocks")


def address(x):
    return x.numpy().ctypes.data


@needs_cache
@pytest.mark.parametrize("count", [0, 1, 65, 5000, 1 << 18, (1 << 21) + 1])
def test_blocks_are_aligned_reused_and_cleared(count):
    dirty = tx.full(count, 255, dtype=tx.uint8)
    first = address(dirty)
    del dirty
    clean = tx.zeros(count, dtype=tx.uint8)
    assert (address(clean), first % 64, clean.numpy().any()) == (first, 0, False)


@needs_cache
def test_the_cache_is_bounded_and_can_be_emptied():
    blocks = [tx.empty(backend.CACHE_LIMIT // 5, dtype=tx.uint8) for _ in range(12)]
    del blocks
    assert 0 < backend.cached_bytes() <= backend.CACHE_LIMIT
    tx.empty_cache()
    assert backend.cached_bytes() == 0


def test_a_failed_allocation_empties_the_cache_and_leaves_the_library_working():
    tx.empty(1 << 20)
    with pytest.raises(MemoryError, match=r"zeros: cannot allocate .* \(16777216, 4294967296\)"):
        tx.zeros((1 << 24, 1 << 32))
    assert (backend.cached_bytes(), tx.ones(3).sum().item()) == (0, 3)


def peak_beyond_result(work):
    tracemalloc.start()
    try:
        result = work()
        return tracemalloc.get_traced_memory()[1] - result.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "expression",
    [
        "x + half.T",
        "tx.exp(half)",
        "tx.add(x, half, out=x)",
        "tx.add(x[:, :1024], x[:, 1024:], out=x[:, :1024])",
        "tx.var(half, 0)",
        "tx.var(x.reshape(-1, 4), 1)",
        "tx.norm(x, 1.5)",
        "tx.dist(x, half.T, 1)",
        "tx.argmax(x.T)",
        "tx.renorm(half, 2, 0, 1)",
        "tx.cumulative_sum(half.reshape(-1), dtype=tx.float32)",
        "half[:64] @ half.T",
    ],
)
def test_scratch_is_small(expression):
    names = {"tx": tx, "x": tx.ones((2048, 2048)), "half": tx.ones((2048, 2048), dtype=tx.float16)}
    assert peak_beyond_result(lambda: eval(expression, names)) < (1 << 20) * (
        tx.get_num_threads() + 1
    )


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@pytest.mark.skipif(SANITIZED or sys.platform != "linux", reason="it reads the resident memory")
@pytest.mark.parametrize("compiler", [tx.fuse, tx.jit])
@pytest.mark.parametrize(
    "f",
    [
        lambda a, b: 2 * a * a + a * b.T - b * b,
        lambda a, b: ((a - b) * (a + b)).sum(0),
        lambda a, b: a / tx.sqrt((a * a).mean(1, keepdims=True) + 1),
        lambda a, b: (a + 1) / (a + 1).sum(),
    ],
)
def test_a_fused_temporary_takes_no_memory(f, compiler):
    x, half, compiled = tx.ones((2048, 2048)), tx.ones((2048, 2048), dtype=tx.float16), compiler(f)
    compiled(x, half)
    tx.empty_cache()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident("VmRSS")
    nbytes = compiled(x, half).nbytes
    assert resident("VmHWM") - before - nbytes < (1 << 20) * (tx.get_num_threads() + 1)


@pytest.mark.parametrize("last", [1, 0.5, 1j])
def test_a_list_needs_no_second_copy(last):
    data = [[1] * 1000] * 999 + [[1] * 999 + [last]]
    assert peak_beyond_result(lambda: tx.tensor(data)) < (4_100_000 if last == 0.5 else 100_000)
    np.testing.assert_array_equal(tx.tensor(data)[-1, -2:], [1, last])
