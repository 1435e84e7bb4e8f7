"""Comparisons, tests of values, and choosing by them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, overload

from .._core import (
    Elementwise,
    Tensor,
    as_tensor,
    common_shape,
    coordinates,
    new_tensor,
    operands_together,
    true_positions,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .categories import ORDERED, REAL_NUMBERS
from .derivatives import identity_vjp
from .dtypes import common_dtype, integer_range

if TYPE_CHECKING:
    from .._core import Operand


def _maximum_vjp(g: Tensor, x: Tensor, other: Tensor) -> Tensor:
    """The gradient of maximum(x, other) by x: 0 where x is smaller, and half at a tie."""
    return where(x < other, 0, where(x == other, g / 2, g))


WHERE_VJP: Sequence[Callable[..., Tensor] | None] = (
    None,
    lambda g, a: where(a, g, 0),
    lambda g, a: where(a, 0, g),
)
EQUAL = Elementwise("equal", "compares", operator="==")
NOT_EQUAL = Elementwise("not_equal", "compares", operator="!=")
LESS = Elementwise("less", "compares", takes=ORDERED, operator="<")
LESS_EQUAL = Elementwise("less_equal", "compares", takes=ORDERED, operator="<=")
GREATER = Elementwise("greater", "compares", takes=ORDERED, operator=">")
GREATER_EQUAL = Elementwise("greater_equal", "compares", takes=ORDERED, operator=">=")
ISNAN = Elementwise("isnan", "tests")
ISINF = Elementwise("isinf", "tests")
ISFINITE = Elementwise("isfinite", "tests")
SIGNBIT = Elementwise("signbit", "tests", takes=ORDERED)
MAXIMUM = Elementwise(
    "maximum",
    takes=ORDERED,
    selects=True,
    vjp=[lambda g, a, b: _maximum_vjp(g, a, b), lambda g, a, b: _maximum_vjp(g, b, a)],
)
MINIMUM = Elementwise(
    "minimum",
    takes=ORDERED,
    selects=True,
    vjp=[lambda g, a, b: _maximum_vjp(g, b, a), lambda g, a, b: _maximum_vjp(g, a, b)],
)
_RELU = Elementwise("relu", takes=REAL_NUMBERS, vjp=[lambda g, out: where(out <= 0, 0, g)])
_SAT01 = Elementwise(
    "sat01", takes=REAL_NUMBERS, vjp=[lambda g, out: where((out <= 0) | (out >= 1), 0, g)]
)
_WHERE = Elementwise("where", "chooses", vjp=WHERE_VJP)
CLIP = Elementwise(
    "clip",
    takes=ORDERED,
    selects=True,
    vjp=[
        lambda g, a, b, c: where((a < b) | (a > c), 0, g),
        lambda g, a, b, c: where((a < b) & (b <= c), g, 0),
        lambda g, a, b, c: where((a > c) | (b > c), g, 0),
    ],
)
_CLIP_BELOW = Elementwise(
    "clip",
    takes=ORDERED,
    selects=True,
    functor="maximum",
    vjp=[lambda g, a, b: where(a < b, 0, g), lambda g, a, b: where(a < b, g, 0)],
)
_CLIP_ABOVE = Elementwise(
    "clip",
    takes=ORDERED,
    selects=True,
    functor="minimum",
    vjp=[lambda g, a, b: where(a > b, 0, g), lambda g, a, b: where(a > b, g, 0)],
)
_UNCLIPPED = Elementwise("clip", takes=ORDERED, functor="copy", vjp=[identity_vjp])


@op(axis_rules.elementwise, method="eq")
def equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 == x2."""
    return EQUAL.binary(x1, x2, out)


@op(axis_rules.elementwise, method="ne")
def not_equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 != x2."""
    return NOT_EQUAL.binary(x1, x2, out)


@op(axis_rules.elementwise, method="lt")
def less(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 < x2."""
    return LESS.binary(x1, x2, out)


@op(axis_rules.elementwise, method="le")
def less_equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 <= x2."""
    return LESS_EQUAL.binary(x1, x2, out)


@op(axis_rules.elementwise, method="gt")
def greater(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 > x2."""
    return GREATER.binary(x1, x2, out)


@op(axis_rules.elementwise, method="ge")
def greater_equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 >= x2."""
    return GREATER_EQUAL.binary(x1, x2, out)


@op(axis_rules.elementwise, method=True)
def isnan(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether x, or either part of it, is NaN."""
    return ISNAN.unary(x, out)


@op(axis_rules.elementwise, method=True)
def isinf(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether x, or either part of it, is infinite."""
    return ISINF.unary(x, out)


@op(axis_rules.elementwise, method=True)
def isfinite(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether x is neither infinite nor NaN."""
    return ISFINITE.unary(x, out)


@op(axis_rules.elementwise)
def signbit(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether the sign bit is set, as it is in -0.0."""
    return SIGNBIT.unary(x, out)


@op(axis_rules.elementwise, method=True)
def maximum(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the greater of the two. NaN propagates."""
    return MAXIMUM.binary(x1, x2, out)


@op(axis_rules.elementwise, method=True)
def minimum(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the lesser of the two. NaN propagates."""
    return MINIMUM.binary(x1, x2, out)


@op(axis_rules.elementwise, method="relu relu_")
def relu(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return maximum(x, 0)."""
    return _RELU.unary(x, out)


@op(axis_rules.elementwise, method="sat01 sat01_")
def sat01(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return clip(x, 0, 1)."""
    return _SAT01.unary(x, out)


def nonzero_indices(x: Tensor, operation: str) -> tuple[Tensor, ...]:
    if x.ndim == 0:
        raise ValueError(f"{operation}: the tensor has no dimensions")
    return tuple(coordinates(true_positions(x, operation), x.shape))


@overload
def where(condition: Operand, /) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: Operand, x1: Operand, x2: Operand, /, *, out: Tensor | None = None
) -> Tensor: ...
@op(axis_rules.selecting)
def where(
    condition: Operand,
    x1: Operand | None = None,
    x2: Operand | None = None,
    /,
    *,
    out: Tensor | None = None,
) -> Tensor | tuple[Tensor, ...]:
    """Return x1 where the condition is non-zero, and x2 elsewhere; with neither, `nonzero`."""
    if x1 is None or x2 is None:
        if x1 is not None or x2 is not None or out is not None:
            raise TypeError("where: expected a condition alone, or with both x1 and x2")
        return nonzero_indices(as_tensor(condition, "where"), "where")
    return _WHERE.ternary(condition, x1, x2, out)


@op(axis_rules.elementwise, method="clip clip_")
def clip(
    x: Operand,
    /,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return x limited to the range from min to max. NaN propagates, and max wins over min.

    The result has the dtype of x, unless x holds integers and a limit is floating.
    """
    if not isinstance(x, Tensor):
        x = operands_together([x, *(m for m in (min, max) if m is not None)], "clip")[0]
    x = as_tensor(x, "clip")
    if x.dtype.kind in "iu":  # a Python limit that no element can pass is no limit
        lowest, highest = integer_range(x.dtype)
        min = None if isinstance(min, int) and min <= lowest else min
        max = None if isinstance(max, int) and max >= highest else max
    limits = operands_together([x, *(m for m in (min, max) if m is not None)], "clip")[1:]
    wide = common_dtype([x, *limits], "clip")
    same_category = {wide.kind, x.dtype.kind} <= {"i", "u"} or wide.kind == x.dtype.kind
    if out is None and wide is not x.dtype and same_category:
        shape = common_shape([getattr(each, "shape", ()) for each in (x, *limits)], "clip")
        out = new_tensor(shape, x.dtype, x.device, False, "clip")
    if len(limits) == 2:
        return CLIP.ternary(x, limits[0], limits[1], out)
    if limits:
        return (_CLIP_BELOW if max is None else _CLIP_ABOVE).binary(x, limits[0], out)
    return _UNCLIPPED.unary(x, out)
