"""Sparse tensors from and to SciPy, which is imported only to make one of its arrays."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core import check_detached

if TYPE_CHECKING:
    from .base import SparseBase


def is_scipy_sparse(value: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(value))


def scipy_entries(array: Any, operation: str) -> tuple[Any, Any, tuple[int, ...]]:
    """Return the indices, the values and the shape."""
    if not is_scipy_sparse(array):
        raise TypeError(f"{operation}: expected a SciPy sparse array, not {type(array).__name__}")
    found = array.tocoo()
    vectors = found.coords if hasattr(found, "coords") else (found.row, found.col)  # before 1.13
    return np.array(vectors, np.int64), found.data, found.shape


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
