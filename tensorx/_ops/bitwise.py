"""Operations on bits and on truth values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import Elementwise
from .._runtime.names import axis_rules
from .._runtime.op import op
from .categories import INTEGRAL

if TYPE_CHECKING:
    from .._core import Operand, Tensor

BITWISE_AND = Elementwise("bitwise_and", takes=INTEGRAL, operator="&")
BITWISE_OR = Elementwise("bitwise_or", takes=INTEGRAL, operator="|")
BITWISE_XOR = Elementwise("bitwise_xor", takes=INTEGRAL, operator="^")
BITWISE_INVERT = Elementwise(
    "bitwise_invert", takes=INTEGRAL, functor={"bool": "logical_not"}, operator="~"
)
BITWISE_LEFT_SHIFT = Elementwise("bitwise_left_shift", takes=["integer"], operator="<<")
BITWISE_RIGHT_SHIFT = Elementwise("bitwise_right_shift", takes=["integer"], operator=">>")
LOGICAL_AND = Elementwise("logical_and", "logical", functor="bitwise_and")
LOGICAL_OR = Elementwise("logical_or", "logical", functor="bitwise_or")
LOGICAL_XOR = Elementwise("logical_xor", "logical", functor="bitwise_xor")
LOGICAL_NOT = Elementwise("logical_not", "logical")


@op(axis_rules.elementwise)
def bitwise_and(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 & x2."""
    return BITWISE_AND.binary(x1, x2, out)


@op(axis_rules.elementwise)
def bitwise_or(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 | x2."""
    return BITWISE_OR.binary(x1, x2, out)


@op(axis_rules.elementwise)
def bitwise_xor(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 ^ x2."""
    return BITWISE_XOR.binary(x1, x2, out)


@op(axis_rules.elementwise)
def bitwise_invert(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return ~x."""
    return BITWISE_INVERT.unary(x, out)


@op(axis_rules.elementwise)
def bitwise_left_shift(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 << x2. A shift by the width or more gives 0."""
    return BITWISE_LEFT_SHIFT.binary(x1, x2, out)


@op(axis_rules.elementwise)
def bitwise_right_shift(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x1 >> x2. A shift by the width or more gives 0, or -1 for a negative x1."""
    return BITWISE_RIGHT_SHIFT.binary(x1, x2, out)


@op(axis_rules.elementwise, method="logical_and logical_and_")
def logical_and(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether both are non-zero."""
    return LOGICAL_AND.binary(x1, x2, out)


@op(axis_rules.elementwise, method="logical_or logical_or_")
def logical_or(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether either is non-zero."""
    return LOGICAL_OR.binary(x1, x2, out)


@op(axis_rules.elementwise, method="logical_xor logical_xor_")
def logical_xor(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether exactly one is non-zero."""
    return LOGICAL_XOR.binary(x1, x2, out)


@op(axis_rules.elementwise, method="logical_not logical_not_")
def logical_not(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return whether x is zero."""
    return LOGICAL_NOT.unary(x, out)
