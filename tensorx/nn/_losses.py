"""Cross entropy."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from .._core import (
    as_indices,
    integer_argument,
    is_recording,
    new_tensor,
    primitive,
    refuse_if,
    tensor_beside,
    tracks,
)
from .._ops.comparison import where
from .._ops.dtypes import astype, computing_dtype
from .._ops.moments import float_argument
from .._ops.ranges import arange
from .._ops.row_kernels import (
    MAX_ROW_LENGTH,
    as_real,
    as_rows,
    check_vector,
    new_like,
    row_kernel,
    row_shape,
)
from .._ops.shapes import moveaxis
from .._ops.softmax import along_last
from .._runtime.names import product_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Operand, Tensor

Reduction: TypeAlias = Literal["mean", "sum", "none"]
_NAME, _REDUCTIONS = "cross_entropy", get_args(Reduction)
_CROSS_ENTROPY = row_kernel(
    "cross_entropy",
    ("summaries",),
    ("logits", "classes"),
    integers=("ignore_index",),
)
_CROSS_ENTROPY_BACKWARD = row_kernel(
    "cross_entropy_backward",
    ("out",),
    ("logits", "classes", "summaries", "grad"),
    reals=("scale",),
)


def _cross_entropy_vjp(
    g: Tensor, rows: Tensor, classes: Tensor, summaries: Tensor, scale: Tensor | None
) -> Tensor:
    g = astype(g, summaries.dtype, copy=False)
    g = (g if scale is None else g * scale).broadcast_to(len(rows))
    if is_recording():
        counted = summaries[:, 1:2] == 1
        chosen = classes[:, None] == arange(rows.shape[1], device=rows.device)
        log_probs = along_last("log_softmax", where(counted, rows, 0))
        grad_logits = where(chosen, log_probs.expm1(), log_probs.exp())
        return where(counted, grad_logits * g[:, None], 0)
    out = new_like(rows, _NAME)
    _CROSS_ENTROPY_BACKWARD.launch(
        _NAME,
        rows.dtype,
        out=out,
        logits=rows,
        classes=classes,
        summaries=summaries,
        grad=g,
        shape=row_shape(rows),
        scale=1.0,
    )
    return out


def _invalid(classes: Tensor, count: int, ignored: int) -> Tensor:
    return (classes != ignored) & ((classes < 0) | (classes >= count))


def _refuse_classes(count: int, ignored: int, classes: Tensor) -> None:
    wrong = classes[_invalid(classes, count, ignored)]
    if wrong.size:
        raise IndexError(f"{_NAME}: the class {int(wrong[0])} is out of range for {count} classes")


@primitive(vjp=[_cross_entropy_vjp], residuals=("summaries", "scale"))
def _cross_entropy(rows: Tensor, classes: Tensor, ignored: int, reduction: Reduction) -> Any:
    summaries = new_tensor((len(rows), 4), computing_dtype(rows.dtype), rows.device, False, _NAME)
    _CROSS_ENTROPY.launch(
        _NAME,
        rows.dtype,
        summaries=summaries,
        logits=rows,
        classes=classes,
        shape=row_shape(rows),
        ignore_index=ignored,
    )
    totals = summaries.sum(0)
    refuse_if(totals[1].isnan(), partial(_refuse_classes, rows.shape[1], ignored), classes)
    scale = 1 / totals[1] if reduction == "mean" else None
    loss = summaries[:, 0] if reduction == "none" else totals[0]
    return astype(loss if scale is None else loss * scale, rows.dtype), summaries, scale


def _fused(logits: Tensor, classes: Tensor, ignored: int, reduction: Reduction) -> Tensor:
    loss: Tensor = _cross_entropy(as_rows(logits), classes.reshape(-1), ignored, reduction)
    return loss.reshape(classes.shape) if reduction == "none" else loss


def _weighted_nll(probs: Tensor, log_probs: Tensor) -> Tensor:
    """Return -sum(probs * log_probs), taking 0 * -inf as 0."""
    return -(probs * where((probs == 0) & (log_probs == -math.inf), 0, log_probs)).sum(-1)


def _log_probabilities(logits: Tensor) -> Tensor:
    return along_last("log_softmax", astype(logits, computing_dtype(logits.dtype), copy=False))


def _class_index_losses(
    logits: Tensor, classes: Tensor, ignored: int, weight: Tensor | None, smoothing: float
) -> tuple[Tensor, Tensor]:
    """Return the losses, and each one's weight in a mean."""
    count, counted = logits.shape[-1], classes != ignored
    refuse_if(_invalid(classes, count, ignored), partial(_refuse_classes, count, ignored), classes)
    classes = where(counted, classes, 0)
    weight = logits.new_ones(count) if weight is None else weight
    weight = astype(weight, computing_dtype(logits.dtype), copy=False)
    weights = where(counted, weight[classes], 0)
    if not smoothing and logits.size and count <= MAX_ROW_LENGTH and logits.itemsize > 2:
        # A weight of 0 cancels even an infinite loss, unless its own gradient needs that loss.
        needed = counted if tracks(weights) else weights != 0
        return _fused(logits, where(needed, classes, -1), -1, "none") * weights, weights
    log_probs = _log_probabilities(where(counted[..., None], logits, 0))
    losses = _weighted_nll(
        weights[..., None] * (1 - smoothing), log_probs.take_along_axis(classes[..., None])
    )
    if smoothing:
        losses = losses + where(counted, _weighted_nll(weight * (smoothing / count), log_probs), 0)
    return losses, weights


@op(product_rules.cross_entropy, module="nn")
def cross_entropy(
    logits: Operand,
    /,
    target: Operand,
    weight: Operand | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return the cross-entropy loss. The classes lie along axis 1, or a vector's only axis.

    `target` holds class indices, in the shape of the other axes, or probabilities, in the shape of
    the logits. `weight` has a factor for each class. "none" gives each sample's loss, and "mean"
    divides their sum by the total weight of the indices that are not `ignore_index`.
    """
    if not isinstance(reduction, str) or reduction not in _REDUCTIONS:
        raise ValueError(f"{_NAME}: reduction must be mean, sum or none, not {reduction!r}")
    smoothing = float_argument(label_smoothing, "label_smoothing", _NAME)
    if not 0 <= smoothing <= 1:
        raise ValueError(f"{_NAME}: label_smoothing must be from 0 to 1, not {smoothing}")
    ignored = integer_argument(ignore_index, "ignore_index", _NAME)
    given: Tensor = as_real(_NAME, logits)[0]
    target, shape = tensor_beside(target, given, _NAME), given.shape
    if not shape or not shape[len(shape) > 1]:
        raise ValueError(f"{_NAME}: there are no classes in the shape {shape}")
    scores = given if len(shape) <= 2 else moveaxis(given, 1, -1)
    count, has_probs = scores.shape[-1], target.dtype.kind == "f"
    if not target.size and target.shape == scores.shape[:-1]:  # an empty list is floating
        target, has_probs = astype(target, "int64"), False
    if target.shape != (shape if has_probs else scores.shape[:-1]):
        raise ValueError(
            f"{_NAME}: logits of the shape {shape} need integer classes in {scores.shape[:-1]} or "
            f"probabilities in {shape}, not {target.dtype} in {target.shape}"
        )
    if weight is not None:
        weight = as_real(_NAME, tensor_beside(weight, given, _NAME))[0]
        check_vector(_NAME, "weight", weight, count, given)
    if has_probs:
        probs = astype(target, computing_dtype(target.dtype), copy=False)
        probs = probs if len(shape) <= 2 else moveaxis(probs, 1, -1)
        probs = probs * (1 - smoothing) + smoothing / count if smoothing else probs
        losses = _weighted_nll(
            probs if weight is None else probs * weight, _log_probabilities(scores)
        )
        total: Tensor | int = losses.size
    else:
        classes = as_indices(target, given.device, _NAME)
        if weight is None and not smoothing and given.size and count <= MAX_ROW_LENGTH:
            return _fused(scores, classes, ignored, reduction)
        losses, weights = _class_index_losses(scores, classes, ignored, weight, smoothing)
        total = weights.sum()
    if reduction != "none":
        losses = losses.sum() / total if reduction == "mean" else losses.sum()
    return astype(losses, given.dtype, copy=False)
