"""Joining tensors into a new one, and cutting one into views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._core import (
    as_tensor,
    concat_p,
    integer_argument,
    join,
    normalize_axis,
    slices_along,
    split_along,
)
from .._runtime.arguments import is_listed
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Axis, Operand, Tensor


def _concat_vjp(
    g: Tensor, shapes: Sequence[tuple[int, ...]], axis: int, stacks: bool
) -> Sequence[Tensor]:
    if stacks:
        return slices_along(g, axis, "stack")
    if axis < 0:
        sizes = [math.prod(shape) for shape in shapes]
    else:
        sizes = [((1,) * (g.ndim - len(shape)) + shape)[axis] for shape in shapes]
    pieces = split(g, sizes, max(axis, 0))
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def _concat_jvp(
    tangents: list[Tensor | None], shapes: Sequence[Any], axis: int, stacks: bool, out: Tensor
) -> Tensor:
    zero = out.new_zeros(())
    pairs = zip(tangents, shapes, strict=True)
    pieces = [zero.broadcast_to(shape) if t is None else t for t, shape in pairs]
    return join(pieces, None if axis < 0 else axis, stacks, out.ndim - stacks, "concat")


concat_p.define(vjp=_concat_vjp, jvp=_concat_jvp)


@op(axis_rules.joining, lists=True)
def concat(arrays: Sequence[Operand], /, axis: Axis | None = 0) -> Tensor:
    """Join tensors along an existing axis; with None, flatten them first."""
    return join(arrays, axis, False, 0, "concat")


@op(axis_rules.stacking, lists=True)
def stack(arrays: Sequence[Operand], /, axis: Axis = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return join(arrays, axis, True, 0, "stack")


@op(axis_rules.joining, lists=True)
def hstack(arrays: Sequence[Operand], /) -> Tensor:
    """Join along the second axis, or end to end if the tensors have fewer than two."""
    has_first = isinstance(arrays, list | tuple) and len(arrays) > 0
    has_columns = has_first and as_tensor(arrays[0], "hstack").ndim > 1
    return join(arrays, int(has_columns), False, 1, "hstack")


@op(axis_rules.joining, lists=True)
def vstack(arrays: Sequence[Operand], /) -> Tensor:
    """Join along the first axis, taking a vector or a number as one row."""
    return join(arrays, 0, False, 2, "vstack")


@op(axis_rules.reduction, method=True)
def unstack(x: Operand, /, axis: Axis = 0) -> tuple[Tensor, ...]:
    """Return the slices along an axis, as views without that axis. A vector gives its elements."""
    x = as_tensor(x, "unstack")
    pieces = slices_along(x, axis, "unstack")
    return tuple(piece[()] for piece in pieces) if x.ndim == 1 else pieces


@op(axis_rules.like(0), method=True)
def split(x: Operand, sizes: int | Sequence[int], /, axis: Axis = 0) -> tuple[Tensor, ...]:
    """Cut into views of these sizes along an axis; or of one size, the last taking what is left.

    The arguments are sizes as in PyTorch, not NumPy's count of pieces or places to cut.
    """
    x = as_tensor(x, "split")
    if is_listed(sizes):
        listed = [integer_argument(size, "a size", "split") for size in sizes]
        return split_along(x, axis, listed, "split")
    return split_along(x, axis, integer_argument(sizes, "a size", "split"), "split")


@op(axis_rules.like(0), method=True)
def chunk(x: Operand, /, chunks: int, axis: Axis = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` views of one size along an axis, the last taking what is left.

    As in PyTorch, the size is rounded up, so there may be fewer: 6 elements in 4 chunks give three
    of size 2. For example, `q, k, v = qkv.chunk(3, -1)`.
    """
    x, chunks = as_tensor(x, "chunk"), integer_argument(chunks, "chunks", "chunk")
    if chunks < 1:
        raise ValueError(f"chunk: chunks must be 1 or more, not {chunks}")
    length = x.shape[normalize_axis(axis, x.ndim, "chunk")]
    return split_along(x, axis, -(-length // chunks) if length else [0] * chunks, "chunk")
