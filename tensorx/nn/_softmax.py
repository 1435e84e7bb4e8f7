"""Softmax and its logarithm."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import as_tensor, is_recording, normalize_axis, primitive
from .._ops.comparison import where
from .._ops.dtypes import astype, computing_dtype
from ._fusing import LONGEST_ROW, as_real, as_rows, new_like, run_rows

if TYPE_CHECKING:
    from .._ops.annotations import Axis, DTypeLike, Operand
    from .._tensor import Tensor


def _by_kernel(name: str, kernel: str, *operands: Tensor) -> Tensor:
    out, rows = new_like(operands[0], name), tuple(map(as_rows, operands))
    run_rows(name, kernel, rows[0], (out.reshape(rows[0].shape),), rows)
    return out


def _gradient(g: Tensor, name: str, out: Tensor) -> Tensor:
    if not is_recording():
        return _by_kernel(name, f"{name}_backward", g, out)
    # As in the kernels, the gradient of a probability near 1 must not come from a cancellation.
    if name == "softmax":
        g = g - where(out > 0.75, g, 0).sum(-1, keepdims=True)
        return out * (g - (g * out).sum(-1, keepdims=True))
    leads, total = out > -0.25, g.sum(-1, keepdims=True)
    others = where(leads, 0, g).sum(-1, keepdims=True)
    return where(leads, -out.expm1() * total - others, g - out.exp() * total)


@primitive(vjp=[_gradient])
def _fused(x: Tensor, name: str) -> Tensor:
    return _by_kernel(name, name, x)


def along_last(name: str, x: Tensor) -> Tensor:
    if x.size == 0:
        return x.copy()
    if x.shape[-1] <= LONGEST_ROW:
        return _fused(x, name)
    gaps = astype(x, computing_dtype(x.dtype), copy=False) - x.detach().max(-1, keepdims=True)
    total = (terms := gaps.exp()).sum(-1, keepdims=True)
    return astype(terms / total if name == "softmax" else gaps - total.log(), x.dtype, copy=False)


def _along(name: str, x: Operand, axis: Axis, dtype: DTypeLike | None) -> Tensor:
    x = as_tensor(x, name, precise=dtype is not None)
    if dtype is not None or x.dtype.kind != "f":
        x = as_tensor(as_real(name, x if dtype is None else astype(x, dtype, copy=False))[0], name)
    rank = x.ndim
    if normalize_axis(axis, rank or 1, name) == rank - 1:
        return along_last(name, x)
    if rank == 0:
        return along_last(name, x[None])[0]
    return along_last(name, x.transpose(axis, -1)).transpose(axis, -1)


def softmax(x: Operand, /, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return exp(x) over its sum along an axis, after a cast to `dtype`. All -inf gives NaN."""
    return _along("softmax", x, axis, dtype)


def log_softmax(x: Operand, /, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm of `softmax`, accurate also where that is near 0 or 1."""
    return _along("log_softmax", x, axis, dtype)
