"""Choosing the defaults of the functions that make tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core import DEVICE, DTYPE, LAYOUT, REQUIRES_GRAD, Intercepting, as_device, floating_default
from .._runtime.decorator import Mode

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Setting
    from .._runtime.spec import Layout


def _changes(
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    layout: Layout | None,
    requires_grad: bool | None,
    operation: str,
) -> dict[Setting, Any]:
    changes: dict[Setting, Any] = {}
    if dtype is not None:
        changes[DTYPE] = floating_default(dtype, operation)
    if device is not None:
        changes[DEVICE] = as_device(device, operation)
    if layout is not None:
        if not isinstance(layout, Intercepting) or not hasattr(layout, "name"):
            raise TypeError(f"{operation}: layout must be tensorx.strided or tensorx.sparse")
        changes[LAYOUT] = None if layout.name == "strided" else layout
    if requires_grad not in (None, False, True):
        raise TypeError(f"{operation}: requires_grad must be True, False or None")
    if requires_grad is not None:
        changes[REQUIRES_GRAD] = bool(requires_grad)
    return changes


def defaults(
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    layout: Layout | None = None,
    requires_grad: bool | None = None,
) -> Mode:
    """Change defaults within a block, for this thread or task. None leaves one as it is.

    `dtype` is the floating dtype, and `device` where new tensors are. `layout` and `requires_grad`
    are defaults for the keywords of `tensor`, `zeros`, `randn` and the other functions that make
    tensors, but not of `asarray`. Integer and bool tensors get no gradient. For example, within
    `with tx.defaults(requires_grad=True):`, `tx.randn(3)` is a leaf.
    """
    return Mode(_changes(dtype, device, layout, requires_grad, "defaults"))


def set_defaults(
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    layout: Layout | None = None,
    requires_grad: bool | None = None,
) -> None:
    """Set the `defaults` for the whole process, as in `tx.set_defaults(dtype=tx.float64)`."""
    for setting, value in _changes(dtype, device, layout, requires_grad, "set_defaults").items():
        setting.outside = value
