"""Sparse tensors from and to SciPy, which is imported only to make one of its arrays."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core import check_detached, convert
from .entries import Entries, checked_shape
from .formats import INDEX_ARRAYS, format_entries

if TYPE_CHECKING:
    from .base import SparseBase


def is_scipy_sparse(value: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


def scipy_entries(array: Any, dtype: object, device: object, operation: str) -> Entries:
    if not is_scipy_sparse(array):
        raise TypeError(f"{operation}: expected a SciPy sparse array, not {type(array).__name__}")
    if array.format not in INDEX_ARRAYS:
        array = array.tocoo()
    if array.format == "coo" and array.ndim != 2:
        indices = {"coords": np.array(array.coords)}
    else:
        indices = {name: getattr(array, name) for name in INDEX_ARRAYS[array.format]}
    data = convert(array.data, dtype, device, None, operation)
    return format_entries(
        array.format, indices, data, checked_shape(array.shape, operation), operation
    )


def to_scipy(x: SparseBase, /) -> Any:
    """Return a copy as a `scipy.sparse.coo_array`."""
    check_detached(x.values, "to_scipy")
    if x.device != "cpu":
        raise TypeError(f"to_scipy: the tensor is on {x.device}; call to('cpu') first")
    if x.dtype.name in ("float16", "bfloat16"):
        raise TypeError(f"to_scipy: SciPy has no sparse {x.dtype}; call astype('float32') first")
    if not x.ndim:
        raise ValueError("to_scipy: the tensor has no dimensions")
    try:
        from scipy.sparse import coo_array
    except ImportError as error:
        raise ImportError("to_scipy: SciPy is not installed; run: pip install scipy") from error
    return coo_array((x.values.numpy(), tuple(x.indices.numpy())), shape=x.shape, copy=True)
