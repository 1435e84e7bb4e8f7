"""The casts of `tensorx convert`. Floats may be rounded; any other change is an error."""

import math

import numpy as np

import tensorx as tx
from tensorx._cli.errors import CommandError
from tensorx._core import DType
from tensorx._io.contents import quoted


def checked_cast(x: tx.Tensor, dtype: DType, name: str) -> tx.Tensor:
    """Return `x` as `dtype`, or raise an error that names the first value it cannot hold."""
    result = x.astype(dtype, copy=False)
    if (
        result is x
        or not x.size
        or (corrupted := _corrupted(x, result)) is None
        or not corrupted.any()
    ):
        return result
    index = tuple(map(int, np.unravel_index(int(corrupted.reshape(-1).argmax()), x.shape)))
    value = x[index].item()
    found = f"{value!r} at {list(index)}" if index else repr(value)
    if isinstance(value, float) and math.isfinite(value) and value % 1 and dtype.kind in "iu":
        found += ", whose fraction would be dropped"
    elif isinstance(value, int) and dtype.kind in "fc" and result[index].isfinite():
        found += ", an integer that would be rounded"
    raise CommandError(f"convert: {quoted(name)} has a value that {dtype} cannot hold: {found}")


def _corrupted(x: tx.Tensor, result: tx.Tensor) -> tx.Tensor | None:
    if x.dtype.kind in "fc" and result.dtype.kind in "fc":
        if math.isfinite(tx.normall(result, math.inf)):
            return None
        return result.isinf() & x.isfinite()
    result = result.real if result.dtype.kind == "c" else result
    corrupted = result.astype(x.dtype) != x
    # A value that wrapped or was clamped can survive the round trip, so check the range too.
    for values, other in ((x, result.dtype), (result, x.dtype)):
        if other.kind in "iu" and values.dtype.kind != "b":
            corrupted |= _outside(values, other)
    return corrupted


def _outside(x: tx.Tensor, dtype: DType) -> tx.Tensor | bool:
    """Return a mask of the elements outside an integer dtype's range, or False if none are."""
    start, stop = tx.iinfo(dtype).min, tx.iinfo(dtype).max + 1
    if start <= x.min().item() and x.max().item() < stop:
        return False
    wide = x.astype(tx.float64) if x.dtype.kind == "f" else x
    values = wide.numpy()
    return tx.asarray((values < start) | (values >= stop))
