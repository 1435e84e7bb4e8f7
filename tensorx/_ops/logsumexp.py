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

_SUM_SHIFTED_EXP = Reduce("sum", "exp_from_max")


@op(axis_rules.reduction, method=True)
def logsumexp(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return log(sum(exp(x))) without overflow; -inf for no elements, or if all are -inf."""
    return _logsumexp(as_tensor(x, "logsumexp"), axis, keepdims)


def _logsumexp_vjp(g: Tensor, x: Tensor, axis: Axes) -> Tensor:
    """Subtract the max again: exp(x - result) would magnify the rounding of a large result."""
    if x.size == 0:
        return x
    x = astype(x, computing_dtype(x.dtype), copy=False)
    real_part = real(x).detach()
    row_max = reduce("logsumexp", MAX, real_part, axis, True, real_part.dtype, real_part.dtype)
    terms = exp(where(x == math.inf, 0, x - where(row_max == -math.inf, 0, row_max)))
    total = terms.sum(axis, keepdims=True)
    return with_axes_kept(g, x, axis) * (terms / where(total == 0, 1, total))


@primitive(vjp=[_logsumexp_vjp], holomorphic=True)
def _logsumexp(x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    name = "logsumexp"
    result, dtype = floating_result(x.dtype), computing_dtype(working_dtype(x.dtype))
    wide = double_dtype(dtype)
    if x.size == 0:
        return reduce(name, SUM, x, axis, keepdims, dtype, result).fill_(-math.inf)
    real_part = real(x)
    row_max = reduce(name, MAX, real_part, axis, True, real_part.dtype, real_part.dtype)
    if dtype.kind == "c":
        row_max = where(isfinite(row_max), row_max, 0)
        total = reduce(name, SUM, exp(x - row_max), axis, keepdims, dtype, wide)
    else:
        total = reduce(name, _SUM_SHIFTED_EXP, x, axis, keepdims, dtype, wide, other=row_max)
    log(total, out=total)
    total += row_max.reshape(total.shape)
    return astype(total, result, copy=False)
