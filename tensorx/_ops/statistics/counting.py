"""Counts and sums of weights by bin: `bincount`, and the primitive that `histogram` shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import (
    DTYPES,
    LINEAR,
    DType,
    Kernel,
    Tensor,
    ValueUnknown,
    as_tensor,
    current_trace,
    integer_argument,
    is_beyond_double,
    new_tensor,
    operands_together,
    primitive,
    refuse_if,
    take_along,
)
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..comparison import where
from ..complexes import view_as_complex
from ..concat import concat, stack
from ..dtypes import astype, can_cast
from ..moments import floating_result
from ..searching import searchsorted
from .operands import CODES, FLOAT32, FLOAT64, INT64, MAX_INTERVALS, as_rows

if TYPE_CHECKING:
    from ..._core import Operand

_UNSIGNED = {size: DTYPES[f"uint{8 * size}"] for size in (1, 2, 4, 8)}
_FEW = 24  # Python finds the extremes of so many elements sooner than a launch
_KERNEL = Kernel(
    "tally",
    outputs=("out",),
    inputs=("x", "edges", "weights"),
    integers=("rows", "axis", "length", "bins", "x_dtype", "edges_dtype", "weights_dtype"),
    batch=("rows",),
)


def _places(x: Tensor, edges: Tensor | None, bins: int) -> Tensor:
    """Return the bin of each element, or `bins` for none."""
    if edges is None:
        return astype(x, INT64, copy=False)
    places = searchsorted(edges[:-1], x, side="right") - 1
    return where((places >= 0) & (searchsorted(edges[-1:], x) == 0), places, bins)


def _tally_vjp(g: Tensor, x: Tensor, edges: Tensor | None, bins: int, name: str) -> Tensor:
    return take_along(concat([g, g.new_zeros(1)]), _places(x, edges, bins), 0, name, True)


def _needs_integers(x: Tensor, edges: Tensor) -> bool:
    """Whether doubles, in which the kernel compares, could tell a different order."""
    if not all(each.dtype.kind in "iu" and each.itemsize == 8 for each in (x, edges)):
        return False
    return current_trace() is not None or is_beyond_double(edges)


@primitive(vjp=[_tally_vjp], jvp=LINEAR)
def tally(weights: Tensor | None, x: Tensor, edges: Tensor | None, bins: int, name: str) -> Tensor:
    """Sum real weights, or ones, in int64 or float64. Without edges, x holds the bins' numbers."""
    dtype = FLOAT64 if weights is not None and weights.dtype.kind == "f" else INT64
    if not _KERNEL.exists(dtype, x.device) or (edges is not None and _needs_integers(x, edges)):
        totals = new_tensor(bins + 1, dtype, x.device, True, name)
        amounts = totals.new_ones(()) if weights is None else astype(weights, dtype, copy=False)
        places = _places(x, edges, bins)
        return totals.scatter_reduce_(0, places, amounts.broadcast_to(x.shape), "sum")[:bins].copy()
    totals = new_tensor(bins, dtype, x.device, True, name)
    if edges is not None:
        is_narrow = can_cast(x.dtype, FLOAT32) and can_cast(edges.dtype, FLOAT32)
        edges = astype(edges, FLOAT32 if is_narrow else FLOAT64, copy=False).contiguous()
    if bins and (length := x.size):
        axis, out, x, edges, weights = as_rows(totals, x, edges, weights)
        _KERNEL.launch(
            name,
            dtype,
            out=out,
            x=x,
            edges=edges,
            weights=weights,
            rows=1,
            axis=axis,
            length=length,
            bins=bins,
            x_dtype=CODES[x.dtype.name],
            edges_dtype=0 if edges is None else CODES[edges.dtype.name],
            weights_dtype=0 if weights is None else CODES[weights.dtype.name],
        )
    return totals


def sum_by_bin(
    weights: Tensor, x: Tensor, edges: Tensor | None, bins: int, dtype: DType, name: str
) -> Tensor:
    """Return `tally` in a dtype, for weights that may be complex."""
    if weights.dtype.kind == "c":
        parts = [tally(part, x, edges, bins, name) for part in (weights.real, weights.imag)]
        return astype(view_as_complex(stack(parts, -1)), dtype, copy=False)
    if dtype.kind == "f" and weights.dtype.kind in "iu" and weights.itemsize == 8:
        weights = astype(weights, FLOAT64)  # whose sums cannot wrap
    return astype(tally(weights, x, edges, bins, name), dtype, copy=False)


def _refuse_values(x: Tensor) -> None:
    if x.dtype.kind == "i" and (least := int(x.min())) < 0:
        raise ValueError(f"bincount: the values must be 0 or more, not {least}")
    raise ValueError(
        f"bincount: under jit or vmap, minlength must exceed every value, and one is {int(x.max())}"
    )


def _count_of_bins(x: Tensor, minlength: int) -> int:
    kind = x.dtype.kind
    if kind not in "biu":
        raise TypeError(f"bincount: the values must be integers, not {x.dtype}")
    if x.size <= _FEW and not (x._traced or x._batched or current_trace()):
        values = sorted(x.tolist())
        if values[0] < 0:
            _refuse_values(x)
        return max(int(values[-1]) + 1, minlength)
    top = (x.view(_UNSIGNED[x.itemsize]) if kind == "i" else x).max()  # negative ones are huge
    negative = 1 << (8 * x.itemsize - (kind == "i"))
    if top._traced or top._batched:
        if not minlength:
            raise ValueUnknown(
                "bincount: the size of the result depends on values; under jit or vmap, pass a "
                "minlength that exceeds them all"
            )
        refuse_if(top >= min(minlength, negative), _refuse_values, x)
        return minlength
    if (greatest := int(top)) >= negative:
        _refuse_values(x)
    return max(greatest + 1, minlength)


@op(axis_rules.nameless)
def bincount(x: Operand, /, weights: Operand | None = None, minlength: int = 0) -> Tensor:
    """Return how often each of 0, 1, 2 and so on occurs, as int64.

    Args:
        x: A vector of integers that are 0 or more.
        weights: What to add for each element in place of 1. The result then has their dtype, or
            the default float if they are integers.
        minlength: The least size of the result. Under `jit` and `vmap` it is the size, and must
            exceed every element.

    Example:
        >>> tx.bincount(tx.tensor([0, 2, 2]), minlength=4).tolist()
        [1, 0, 2, 0]
    """
    name = "bincount"
    if weights is None:
        x = as_tensor(x, name)
    else:
        x, weights = operands_together((x, weights), name, numbers=True)
    bins = integer_argument(minlength, "minlength", name)
    if x.ndim != 1:
        raise ValueError(f"{name}: expected a vector, not the shape {x.shape}")
    if bins < 0:
        raise ValueError(f"{name}: minlength must be 0 or more, not {bins}")
    if x.size:
        bins = _count_of_bins(x, bins)
    else:  # an empty list is read as floats
        x = astype(x.real, INT64)
    if bins > MAX_INTERVALS:
        raise ValueError(f"{name}: {bins} bins are too many; for sparse values, use unique_counts")
    if weights is None:
        return tally(None, x, None, bins, name)
    weights = as_tensor(weights, name, x.device)
    if weights.shape != x.shape:
        raise ValueError(f"{name}: the weights have the shape {weights.shape}, not {x.shape}")
    return sum_by_bin(weights, x, None, bins, floating_result(weights.dtype), name)
