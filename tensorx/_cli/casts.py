"""The casts of `tensorx convert`, which may round a float and may change no other value."""

import math

import numpy as np

import tensorx as tx
from tensorx._cli.errors import CommandError
from tensorx._core import DType
from tensorx._io.contents import quoted


def checked_cast(x: tx.Tensor, dtype: DType, name: str) -> tx.Tensor:
    """Return `x` as `dtype`, or refuse, naming the first element that would be spoilt."""
    result = x.astype(dtype, copy=False)
    if result is x or not x.size or (spoilt := _spoilt(x, result)) is None or not spoilt.any():
        return result
    index = tuple(map(int, np.unravel_index(int(spoilt.reshape(-1).argmax()), x.shape)))
    value = x[index].item()
    found = f"{value!r} at {list(index)}" if index else repr(value)
    if isinstance(value, float) and math.isfinite(value) and value % 1 and dtype.kind in "iu":
        found += ", whose fraction would be dropped"
    elif isinstance(value, int) and dtype.kind in "fc" and result[index].isfinite():
        found += ", an integer that would be rounded"
    raise CommandError(f"convert: {quoted(name)} has a value that {dtype} cannot hold: {found}")


def _spoilt(x: tx.Tensor, result: tx.Tensor) -> tx.Tensor | None:
    if x.dtype.kind in "fc" and result.dtype.kind in "fc":
        if math.isfinite(tx.normall(result, math.inf)):
            return None
        return result.isinf() & x.isfinite()
    result = result.real if result.dtype.kind == "c" else result
    spoilt = result.astype(x.dtype) != x
    # A value that wrapped or was clamped can come back as it was.
    for values, other in ((x, result.dtype), (result, x.dtype)):
        if other.kind in "iu" and values.dtype.kind != "b":
            spoilt |= _outside(values, other)
    return spoilt


def _outside(x: tx.Tensor, dtype: DType) -> tx.Tensor | bool:
    """Where `x` is beyond the range of an integer dtype, whose two ends are powers of 2 or 0."""
    start, stop = tx.iinfo(dtype).min, tx.iinfo(dtype).max + 1
    if start <= x.min().item() and x.max().item() < stop:
        return False
    wide = x.astype(tx.float64) if x.dtype.kind == "f" else x
    values = wide.numpy()
    return tx.asarray((values < start) | (values >= stop))
