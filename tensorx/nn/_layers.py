"""Layers that are a product or a look-up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._core import (
    Level,
    across_batch,
    as_indices,
    as_tensor,
    integer_argument,
    primitive,
    refuse_if,
    take_along,
    tracks,
)
from .._ops.batching_rules import fold_batch
from .._ops.comparison import where
from .._ops.derivatives import identity_vjp
from .._ops.dtypes import astype, computing_dtype, promoted
from .._ops.row_kernels import check_vector
from .._runtime.names import product_rules
from .._runtime.op import op
from .._runtime.recording import Recording

if TYPE_CHECKING:
    from .._core import Operand, Tensor


def _flat(x: Tensor) -> Tensor:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _weight_vjp(g: Tensor, x: Tensor, summed: Sequence[Level]) -> Tensor:
    g, x = _flat(g), _flat(x)
    return fold_batch(g, summed, 0).T @ fold_batch(x, summed, 0) if summed else g.T @ x


@primitive(
    vjp=[lambda g, weight: g @ weight, _weight_vjp, identity_vjp],
    jvp=[lambda t, weight: t @ weight.T, lambda t, x: x @ t.T, identity_vjp],
    holomorphic=True,
)
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    y = x @ weight.T
    if bias is not None:
        y += bias
    return y


@op(product_rules.linear, module="nn")
def linear(x: Operand, /, weight: Operand, bias: Operand | None = None) -> Tensor:
    """Return x @ weight.T + bias, for a weight of the shape (outputs, inputs)."""
    given, matrix, vector = promoted("linear", x, weight, bias, required=2)
    if matrix.ndim != 2 or given.shape[-1:] != matrix.shape[1:]:
        raise ValueError(
            f"linear: expected the shapes (..., inputs) and (outputs, inputs), not {given.shape} "
            f"and {matrix.shape}"
        )
    check_vector("linear", "bias", vector, len(matrix), matrix)
    return _linear(given, matrix, vector)


@primitive(vjp=[lambda g, factors: g * factors, None], jvp=[lambda t, factors: t * factors, None])
def _with_scaled_gradient(x: Tensor, factors: Tensor) -> Tensor:
    return x


@op(product_rules.embedding, module="nn")
def embedding(
    indices: Operand,
    /,
    weight: Operand,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    """Return the rows of `weight` at these indices, none of which may be negative.

    The row `padding_idx` gets no gradient. With `max_norm`, the selected rows are first scaled down
    in place to at most that norm. `scale_grad_by_freq` divides a row's gradient by the number of
    times that it is selected.
    """
    name = "embedding"
    weight = as_tensor(weight, name)
    indices = as_indices(indices, weight.device, name)
    if weight.ndim != 2:
        raise ValueError(f"{name}: the weight must be a matrix, not of the shape {weight.shape}")
    count = len(weight)
    if padding_idx is not None:
        padding_idx = integer_argument(padding_idx, "padding_idx", name)
        if not -count <= padding_idx < count:
            raise IndexError(f"{name}: padding_idx {padding_idx} is out of range for {count} rows")

    def refuse(every: Tensor) -> None:
        wrong = int(every[(every < 0) | (every >= count)][0])
        raise IndexError(f"{name}: {wrong} is out of range for {count} rows")

    every = across_batch(indices)
    if every._traced:
        refuse_if(every.view("uint64") >= count, refuse, every)
    elif every.size and int(every.view("uint64").max()) >= count:  # with one launch
        refuse(every)
    if max_norm is not None:
        with Recording(False):
            used = indices.flatten()
            weight[used] = weight[used].renorm(norm_type, 0, max_norm)
    rows = take_along(weight, indices, 0, name, True)
    if not tracks(rows) or (padding_idx is None and not scale_grad_by_freq):
        return rows
    factors = astype(rows.new_ones(indices.shape), computing_dtype(rows.dtype), copy=False)
    if scale_grad_by_freq:
        factors = factors / indices.new_zeros(count).put_(indices, 1, accumulate=True)[indices]
    if padding_idx is not None:
        factors = where(indices == padding_idx % count, 0, factors)
    return _with_scaled_gradient(rows, factors[..., None])
