"""Operators between a tensor and a SciPy sparse array or matrix, which needs NumPy arrays."""

from __future__ import annotations

import operator
import sys
from typing import Any

import numpy as np

from ..._core import Tensor

_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "matmul": operator.matmul,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def operate(name: str, a: Any, b: Any, out: Tensor | None) -> Any:
    """Apply the operator in SciPy. For an in-place operator, write the result to `out`."""
    sparse = sys.modules.get("scipy.sparse")
    if name not in _OPERATORS or not (sparse and (sparse.issparse(a) or sparse.issparse(b))):
        return NotImplemented
    result = _OPERATORS[name](*(x.numpy() if isinstance(x, Tensor) else x for x in (a, b)))
    if out is None:
        return result
    dense = result.toarray() if sparse.issparse(result) else np.asarray(result)
    if not np.can_cast(dense.dtype, out.dtype, "same_kind"):
        raise TypeError(f"{name}: cannot write a result of {dense.dtype} to {out.dtype} in place")
    if dense.shape != out.shape:
        raise ValueError(f"{name}: cannot write a result of {dense.shape} to {out.shape} in place")
    return out.fill_(dense)
