"""Vector p-norms, and what is built on them."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from .._core import (
    DTYPES,
    DType,
    Elementwise,
    Reduce,
    as_tensor,
    common_shape,
    convert,
    new_tensor,
    normalize_axis,
    operands_together,
    primitive,
    promote_types,
    reduce,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .axis_gradients import split_among_ties, with_axes_kept
from .comparison import where
from .dtypes import astype, computing_dtype, is_python_scalar, real_dtype, result_type
from .moments import FLOAT64, float_argument, floating_result, working_dtype
from .rescaling import rescaling

if TYPE_CHECKING:
    from .._core import Axes, Axis, Operand, Tensor

_RENORM_ROOT = Elementwise(
    "renorm",
    functor="renorm_root",
    vjp=[lambda g, a, b, out: where(a > b, -0.5 * g * out / (a + 1e-7), 0), None],
)
_RESCALE = Elementwise(
    "renorm",
    functor="multiply_twice",
    vjp=[lambda g, b: g * b * b, lambda g, a, b: 2 * g * a * b],
)
_REDUCERS = {
    0: "sum",
    1: "sum",
    2: "norm2",
    3: "norm3",
    4: "norm4",
    math.inf: "max",
    -math.inf: "min",
}
_reduction = functools.cache(Reduce)


def p_norm(
    name: str,
    x: Tensor,
    y: Tensor | None,
    p: float,
    axis: Axes,
    keepdims: bool,
    result: DType | None = None,
) -> Tensor:
    """Return the p-norm of x, or of x - y."""
    p = float_argument(p, "p", name)
    if math.isnan(p):
        raise ValueError(f"{name}: p is NaN")
    return _norm(x, y, name, p, axis, keepdims, result)


def _norm_vjp(
    g: Tensor, x: Tensor, y: Tensor | None, p: float, axis: Axes, out: Tensor, needs: list[bool]
) -> tuple[Tensor, Tensor | None]:
    x = astype(x, computing_dtype(x.dtype), copy=False)
    if p not in (0, 1) and (factors := rescaling(out)) is not None:  # scale-invariant gradient
        factors = with_axes_kept(factors, x if y is None else x - y, axis)
        down, up = factors.clip(None, 1), factors.clip(1)  # so that x - y does not overflow
        x = x * factors if y is None else (x * down - y * down) * up
        out = _norm(x, None, "backward", p, axis, False, None)
    elif y is not None:
        x = x - y
    g, norms = with_axes_kept(g, x, axis), with_axes_kept(out, x, axis)
    if p == 0 or x.size == 0:
        g = x.new_zeros(x.shape)
    elif p == 1:
        g = g * x.sign()
    elif math.isinf(p):
        sizes = x.detach().abs()
        attained = (sizes.max if p > 0 else sizes.min)(axis, keepdims=True)
        g = split_among_ties(g, (sizes == attained) | sizes.isnan(), axis) * x.sign()
    elif 0 < p < 2:  # the powers stay in range, though an element over the norm may not
        sizes, norms = (
            where(y == 0, 1, y.abs()) for y in (x, astype(norms, computing_dtype(norms.dtype)))
        )
        g = g * x.sign() * (sizes ** (p - 1) / norms ** (p - 1))
    else:
        g, unit = where(norms == 0, 0, g), x / where(norms == 0, 1, norms)
        g = g * unit if p == 2 else g * unit.sign() * where(unit == 0, 1, unit.abs()) ** (p - 1)
    return g, -g if needs[1] else None


@primitive(vjp=_norm_vjp)
def _norm(
    x: Tensor,
    y: Tensor | None,
    name: str,
    p: float,
    axis: Axes,
    keepdims: bool,
    result: DType | None,
) -> Tensor:
    source = x.dtype if y is None else promote_types(x.dtype, y.dtype, name)
    dtype, result = working_dtype(source), result or real_dtype(floating_result(source))
    reducer, functor = _REDUCERS.get(p, "norm"), None
    if math.isinf(p) and 0 in common_shape([x.shape, () if y is None else y.shape], name):
        reducer, p = "norm", math.copysign(1, p)  # no elements give 0, or inf for a negative p
    if p == 0:
        dtype, functor = (DTYPES["bool"], None) if y is None else (source, "not_equal")
    elif y is not None:
        functor = "distance"
    elif not reducer.startswith("norm") or (source.kind == "c" and p != 2):
        functor = "abs"
        if source.kind == "c" and result is FLOAT64:
            dtype = DTYPES["complex128"]  # or each magnitude would be rounded to float32
    kernel = _reduction(reducer, functor)
    return reduce(name, kernel, x, axis, keepdims, dtype, result, other=y, power=p)


@op(axis_rules.reduction, method=True)
def norm(x: Operand, /, p: float = 2, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """Return the vector p-norm over the axes, with no needless overflow or underflow.

    p may be fractional, negative or infinite; 0 counts the non-zero elements.
    """
    return p_norm("norm", as_tensor(x, "norm"), None, p, axis, keepdims)


@op(axis_rules.reduction, module="linalg")
def vector_norm(
    x: Operand, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """Return `norm`, in the array API standard's spelling."""
    return p_norm("vector_norm", as_tensor(x, "vector_norm"), None, ord, axis, keepdims)


@op(axis_rules.nameless, method=True)
def normall(x: Operand, /, p: float = 2) -> float:
    """Return the p-norm of all elements as a Python float, accumulated in double precision."""
    return float(
        p_norm("normall", as_tensor(x, "normall", precise=True), None, p, None, False, FLOAT64)
    )


@op(axis_rules.elementwise, method=True)
def dist(x: Operand, y: Operand, /, p: float = 2) -> Tensor:
    """Return the p-norm of x - y, broadcast, without storing the difference."""
    given, (x, y) = (x, y), operands_together((x, y), "dist")
    kinds = {each.dtype.kind for each in given if hasattr(each, "dtype")}
    if kinds and kinds <= {"i", "u"} and result_type(x, y).kind == "f":  # as a subtraction would
        wide = operands_together(given, "dist", numbers=True, precise=True)
        return p_norm("dist", wide[0], wide[1], p, None, False, result_type(x, y))
    if is_python_scalar(x):
        x, y = as_tensor(y, "dist"), x
    if is_python_scalar(y):
        y = convert(y, working_dtype(result_type(x, y)), x.device, None, "dist")
        return p_norm("dist", x, y, p, None, False, real_dtype(floating_result(x.dtype)))
    return p_norm("dist", x, as_tensor(y, "dist", x.device), p, None, False)


@op(axis_rules.like(0), method=True)
def renorm(x: Operand, /, p: float, axis: Axis, maxnorm: float) -> Tensor:
    """Scale each slice along `axis` whose p-norm N exceeds `maxnorm` by maxnorm / (N + 1e-7)."""
    x = as_tensor(x, "renorm")
    axis = normalize_axis(axis, x.ndim, "renorm")
    maxnorm = float_argument(maxnorm, "maxnorm", "renorm")
    if not maxnorm >= 0:
        raise ValueError(f"renorm: maxnorm must be 0 or more, not {maxnorm}")
    result = floating_result(x.dtype)
    others = [each for each in range(x.ndim) if each != axis]
    roots = p_norm("renorm", x, None, p, others, True, FLOAT64)
    roots = _RENORM_ROOT.binary(roots, maxnorm, None)
    roots = astype(roots, computing_dtype(real_dtype(result)), copy=False)
    return _RESCALE.binary(x, roots, new_tensor(x.shape, result, x.device, False, "renorm"))
