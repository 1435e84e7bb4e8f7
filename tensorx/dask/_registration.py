"""Registers tensors as a Dask chunk type. Clients and workers both import this."""

from __future__ import annotations

import math
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from dask.array import register_chunk_type
from dask.array.dispatch import nannumel_lookup, percentile_lookup
from dask.base import normalize_token
from dask.hashing import hash_buffer_hex
from dask.sizeof import sizeof

import tensorx as tx

from .._backends.cpu.backend import shrink_cache
from .._core import bytes_of
from ._dtypes import adapt_dtype_rules

CACHE_SHARE = 16  # a worker caches freed blocks up to 1/16 of its memory limit


def _token(x: tx.Tensor) -> tuple[object, ...]:
    """Return what Dask hashes to name a task. It must cover all that can affect a result."""
    described = (x.dtype.name, x.shape, str(x.device), x.names, x.requires_grad)
    return (*described, hash_buffer_hex(bytes_of(x, "tokenize")))


def _fit_cache_to_worker() -> None:
    """Limit the allocator's cache, which counts against a worker's memory but cannot spill."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # outside a task
            if limit := distributed.get_worker().memory_manager.memory_limit:
                shrink_cache(limit // CACHE_SHARE)


def _sizeof(x: tx.Tensor) -> int:
    """Return the bytes in use, counting a broadcast element once. Called for every result."""
    _fit_cache_to_worker()
    along = zip(x.shape, x.strides, strict=True)
    return x.itemsize * math.prod(size if stride else min(size, 1) for size, stride in along)


def _count_non_nan(x: tx.Tensor, **options: Any) -> Any:
    """Count the elements that are not NaN, as a NumPy array.

    Dask assigns into the summed counts unless they are a NumPy scalar, so a tensor will not do.
    """
    return np.sum(~x.isnan(), **options).to("cpu").numpy()


register_chunk_type(tx.Tensor)
adapt_dtype_rules()
nannumel_lookup.register(tx.Tensor, _count_non_nan)
percentile_lookup.register(tx.Tensor, percentile_lookup.dispatch(np.ndarray))
normalize_token.register(tx.Tensor, _token)
sizeof.register(tx.Tensor, _sizeof)
sizeof.register(tx.SparseTensor, lambda x: _sizeof(x.indices) + _sizeof(x.values))
