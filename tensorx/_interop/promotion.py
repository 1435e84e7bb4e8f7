"""NumPy's promotion, which differs from ours where integers meet floats."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

import tensorx as tx

from .._core import DTYPES, as_dtype

WEAK = (int, float, complex)
NUMPY_DTYPES = {dtype: np.dtype(name) for name, dtype in DTYPES.items() if name != "bfloat16"}


def as_operand(value: Any) -> Any:
    """Return a tensor or a number unchanged, and convert other data as NumPy would."""
    if isinstance(value, tx.Tensor | np.generic) or type(value) in WEAK:
        return value
    if isinstance(value, list | tuple) and any(isinstance(item, tx.Tensor) for item in value):
        return tx.stack(promoted(value, weak=False))
    return np.asarray(value)[()]


def result_type(*values: Any) -> Any:
    """Return NumPy's result dtype, or ours if an operand is bfloat16, which NumPy lacks."""
    dtypes = [getattr(value, "dtype", value) if _is_data(value) else value for value in values]
    if any(dtype is tx.bfloat16 for dtype in dtypes):
        return tx.result_type(*dtypes)
    return np.result_type(*dtypes)


def _is_data(value: object) -> bool:
    return isinstance(value, tx.Tensor | np.ndarray | np.generic)


def cast(value: Any, dtype: Any) -> Any:
    """Cast to `dtype`. Python numbers are weakly typed, so they are left unchanged."""
    if type(value) in WEAK or dtype is None:
        return value
    if isinstance(value, tx.Tensor):
        dtype = as_dtype(dtype, "astype")
        return value if value.dtype is dtype else value.astype(dtype)
    return value.astype(dtype, copy=False)


def promoted(values: Iterable[Any], dtype: Any = None, weak: bool = True) -> list[Any]:
    """Cast the values to `dtype`, or by default to their common dtype under NumPy's rules."""
    operands = [
        np.asarray(value)[()] if type(value) in WEAK and not weak else as_operand(value)
        for value in values
    ]
    common = result_type(*operands)
    if dtype is not None and not np.can_cast(common, dtype, "same_kind"):
        raise TypeError(f"cannot cast {common} to {dtype}, which is of another kind")
    return [cast(operand, common if dtype is None else dtype) for operand in operands]
