"""Tensors to and from other libraries and other processes: DLPack and pickle."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, SupportsIndex

from .._core import (
    as_dtype,
    bytes_of,
    check_detached,
    convert,
    export_capsule,
    from_bytes,
    given_names,
    import_tensor,
    is_leaf,
    is_scalar_tensor,
    set_names,
    tracks,
)
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import DeviceLike, Tensor

PICKLE_VERSION = 1


@op(axis_rules.like(0), result="tensor")
def from_dlpack(
    x: object, /, *, device: DeviceLike | None = None, copy: bool | None = None
) -> Tensor:
    """Return a tensor that shares the memory of another library's array, on that array's device.

    `copy=True` always copies, and `copy=False` is a BufferError if a copy is needed.
    """
    return import_tensor(x, device, copy)


def to_dlpack(
    x: Tensor,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Return a DLPack capsule. Another library's `from_dlpack` calls this."""
    return export_capsule(x, stream, max_version, dl_device, copy)


def reduce_tensor(x: Tensor, protocol: SupportsIndex, /) -> tuple[Any, ...]:
    """Return what pickle stores: the visible elements, row-major and little-endian."""
    from pickle import PickleBuffer

    if not (x.requires_grad and is_leaf(x)):
        check_detached(x, "pickle")
    if is_scalar_tensor(x):  # which must come back hashable, if it is a key
        return operator.methodcaller("take", 0), (x.reshape(1),)
    elements = bytes_of(x, "pickle")
    # Not of the memoryview: Python crashes when it collects a cycle in which one is still lent.
    data = PickleBuffer(elements.obj) if protocol.__index__() >= 5 else bytes(elements)
    state = (PICKLE_VERSION, x.dtype.name, x.shape, str(x.device), data)
    optional = (x.requires_grad and is_leaf(x), given_names(x))
    # A plain tensor's pickle has only the fields that every release reads.
    return _rebuild_tensor, (*state, *optional) if any(optional) else state


def duplicate(x: Tensor, _memo: object = None, /) -> Tensor:
    """Return what `copy.copy` and `copy.deepcopy` give: a leaf's copy is a leaf of its own."""
    if not is_leaf(x) or is_scalar_tensor(x) or (tracks(x) and not x.requires_grad):
        return x.copy()
    copy = x.detach().copy().requires_grad_(x.requires_grad)
    copy.grad = None if x.grad is None else x.grad.detach().copy()
    return copy


def _rebuild_tensor(version: int, *state: Any) -> Tensor:
    """Stored pickles call this as `tensorx._rebuild_tensor`, so it must read every version."""
    if version != PICKLE_VERSION:
        raise ValueError(
            f"pickle: the tensor is in format version {version!r}, and this tensorx reads up to "
            f"version {PICKLE_VERSION}; upgrade tensorx"
        )
    dtype, shape, device, data, *optional = state
    requires_grad, names = optional or (False, None)
    x = from_bytes(data, as_dtype(dtype, "pickle"), shape, "pickle")
    # Bytes cannot be written to, and it is only the protocol that chose them.
    x = convert(x, None, device, True if isinstance(data, bytes) else None, "pickle")
    return set_names(x, names, "pickle").requires_grad_(requires_grad)


_rebuild_tensor.__module__ = "tensorx"
