"""Which operation runs for a ufunc, in which dtype, and how its errors are found."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import DType, Elementwise, Loop, Unsupported
from ..._ops import arithmetic, bitwise, comparison, exponential, rounding, trigonometric
from .._arguments.operands import NUMPY_DTYPES, our_dtype
from . import ufunc_operations as extra

# These never give a floating-point error.
_SAFE = {
    "negative": rounding.NEGATIVE,
    "positive": rounding.POSITIVE,
    "absolute": rounding.ABS,
    "fabs": rounding.ABS,
    "sign": rounding.SIGN,
    "copysign": rounding.COPYSIGN,
    "conjugate": rounding.CONJ,
    "floor": rounding.FLOOR,
    "ceil": rounding.CEIL,
    "trunc": rounding.TRUNC,
    "rint": rounding.ROUND,
    "equal": comparison.EQUAL,
    "not_equal": comparison.NOT_EQUAL,
    "less": comparison.LESS,
    "less_equal": comparison.LESS_EQUAL,
    "greater": comparison.GREATER,
    "greater_equal": comparison.GREATER_EQUAL,
    "isnan": comparison.ISNAN,
    "isinf": comparison.ISINF,
    "isfinite": comparison.ISFINITE,
    "signbit": comparison.SIGNBIT,
    "maximum": comparison.MAXIMUM,
    "minimum": comparison.MINIMUM,
    "fmax": comparison.MAXIMUM,
    "fmin": comparison.MINIMUM,
    "bitwise_and": bitwise.BITWISE_AND,
    "bitwise_or": bitwise.BITWISE_OR,
    "bitwise_xor": bitwise.BITWISE_XOR,
    "invert": bitwise.BITWISE_INVERT,
    "left_shift": bitwise.BITWISE_LEFT_SHIFT,
    "right_shift": bitwise.BITWISE_RIGHT_SHIFT,
    "logical_and": bitwise.LOGICAL_AND,
    "logical_or": bitwise.LOGICAL_OR,
    "logical_xor": bitwise.LOGICAL_XOR,
    "logical_not": bitwise.LOGICAL_NOT,
    "heaviside": extra.HEAVISIDE,
    "gcd": extra.GCD,
    "lcm": extra.LCM,
}
# These give none for real numbers, except perhaps an underflow.
_BOUNDED = {
    "tanh": trigonometric.TANH,
    "arctan": trigonometric.ATAN,
    "arctan2": trigonometric.ATAN2,
    "arcsinh": trigonometric.ASINH,
    "cbrt": exponential.CBRT,
}
# These are a few instructions, which set the processor's flags as NumPy's do.
_PLAIN = {
    "add": arithmetic.ADD,
    "subtract": arithmetic.SUBTRACT,
    "multiply": arithmetic.MULTIPLY,
    "square": arithmetic.SQUARE,
}
_PLAIN_IF_REAL = {
    "divide": arithmetic.DIVIDE,
    "reciprocal": arithmetic.RECIPROCAL,
    "sqrt": exponential.SQRT,
    "deg2rad": extra.RADIANS,
    "radians": extra.RADIANS,
    "rad2deg": extra.DEGREES,
    "degrees": extra.DEGREES,
}
# These set the processor's flags for integers.
_DIVISIONS = {"floor_divide": extra.FLOOR_DIVIDE, "remainder": extra.REMAINDER, "fmod": extra.FMOD}
OPERATIONS: dict[str, Elementwise] = {
    **_SAFE,
    **_BOUNDED,
    **_PLAIN,
    **_PLAIN_IF_REAL,
    **_DIVISIONS,
    "power": arithmetic.POW,
    "float_power": arithmetic.POW,
    "ldexp": extra.LDEXP,
    "nextafter": rounding.NEXTAFTER,
    "exp": exponential.EXP,
    "exp2": exponential.EXP2,
    "expm1": exponential.EXPM1,
    "log": exponential.LOG,
    "log2": exponential.LOG2,
    "log10": exponential.LOG10,
    "log1p": exponential.LOG1P,
    "logaddexp": exponential.LOGADDEXP,
    "logaddexp2": extra.LOGADDEXP2,
    "hypot": exponential.HYPOT,
    "sin": trigonometric.SIN,
    "cos": trigonometric.COS,
    "tan": trigonometric.TAN,
    "arcsin": trigonometric.ASIN,
    "arccos": trigonometric.ACOS,
    "sinh": trigonometric.SINH,
    "cosh": trigonometric.COSH,
    "arccosh": trigonometric.ACOSH,
    "arctanh": trigonometric.ATANH,
}
_ORDERINGS = ("less", "less_equal", "greater", "greater_equal")
_EXTREMES = ("maximum", "minimum", "fmax", "fmin")
# By name and kind of dtype. With None there is no loop.
_EXCEPTIONS: dict[tuple[str, str], Elementwise | None] = {
    ("fmax", "f"): extra.FMAX,
    ("fmin", "f"): extra.FMIN,
    ("divide", "c"): extra.COMPLEX_DIVIDE,
    ("reciprocal", "c"): extra.COMPLEX_RECIPROCAL,
    ("power", "c"): extra.COMPLEX_POWER,
    ("float_power", "c"): extra.COMPLEX_POWER,
    ("tan", "c"): trigonometric.COMPLEX_TAN,
    ("reciprocal", "i"): None,
    ("reciprocal", "u"): None,
    **{(name, "c"): None for name in _ORDERINGS + _EXTREMES},
}


@functools.lru_cache(maxsize=4096)
def loop_dtypes(
    ufunc: np.ufunc,
    kinds: tuple[Any, ...],
    signature: Any = None,
    casting: Any = "same_kind",
) -> tuple[DType, ...]:
    """Return the dtypes of the inputs and outputs of NumPy's loop, or raise NumPy's TypeError.

    bfloat16, which NumPy lacks, is promoted by our rules and then has the loops of float16.
    """
    half = tx.float16
    if any(kind is tx.bfloat16 for kind in kinds):
        promoted = 1 if ufunc is np.ldexp else len(kinds)
        common = tx.result_type(*[k if type(k) is DType else k() for k in kinds[:promoted]])
        if common is tx.bfloat16:
            half, common = common, half
        kinds = (common,) * promoted + kinds[promoted:]
    given = [NUMPY_DTYPES[kind] if type(kind) is DType else kind for kind in kinds]
    options = {} if signature is None else {"signature": signature}
    found = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), casting=casting, **options)
    half = half if signature is None else tx.float16
    return tuple(half if dtype == np.float16 else our_dtype(dtype) for dtype in found)


def _check(name: str, dtype: DType) -> str | None:
    if dtype.kind not in "fc":
        return "flags" if name in _DIVISIONS else None
    if name in _SAFE or (name in _BOUNDED and dtype.kind == "f"):
        return None
    is_plain = name in _PLAIN or (name in _PLAIN_IF_REAL and dtype.kind == "f")
    return "flags" if is_plain and dtype.itemsize > 2 else "result"


def _common_powers(name: str, dtype: DType) -> dict[Any, Any]:
    powers: dict[Any, Any] = {2: Loop(arithmetic.COMMON_POWERS[2], dtype, _check("square", dtype))}
    if dtype.kind in "fc":
        powers[-1] = loop_for("reciprocal", (dtype, dtype))
    if dtype.kind in "fc" and name == "power":
        powers[0.5] = loop_for("sqrt", (dtype, dtype))
    if dtype.kind == "f":
        powers[3] = Loop(arithmetic.COMMON_POWERS[3], dtype, _check("square", dtype))
    return powers


@functools.cache
def loop_for(name: str, dtypes: tuple[DType, ...]) -> Loop | None:
    """Return the loop for the dtypes that `loop_dtypes` gives, or None if there is none."""
    dtype = dtypes[0]
    operation = _EXCEPTIONS.get((name, dtype.kind), OPERATIONS.get(name))
    if operation is None or (name != "ldexp" and dtypes[-2] is not dtype):
        return None
    shortcuts = _common_powers(name, dtype) if name.endswith("power") else None
    # Of two zeros, NumPy's vector code chooses the second and our kernels the first.
    swapped = name in ("maximum", "minimum") and dtype in (tx.float32, tx.float64)
    return Loop(operation, dtype, _check(name, dtype), shortcuts, swapped)


def choose(ufunc: np.ufunc, *kinds: Any) -> Loop | None:
    try:
        return loop_for(ufunc.__name__, loop_dtypes(ufunc, kinds))
    except (TypeError, Unsupported):
        return None
