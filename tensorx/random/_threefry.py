"""The Threefry block cipher behind the streams, and conversion of its bits to uniform floats."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import Kernel, as_dtype, as_tensor, common_shape, default_float, new_tensor
from .._ops.dtypes import astype, finfo
from .._runtime.dtypes import float64, uint32, uint64
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Device, DTypeLike, Operand, Tensor

_THREEFRY = Kernel("threefry", outputs=("out",), inputs=("keys", "counters"), integers=("count",))


def _words(value: Operand, operation: str, device: Device | None = None) -> Tensor:
    words = as_tensor(value, operation, device)
    if words.dtype is not uint32:
        raise TypeError(f"{operation}: expected uint32, not {words.dtype}")
    return words


@op(axis_rules.elementwise, module="random")
def threefry4x32(key: Operand, counter: Operand, /) -> Tensor:
    """Return Threefry4x32-20 of uint32 tensors whose last size is 4. The other axes broadcast."""
    name = "threefry4x32"
    key = _words(key, name)
    counter = _words(counter, name, key.device)
    if key.shape[-1:] != (4,) or counter.shape[-1:] != (4,):
        raise ValueError(f"{name}: the last sizes of {key.shape} and {counter.shape} must be 4")
    shape = common_shape([key.shape, counter.shape], name)
    out = new_tensor(shape, uint32, key.device, False, name)
    if out.size:
        keys, counters = (x.broadcast_to(shape).contiguous() for x in (key, counter))
        _THREEFRY.launch(name, uint32, out=out, keys=keys, counters=counters, count=out.size)
    return out


@op(axis_rules.like(0), module="random")
def bits_to_uniform(bits: Operand, /, dtype: DTypeLike | None = None) -> Tensor:
    """Convert uint32 to floats in [0, 1), using as many top bits as the dtype holds exactly.

    For float64, each pair along the last axis, low word first, makes one value.
    """
    name = "bits_to_uniform"
    words, dtype = _words(bits, name), default_float() if dtype is None else as_dtype(dtype, name)
    if dtype.kind != "f":
        raise TypeError(f"{name}: expected a real floating dtype, not {dtype}")
    if dtype is float64:
        if not words.ndim or words.shape[-1] % 2:
            raise ValueError(f"{name}: float64 needs an even last size, not {words.shape}")
        words = words.copy().view(uint64)
    count = round(2 / finfo(dtype).eps)
    return astype(words >> (8 * words.itemsize - count.bit_length() + 1), dtype).div_(count)
