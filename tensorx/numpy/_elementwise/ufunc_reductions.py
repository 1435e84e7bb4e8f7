"""The methods `reduce` and `accumulate` of the ufuncs."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import ROUTINES, DType, Tensor, Ufunc, normalize_axes, normalize_axis
from .._arguments.casting import unsafe_cast
from .._arguments.operands import NUMPY_DTYPES, as_array, cast, in_dtype, our_dtype, single, store
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import ABSENT, Function, implements, require
from .ufunc_loops import loop_dtypes
from .ufuncs import BINARY_UFUNCS

# The functions of NumPy that are these methods under another name.
_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_SCANS = {"add": "cumsum", "multiply": "cumprod"}
# Kernels for real numbers.
_REDUCERS: dict[str, Function] = {"fmax": tx.nanmax, "fmin": tx.nanmin}
_SCANNERS: dict[str, Function] = {
    "maximum": tx.cummax,
    "minimum": tx.cummin,
    "logical_or": tx.cummax,
    "logical_and": tx.cummin,
    "logaddexp": tx.logcumsumexp,
}


def _implementation(name: str) -> Function:
    return ROUTINES[getattr(np, name)].ours  # type: ignore[return-value]


def _is_associative(ufunc: np.ufunc) -> bool:
    return ufunc.identity is not None or ufunc in (np.maximum, np.minimum, np.fmax, np.fmin)


def running_dtype(ufunc: np.ufunc, x: Tensor, dtype: Any, out: Any) -> DType:
    """The dtype of the running results."""
    require(out is None or isinstance(out, Tensor))
    if x.dtype is tx.bfloat16 and dtype is None:
        return loop_dtypes(ufunc, (x.dtype, x.dtype))[-1]
    held = None if out is None else NUMPY_DTYPES.get(out.dtype)
    found = ufunc.resolve_dtypes(
        (held, NUMPY_DTYPES.get(x.dtype, np.dtype(np.float32)), held),
        signature=(dtype, None, None),
        reduction=True,
        casting="unsafe",
    )
    if found[0] != found[1] or not np.can_cast(x.dtype, found[1], "same_kind"):
        prefer_numpy(x, out)
        require(found[0] == found[1])
    return our_dtype(found[0])


def _fold(routine: Ufunc, x: Tensor) -> Tensor:
    """Reduce the first axis, which is not empty, by calls of the ufunc."""
    if _is_associative(routine.theirs):
        while len(x) > 1:
            half = len(x) // 2
            x = tx.concat([routine.compute(x[:half], x[half : 2 * half]), x[2 * half :]])
    result = x[0].copy()
    for row in x[1:]:
        result = routine.compute(result, row)
    return result


def _reduce_by_calls(routine: Ufunc, x: Tensor, axis: Any, initial: Any, where: Any) -> Tensor:
    """Return the result with the reduced axes kept."""
    ufunc, axes = routine.theirs, normalize_axes(axis, x.ndim, "reduce")
    require(len(axes) < 2 or _is_associative(ufunc))
    kept = [1 if each in axes else size for each, size in enumerate(x.shape)]
    if initial is ABSENT:
        initial = ufunc.identity
        initial = None if initial is None else np.array(initial).astype(x.dtype)[()]
    if initial is not None:
        initial = in_dtype(initial, x.dtype, x.device)
    if where is not True:
        mask = as_array(where, x.device).broadcast_to(x.shape)
        require(initial is not None and mask.dtype is tx.bool and _is_associative(ufunc))
        neutral = initial if ufunc.identity is None else np.array(ufunc.identity).astype(x.dtype)
        x = tx.where(mask, x, neutral)
    length = math.prod(x.shape[each] for each in axes)
    x = tx.moveaxis(x, axes, range(len(axes))).reshape(length, *kept)
    if initial is not None:
        x = tx.concat([initial.broadcast_to((1, *kept)), x])
    require(len(x))
    return _fold(routine, x)


def _reduce(
    routine: Ufunc,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = ABSENT,
    where: Any = True,
) -> Any:
    name, x, out = routine.theirs.__name__, as_array(array), single(out)
    require(type(axis) is not list)
    if not x.ndim and type(axis) is int and axis in (0, -1):
        axis = None
    options = {} if initial is ABSENT else {"initial": initial}
    if name in _SCANS:
        return _implementation(_REDUCTIONS[name])(
            x, axis, dtype, out, keepdims, where=where, **options
        )
    if name in _REDUCTIONS and dtype is None and not (options and name.startswith("logical")):
        return _implementation(_REDUCTIONS[name])(x, axis, out, keepdims, where=where, **options)
    x = unsafe_cast(x, running_dtype(routine.theirs, x, dtype, out))
    if name in _REDUCERS and x.dtype.kind == "f" and where is True and not options:
        return store(_REDUCERS[name](x, axis, keepdims=keepdims), out)
    prefer_numpy(x, out, initial, where)
    result = _reduce_by_calls(routine, x, axis, initial, where)
    if not keepdims:
        result = tx.squeeze(result, normalize_axes(axis, x.ndim, "reduce"))
    return store(result[()] if not result.ndim else result, out)


def _prefixes(routine: Ufunc, x: Tensor) -> Tensor:
    """Accumulate along the first axis by calls of the ufunc."""
    if len(x) < 2:
        return x.copy()
    if not _is_associative(routine.theirs):
        rows = [x[0]]
        for row in x[1:]:
            rows.append(routine.compute(rows[-1], row))
        return tx.stack(rows)
    result = x.copy()
    result[1::2] = odd = _prefixes(routine, routine.compute(x[:-1:2], x[1::2]))
    result[2::2] = routine.compute(odd[: (len(x) - 1) // 2], x[2::2])
    return result


def _accumulate(
    routine: Ufunc, /, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    name, x, out = routine.theirs.__name__, as_array(array), single(out)
    axis = 0 if axis is None and x.ndim == 1 else single(axis)
    require(x.ndim and axis is not None)
    if name in _SCANS:
        return _implementation(_SCANS[name])(x, axis, dtype, out)
    x = unsafe_cast(x, running_dtype(routine.theirs, x, dtype, out))
    if name in _SCANNERS and x.dtype.kind != "c":
        return store(cast(_SCANNERS[name](x, axis), x.dtype), out)
    prefer_numpy(x, out)
    axis = normalize_axis(axis, x.ndim, "accumulate")
    return store(tx.moveaxis(_prefixes(routine, tx.moveaxis(x, axis, 0)), 0, axis), out)


for _routine in BINARY_UFUNCS:
    _name = _routine.theirs.__name__
    _small = 2000 if _name in _REDUCTIONS else 200_000
    implements(f"{_name}.reduce", small=_small, checks=_name in _SCANS)(partial(_reduce, _routine))
    implements(f"{_name}.accumulate", small=500, checks=_name in _SCANS)(
        partial(_accumulate, _routine)
    )
