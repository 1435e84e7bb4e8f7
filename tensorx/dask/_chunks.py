"""Building a Dask array, from an existing tensor or from a function that makes each chunk."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from dask.array import Array, from_array
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import tokenize

import tensorx as tx

from .._core import DType, as_tensor, check_detached

if TYPE_CHECKING:
    from .._core import Operand

Chunks: TypeAlias = int | str | Sequence[Any] | Mapping[int, Any]
ChunkSlices: TypeAlias = tuple[slice, ...]


def chunk_sizes(chunks: Chunks, shape: tuple[int, ...], dtype: DType) -> Any:
    return normalize_chunks(chunks, shape, dtype=np.dtype(f"V{dtype.itemsize}"))


def from_tensor(x: Operand, /, chunks: Chunks = "auto") -> Array:
    """Return a Dask array whose chunks are copies of the pieces of x, without names.

    `chunks` is as in Dask: a size, one for each axis, or bytes such as "64 MiB". The data travels
    inside the task graph, so give large data to `load`.
    """
    x = as_tensor(x, "from_tensor")
    check_detached(x, "from_tensor")
    x = x.detach().with_names(*[None] * x.ndim)
    sizes = chunk_sizes(chunks, x.shape, x.dtype)
    copies = [x[slices].copy() for slices in slices_from_chunks(sizes)]
    name = f"from-tensor-{tokenize(copies, sizes)}"
    keys = product([name], *(range(len(along)) for along in sizes))
    return Array(dict(zip(keys, copies, strict=True)), name, sizes, meta=x.new_zeros((0,) * x.ndim))


@dataclass(frozen=True)
class _Source:
    """The minimal array-like object that `dask.array.from_array` accepts."""

    shape: tuple[int, ...]
    dtype: DType
    make: Callable[[ChunkSlices], tx.Tensor]

    @property
    def ndim(self) -> int:
        return len(self.shape)


def _get_chunk(source: _Source, slices: ChunkSlices) -> tx.Tensor:
    return source.make(slices)


def from_chunk_function(
    label: str,
    make: Callable[[ChunkSlices], tx.Tensor],
    shape: tuple[int, ...],
    dtype: DType,
    chunks: Chunks,
) -> Array:
    """Return a lazy array in which each chunk is `make(slices)`."""
    sizes = chunk_sizes(chunks, shape, dtype)
    array: Array = from_array(
        _Source(shape, dtype, make),
        sizes,
        name=f"{label}-{tokenize(make, shape, dtype.name, sizes)}",
        getitem=_get_chunk,
        meta=tx.zeros((0,) * len(shape), dtype=dtype, device="cpu"),
        inline_array=True,
    )
    return array
