"""Means, variances and standard deviations. Integers and bools give the default float."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import (
    DTYPES,
    DType,
    Reduce,
    Symbolic,
    as_tensor,
    check_detached,
    default_float,
    primitive,
    reduce,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .axis_gradients import with_axes_kept
from .comparison import where
from .dtypes import astype, computing_dtype, double_dtype, real_dtype
from .exponential import sqrt
from .reductions import SUM
from .rescaling import rescaling
from .rounding import imag, real

if TYPE_CHECKING:
    from .._core import Axes, Operand, Tensor

FLOAT64 = DTYPES["float64"]
_VAR = Reduce("var")


def working_dtype(dtype: DType) -> DType:
    """Return the floating dtype that holds elements of `dtype` for a reduction."""
    if dtype.kind in "fc":
        return dtype
    return DTYPES["float32"] if dtype.itemsize <= 2 else FLOAT64


def floating_result(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else default_float()


def divide_parts(totals: Tensor, counts: Tensor) -> Tensor:
    """Divide in place. A complex division would let an infinite part corrupt the other."""
    for part in (real(totals), imag(totals)) if totals.dtype.kind == "c" else (totals,):
        part /= counts
    return totals


def average(name: str, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    dtype, result = working_dtype(x.dtype), floating_result(x.dtype)
    return reduce(name, SUM, x, axis, keepdims, dtype, result, correction=0)


@op(axis_rules.reduction, method=True)
def mean(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the arithmetic mean; NaN if there are no elements."""
    return average("mean", as_tensor(x, "mean"), axis, keepdims)


def var_or_std(
    name: str,
    x: Operand,
    axis: Axes,
    correction: float,
    keepdims: bool,
    root: bool,
    result: DType | None = None,
) -> Tensor:
    x = as_tensor(x, name, precise=result is FLOAT64)
    return _var_or_std(x, name, axis, correction, keepdims, root, result)


def variance_vjp_from_deviations(
    g: Tensor,
    deviations: Tensor,
    axis: Axes,
    count: Tensor | int,
    divisor: Tensor | float,
    root: Tensor | None,
) -> Tensor:
    """`root` is the result, if that is a standard deviation: it has no gradient at zero."""
    dtype = real_dtype(deviations.dtype)
    g = with_axes_kept(astype(g, dtype, copy=False), deviations, axis) / divisor
    if root is None:
        g = 2 * g
    else:  # g over a very large or small root could leave the range, which the deviations cannot
        root = with_axes_kept(root, deviations, axis)
        g, deviations = where(root == 0, 0, g), deviations / where(root == 0, 1, root)
    residue = deviations.sum(axis, keepdims=True) / count  # of the rounding of a large mean
    return deviations.fma(g, -residue * g)


def _var_or_std_vjp(
    g: Tensor, x: Tensor, axis: Axes, correction: float, root: bool, out: Tensor
) -> Tensor:
    x, count = astype(x, computing_dtype(x.dtype), copy=False), x.size // max(g.size, 1)
    divisor = count - float(correction) if count > correction else math.nan
    if root and (factors := rescaling(out)) is not None:  # scale-invariant gradient
        x = x * with_axes_kept(factors, x, axis)
        out = _var_or_std(x, "backward", axis, correction, False, True, None)
    deviations = x - mean(x, axis, keepdims=True)
    return variance_vjp_from_deviations(g, deviations, axis, count, divisor, out if root else None)


@primitive(vjp=[_var_or_std_vjp])
def _var_or_std(
    x: Tensor,
    name: str,
    axis: Axes,
    correction: float,
    keepdims: bool,
    root: bool,
    result: DType | None,
) -> Tensor:
    result = result or real_dtype(floating_result(x.dtype))
    if x.dtype.kind != "c":
        dtype = working_dtype(x.dtype)
        correction = float_argument(correction, "correction", name)
        return reduce(
            name, _VAR, x, axis, keepdims, dtype, result, correction=correction, root=root
        )
    total = var_or_std(name, real(x), axis, correction, keepdims, False, FLOAT64)
    total += var_or_std(name, imag(x), axis, correction, keepdims, False, FLOAT64)
    return astype(sqrt(total, out=total) if root else total, result, copy=False)


def float_argument(value: float, what: str, operation: str) -> float:
    if type(value) is float or isinstance(value, Symbolic):
        return value
    check_detached(value, operation)
    if hasattr(value, "shape") and math.prod(value.shape) != 1:
        raise TypeError(f"{operation}: {what} must be one number, not the shape {value.shape}")
    if not hasattr(value, "__float__"):
        raise TypeError(f"{operation}: {what} must be a real number, not {value!r}")
    return float(value)


def either_correction(correction: float, ddof: float, operation: str) -> float:
    if ddof and correction:
        raise ValueError(f"{operation}: give correction or ddof, not both")
    return ddof or correction


@op(axis_rules.reduction, method=True)
def var(
    x: Operand,
    /,
    axis: Axes = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """Return the variance: the sum of squared deviations divided by N - correction.

    It is NaN unless that divisor is positive. `ddof` is NumPy's name for `correction`.
    """
    return var_or_std("var", x, axis, either_correction(correction, ddof, "var"), keepdims, False)


@op(axis_rules.reduction, method=True)
def std(
    x: Operand,
    /,
    axis: Axes = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """Return the standard deviation: the square root of `var`."""
    return var_or_std("std", x, axis, either_correction(correction, ddof, "std"), keepdims, True)


@op(axis_rules.nameless, method=True)
def meanall(x: Operand, /) -> float | complex:
    """Return the mean of all elements as a Python number, in double precision."""
    x = as_tensor(x, "meanall", precise=True)
    dtype, result = working_dtype(x.dtype), double_dtype(x.dtype)
    mean = reduce("meanall", SUM, x, None, False, dtype, result, correction=0)
    return complex(mean) if result.kind == "c" else float(mean)


@op(axis_rules.nameless, method=True)
def varall(x: Operand, /, biased: bool = False) -> float:
    """Return the variance of all elements as a Python float. Divide by N - 1, or N if `biased`."""
    return float(var_or_std("varall", x, None, not biased, False, False, FLOAT64))


@op(axis_rules.nameless, method=True)
def stdall(x: Operand, /, biased: bool = False) -> float:
    """Return the square root of `varall`."""
    return float(var_or_std("stdall", x, None, not biased, False, True, FLOAT64))
