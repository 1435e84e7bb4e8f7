"""Which operation runs for a ufunc, in which dtype, and how its errors are found."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import tensorx as tx

from .._core import DType, Elementwise, Loop, Unsupported
from .._ops import arithmetic, bitwise, comparison, exponential, rounding, trigonometric
from . import _ufunc_operations as extra
from ._operands import NUMPY_DTYPES, our_dtype

# These never give a floating-point error.
_SAFE = {
    "negative": rounding._NEGATIVE,
    "positive": rounding._POSITIVE,
    "absolute": rounding._ABS,
    "fabs": rounding._ABS,
    "sign": rounding._SIGN,
    "copysign": rounding._COPYSIGN,
    "conjugate": rounding._CONJ,
    "floor": rounding._FLOOR,
    "ceil": rounding._CEIL,
    "trunc": rounding._TRUNC,
    "rint": rounding._ROUND,
    "equal": comparison._EQUAL,
    "not_equal": comparison._NOT_EQUAL,
    "less": comparison._LESS,
    "less_equal": comparison._LESS_EQUAL,
    "greater": comparison._GREATER,
    "greater_equal": comparison._GREATER_EQUAL,
    "isnan": comparison._ISNAN,
    "isinf": comparison._ISINF,
    "isfinite": comparison._ISFINITE,
    "signbit": comparison._SIGNBIT,
    "maximum": comparison._MAXIMUM,
    "minimum": comparison._MINIMUM,
    "fmax": comparison._MAXIMUM,
    "fmin": comparison._MINIMUM,
    "bitwise_and": bitwise._BITWISE_AND,
    "bitwise_or": bitwise._BITWISE_OR,
    "bitwise_xor": bitwise._BITWISE_XOR,
    "invert": bitwise._BITWISE_INVERT,
    "left_shift": bitwise._BITWISE_LEFT_SHIFT,
    "right_shift": bitwise._BITWISE_RIGHT_SHIFT,
    "logical_and": bitwise._LOGICAL_AND,
    "logical_or": bitwise._LOGICAL_OR,
    "logical_xor": bitwise._LOGICAL_XOR,
    "logical_not": bitwise._LOGICAL_NOT,
    "heaviside": extra.HEAVISIDE,
    "gcd": extra.GCD,
    "lcm": extra.LCM,
}
# These give none for real numbers, except perhaps an underflow.
_BOUNDED = {
    "tanh": trigonometric._TANH,
    "arctan": trigonometric._ATAN,
    "arctan2": trigonometric._ATAN2,
    "arcsinh": trigonometric._ASINH,
    "cbrt": exponential._CBRT,
}
# These are a few instructions, which set the processor's flags as NumPy's do.
_PLAIN = {
    "add": arithmetic._ADD,
    "subtract": arithmetic._SUBTRACT,
    "multiply": arithmetic._MULTIPLY,
    "square": arithmetic._SQUARE,
}
_PLAIN_IF_REAL = {
    "divide": arithmetic._DIVIDE,
    "reciprocal": arithmetic._RECIPROCAL,
    "sqrt": exponential._SQRT,
    "deg2rad": extra.RADIANS,
    "radians": extra.RADIANS,
    "rad2deg": extra.DEGREES,
    "degrees": extra.DEGREES,
}
OPERATIONS: dict[str, Elementwise] = {
    **_SAFE,
    **_BOUNDED,
    **_PLAIN,
    **_PLAIN_IF_REAL,
    "floor_divide": arithmetic._FLOOR_DIVIDE,
    "remainder": arithmetic._REMAINDER,
    "fmod": extra.FMOD,
    "power": arithmetic._POW,
    "float_power": arithmetic._POW,
    "ldexp": extra.LDEXP,
    "nextafter": rounding._NEXTAFTER,
    "exp": exponential._EXP,
    "exp2": exponential._EXP2,
    "expm1": exponential._EXPM1,
    "log": exponential._LOG,
    "log2": exponential._LOG2,
    "log10": exponential._LOG10,
    "log1p": exponential._LOG1P,
    "logaddexp": exponential._LOGADDEXP,
    "logaddexp2": extra.LOGADDEXP2,
    "hypot": exponential._HYPOT,
    "sin": trigonometric._SIN,
    "cos": trigonometric._COS,
    "tan": trigonometric._TAN,
    "arcsin": trigonometric._ASIN,
    "arccos": trigonometric._ACOS,
    "sinh": trigonometric._SINH,
    "cosh": trigonometric._COSH,
    "arccosh": trigonometric._ACOSH,
    "arctanh": trigonometric._ATANH,
}
_ORDERINGS = ("less", "less_equal", "greater", "greater_equal")
_EXTREMES = ("maximum", "minimum", "fmax", "fmin")
# By name and kind of dtype. With None there is no loop.
_EXCEPTIONS: dict[tuple[str, str], Elementwise | None] = {
    ("floor_divide", "f"): extra.FLOOR_DIVIDE,
    ("fmax", "f"): extra.FMAX,
    ("fmin", "f"): extra.FMIN,
    ("divide", "c"): extra.COMPLEX_DIVIDE,
    ("reciprocal", "c"): extra.COMPLEX_RECIPROCAL,
    ("tan", "c"): trigonometric._COMPLEX_TAN,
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
    if dtype.kind not in "fc" or name in _SAFE or (name in _BOUNDED and dtype.kind == "f"):
        return None
    is_plain = name in _PLAIN or (name in _PLAIN_IF_REAL and dtype.kind == "f")
    return "flags" if is_plain and dtype.itemsize > 2 else "result"


def _common_powers(name: str, dtype: DType) -> dict[Any, Any]:
    powers: dict[Any, Any] = {2: Loop(arithmetic._COMMON_POWERS[2], dtype, _check("square", dtype))}
    if dtype.kind in "fc":
        powers[-1] = loop_for("reciprocal", (dtype, dtype))
    if dtype.kind in "fc" and name == "power":
        powers[0.5] = loop_for("sqrt", (dtype, dtype))
    if dtype.kind == "f":
        powers[3] = Loop(arithmetic._COMMON_POWERS[3], dtype, _check("square", dtype))
    return powers


@functools.cache
def loop_for(name: str, dtypes: tuple[DType, ...]) -> Loop | None:
    """Return the loop for the dtypes that `loop_dtypes` gives, or None if there is none."""
    dtype = dtypes[0]
    operation = _EXCEPTIONS.get((name, dtype.kind), OPERATIONS.get(name))
    if operation is None or (name != "ldexp" and dtypes[-2] is not dtype):
        return None
    shortcuts = _common_powers(name, dtype) if operation is arithmetic._POW else None
    # Of two zeros, NumPy's vector code chooses the second and our kernels the first.
    swapped = name in ("maximum", "minimum") and dtype in (tx.float32, tx.float64)
    return Loop(operation, dtype, _check(name, dtype), shortcuts, swapped)


def choose(ufunc: np.ufunc, *kinds: Any) -> Loop | None:
    try:
        return loop_for(ufunc.__name__, loop_dtypes(ufunc, kinds))
    except (TypeError, Unsupported):
        return None
