"""Choosing the defaults of the functions that make tensors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from .._runtime.creation_defaults import reset_context, set_for_context, set_for_process
from .._runtime.defaults import LOCAL_DEVICE, LOCAL_DTYPE, floating_default, set_process_defaults
from .._runtime.device import as_device
from .._runtime.gate import Intercepting

if TYPE_CHECKING:
    from .._spec import Layout
    from .annotations import DeviceLike, DTypeLike


def _changes(layout: Layout | None, requires_grad: bool | None, operation: str) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if layout is not None:
        if not isinstance(layout, Intercepting) or not hasattr(layout, "name"):
            raise TypeError(f"{operation}: layout must be tensorx.strided or tensorx.sparse")
        changes["layout"] = layout.name != "strided" and layout
    if requires_grad not in (None, False, True):
        raise TypeError(f"{operation}: requires_grad must be True, False or None")
    if requires_grad is not None:
        changes["requires_grad"] = bool(requires_grad)
    return changes


@contextmanager
def defaults(
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    layout: Layout | None = None,
    requires_grad: bool | None = None,
) -> Iterator[None]:
    """Change defaults within a block, for this thread or task. None leaves one as it is.

    `dtype` is the floating dtype, and `device` where new tensors are. `layout` and `requires_grad`
    stand in for those keywords of `tensor`, `zeros`, `randn` and the other functions that make
    tensors, but not of `asarray`. Integer and bool tensors get no gradient. For example, within
    `with tx.defaults(requires_grad=True):`, `tx.randn(3)` is a leaf.
    """
    with ExitStack() as changes:
        if dtype is not None:
            changes.callback(
                LOCAL_DTYPE.reset, LOCAL_DTYPE.set(floating_default(dtype, "defaults"))
            )
        if device is not None:
            changes.callback(LOCAL_DEVICE.reset, LOCAL_DEVICE.set(as_device(device, "defaults")))
        if keywords := _changes(layout, requires_grad, "defaults"):
            changes.callback(reset_context, set_for_context(keywords))
        yield


def set_defaults(
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    layout: Layout | None = None,
    requires_grad: bool | None = None,
) -> None:
    """Change what `defaults` does, but for the process: `tx.set_defaults(dtype=tx.float64)`."""
    keywords = _changes(layout, requires_grad, "set_defaults")
    set_process_defaults(
        None if dtype is None else floating_default(dtype, "set_defaults"),
        None if device is None else as_device(device, "set_defaults"),
    )
    set_for_process(keywords)
