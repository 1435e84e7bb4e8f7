"""Scaled dot-product attention."""

from __future__ import annotations

import math
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core import (
    Kernel,
    across_batch,
    batch_levels,
    common_shape,
    is_recording,
    new_tensor,
    primitive,
    reduce,
    tensor_beside,
    tracks,
    vjp_by_decomposition,
)
from .._ops.comparison import where
from .._ops.dtypes import astype, computing_dtype
from .._ops.moments import float_argument
from .._ops.padding import pad
from .._ops.products import DOT, matmul
from .._ops.ranges import arange
from .._ops.row_kernels import as_real
from .._ops.softmax import along_last
from .._runtime.names import product_rules
from .._runtime.op import op
from .._runtime.recording import Recording
from ..random._default import dropout_terms, dropped
from ..random._draws import probability
from ..random._generator import DEFAULT, STREAM_RECORDS, Draw

if TYPE_CHECKING:
    from .._core import Operand, Tensor

    _Operands = tuple[Tensor, Tensor, Tensor, Tensor | None]

_NAME = "scaled_dot_product_attention"
_QUERY_BLOCK, _MIN_TASKS = 64, 8
_NO_DRAW = Draw((0,) * 5, ())
_ATTENTION, _ATTENTION_BACKWARD = (
    Kernel(
        name,
        outputs=("out", "summary", "grad_q", "grad_k", "grad_v"),
        inputs=("q", "k", "v", "mask", "grad", "delta"),
        records=STREAM_RECORDS,
        integers=(
            *("batch", "query_heads", "key_heads", "queries", "keys", "depth", "value_depth"),
            *("causal", "mask_is_bool", "parts", "threshold"),
        ),
        reals=("scale", "kept_scale"),
        batch=("batch",),
        unless="threshold",
    )
    for name in ("attention", "attention_backward")
)


class _Options(NamedTuple):
    scale: float
    causal: bool
    dropout: float
    draw: Draw


# Below, tensors have the axes (batch, head, position, feature).
def _repeat_kv(x: Tensor, group: int) -> Tensor:
    batch, heads, *rest = x.shape
    repeated = x[:, :, None].broadcast_to((batch, heads, group, *rest))
    return repeated.reshape(batch, heads * group, *rest)


def _is_masked(mask: Tensor | None, options: _Options) -> bool:
    return mask is not None or options.causal


def _all_finite(*tensors: Tensor) -> bool:
    """Return whether that is known."""
    return all(not x._traced and across_batch(x).isfinite().all() for x in tensors)


def _finite(x: Tensor) -> Tensor:
    return where(x.isfinite(), x, 0)


def _masked(scores: Tensor, mask: Tensor | None, options: _Options) -> Tensor:
    if mask is not None and mask.dtype.kind == "b":
        scores = where(mask, scores, -math.inf)
    elif mask is not None:
        scores = where(mask == -math.inf, -math.inf, scores + mask)
    if options.causal:
        queries, keys = scores.shape[2:]
        last = arange(keys - queries, keys, device=scores.device)[:, None]
        scores = where(arange(keys, device=scores.device) <= last, scores, -math.inf)
    return scores


def decomposition(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *, options: _Options
) -> Tensor:
    """Attention with the whole score matrix in memory. Masked inputs must be finite."""
    dtype, group, keys = q.dtype, q.shape[1] // max(k.shape[1], 1), k.shape[2]
    q, k, v = (astype(x, computing_dtype(dtype), copy=False) for x in (q, k, v))
    k, v = _repeat_kv(k, group), _repeat_kv(v, group)
    scores = _masked((q * options.scale) @ k.mT, mask, options)
    masked = scores == -math.inf
    fully_masked = masked.all(-1, keepdims=True)
    weights = where(masked, 0, along_last("softmax", where(fully_masked, 0, scores)))
    if options.dropout:
        whole_blocks = pad(weights, [(0, 0)] * 3 + [(0, -keys % 4)])
        weights = dropped(whole_blocks, options.dropout, options.draw)[..., :keys]
    return astype(where(fully_masked, 0, weights @ v), dtype, copy=False)


def _contiguous_rows(x: Tensor) -> Tensor:
    return x if x.strides[3] == x.itemsize else x.copy()


def _laid_out_like(x: Tensor, shape: tuple[int, ...], zeroed: bool) -> Tensor:
    """With positions outside heads if x has them so, which saves a copy when heads are merged."""
    dtype = computing_dtype(x.dtype) if zeroed else x.dtype
    if abs(x.strides[1]) >= abs(x.strides[2]):
        return new_tensor(shape, dtype, x.device, zeroed, _NAME)
    swapped = (shape[0], shape[2], shape[1], shape[3])
    return new_tensor(swapped, dtype, x.device, zeroed, _NAME).transpose(1, 2)


def _run(
    kernel: Kernel,
    operands: _Operands,
    options: _Options,
    summary: Tensor | None,
    *,
    out: Tensor | None = None,
    grad_q: Tensor | None = None,
    grad_k: Tensor | None = None,
    grad_v: Tensor | None = None,
    grad: Tensor | None = None,
    delta: Tensor | None = None,
    parts: int = 1,
) -> None:
    q, k, v, mask = operands
    (batch, query_heads, queries, depth), (_, key_heads, keys, value_depth) = q.shape, v.shape
    threshold, kept_scale = dropout_terms(options.dropout)
    kernel.launch(
        _NAME,
        q.dtype,
        out=out,
        summary=summary,
        grad_q=grad_q,
        grad_k=grad_k,
        grad_v=grad_v,
        q=_contiguous_rows(q),
        k=_contiguous_rows(k),
        v=_contiguous_rows(v),
        mask=mask,
        grad=grad,
        delta=delta,
        stream=options.draw.stream,
        batch=batch,
        query_heads=query_heads,
        key_heads=key_heads,
        queries=queries,
        keys=keys,
        depth=depth,
        value_depth=value_depth,
        causal=options.causal,
        mask_is_bool=mask is not None and mask.dtype.kind == "b",
        parts=parts,
        threshold=threshold,
        scale=options.scale,
        kept_scale=kept_scale,
    )


def _attention_vjp(
    g: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    summary: Tensor,
    options: _Options,
    out: Tensor,
    needs: list[bool],
) -> list[Tensor | None]:
    inputs, plain = (q, k, v, mask), partial(decomposition, options=options)
    if not is_recording() and not needs[3]:
        return [*_attention_backward(g, inputs, summary, options, out), None]
    if not _is_masked(mask, options) or _all_finite(g, q, k, v):
        return vjp_by_decomposition(plain, g, inputs, needs)
    # Products of whole matrices would spread NaN to masked positions. So the decomposition gets
    # zeros in its place, and the kernel tells which gradients it does reach.
    found = vjp_by_decomposition(
        lambda q, k, v, mask: plain(_finite(q), _finite(k), _finite(v), mask),
        _finite(g),
        inputs,
        needs,
    )
    with Recording(False):
        kernel_grads = _attention_backward(g, inputs, summary, options, out)
        if mask is not None and needs[3]:
            non_finite_rows = ~kernel_grads[0].isfinite().all(3, keepdims=True)
            scores = _masked(
                where(non_finite_rows, math.nan, mask.new_zeros(mask.shape)), mask, options
            )
            kernel_grads.append(where(scores == -math.inf, 0, scores))
        non_finite = [where(x.isfinite(), 0, x) for x in kernel_grads]
    pairs = zip_longest(found, non_finite)
    return [None if x is None else x + extra for x, extra in pairs]


def _attention_backward(
    g: Tensor, inputs: _Operands, summary: Tensor, options: _Options, out: Tensor
) -> list[Tensor]:
    q, k, v, mask = inputs
    batch, key_heads = k.shape[:2]
    # A thread owns the gradients of a key head, so where those are few the queries are split.
    blocks = q.shape[1] // key_heads * q.shape[2] // _QUERY_BLOCK
    on_cpu = q.device.type == "cpu"
    parts = max(min(_MIN_TASKS // (batch * key_heads), blocks), 1) if on_cpu else 1
    parts = 1 if batch_levels(g, *inputs) else parts
    grad_q = _laid_out_like(q, q.shape, False)
    grad_k, grad_v = (_laid_out_like(x, (parts * batch, *x.shape[1:]), on_cpu) for x in (k, v))
    wide = summary.dtype
    delta = reduce(_NAME, DOT, g, 3, False, wide, wide, other=out)
    summary = summary.copy()  # an output counts as written
    if _is_masked(
        mask, options
    ):  # a query that the loss ignores, as in padding, passes nothing back
        summary[..., 1] = where(g.any(3), summary[..., 1], 0)
    _run(
        _ATTENTION_BACKWARD,
        inputs,
        options,
        summary,
        grad_q=grad_q,
        grad_k=grad_k,
        grad_v=grad_v,
        grad=_contiguous_rows(g),
        delta=delta,
        parts=parts,
    )
    if parts > 1:
        grad_k, grad_v = (x.reshape(parts, batch, *x.shape[1:]).sum(0) for x in (grad_k, grad_v))
    return [grad_q, grad_k, grad_v]


@primitive(vjp=_attention_vjp, residuals=("summary",))
def _attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, options: _Options, recorded: bool
) -> Any:
    out, summary = _laid_out_like(q, (*q.shape[:3], v.shape[3]), False), None
    if recorded:
        summary = new_tensor((*q.shape[:3], 2), computing_dtype(q.dtype), q.device, False, _NAME)
    _run(_ATTENTION, (q, k, v, mask), options, summary, out=out)
    return out, summary


def _decode(q: Tensor, k: Tensor, v: Tensor, scale: float) -> Tensor:
    """Decoding: the scores are one row a head, and the lanes are better spent along the keys."""
    batch, heads, _, depth = q.shape
    grouped = astype(q.reshape(batch, k.shape[1], -1, depth), computing_dtype(q.dtype), copy=False)
    weights = along_last("softmax", (grouped * scale) @ k.mT)
    out = new_tensor((*weights.shape[:3], v.shape[3]), q.dtype, q.device, False, _NAME)
    return matmul(weights, v, out=out).reshape(batch, heads, 1, -1)


def _attend(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, options: _Options) -> Tensor:
    if not q.shape[3]:  # a feature of 0 leaves the scores as they are
        q, k = (pad(x, [(0, 0)] * 3 + [(0, 1)]) for x in (q, k))
    # The gradient of a mask is as large as the scores, so they may as well be kept.
    if not (q.size and k.size and v.size) or (tracks(mask) and _all_finite(q, k, v)):
        return decomposition(q, k, v, mask, options=options)
    if options.draw.levels:  # the kernel would drop the same weights in each example
        return decomposition(q, k, v, mask, options=options)
    recorded = tracks(q, k, v, mask)
    decodes = q.shape[2] == 1 and mask is None and not recorded and not options.dropout
    if decodes and q.device.type == "cpu":
        return _decode(q, k, v, options.scale)
    out: Tensor = _attention(q, k, v, mask, options, recorded)
    return out


def _batch_and_heads(q: Tensor, k: Tensor, v: Tensor) -> tuple[tuple[int, ...], int, int]:
    """Return the leading sizes before the heads, and the heads of queries and of keys."""
    problem = None
    if min(q.ndim, k.ndim, v.ndim) < 2:
        problem = "each needs the axes (..., position, feature)"
    elif q.shape[-1] != k.shape[-1]:
        problem = "queries and keys differ in features"
    elif k.shape[-2] != v.shape[-2]:
        problem = "keys and values differ in number"
    else:
        heads, *others = (x.shape[-3] if x.ndim > 2 else 1 for x in (q, k, v))
        key_heads = others[others[0] == 1]
        heads = key_heads if heads == 1 else heads
        if others[1] not in (1, key_heads) or (heads % key_heads if key_heads else heads):
            problem = "the heads of keys and values must be equal, and divide those of queries"
    if problem:
        raise ValueError(f"{_NAME}: {problem}: {q.shape}, {k.shape} and {v.shape}")
    stack = q.shape[:-3]
    if not stack == k.shape[:-3] == v.shape[:-3]:
        stack = common_shape([x.shape[:-3] for x in (q, k, v)], _NAME)
    return stack, heads, key_heads


def _four_axes(x: Tensor, stack: tuple[int, ...], rest: tuple[int, ...]) -> Tensor:
    shape = (*stack, *rest)
    return (x if x.shape == shape else x.broadcast_to(shape)).reshape(math.prod(stack), *rest)


@op(product_rules.attention, module="nn")
def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = True,
) -> Tensor:
    """Return softmax(query @ key.mT * scale + attn_mask) @ value, a block of scores at a time.

    The axes are (..., head, position, feature), and `scale` is by default 1 / sqrt(features). Keys
    and values may have fewer heads (grouped-query attention), whatever `enable_gqa` is. A bool mask
    is true where a query may attend to a key. `is_causal` aligns the last query with the last key,
    so that a KV cache works. A fully masked query gives zeros.
    """
    q, k, v = as_real(_NAME, query, key, value, required=3)
    stack, heads, key_heads = _batch_and_heads(q, k, v)
    (queries, depth), keys = q.shape[-2:], k.shape[-2]
    scale = 1 / math.sqrt(depth or 1) if scale is None else float_argument(scale, "scale", _NAME)
    dropout, mask = probability(dropout_p, _NAME), None
    leading = (*stack, heads) if max(q.ndim, k.ndim, v.ndim) > 2 else ()
    if attn_mask is not None:
        mask, scores = tensor_beside(attn_mask, q, _NAME), (*leading, queries, keys)
        if mask.dtype.kind not in "bf":
            raise TypeError(f"{_NAME}: the mask must be bool or real floating, not {mask.dtype}")
        if common_shape([mask.shape, scores], _NAME) != scores:
            raise ValueError(f"{_NAME}: a mask of the shape {mask.shape} does not fit {scores}")
        mask = (
            mask if mask.dtype.kind == "b" else astype(mask, computing_dtype(q.dtype), copy=False)
        )
        mask = _four_axes(mask, stack, (heads, queries, keys))
    words = math.prod(stack) * heads * queries * (keys + -keys % 4)
    options = _Options(
        scale, bool(is_causal), dropout, DEFAULT.draw(words) if dropout else _NO_DRAW
    )
    k, v = (_four_axes(x, stack, (key_heads, *x.shape[-2:])) for x in (k, v))
    out = _attend(_four_axes(q, stack, (heads, queries, depth)), k, v, mask, options)
    return out.reshape(*leading, *out.shape[2:])
