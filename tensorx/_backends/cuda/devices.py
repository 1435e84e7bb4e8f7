"""Opens the driver and its devices, each when it is first needed."""

from __future__ import annotations

import threading
from typing import Any

from ... import _core
from ..._core import Device
from .backend import CudaBackend
from .driver import Driver, Unavailable

_lock = threading.RLock()
_driver: Driver | None = None
_devices: dict[int, Device] = {}


def use_driver(driver: Driver) -> None:
    """Put another driver in CuPy's place, before any device is open."""
    global _driver
    with _lock:
        if _devices:
            raise RuntimeError("the driver cannot change once a device is open")
        _driver = driver


def open_driver() -> Driver:
    global _driver
    with _lock:
        if _driver is None:
            from .cupy_driver import CupyDriver

            _driver = CupyDriver()
        return _driver


def count_devices() -> int:
    try:
        return open_driver().device_count()
    except Unavailable:
        return 0


def describe_devices() -> list[str]:
    cards = [open_driver().properties(index) for index in range(count_devices())]
    return [
        f"cuda:{index} ({name}, sm_{architecture}, {memory_bytes / 2**30:.0f} GiB)"
        for index, (name, architecture, memory_bytes) in enumerate(cards)
    ]


def open_device(index: int, operation: str) -> Device:
    with _lock:
        if index not in _devices:
            try:
                count = open_driver().device_count()
            except Unavailable as reason:
                raise RuntimeError(f"{operation}: cannot use CUDA: {reason}") from reason.__cause__
            if index >= count:
                raise ValueError(
                    f"{operation}: no device cuda:{index}; the last one that the driver and "
                    f"CUDA_VISIBLE_DEVICES allow is cuda:{count - 1}"
                )
            _devices[index] = Device("cuda", index, CudaBackend(open_driver(), index))
        return _devices[index]


def backend_of(device: Device, operation: str) -> CudaBackend:
    backend = _core.backend_of(device)
    if not isinstance(backend, CudaBackend):
        raise ValueError(f"{operation}: expected a CUDA device, not {device}")
    return backend


def release_unused() -> None:
    for index in list(_devices):  # touching any other would open a context on it
        open_driver().release_unused(index)


def call(device: Device, function: str, /, *arguments: Any, **options: Any) -> Any:
    """Call one of CuPy's functions, such as "linalg.svd", on tensors of that device."""
    launcher = backend_of(device, function).launcher
    return launcher.driver.call(launcher.index, function, *arguments, **options)
