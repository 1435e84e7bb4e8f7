"""Rounding, signs, neighbours, and the parts of complex numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import Elementwise, as_tensor, broadcast_view, complex_part, new_tensor
from .._runtime.names import axis_rules
from .._runtime.op import op
from .categories import INTEGRAL_UNCHANGED, NUMBERS, ORDERED
from .comparison import where
from .derivatives import identity_vjp, negative_vjp, zero_vjp

if TYPE_CHECKING:
    from .._core import Operand, Tensor


def _sign_vjp(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    """A complex sign varies only along the unit circle."""
    if x.dtype.kind != "c":
        return zero_vjp(g)
    return where(x == 0, 0, (g - out * out * conj(g)) / (2 * where(x == 0, 1, abs(x))))


FLOOR = Elementwise("floor", takes=ORDERED, functor=INTEGRAL_UNCHANGED, vjp=[zero_vjp])
CEIL = Elementwise("ceil", takes=ORDERED, functor=INTEGRAL_UNCHANGED, vjp=[zero_vjp])
TRUNC = Elementwise("trunc", takes=ORDERED, functor=INTEGRAL_UNCHANGED, vjp=[zero_vjp])
ROUND = Elementwise("round", functor=INTEGRAL_UNCHANGED, vjp=[zero_vjp])
NEGATIVE = Elementwise("negative", takes=NUMBERS, vjp=[negative_vjp], operator="-x")
POSITIVE = Elementwise("positive", functor="copy", vjp=[identity_vjp], operator="+x")
_WRITE_REAL = Elementwise("real", functor="copy", vjp=[identity_vjp])
_WRITE_IMAG = Elementwise("imag", functor="copy", vjp=[identity_vjp])
ABS = Elementwise(
    "abs", "to_real", functor={"bool": "copy"}, vjp=[lambda g, x: g * x.sign()], operator="abs"
)
SIGN = Elementwise("sign", takes=NUMBERS, vjp=[_sign_vjp], holomorphic=False)
COPYSIGN = Elementwise(
    "copysign",
    "to_floating",
    takes=ORDERED,
    vjp=[lambda g, a, out: g * a.sign() * out.sign(), zero_vjp],
)
NEXTAFTER = Elementwise(
    "nextafter", "to_floating", takes=ORDERED, selects=True, vjp=[identity_vjp, zero_vjp]
)
CONJ = Elementwise(
    "conj", functor=dict.fromkeys(ORDERED, "copy"), vjp=[lambda g: g.conj()], holomorphic=False
)


@op(axis_rules.elementwise, method="floor floor_")
def floor(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the greatest whole number that is at most x."""
    return FLOOR.unary(x, out)


@op(axis_rules.elementwise, method="ceil ceil_")
def ceil(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the least whole number that is at least x."""
    return CEIL.unary(x, out)


@op(axis_rules.elementwise, method="trunc trunc_")
def trunc(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x rounded toward zero."""
    return TRUNC.unary(x, out)


@op(axis_rules.elementwise, method="round round_")
def round(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the nearest whole number; halves go to the even one."""
    return ROUND.unary(x, out)


@op(axis_rules.elementwise, method="negative neg neg_")
def negative(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return -x."""
    return NEGATIVE.unary(x, out)


@op(axis_rules.elementwise)
def positive(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return +x, a copy."""
    return POSITIVE.unary(x, out)


@op(axis_rules.elementwise, method="abs abs_")
def abs(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the magnitude."""
    return ABS.unary(x, out)


@op(axis_rules.elementwise, method="sign sign_")
def sign(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x / abs(x), and 0 for 0."""
    return SIGN.unary(x, out)


@op(axis_rules.elementwise)
def copysign(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the magnitude of x1 with the sign of x2."""
    return COPYSIGN.binary(x1, x2, out)


@op(axis_rules.elementwise)
def nextafter(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the next representable value after x1 in the direction of x2."""
    return NEXTAFTER.binary(x1, x2, out)


@op(axis_rules.elementwise, method="conj conj_")
def conj(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the complex conjugate."""
    return CONJ.unary(x, out)


@op(axis_rules.elementwise)
def real(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the real part, as a view."""
    x = as_tensor(x, "real")
    part = complex_part(x, False) if x.dtype.kind == "c" else x[...]
    return part if out is None else _WRITE_REAL.unary(part, out)


@op(axis_rules.elementwise)
def imag(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the imaginary part: a view of a complex tensor, and zeros for a real one."""
    x = as_tensor(x, "imag")
    if x.dtype.kind == "c":
        part = complex_part(x, True)
    else:
        part = broadcast_view(new_tensor((), x.dtype, x.device, True, "imag"), x.shape, "imag")
    return part if out is None else _WRITE_IMAG.unary(part, out)
