"""Choosing the default floating dtype and device."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from .._runtime.defaults import LOCAL_DEVICE, LOCAL_DTYPE, floating_default, set_process_defaults
from .._runtime.device import as_device

if TYPE_CHECKING:
    from .annotations import DeviceLike, DTypeLike


@contextmanager
def defaults(*, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Iterator[None]:
    """Change the default floating dtype or device within a block, for this thread or task."""
    with ExitStack() as changes:
        if dtype is not None:
            changes.callback(
                LOCAL_DTYPE.reset, LOCAL_DTYPE.set(floating_default(dtype, "defaults"))
            )
        if device is not None:
            changes.callback(LOCAL_DEVICE.reset, LOCAL_DEVICE.set(as_device(device, "defaults")))
        yield


def set_defaults(*, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> None:
    """Change the default floating dtype or device for the process."""
    set_process_defaults(
        None if dtype is None else floating_default(dtype, "set_defaults"),
        None if device is None else as_device(device, "set_defaults"),
    )
