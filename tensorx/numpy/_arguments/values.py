"""Reading the indices and the values that functions take, put and insert."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Device, Symbolic, Tensor, plain, refuse_if
from .._dispatch.registry import require
from .casting import unsafe_cast
from .nesting import first_tensor
from .operands import NUMPY_DTYPES, as_array


def values_for(x: Tensor, values: Any, casting: Any = "unsafe") -> Tensor:
    """Return values in the dtype and on the device of x. `casting` binds only arrays."""
    if isinstance(values, Tensor | np.ndarray):
        require(values.dtype is x.dtype or np.can_cast(values.dtype, x.dtype, casting))
    elif (
        not (isinstance(values, Symbolic) or x.dtype is tx.bfloat16)
        and first_tensor(values) is None
    ):
        values = np.array(values, NUMPY_DTYPES[x.dtype])
    return unsafe_cast(as_array(values, x.device), x.dtype)


def on_host(value: Any) -> Any:
    return plain(value).to("cpu").numpy() if isinstance(value, Tensor) else value


def cycled(values: Tensor, count: int) -> Tensor:
    """Return a vector of so many of the values, which start again when they run out."""
    vector = values.reshape(-1)
    return (vector if count <= len(vector) else tx.tile(vector, -(-count // len(vector))))[:count]


def as_positions(value: Any, device: Device | None) -> Tensor:
    """Return integers or bools as int64. An empty list counts as integers."""
    index = value if type(value) is Tensor else as_array(value, device)
    if index.dtype is tx.int64:
        return index
    require(index.dtype.kind in "biu" or (index.size == 0 and isinstance(value, list | tuple)))
    return index.astype(tx.int64)


def bounded(index: Tensor, size: int, mode: Any, problem: str | None = None) -> Tensor:
    """Apply a mode for indices out of range. With a `problem`, "raise" refuses negative ones."""
    require(type(mode) is str and mode in ("raise", "wrap", "clip") and (size or mode == "raise"))
    if mode != "raise":
        return index % size if mode == "wrap" else index.clip(0, size - 1)
    if problem is not None:
        refuse_if(index.view(tx.uint64) >= size, problem)
    return index
