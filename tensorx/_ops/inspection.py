"""What the array API standard lets a program ask of its library."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import DTYPES, RANK_LIMIT, Device, DType, as_device, default_device, default_float
from .dtypes import complex_dtype, isdtype

if TYPE_CHECKING:
    from .._core import DeviceLike

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_BEYOND_THE_STANDARD = ("float16", "bfloat16")


class NamespaceInfo:
    """The answers are the same for every device."""

    def capabilities(self) -> dict[str, bool | int]:
        """Return which optional parts of the standard there are."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": RANK_LIMIT,
        }

    def default_device(self) -> Device:
        """Return the device that new tensors go to."""
        return default_device()

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """Return the dtype that Python data of each kind gets."""
        if device is not None:
            as_device(device, "default_dtypes")
        return {
            "real floating": default_float(),
            "complex floating": complex_dtype(default_float()),
            "integral": DTYPES["int64"],
            "indexing": DTYPES["int64"],
        }

    def devices(self) -> tuple[Device, ...]:
        """Return the CPU and each CUDA device."""
        from .._backends.cuda.devices import count_devices

        names = ["cpu", *(f"cuda:{index}" for index in range(count_devices()))]
        return tuple(as_device(name, "devices") for name in names)

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Return the standard's dtypes of that kind by name, which leaves out the 16-bit floats."""
        if device is not None:
            as_device(device, "dtypes")
        return {
            name: dtype
            for name, dtype in DTYPES.items()
            if name not in _BEYOND_THE_STANDARD and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """Return the array API standard's inspection object.

    Its methods are `capabilities`, `default_device`, `default_dtypes`, `devices` and `dtypes`.
    """
    return NamespaceInfo()
