"""The distinct elements of a tensor, sorted. Each NaN is distinct, and -0.0 equals 0.0.

Complex numbers are sorted by their real part, and then by the imaginary one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .._core import DTYPES, as_tensor, new_tensor, sort_along, true_positions
from .._runtime.names import axis_rules
from .._runtime.op import op
from .comparison import not_equal
from .rearranging import diff
from .sorting import argsort, sort

if TYPE_CHECKING:
    from .._core import Operand, Tensor


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _sorted_with_order(x: Tensor, operation: str) -> list[Tensor]:
    x = x.reshape(x.size)
    if x.dtype.kind != "c":
        return sort_along(x, 0, -1, False, True, True, operation)
    order = argsort(x.imag)
    order = order[argsort(x.real[order])]
    return [x[order], order]


def _sorted(x: Operand, operation: str) -> Tensor:
    x = as_tensor(x, operation)
    return _sorted_with_order(x, operation)[0] if x.dtype.kind == "c" else sort(x.reshape(x.size))


def _begins_run(ordered: Tensor) -> Tensor:
    begins = new_tensor(ordered.shape, DTYPES["bool"], ordered.device, False, "unique")
    not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    begins[:1] = True
    return begins


def _inverse(begins: Tensor, order: Tensor, shape: tuple[int, ...]) -> Tensor:
    inverse = new_tensor(order.shape, order.dtype, order.device, False, "unique")
    inverse[order] = begins.cumulative_sum().sub_(1)
    return inverse.reshape(shape)


@op(axis_rules.nameless)
def unique_values(x: Operand, /) -> Tensor:
    """Return the distinct elements, sorted. Each NaN is distinct."""
    ordered = _sorted(x, "unique_values")
    return ordered[_begins_run(ordered)]


@op(axis_rules.nameless)
def unique_counts(x: Operand, /) -> UniqueCountsResult:
    """Return `unique_values` and how often each occurs, as (`values`, `counts`)."""
    ordered = _sorted(x, "unique_counts")
    starts = true_positions(_begins_run(ordered), "unique_counts")
    return UniqueCountsResult(ordered[starts], diff(starts, append=ordered.size))


@op(axis_rules.unique)
def unique_inverse(x: Operand, /) -> UniqueInverseResult:
    """Return `unique_values` and each element's place there, as (`values`, `inverse_indices`)."""
    x = as_tensor(x, "unique_inverse")
    ordered, order = _sorted_with_order(x, "unique_inverse")
    begins = _begins_run(ordered)
    return UniqueInverseResult(ordered[begins], _inverse(begins, order, x.shape))


@op(axis_rules.unique)
def unique_all(x: Operand, /) -> UniqueAllResult:
    """Return `unique_values`, their first row-major positions, the inverse and the counts.

    The fields are `values`, `indices`, `inverse_indices` and `counts`.
    """
    x = as_tensor(x, "unique_all")
    ordered, order = _sorted_with_order(x, "unique_all")
    begins = _begins_run(ordered)
    starts = true_positions(begins, "unique_all")
    inverse = _inverse(begins, order, x.shape)
    return UniqueAllResult(ordered[starts], order[starts], inverse, diff(starts, append=x.size))
