"""NumPy's casts. Ours saturate a float that an integer cannot hold, and refuse to drop an
imaginary part. NumPy's wrap the first, and warn of the second.
"""

from __future__ import annotations

import warnings

import numpy as np

import tensorx as tx

from ..._core import DType, Tensor, as_ndarray, complex_part, copied
from .._dispatch.handover import prefer_numpy
from .operands import NUMPY_DTYPES, as_array

_DIFFERING = ("fi", "fu", "ci", "cu", "cf")  # by the kinds of source and target


def casts_alike(source: DType, target: DType) -> bool:
    """Whether our cast gives what NumPy's does."""
    return source is target or source.kind + target.kind not in _DIFFERING


def castable(x: Tensor, dtype: DType, target: Tensor | None = None) -> Tensor:
    """Return x in a form that our cast to `dtype` takes as NumPy's takes x."""
    if casts_alike(x.dtype, dtype):
        return x
    prefer_numpy(x, target)
    if x.dtype.kind == "c":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
        x = complex_part(x, False)
    if dtype.kind == "f" or dtype is tx.int64:
        return x
    whole = copied(x, tx.int64, True, "astype")  # which wraps when it is narrowed
    if dtype is tx.uint64:
        return tx.where(whole < 0, whole.view(dtype), copied(x, dtype, True, "astype"))
    return whole


def unsafe_cast(x: Tensor, dtype: DType) -> Tensor:
    """Cast as NumPy does. Unlike `castable`, it never leaves the rest of the call to NumPy."""
    if casts_alike(x.dtype, dtype) or dtype is tx.bfloat16:
        return x.astype(dtype, copy=False)
    return as_array(as_ndarray(x).astype(NUMPY_DTYPES[dtype]), x.device)
