"""The logarithm of a sum of exponentials."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import Reduce, as_tensor, primitive, reduce
from .._runtime.names import axis_rules
from .._runtime.op import op
from .axis_gradients import with_axes_kept
from .comparison import isfinite, where
from .dtypes import astype, computing_dtype, double_dtype
from .exponential import exp, log
from .moments import floating_result, working_dtype
from .reductions import MAX, SUM
from .rounding import real

if TYPE_CHECKING:
    from .._core import Axes, Operand, Tensor

_SUM_FROM_PEAK = Reduce("sum", "exp_from_peak")


@op(axis_rules.reduction, method=True)
def logsumexp(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return log(sum(exp(x))) without overflow; -inf for no elements, or if all are -inf."""
    return _logsumexp(as_tensor(x, "logsumexp"), axis, keepdims)


def _gradient(g: Tensor, x: Tensor, axis: Axes) -> Tensor:
    """From the peak again, because the rounding of a large result would spoil exp(x - result)."""
    if x.size == 0:
        return x
    x = astype(x, computing_dtype(x.dtype), copy=False)
    sizes = real(x).detach()
    peak = reduce("logsumexp", MAX, sizes, axis, True, sizes.dtype, sizes.dtype)
    terms = exp(where(x == math.inf, 0, x - where(peak == -math.inf, 0, peak)))
    total = terms.sum(axis, keepdims=True)
    return with_axes_kept(g, x, axis) * (terms / where(total == 0, 1, total))


@primitive(vjp=[_gradient], holomorphic=True)
def _logsumexp(x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    name = "logsumexp"
    result, dtype = floating_result(x.dtype), computing_dtype(working_dtype(x.dtype))
    wide = double_dtype(dtype)
    if x.size == 0:
        return reduce(name, SUM, x, axis, keepdims, dtype, result).fill_(-math.inf)
    sizes = real(x)
    peak = reduce(name, MAX, sizes, axis, True, sizes.dtype, sizes.dtype)
    if dtype.kind == "c":
        peak = where(isfinite(peak), peak, 0)
        total = reduce(name, SUM, exp(x - peak), axis, keepdims, dtype, wide)
    else:
        total = reduce(name, _SUM_FROM_PEAK, x, axis, keepdims, dtype, wide, other=peak)
    log(total, out=total)
    total += peak.reshape(total.shape)
    return astype(total, result, copy=False)
