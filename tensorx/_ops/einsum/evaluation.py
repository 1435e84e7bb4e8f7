"""Runs a bound spec on tensors of one dtype."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core import new_tensor, primitive
from .binding import Binding, Side
from .contraction import contracted
from .semirings import SumProduct
from .syntax import Fixed, Label
from .terms import filled, padded, terms_of
from .writing import written

if TYPE_CHECKING:
    from ..._core import Tensor


@primitive(vjp=lambda g, shapes: list(map(g.new_zeros, shapes)), variadic="operands")
def _empty_contraction(operands: Sequence[Tensor], shapes: object, blank: Tensor) -> Tensor:
    """The result for empty operands: a constant that stays connected to them for autograd."""
    return blank


def _is_reshaped(result: Side) -> bool:
    """Whether it differs from its labels only by axes of size 1."""
    kept = sum(isinstance(axis, Label) for axis in result.axes)
    units = sum(isinstance(axis, Fixed) and axis.position == 0 for axis in result.axes)
    return kept == len(result.labels) and kept + units == len(result.axes)


def evaluate(semiring: SumProduct, binding: Binding, operands: Sequence[Tensor]) -> Tensor:
    name, sizes, result, first = semiring.name, binding.sizes, binding.result, operands[0]
    if 0 in sizes.values():
        blank = filled(first, result.shape, semiring.identity(first.dtype), name)
        return _empty_contraction(operands, tuple(x.shape for x in operands), blank)
    ready = list(operands)
    for i, side in enumerate(binding.operands):
        if not side.plain:
            ready[i] = padded(ready[i], side, sizes, semiring.identity(first.dtype), name)
    if not result.plain and not _is_reshaped(result):
        return written(semiring, binding, ready)
    value = contracted(semiring, terms_of(ready, binding, name), result.labels)
    x = value.tensor
    if len(value.labels) < len(result.labels):
        x = new_tensor(tuple(sizes[k] for k in result.labels), x.dtype, x.device, False, name)
        x.fill_(value.arranged(result.labels))
    return x if result.plain and x is not first else x.reshape(result.shape)
