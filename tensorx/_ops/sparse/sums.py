"""The sum of two sparse tensors with other positions."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..._core import Capture, as_constant, new_tensor, primitive, true_positions
from ..concat import concat
from .compressed import Compressed, is_mostly_empty
from .kernels import (
    COMPUTED_IN,
    INT32,
    INT32_LIMIT,
    INT64,
    MERGE_COLUMNS,
    MERGE_VALUES,
    UNION,
    as_dtype,
    as_operand,
)
from .positions import Positions, merging

if TYPE_CHECKING:
    from ..._core import DType, Kernel, Tensor

_NAME = "add"
_UNION_STEPS = 1024  # kUnionSteps


class _Union:
    """The entries that either of two matrices has."""

    def __init__(self, left: Compressed, right: Compressed) -> None:
        total, device = left.count + right.count, left.starts.device
        self.tasks = (total + left.height) // _UNION_STEPS + 1
        starts = new_tensor(left.height + 1, INT64, device, False, _NAME)
        self.sources = as_constant(new_tensor(total, "uint8", device, False, _NAME))
        self.cuts = as_constant(new_tensor((self.tasks + 1, 4), INT64, device, False, _NAME))
        UNION.launch(
            _NAME,
            INT32,
            starts=starts,
            sources=self.sources,
            cuts=self.cuts,
            left_starts=left.all_starts(),
            left_columns=left.columns,
            right_starts=right.all_starts(),
            right_columns=right.columns,
            height=left.height,
            tasks=self.tasks,
        )
        self.count = int(starts[-1])
        columns = self.merge(MERGE_COLUMNS, INT32, left.columns, right.columns)
        self.form = Compressed(starts, columns, (left.height, left.width))

    def merge(self, kernel: Kernel, dtype: DType, left: Tensor, right: Tensor) -> Tensor:
        out = new_tensor(self.count, dtype, left.device, False, _NAME)
        kernel.launch(
            _NAME,
            dtype,
            out=out,
            sources=self.sources,
            cuts=self.cuts,
            left=left,
            right=right,
            tasks=self.tasks,
            count=self.count,
        )
        return out

    @cached_property
    def places(self) -> list[Tensor]:
        """Where the entries of the left and of the right have gone."""
        with Capture():
            sources = self.sources[self.sources != 0]
            return [as_constant(true_positions((sources & bit) != 0, _NAME)) for bit in (1, 2)]


def _merge_jvp(tangents: list[Any], left: Tensor, right: Tensor, union: _Union) -> Tensor:
    pairs = zip(tangents[:2], (left, right), strict=True)
    a, b = (x.new_zeros(x.shape) if tangent is None else tangent for tangent, x in pairs)
    return _merge(a, b, union)


@primitive(
    vjp=[lambda g, union: g.take(union.places[0]), lambda g, union: g.take(union.places[1])],
    jvp=_merge_jvp,
)
def _merge(left: Tensor, right: Tensor, union: _Union) -> Tensor:
    dtype = left.dtype
    operands = as_operand(left, dtype, _NAME), as_operand(right, dtype, _NAME)
    return as_dtype(union.merge(MERGE_VALUES, COMPUTED_IN[dtype], *operands), dtype, _NAME)


def _has_kernels(a: Positions, b: Positions) -> bool:
    return (
        a.device.type == b.device.type == "cpu"
        and bool(a.shape and a.count and b.count)
        and a.shape[-1] <= INT32_LIMIT
        and not is_mostly_empty(a.size_of(range(len(a.shape) - 1)), a.count + b.count)
    )


def added(
    a: Positions, left: Tensor, b: Positions, right: Tensor, operation: str
) -> tuple[Positions, Tensor]:
    """Return the entries of both in row-major order. They have one shape and one dtype."""
    if not _has_kernels(a, b):
        with Capture():
            both = concat([a.matrix(), b.matrix()], axis=1)
            positions, summed = merging(both, a.shape, operation)
        return positions, summed(concat([left, right]))
    last = len(a.shape) - 1
    first, second = a.compressed(range(last), [last]), b.compressed(range(last), [last])
    with Capture():
        union = _Union(first, second)
    return Positions(union.form, a.shape), _merge(
        first.in_order(left), second.in_order(right), union
    )
