"""Normalisation of the last axis."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import batch_levels, new_tensor, primitive
from .._ops.dtypes import astype, computing_dtype, finfo
from .._ops.moments import float_argument
from .._ops.row_kernels import (
    MAX_ROW_LENGTH,
    as_real,
    as_rows,
    check_vector,
    for_each_row,
    new_like,
    row_kernel,
    row_shape,
)
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_NORMALISE = row_kernel(
    "normalise",
    ("out",),
    ("x", "weight", "bias"),
    shared=("weight", "bias"),
    integers=("centred",),
    reals=("eps",),
)
_NORMALISE_BACKWARD = row_kernel(
    "normalise_backward",
    ("grad_x", "grad_weight", "grad_bias"),
    ("grad", "x", "weight"),
    shared=("weight",),
    integers=("centred",),
    reals=("eps",),
)


def _rows_per_task(rows: Tensor) -> int:
    """Return how many rows accumulate into one partial sum of the weight's gradient."""
    if rows.device.type == "cpu":
        return 16
    return min(max(rows.size >> 21, 4), 64)  # as many as still leave work for a whole GPU


def epsilon(eps: float, name: str) -> float:
    eps = float_argument(eps, "eps", name)
    if not eps >= 0:
        raise ValueError(f"{name}: eps must be 0 or more, not {eps}")
    return eps


def standardised(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    centred: bool,
    axes: tuple[int, ...],
) -> Tensor:
    y = astype(x, "float64", copy=False)
    y = y - y.mean(axes, keepdims=True) if centred else y
    y = y * ((y * y).mean(axes, keepdims=True) + eps).rsqrt()
    y = y if weight is None else y * weight
    return astype(y if bias is None else y + bias, x.dtype, copy=False)


def _decomposition(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, name: str, eps: float
) -> Tensor:
    return standardised(x, weight, bias, eps, name == "layer_norm", (-1,))


def _norm_vjp(
    g: Tensor, x: Tensor, weight: Tensor | None, name: str, eps: float, needs: list[bool]
) -> list[Tensor | None]:
    centred = name == "layer_norm"
    rows, grad_x = as_rows(x), new_like(x, name)
    rows_per_task = _rows_per_task(rows) if any(needs[1:3]) else 1
    if batch_levels(g, x):  # no task may span two examples
        rows_per_task = math.gcd(rows_per_task, len(rows))
    shape = (-(-len(rows) // rows_per_task), x.shape[-1])
    partials = [
        new_tensor(shape, computing_dtype(x.dtype), x.device, False, name) if needed else None
        for needed in needs[1:3]
    ]
    _NORMALISE_BACKWARD.launch(
        name,
        rows.dtype,
        grad_x=grad_x.reshape(rows.shape),
        grad_weight=partials[0],
        grad_bias=partials[1],
        grad=as_rows(g),
        x=rows,
        weight=for_each_row(weight),
        shape=row_shape(rows, rows_per_task),
        centred=centred,
        eps=eps,
    )
    return [grad_x, *partials]


@primitive(vjp=_norm_vjp, decomposition=_decomposition)
def _norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, name: str, eps: float) -> Tensor:
    rows, out = as_rows(x), new_like(x, name)
    _NORMALISE.launch(
        name,
        rows.dtype,
        out=out.reshape(rows.shape),
        x=rows,
        weight=for_each_row(weight),
        bias=for_each_row(bias),
        shape=row_shape(rows),
        centred=name == "layer_norm",
        eps=eps,
    )
    return out


def _normalise(name: str, operands: list[Tensor], eps: float) -> Tensor:
    x, weight, bias = operands
    if not x.ndim:
        raise ValueError(f"{name}: the tensor has no dimensions")
    length = x.shape[-1]
    check_vector(name, "weight", weight, length, x)
    check_vector(name, "bias", bias, length, x)
    if x.size and length <= MAX_ROW_LENGTH:
        return _norm(x, weight, bias, name, eps)
    return _decomposition(x, weight, bias, name, eps)


@op(axis_rules.elementwise, module="nn")
def layer_norm(
    x: Operand, /, weight: Operand | None = None, bias: Operand | None = None, eps: float = 1e-5
) -> Tensor:
    """Return (x - mean) / sqrt(var + eps) * weight + bias, over the last axis."""
    name = "layer_norm"
    return _normalise(name, as_real(name, x, weight, bias), epsilon(eps, name))


@op(axis_rules.elementwise, module="nn")
def rms_norm(x: Operand, /, weight: Operand | None = None, eps: float | None = None) -> Tensor:
    """Return x / sqrt(mean(x**2) + eps) * weight, over the last axis.

    By default eps is that of float32, or of float64 for that dtype.
    """
    operands = as_real("rms_norm", x, weight, None)
    eps = finfo(computing_dtype(operands[0].dtype)).eps if eps is None else eps
    return _normalise("rms_norm", operands, epsilon(eps, "rms_norm"))
