"""Arithmetic. Integers wrap on overflow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import Elementwise, Tensor
from .._runtime.names import axis_rules
from .._runtime.op import op
from .categories import NUMBERS, REAL_NUMBERS
from .comparison import where
from .derivatives import divide_vjp_rhs, identity_vjp, negative_vjp, zero_vjp

if TYPE_CHECKING:
    from .._core import Operand


def _square_vjp(g: Tensor, x: Tensor) -> Tensor:
    return g * x * 2


def _reciprocal_vjp(g: Tensor, out: Tensor) -> Tensor:
    return -g * out * out


def pow_vjp_base(g: Tensor, a: Tensor, b: Tensor) -> Tensor:
    plain = b.ndim == 0 and not (b._traced or b._batched) and b != 0
    lower = b - 1 if plain else where((b == 0) & a.reciprocal().isinf(), 0, b - 1)
    return g * b * a**lower


def pow_vjp_exponent(g: Tensor, a: Tensor, out: Tensor) -> Tensor:
    return g * out * where(a == 0, 1, a).log()


MULTIPLY_VJP = (lambda g, b: g * b, lambda g, a: g * a)
ADD = Elementwise(
    "add", functor={"bool": "bitwise_or"}, vjp=[identity_vjp, identity_vjp], operator="+"
)
SUBTRACT = Elementwise("subtract", takes=NUMBERS, vjp=[identity_vjp, negative_vjp], operator="-")
MULTIPLY = Elementwise("multiply", functor={"bool": "bitwise_and"}, vjp=MULTIPLY_VJP, operator="*")
DIVIDE = Elementwise(
    "divide", "to_floating", vjp=[lambda g, b: g / b, divide_vjp_rhs], widens=False, operator="/"
)
_FLOOR_DIVIDE = Elementwise(
    "floor_divide", takes=REAL_NUMBERS, guard="nonzero", vjp=[zero_vjp, zero_vjp], operator="//"
)
_REMAINDER = Elementwise(
    "remainder",
    takes=REAL_NUMBERS,
    guard="nonzero",
    vjp=[identity_vjp, lambda g, a, b: -g * (a // b)],
    operator="%",
)
SQUARE = Elementwise("square", takes=NUMBERS, vjp=[_square_vjp])
RECIPROCAL = Elementwise("reciprocal", "to_floating", vjp=[_reciprocal_vjp])
POW = Elementwise(
    "pow",
    takes=NUMBERS,
    guard="not_negative",
    vjp=[pow_vjp_base, pow_vjp_exponent],
    widens=True,
)
_ADD_SCALED = Elementwise(
    "add",
    takes=NUMBERS,
    functor="add_scaled",
    vjp=[identity_vjp, lambda g, c: g * c, lambda g, b: g * b],
)
_SUBTRACT_SCALED = Elementwise(
    "subtract",
    takes=NUMBERS,
    functor="subtract_scaled",
    vjp=[identity_vjp, lambda g, c: -g * c, lambda g, b: -g * b],
)
_FMA = Elementwise("fma", takes=NUMBERS, vjp=[*MULTIPLY_VJP, identity_vjp])
COMMON_POWERS: dict[object, Elementwise] = {
    2: Elementwise("pow", functor="square", vjp=[_square_vjp], operator="x**2"),
    3: Elementwise("pow", functor="cube", vjp=[lambda g, x: g * x * x * 3]),
    0.5: Elementwise("pow", functor="half_power", vjp=[lambda g, out: g / (2 * out)]),
    -1: Elementwise("pow", functor="reciprocal", vjp=[_reciprocal_vjp]),
}


@op(axis_rules.elementwise, method="multiply mul mul_")
def multiply(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 * x2."""
    return MULTIPLY.binary(x1, x2, out)


@op(axis_rules.elementwise, method="divide div div_")
def divide(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 / x2. Integers give the default float."""
    return DIVIDE.binary(x1, x2, out)


@op(axis_rules.elementwise, method="floor_divide floor_divide_")
def floor_divide(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 // x2. An integer divisor of 0 is a ZeroDivisionError."""
    return _FLOOR_DIVIDE.binary(x1, x2, out)


@op(axis_rules.elementwise, method="remainder remainder_")
def remainder(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 % x2, with the sign of x2. An integer divisor of 0 is a ZeroDivisionError."""
    return _REMAINDER.binary(x1, x2, out)


@op(axis_rules.elementwise, method="square square_")
def square(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x * x."""
    return SQUARE.unary(x, out)


@op(axis_rules.elementwise, method="reciprocal reciprocal_")
def reciprocal(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return 1 / x."""
    return RECIPROCAL.unary(x, out)


@op(axis_rules.elementwise, method="add add_")
def add(
    x1: Operand, x2: Operand, /, *, alpha: Operand | None = None, out: Tensor | None = None
) -> Tensor:
    """Return x1 + x2, or x1 + alpha * x2."""
    return ADD.binary(x1, x2, out) if alpha is None else _ADD_SCALED.ternary(x1, x2, alpha, out)


@op(axis_rules.elementwise, method="subtract sub sub_")
def subtract(
    x1: Operand, x2: Operand, /, *, alpha: Operand | None = None, out: Tensor | None = None
) -> Tensor:
    """Return x1 - x2, or x1 - alpha * x2."""
    if alpha is None:
        return SUBTRACT.binary(x1, x2, out)
    return _SUBTRACT_SCALED.ternary(x1, x2, alpha, out)


@op(axis_rules.elementwise, method="fma fma_")
def fma(x1: Operand, x2: Operand, x3: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 * x2 + x3, rounded once for float32 and float64."""
    return _FMA.ternary(x1, x2, x3, out)


@op(axis_rules.elementwise, method="pow pow_")
def pow(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 ** x2. An integer to a negative integer power is a ValueError."""
    common = type(x2) in (int, float) and x2 in COMMON_POWERS
    if common and isinstance(x1, Tensor):
        squares = x2 == 2 and type(x2) is int and x1.dtype.kind != "b"
        if squares or x1.dtype.kind == "f":
            return COMMON_POWERS[x2].unary(x1, out)
    return POW.binary(x1, x2, out)
