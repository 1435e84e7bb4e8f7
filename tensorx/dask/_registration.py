"""What Dask must be told about tensors. Clients and workers both import this."""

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

CACHE_SHARE = 16  # a worker keeps at most this fraction of its memory limit in freed blocks


def _identity(x: tx.Tensor) -> tuple[object, ...]:
    """What Dask hashes to name a task. It takes tasks of one name to have one result."""
    described = (x.dtype.name, x.shape, str(x.device), x.names, x.requires_grad)
    return (*described, hash_buffer_hex(bytes_of(x, "tokenize")))


def _fit_cache_to_worker() -> None:
    """A worker cannot spill freed blocks, and is paused or killed for the memory they hold."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # outside a task
            if limit := distributed.get_worker().memory_manager.memory_limit:
                shrink_cache(limit // CACHE_SHARE)


def _bytes_held(x: tx.Tensor) -> int:
    """A worker asks this of every result. A broadcast element counts once."""
    _fit_cache_to_worker()
    along = zip(x.shape, x.strides, strict=True)
    return x.itemsize * math.prod(size if stride else min(size, 1) for size, stride in along)


def _count_of_numbers(x: tx.Tensor, **options: Any) -> Any:
    """As a NumPy array: Dask assigns into the total of these, unless that is a NumPy scalar."""
    return np.sum(~x.isnan(), **options).to("cpu").numpy()


register_chunk_type(tx.Tensor)
adapt_dtype_rules()
nannumel_lookup.register(tx.Tensor, _count_of_numbers)
percentile_lookup.register(tx.Tensor, percentile_lookup.dispatch(np.ndarray))
normalize_token.register(tx.Tensor, _identity)
sizeof.register(tx.Tensor, _bytes_held)
sizeof.register(tx.SparseTensor, lambda x: _bytes_held(x.indices) + _bytes_held(x.values))
