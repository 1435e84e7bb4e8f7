"""Softmax and its logarithm."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import as_tensor, is_recording, normalize_axis, primitive
from .._runtime.names import axis_rules
from .._runtime.op import op
from .comparison import where
from .dtypes import astype, computing_dtype
from .row_kernels import MAX_ROW_LENGTH, as_real, as_rows, new_like, row_kernel, row_shape

if TYPE_CHECKING:
    from .._core import Axis, DTypeLike, Operand, Tensor

_FORWARD = {name: row_kernel(name, ("out",), ("x",)) for name in ("softmax", "log_softmax")}
_BACKWARD = {
    name: row_kernel(f"{name}_backward", ("out",), ("grad", "result")) for name in _FORWARD
}


def _softmax_vjp(g: Tensor, name: str, out: Tensor) -> Tensor:
    if not is_recording():
        grad_x, rows = new_like(g, name), as_rows(g)
        _BACKWARD[name].launch(
            name,
            g.dtype,
            out=grad_x.reshape(rows.shape),
            grad=rows,
            result=as_rows(out),
            shape=row_shape(rows),
        )
        return grad_x
    # As in the kernels, the gradient of a probability near 1 must not come from a cancellation.
    if name == "softmax":
        g = g - where(out > 0.75, g, 0).sum(-1, keepdims=True)
        return out * (g - (g * out).sum(-1, keepdims=True))
    dominant, total = out > -0.25, g.sum(-1, keepdims=True)
    others = where(dominant, 0, g).sum(-1, keepdims=True)
    return where(dominant, -out.expm1() * total - others, g - out.exp() * total)


def _softmax_jvp(t: Tensor, name: str, out: Tensor) -> Tensor:
    if name == "softmax":  # whose Jacobian is symmetric
        return _softmax_vjp(t, name, out)
    weights = out.exp()
    t = t - where(out > -0.25, t, 0).sum(-1, keepdims=True)
    return t - (weights * t).sum(-1, keepdims=True)


@primitive(vjp=[_softmax_vjp], jvp=[_softmax_jvp])
def _softmax(x: Tensor, name: str) -> Tensor:
    out, rows = new_like(x, name), as_rows(x)
    _FORWARD[name].launch(name, x.dtype, out=out.reshape(rows.shape), x=rows, shape=row_shape(rows))
    return out


def along_last(name: str, x: Tensor) -> Tensor:
    if x.size == 0:
        return x.copy()
    if x.shape[-1] <= MAX_ROW_LENGTH:
        return _softmax(x, name)
    shifted = astype(x, computing_dtype(x.dtype), copy=False) - x.detach().max(-1, keepdims=True)
    total = (terms := shifted.exp()).sum(-1, keepdims=True)
    return astype(
        terms / total if name == "softmax" else shifted - total.log(), x.dtype, copy=False
    )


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


@op(axis_rules.like(0), method=True)
def softmax(x: Operand, /, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return exp(x) / sum(exp(x)) along an axis, after a cast to `dtype`. All -inf gives NaN."""
    return _along("softmax", x, axis, dtype)


@op(axis_rules.like(0), method=True)
def log_softmax(x: Operand, /, axis: Axis = -1, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the logarithm of `softmax`, accurate also where that is near 0 or 1."""
    return _along("log_softmax", x, axis, dtype)
