"""NumPy's ufuncs."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from .._core import DType, Elementwise, Loop, Tensor
from .._ops import arithmetic, bitwise, comparison, exponential, rounding, trigonometric
from .._ops.arithmetic import _COMMON_POWERS
from ._operands import NUMPY_DTYPES, as_array, cast, device_among, is_weak, kind_of, our_dtype
from ._registry import require, routine_at

_OPERATIONS = {
    each.name: each
    for module in (arithmetic, bitwise, comparison, exponential, rounding, trigonometric)
    for name, each in vars(module).items()
    if isinstance(each, Elementwise) and name == f"_{each.name.upper()}"
}
_RENAMED = {"rint": "round", "fabs": "abs", "float_power": "pow"}
_EXACT = ["add", "subtract", "multiply", "divide", "sqrt", "square", "reciprocal"]
_FAILING = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow", "sin", "cos", "tan", "asin", "acos", "sinh", "cosh", "acosh", "atanh", "hypot", "floor_divide", "remainder", "logaddexp"]


def _loop_dtype(ufunc: np.ufunc, kinds: tuple[Any, ...]) -> DType | None:
    if any(kind is tx.bfloat16 for kind in kinds):
        return None
    dtypes = [NUMPY_DTYPES[kind] if type(kind) is DType else kind for kind in kinds]
    try:
        first, *others, _ = ufunc.resolve_dtypes((*dtypes, None))
    except TypeError:
        return None
    return our_dtype(first) if all(other == first for other in others) else None


def _choose(ufunc: np.ufunc, name: str, *kinds: Any) -> Loop | None:
    dtype = _loop_dtype(ufunc, kinds)
    if dtype is None or (name == "reciprocal" and dtype.kind not in "fc"):
        return None
    check = None
    if dtype.kind in "fc" and name in _EXACT + _FAILING:
        check = "flags" if name in _EXACT and dtype in (tx.float32, tx.float64) else "result"
    shortcuts = None
    if name == "pow" and kinds[0] is dtype and dtype.kind != "b":
        exact = "flags" if dtype in (tx.float32, tx.float64) else check
        powers = (2, 3, 0.5, -1) if dtype.kind == "f" else (2,)
        shortcuts = {
            n: Loop(_COMMON_POWERS[n], dtype, check if n == 0.5 else exact) for n in powers
        }
    return Loop(_OPERATIONS[name], dtype, check, shortcuts)


def _call(ufunc: np.ufunc, name: str, *inputs: Any, out: Any = None) -> Any:
    out = out[0] if type(out) is tuple else out
    require(len(inputs) == ufunc.nin and (out is None or isinstance(out, Tensor)))
    device = device_among(inputs)
    operands = [x if is_weak(x) else as_array(x, device) for x in inputs]
    kinds = tuple(map(kind_of, operands))
    if not any(kind is tx.bfloat16 for kind in kinds):
        dtype = _loop_dtype(ufunc, kinds)
        require(dtype is not None and (name != "reciprocal" or dtype.kind in "fc"))
        require(out is None or np.can_cast(dtype, out.dtype, "same_kind"))
        operands = [cast(x, dtype) for x in operands]
    return getattr(tx, name)(*operands, out=out)


for _name in [*tx.__all__, *_RENAMED]:
    if isinstance(_theirs := vars(np).get(_name), np.ufunc) and _theirs.signature is None:
        _routine, _name = routine_at(_theirs.__name__), _RENAMED.get(_name, _name)
        _routine.ours = partial(_call, _theirs, _name)
        if _name in _OPERATIONS:
            _routine.choose = partial(_choose, _theirs, _name)
