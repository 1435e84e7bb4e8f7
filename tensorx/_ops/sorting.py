"""Stable sorts. NaN is greater than any number, and -0.0 equals 0.0."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .._core import as_tensor, integer_argument, sort_along
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Axis, Operand, Tensor


class TopKResult(NamedTuple):
    values: Tensor
    indices: Tensor


@op(axis_rules.like(0), method=True)
def sort(
    x: Operand, /, axis: Axis = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """Return a copy sorted along an axis, with NaN as the greatest. It is always stable."""
    return sort_along(as_tensor(x, "sort"), axis, -1, descending, True, False, "sort")[0]


@op(axis_rules.like(0), method=True)
def argsort(
    x: Operand, /, axis: Axis = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """Return the indices that sort x along an axis, in the order of `sort`."""
    return sort_along(as_tensor(x, "argsort"), axis, -1, descending, False, True, "argsort")[0]


@op(axis_rules.like(0), method=True)
def topk(
    x: Operand, /, k: int, axis: Axis = -1, largest: bool = True, sorted: bool = True
) -> TopKResult:
    """Return the k largest or smallest elements along an axis, as (`values`, `indices`).

    They are always sorted, and equal ones keep their order.
    """
    x, k = as_tensor(x, "topk"), integer_argument(k, "k", "topk")
    if k < 0:
        raise ValueError(f"topk: k must be 0 or more, not {k}")
    return TopKResult(*sort_along(x, axis, k, largest, True, True, "topk"))
