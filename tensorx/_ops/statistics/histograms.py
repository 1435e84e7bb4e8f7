"""Histograms. The edges are NumPy's to the last bit, and elements meet them unrounded."""

from __future__ import annotations

import math
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core import (
    DOUBLE_PRECISION,
    DTYPES,
    Device,
    DType,
    Tensor,
    ValueUnknown,
    as_tensor,
    default_float,
    detached,
    integer_argument,
    promote_types,
    refuse_if,
)
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..comparison import where
from ..dtypes import astype, double_dtype, is_python_scalar
from ..ranges import arange
from .bin_widths import RULES, as_scalar, bin_width
from .counting import sum_by_bin, tally
from .operands import FLOAT64, INT64, MAX_INTERVALS, check_real, floating_dtype

if TYPE_CHECKING:
    from ..._core import Operand

_NAME = "histogram"
_WIDENED = {"b": INT64, "i": INT64, "u": DTYPES["uint64"]}  # as by `sum`
_HOLDING = {1: DTYPES["float16"], 2: DTYPES["float32"]}  # by the size of an integer


class HistogramResult(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


class _Range(NamedTuple):
    first: Tensor
    last: Tensor
    dtype: DType  # of the edges, which are computed in that of the two ends


def _refuse_range(first: Tensor, last: Tensor) -> None:
    raise ValueError(
        f"{_NAME}: the range must be finite and must not fall, but is from {first.tolist()} to "
        f"{last.tolist()}; if x has NaN or infinities, pass a range"
    )


def _given_ends(given: Any, x: Tensor) -> tuple[list[Tensor], list[DType]]:
    """Return the two ends, and the dtypes of those that have one."""
    try:
        first, last = given
    except (TypeError, ValueError):
        raise TypeError(f"{_NAME}: the range must be two numbers, not {given!r}") from None
    ends, dtypes = [], []
    for end in (first, last):
        number = as_tensor(float(end) if type(end) is int else end, _NAME, x.device, precise=True)
        if number.ndim or number.dtype.kind == "c":
            raise TypeError(f"{_NAME}: the range must be two real numbers, not {given!r}")
        ends.append(number)
        dtypes += [] if is_python_scalar(end) else [number.dtype]
    return ends, dtypes


def _common_float(dtypes: list[DType]) -> DType:
    """Promote as NumPy does: among floats, an integer counts as the least float that holds it."""
    if all(each.kind != "f" for each in dtypes):
        return FLOAT64
    floats = (each if each.kind == "f" else _HOLDING.get(each.itemsize, FLOAT64) for each in dtypes)
    return reduce(lambda a, b: promote_types(a, b, _NAME), floats)


def range_of(x: Tensor, given: Any) -> _Range:
    if given is None and x.size:
        ends, dtypes = [x.min(), x.max()], [x.dtype]
    else:
        ends, dtypes = _given_ends((0, 1) if given is None else given, x)
    working, dtype = _common_float(dtypes), _common_float([*dtypes, x.dtype])
    first, last = (astype(end, working, copy=False) for end in ends)
    refuse_if(~((first <= last) & first.isfinite() & last.isfinite()), _refuse_range, first, last)
    is_point = first == last
    return _Range(where(is_point, first - 0.5, first), where(is_point, last + 0.5, last), dtype)


def even_edges(span: _Range, bins: int) -> Tensor:
    if not 1 <= bins <= MAX_INTERVALS:
        raise ValueError(
            f"{_NAME}: the count of bins must be from 1 to {MAX_INTERVALS}, not {bins}"
        )
    first, last, dtype = span
    edges = arange(bins + 1, dtype=first.dtype, device=first.device, requires_grad=False)
    edges = edges * ((last - first) / bins) + first
    edges[-1] = last
    edges = astype(edges, dtype, copy=False)
    refuse_if(
        ~(edges[:-1] < edges[1:]),
        f"{_NAME}: {dtype} cannot cut this range into {bins} bins; use fewer, or a wider dtype",
    )
    return edges


def _bins_by_rule(rule: str, x: Tensor, span: _Range) -> int:
    if rule not in RULES:
        raise ValueError(f"{_NAME}: a rule for bins is one of {', '.join(RULES)}, not {rule!r}")
    first, last = (astype(detached(end), span.dtype) for end in span[:2])
    inside = (x >= first) & (x <= last)
    if inside._traced or inside._batched:
        raise ValueUnknown(
            f"{_NAME}: with bins={rule!r} the size of the result depends on values; under jit or "
            "vmap, pass a count of bins or their edges"
        )
    is_integer = x.dtype.kind != "f"
    x = x if inside.all() else x[inside]
    if not x.size:
        return 1

    def count(bins: int) -> Tensor:
        return tally(None, x, detached(even_edges(span, bins)), bins, _NAME)

    with np.errstate(all="ignore"), DOUBLE_PRECISION:
        width = bin_width(rule, x, count)
        if not width:
            return 1
        bins = as_scalar(span.last - span.first) / (max(width, 1) if is_integer else width)
    if not float(bins) <= MAX_INTERVALS:  # in float16 the limit would overflow
        raise ValueError(
            f"{_NAME}: the rule {rule!r} asks for {bins} bins; pass a count or a range"
        )
    return max(math.ceil(bins), 1)


def _checked_edges(edges: Tensor) -> Tensor:
    check_real(_NAME, "the edges", edges)
    if edges.ndim != 1 or not 1 <= edges.size <= MAX_INTERVALS:
        raise ValueError(f"{_NAME}: the edges must be a vector, not the shape {edges.shape}")
    refuse_if(~(edges[:-1] <= edges[1:]), f"{_NAME}: the edges must not fall, or be NaN")
    return edges


def _device_among(*operands: object) -> Device | None:
    return next((each.device for each in operands if isinstance(each, Tensor)), None)


@op(axis_rules.nameless)
def histogram(
    x: Operand,
    /,
    bins: int | str | Operand = 10,
    range: tuple[Operand, Operand] | Operand | None = None,
    density: bool | None = False,
    weights: Operand | None = None,
) -> HistogramResult:
    """Return how many elements lie in each bin and the edges of the bins, as (`hist`, `bin_edges`).

    A bin holds its lower edge, and the last one its upper edge too. Other elements are ignored.

    Args:
        x: The values, of any shape.
        bins: A count of equal bins; a vector of edges; or a rule for the count: "auto", "fd",
            "doane", "scott", "stone", "rice", "sturges" or "sqrt".
        range: The first and the last edge of equal bins. By default, the least and greatest of x.
        density: Whether to scale the result so that its integral is 1.
        weights: What to add for each element in place of 1, in the shape of x.

    Example:
        >>> counts, edges = tx.histogram(tx.tensor([0.0, 0.5, 1.0, 2.0]), 2)
        >>> counts.tolist(), edges.tolist()
        ([2, 2], [0.0, 1.0, 2.0])
    """
    data = as_tensor(x, _NAME, _device_among(x, bins, weights), precise=True)
    check_real(_NAME, "x", data)
    values = data.reshape(data.size)
    values = astype(values, DTYPES["uint8"]) if values.dtype.kind == "b" else values
    real = floating_dtype(_NAME, [x], [data])
    if isinstance(bins, str) and weights is not None:
        raise TypeError(f"{_NAME}: a rule for bins takes no weights; pass a count or edges")
    if isinstance(bins, str | int | float) or getattr(bins, "ndim", 1) == 0:
        span = range_of(values, range)
        if isinstance(bins, str):
            bins = _bins_by_rule(bins, detached(values), span)
        edges = even_edges(span, integer_argument(bins, "bins", _NAME))
        if edges.dtype is not _common_float([data.dtype]):  # the range decided it
            real = edges.dtype
        shown = astype(edges, real, copy=False)
    else:
        edges = _checked_edges(as_tensor(bins, _NAME, data.device, precise=True))
        real = floating_dtype(_NAME, [x, bins], [data, edges])
        is_weak = edges.dtype.kind == "f" and isinstance(bins, list | tuple)
        shown = astype(edges, default_float() if is_weak else edges.dtype)

    arguments = detached(values), detached(edges), edges.size - 1
    if weights is None:
        hist = tally(None, *arguments, _NAME)
    else:
        amounts = as_tensor(weights, _NAME, data.device, precise=True)
        if amounts.shape != data.shape:
            raise ValueError(
                f"{_NAME}: the weights have the shape {amounts.shape}, not {data.shape}"
            )
        dtype = _WIDENED.get(amounts.dtype.kind) or floating_dtype(_NAME, [weights], [amounts])
        real = promote_types(real, dtype, _NAME)
        dtype = double_dtype(dtype) if density else dtype
        hist = sum_by_bin(amounts.reshape(data.size), *arguments, dtype, _NAME)
    if density:
        hist = astype(hist, double_dtype(hist.dtype), copy=False)
        hist = astype(hist / astype(edges, FLOAT64).diff() / hist.sum(), real, copy=False)
    return HistogramResult(hist, shown)
