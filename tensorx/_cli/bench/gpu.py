"""GPU timers, and measurements of the GPU's peak bandwidth and FLOP/s."""

import importlib
import time
import timeit
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from tensorx._cli.bench.timing import Timer, seconds_per_call

BATCH_SECONDS = 2e-3  # hides the synchronisation that ends a batch
_LIMIT_SECONDS = 0.02
_PEAK_EXTENT = 4096  # a product that fills any card


class Gpu(ABC):
    """A device as one library drives it. Events are recorded on that library's current stream."""

    @abstractmethod
    def new_event(self) -> Any:
        """Return a timing event, which has `record()` and `synchronize()`."""

    @abstractmethod
    def milliseconds(self, start: Any, end: Any) -> float:
        """Return the time between two events that have happened."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for all the work on the device."""

    @abstractmethod
    def release(self) -> None:
        """Give pooled memory back, because the other libraries share the card."""


class EventTimer:
    """The device's time for a run of calls."""

    def __init__(self, calls: Timer, gpu: Gpu) -> None:
        self._calls, self._gpu = calls, gpu
        self._start, self._end = gpu.new_event(), gpu.new_event()

    def timeit(self, number: int, /) -> float:
        # An idle device would stamp the first event at once, and then wait for the first launch.
        self._calls.timeit(1)
        self._start.record()
        self._calls.timeit(number)
        self._end.record()
        self._end.synchronize()
        return self._gpu.milliseconds(self._start, self._end) / 1e3


class HostTimer:
    """The host's time for a run of calls, from an idle device to an idle device."""

    def __init__(self, calls: Timer, gpu: Gpu) -> None:
        self._calls, self._gpu = calls, gpu

    def timeit(self, number: int, /) -> float:
        self._gpu.synchronize()
        start = time.perf_counter()
        self._calls.timeit(number)
        self._gpu.synchronize()
        return time.perf_counter() - start


class TorchGpu(Gpu):
    def __init__(self, index: int) -> None:
        self._cuda = importlib.import_module("torch").cuda
        if not self._cuda.is_available():
            raise RuntimeError("this PyTorch cannot use CUDA")
        self._cuda.set_device(index)

    def new_event(self) -> Any:
        return self._cuda.Event(enable_timing=True)

    def milliseconds(self, start: Any, end: Any) -> float:
        return float(start.elapsed_time(end))

    def synchronize(self) -> None:
        self._cuda.synchronize()

    def release(self) -> None:
        self._cuda.empty_cache()


class CupyGpu(Gpu):
    """The GPU through CuPy. tensorx uses it too, since it shares CuPy's stream and memory pool."""

    def __init__(self, index: int) -> None:
        self._cupy = importlib.import_module("cupy")
        self._index = index
        self._device = self._cupy.cuda.Device(index)
        self._device.use()

    def new_event(self) -> Any:
        return self._cupy.cuda.Event()

    def milliseconds(self, start: Any, end: Any) -> float:
        return float(self._cupy.cuda.get_elapsed_time(start, end))

    def synchronize(self) -> None:
        self._device.synchronize()

    def release(self) -> None:
        self._cupy.get_default_memory_pool().free_all_blocks()

    def describe(self) -> dict[str, object]:
        """Return what a saved run records of the card."""
        runtime = self._cupy.cuda.runtime
        properties = runtime.getDeviceProperties(self._index)
        major, minor = divmod(runtime.driverGetVersion() // 10, 100)
        return {
            "gpu": properties["name"].decode(),
            "gpu_architecture": f"sm_{properties['major']}{properties['minor']}",
            "gpu_memory_bytes": properties["totalGlobalMem"],
            "gpu_cache_bytes": properties["l2CacheSize"],
            "cuda_driver": f"{major}.{minor}",
        }

    def peak_bandwidth(self, nbytes: int) -> float:
        """Return the bytes/s, read plus written, of a copy within a working set of `nbytes`."""
        half = max(1, nbytes // 2)
        source, target = (self._cupy.ones(half, "uint8") for _ in range(2))
        copy = timeit.Timer(lambda: target.data.copy_from_device_async(source.data, half))
        return 2 * half / self._seconds(copy)

    def peak_flops(self, dtype: str) -> float:
        """Return the FLOP/s of cuBLAS on a large square product."""
        # Zeros draw less power, so they would run at a clock that real data does not get.
        values = np.random.default_rng(0).random((_PEAK_EXTENT, _PEAK_EXTENT), np.float32) - 0.5
        matrix = self._cupy.asarray(values).astype(dtype)
        product = timeit.Timer(lambda: matrix @ matrix)
        product.timeit(1)  # loads cuBLAS
        return 2 * _PEAK_EXTENT**3 / self._seconds(product)

    def _seconds(self, calls: Timer) -> float:
        return seconds_per_call(EventTimer(calls, self), _LIMIT_SECONDS, BATCH_SECONDS)
