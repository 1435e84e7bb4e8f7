"""Questions about the CUDA devices, which load the back end only when they are asked."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._core import Device, as_device, set_cuda_opener

if TYPE_CHECKING:
    from ._core import DeviceLike


def _open(index: int, operation: str) -> Device:
    from ._backends.cuda.devices import open_device

    return open_device(index, operation)


def device_count() -> int:
    """Return the number of CUDA devices: 0 without CuPy or a driver."""
    from ._backends.cuda.devices import count_devices

    return count_devices()


def is_available() -> bool:
    """Return whether there is a CUDA device to use."""
    return device_count() > 0


def is_bf16_supported(device: DeviceLike = "cuda") -> bool:
    """Return whether the device exists and has instructions for bfloat16 matrix products.

    bfloat16 tensors work on every device; on older ones their products are slower.
    """
    from ._backends.cuda.devices import backend_of

    name = "is_bf16_supported"
    return is_available() and backend_of(as_device(device, name), name).launcher.has_bfloat16


def synchronize(device: DeviceLike = "cuda") -> None:
    """Wait until the device has done all the work queued on it."""
    from ._backends.cuda.devices import backend_of

    backend_of(as_device(device, "synchronize"), "synchronize").synchronize()


set_cuda_opener(_open)
