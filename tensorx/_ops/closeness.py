"""Equality within a tolerance."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import (
    DTYPES,
    Elementwise,
    common_shape,
    exact_difference,
    is_beyond_double,
    new_tensor,
    promote_types,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .comparison import isnan
from .dtypes import astype, computing_dtype, exact_pair, real_dtype
from .moments import FLOAT64, float_argument
from .reductions import all
from .rounding import abs

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_WITHIN = Elementwise("isclose", "tests", functor="is_within")
_TOLERANCE = Elementwise("isclose", functor="add_scaled")


def _has_long_integers(x: Tensor) -> bool:
    return x.dtype.kind in "iu" and x.itemsize == 8 and is_beyond_double(x)


def _close(
    name: str,
    x1: Operand,
    x2: Operand,
    rtol: float,
    atol: float,
    equal_nan: bool,
    out: Tensor | None,
) -> Tensor:
    x1, x2 = exact_pair(x1, x2, name)
    rtol, atol = float_argument(rtol, "rtol", name), float_argument(atol, "atol", name)
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"{name}: rtol and atol must be 0 or more, not {rtol} and {atol}")
    common_shape([x1.shape, x2.shape], name)
    kinds = {x1.dtype.kind, x2.dtype.kind}
    if kinds <= {"f", "c"}:
        dtype = computing_dtype(promote_types(x1.dtype, x2.dtype, name))
    else:
        dtype = DTYPES["complex128"] if "c" in kinds else FLOAT64
    gap = None
    if "c" not in kinds and any(map(_has_long_integers, (x1, x2))):
        gap = exact_difference(x1, x2)
    x2 = astype(x2, dtype, copy=False)
    tolerance = abs(x2, out=new_tensor(x2.shape, real_dtype(dtype), x2.device, False, name))
    _TOLERANCE.ternary(atol, tolerance, rtol, tolerance)
    also = isnan(x1) & isnan(x2) if equal_nan else None
    if dtype.kind == "c":
        also = x1 == x2 if also is None else also | (x1 == x2)
        close = _WITHIN.ternary(abs(x1 - x2), 0, tolerance, out)
    elif gap is not None:
        close = _WITHIN.ternary(gap, 0, tolerance, out)
    else:
        close = _WITHIN.ternary(x1, x2, tolerance, out)
    return close if also is None else close.logical_or_(also)


@op(axis_rules.elementwise, method=True)
def isclose(
    x1: Operand,
    x2: Operand,
    /,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return whether |x1 - x2| <= atol + rtol * |x2|. An infinity is close only to itself.

    Python numbers and lists are not rounded first, and integers are subtracted exactly.
    """
    return _close("isclose", x1, x2, rtol, atol, equal_nan, out)


@op(axis_rules.elementwise, method=True)
def allclose(
    x1: Operand, x2: Operand, /, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Return whether `isclose` holds everywhere, as a Python bool."""
    return bool(all(_close("allclose", x1, x2, rtol, atol, equal_nan, None)))
