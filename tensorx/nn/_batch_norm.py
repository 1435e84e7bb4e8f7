"""Batch normalisation. Per-channel statistics are computed in double precision."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import (
    check_detached,
    new_tensor,
    primitive,
    reduce,
    tensor_beside,
)
from .._ops.dtypes import astype, computing_dtype
from .._ops.moments import float_argument, var_or_std
from .._ops.reductions import SUM
from .._ops.row_kernels import (
    as_real,
    as_rows,
    check_vector,
    new_like,
    row_kernel,
    row_shape,
)
from .._runtime.dtypes import float64
from .._runtime.names import product_rules
from .._runtime.op import op
from .._runtime.recording import Recording
from .._runtime.replay import is_replaying
from . import _norms as norms

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_NAME = "batch_norm"
_MIN_PLANE = 16  # below this, whole-tensor operations beat a row for each plane
_CHANNEL_AFFINE = row_kernel("channel_affine", ("out",), ("x", "terms", "y"))
_CHANNEL_SUMS = row_kernel("channel_sums", ("terms",), ("x", "y"))


def _terms(x: Tensor, *columns: Tensor) -> Tensor:
    """Return the channels' numbers again for each of the planes of x, which has three axes."""
    table = new_tensor((*x.shape[:2], 4), computing_dtype(x.dtype), x.device, True, _NAME)
    for i, column in enumerate(columns):
        table[..., i] = column
    return table


def _affine(
    x: Tensor, mean: Tensor, gain: Tensor, offset: Tensor, extra: tuple[Tensor, Tensor] | None
) -> Tensor:
    """Return z = (x - mean) * gain + offset; or for an `extra` y and factor, (y + z) * factor."""
    centre = astype(mean, computing_dtype(x.dtype))
    columns = (centre, gain, offset - (mean - centre) * gain, *(extra[1:] if extra else ()))
    out = new_like(x, _NAME)
    if x.shape[2] >= _MIN_PLANE:
        rows, table = as_rows(x), _terms(x, *columns).reshape(-1, 4)
        _CHANNEL_AFFINE.launch(
            _NAME,
            rows.dtype,
            out=out.reshape(rows.shape),
            x=rows,
            terms=table,
            y=as_rows(extra[0]) if extra else None,
            shape=row_shape(rows),
        )
        return out
    centre, gain, offset, *factor = (astype(each, centre.dtype)[:, None] for each in columns)
    if not extra:
        return (x - centre).fma(gain, offset, out=out)
    return (x - centre).fma(gain, extra[0]).fma(factor[0], offset * factor[0], out=out)


def _sums(g: Tensor, x: Tensor, mean: Tensor) -> tuple[Tensor, Tensor]:
    """Return each channel's sums of g and of g * (x - mean)."""
    centre = astype(mean, computing_dtype(x.dtype))
    if x.shape[2] >= _MIN_PLANE:
        rows, table = as_rows(x), _terms(x, centre)
        _CHANNEL_SUMS.launch(
            _NAME,
            rows.dtype,
            terms=table.reshape(-1, 4),
            x=rows,
            y=as_rows(g),
            shape=row_shape(rows),
        )
        plain, weighted = table[..., 1:3].sum(0, dtype=float64).unstack(1)
    else:
        plain, weighted = (y.sum((0, 2), dtype=float64) for y in (g, g * (x - centre[:, None])))
    return plain, weighted - (mean - centre) * plain


def _decomposition(
    x: Tensor, weight: Tensor, bias: Tensor, moments: list[Tensor], training: bool, eps: float
) -> Tensor:
    if training:
        return norms.standardised(x, weight[:, None], bias[:, None], eps, True, (0, 2))
    mean, scale = moments
    return astype((x - mean[:, None]) * (scale * weight)[:, None] + bias[:, None], x.dtype)


def _batch_norm_vjp(
    g: Tensor, x: Tensor, weight: Tensor, moments: list[Tensor], training: bool
) -> list[Tensor | None]:
    mean, scale = moments
    grad_bias, grad_weight = _sums(g, x, mean)
    grad_weight, gain = grad_weight * scale, scale * weight
    if not training:
        return [g * astype(gain, computing_dtype(x.dtype))[:, None], grad_weight, grad_bias]
    # The gain comes last: times the scale it is about 1 / variance, which float32 may not hold.
    minus_inv_count = -1 / (x.shape[0] * x.shape[2])
    grad_x = _affine(
        x, mean, minus_inv_count * grad_weight * scale, minus_inv_count * grad_bias, (g, gain)
    )
    return [grad_x, grad_weight, grad_bias]


@primitive(vjp=_batch_norm_vjp, decomposition=_decomposition)
def _batch_norm(
    x: Tensor, weight: Tensor, bias: Tensor, moments: list[Tensor], training: bool, eps: float
) -> Tensor:
    return _affine(x, moments[0], moments[1] * weight, bias, None)


@op(product_rules.batch_norm, module="nn")
def batch_norm(
    x: Operand,
    /,
    running_mean: Operand | None = None,
    running_var: Operand | None = None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Return (x - mean) / sqrt(var + eps) * weight + bias for each channel, which is axis 1.

    It uses `running_mean` and `running_var`. When `training` it uses the batch's statistics, and
    updates the running ones, if given, in place: (1 - momentum) * running + momentum * batch.
    """
    (given,) = as_real(_NAME, x)
    if given.ndim < 2:
        raise ValueError(f"{_NAME}: expected the axes (batch, channel, ...), not {given.shape}")
    eps, momentum = norms.epsilon(eps, _NAME), float_argument(momentum, "momentum", _NAME)
    planes: Tensor = given.reshape(*given.shape[:2], math.prod(given.shape[2:]))
    channels, count = planes.shape[1], planes.shape[0] * planes.shape[2]
    named = {
        "running_mean": running_mean,
        "running_var": running_var,
        "weight": weight,
        "bias": bias,
    }
    vectors = {k: tensor_beside(v, planes, _NAME) for k, v in named.items() if v is not None}
    for what, vector in vectors.items():
        check_vector(_NAME, what, vector, channels, given)
        if vector.dtype.kind != "f":
            raise TypeError(f"{_NAME}: the {what} must be real floating, not {vector.dtype}")
    running = [vectors[what] for what in ("running_mean", "running_var") if what in vectors]
    if len(running) == 1 or not (running or training):
        raise ValueError(f"{_NAME}: give running_mean and running_var, or when training neither")
    for vector in running:
        check_detached(vector, _NAME)
    if training and count == 1:
        raise ValueError(f"{_NAME}: training needs several values a channel, not {given.shape}")
    weight = vectors["weight"] if "weight" in vectors else planes.new_ones(channels)
    bias = vectors["bias"] if "bias" in vectors else planes.new_zeros(channels)
    if not planes.size:
        return planes.fma(weight[:, None], bias[:, None]).to(planes.dtype).reshape(given.shape)
    with Recording(False):
        if training:
            mean = reduce(_NAME, SUM, planes, (0, 2), False, planes.dtype, float64, correction=0)
            variance = var_or_std(_NAME, planes, (0, 2), 0, False, False, float64)
            moving = [] if is_replaying() else running
            for vector, new in zip(moving, (mean, variance * (count / (count - 1))), strict=False):
                vector.fill_(vector * (1 - momentum) + new * momentum)
        else:
            mean, variance = (astype(vector, float64) for vector in running)
    if training and planes.dtype is float64:  # no wider type holds what a large mean rounds away
        planes = planes - mean[:, None]
        mean = planes.detach().mean((0, 2))
    moments = [mean, (variance + eps).rsqrt()]
    return _batch_norm(planes, weight, bias, moments, bool(training), eps).reshape(given.shape)
