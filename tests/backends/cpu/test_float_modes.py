"""Workers compute in the caller's floating-point mode, and go back to their own afterwards."""

import ctypes
import os
import platform
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import tensorx as tx
from tensorx._backends.cpu import backend

# The control register's place among the words of glibc's fenv_t, and its bits for each mode.
WORD, MODES = {
    "x86_64": (7, {"ftz": 0x8000, "daz": 0x40, "down": 0x2000, "up": 0x4000, "zero": 0x6000}),
    "aarch64": (0, {"ftz": 1 << 24, "up": 1 << 22, "down": 2 << 22, "zero": 3 << 22}),
}.get(platform.machine(), (0, {}))

pytestmark = [
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's fenv_t"),
    pytest.mark.skipif(not backend.HAS_OPENMP, reason="built without OpenMP"),
    pytest.mark.usefixtures("restore_threads"),
]


def environment():
    words = (ctypes.c_uint32 * 8)()
    assert ctypes.CDLL("libm.so.6").fegetenv(words) == 0
    return words


def current_modes():
    word = environment()[WORD]
    return {name for name, bits in MODES.items() if word & bits == bits}


@contextmanager
def float_mode(name):
    before, wanted = environment(), environment()
    wanted[WORD] |= MODES[name]
    assert ctypes.CDLL("libm.so.6").fesetenv(wanted) == 0
    try:
        yield
    finally:
        ctypes.CDLL("libm.so.6").fesetenv(before)


def with_new_workers(test):
    """OpenMP gives each calling thread its own workers, which start in that thread's mode."""
    tx.set_num_threads(3)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(test).result()


def use_the_workers():
    """Return once they have started: on a crowded machine tensorx works alone for a while."""
    before = set(os.listdir("/proc/self/task"))
    for _ in range(300):
        tx.ones(1 << 20).sum()
        if set(os.listdir("/proc/self/task")) - before:
            return
        time.sleep(0.01)
    pytest.skip("no worker started")


@pytest.fixture(scope="module")
def numbers():
    """Among these and their products with 0.375 are subnormal and inexact ones."""
    rng = np.random.default_rng(0)
    return (rng.standard_normal((700, 900)) * 2e-38).astype("float32")


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_set_after_the_workers_started(mode, numbers):
    def test():
        use_the_workers()
        usual = numbers * 0.375
        with float_mode(mode):
            wanted = numbers * 0.375
            found = [(tx.asarray(numbers) * 0.375).numpy() for _ in range(5)]
        assert wanted.tobytes() != usual.tobytes()
        assert all(each.tobytes() == wanted.tobytes() for each in found)

    with_new_workers(test)


@pytest.mark.parametrize("mode", MODES)
def test_workers_that_started_in_a_mode_since_left(mode, numbers):
    def test():
        with float_mode(mode):
            use_the_workers()
        wanted = (numbers * 0.375).tobytes()
        assert all((tx.asarray(numbers) * 0.375).numpy().tobytes() == wanted for _ in range(5))

    with_new_workers(test)


@pytest.mark.parametrize("mode", MODES)
def test_same_bits_at_any_thread_count(mode, numbers):
    x = tx.asarray(numbers)
    y = x * 1e38
    narrow = y.astype("bfloat16")
    narrow[350, 0] = 1e-30  # which takes one block of the product off the path for pairs

    def results():
        tensors = x.sum(0), x.cumulative_sum(1), x @ y.T, y.exp(), y.var(), y.softmax()
        tensors += (x.astype("float64"), (narrow @ narrow.T).astype("float32"))
        return [each.numpy().tobytes() for each in tensors]

    tx.set_num_threads(3)
    results()
    with float_mode(mode):
        together = results()
        tx.set_num_threads(1)
        assert results() == together


@pytest.mark.parametrize("mode", MODES)
def test_other_libraries_find_the_workers_as_they_left_them(mode):
    def test():
        tx.set_num_threads(2)  # or a further worker could start in the mode, and keep it
        use_the_workers()
        with float_mode(mode):
            for _ in range(5):
                tx.ones(1 << 20).sum()
            assert mode in current_modes()
        seen = []
        report = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: seen.append(current_modes()))
        ctypes.CDLL(backend.__file__).GOMP_parallel(report, None, 2, 0)
        assert seen and not any(seen)

    with_new_workers(test)
