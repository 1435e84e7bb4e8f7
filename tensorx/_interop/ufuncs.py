"""NumPy's ufuncs and their methods."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import tensorx as tx

from .._core import DTYPES, DType
from . import reductions
from .fallback import Function, Table, require
from .promotion import NUMPY_DTYPES, WEAK, as_operand, cast

_OURS: Table = {
    **{
        getattr(np, name): getattr(tx, name)
        for name in tx.__all__
        if isinstance(vars(np).get(name), np.ufunc)
    },
    np.rint: tx.round,
    np.fabs: tx.abs,
    np.float_power: tx.pow,
}
_REDUCTIONS = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
}
_COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
_SCANS = {np.add: np.cumsum, np.multiply: np.cumprod}


@functools.lru_cache(maxsize=4096)
def _loop_dtype(ufunc: np.ufunc, given: tuple[Any, ...], wanted: Any) -> DType | None:
    """The dtype that NumPy computes in. It is None for bfloat16, which follows our own rules."""
    if any(str(dtype) == "bfloat16" for dtype in given):
        require(wanted is None)
        return None
    dtypes = [NUMPY_DTYPES[dtype] if isinstance(dtype, DType) else dtype for dtype in given]
    signature = (*[None] * ufunc.nin, None if wanted is None else np.dtype(wanted))
    first, *others, _ = ufunc.resolve_dtypes((*dtypes, None), signature=signature)
    require(first.name in DTYPES and all(other == first for other in others))
    require(ufunc is not np.reciprocal or first.kind in "fc")  # NumPy's truncates
    return DTYPES[first.name]


def _in_loop_dtype(ufunc: np.ufunc, inputs: tuple[Any, ...], wanted: Any) -> list[Any]:
    operands = [value if type(value) is tx.Tensor else as_operand(value) for value in inputs]
    given: Any = tuple([type(each) if type(each) in WEAK else each.dtype for each in operands])
    dtype = _loop_dtype(ufunc, given, wanted)
    if ufunc in _COMPARISONS and dtype is not None and dtype.kind in "fc":
        # NumPy rounds a Python number to the array's dtype, where we compare it by value.
        operands = [dtype.type(each) if type(each) in WEAK else each for each in operands]
    if wanted is not None or ufunc.signature is not None:
        return [cast(operand, dtype) for operand in operands]
    if dtype is not None and not any(each is dtype for each in given):
        # Cast only the smallest operand: kernels promote the others without a copy.
        sizes = [getattr(operand, "size", np.inf) for operand in operands]
        smallest = sizes.index(min(sizes))
        operands[smallest] = cast(operands[smallest], dtype)
    return operands


def _call(ufunc: np.ufunc) -> Function:
    ours = _OURS[ufunc]

    def call(*inputs: Any, dtype: Any = None, out: tuple[Any] | None = None) -> Any:
        if out is None:
            return ours(*_in_loop_dtype(ufunc, inputs, dtype))
        require(isinstance(out[0], tx.Tensor))
        return ours(*_in_loop_dtype(ufunc, inputs, dtype), out=out[0])

    return call


def _outer(call: Function) -> Function:
    def outer(a: Any, b: Any, *, dtype: Any = None) -> Any:
        a, b = (as_operand(np.asarray(x) if type(x) in WEAK else x) for x in (a, b))
        return call(a.reshape(a.shape + (1,) * b.ndim), b, dtype=dtype)

    return outer


def _reduce(reduction: Function) -> Function:
    def reduce(a: Any, axis: Any = 0, dtype: Any = None, keepdims: bool = False) -> Any:
        return reduction(a, axis, keepdims=keepdims, **({} if dtype is None else {"dtype": dtype}))

    return reduce


def _accumulate(scan: Function) -> Function:
    return lambda a, axis=0, dtype=None: scan(a, axis, dtype)


METHODS: Table = {
    **{(ufunc, "__call__"): _call(ufunc) for ufunc in _OURS},
    **{(ufunc, "outer"): _outer(_call(ufunc)) for ufunc in _OURS},
    **{
        (ufunc, "reduce"): _reduce(reductions.FUNCTIONS[reduction])
        for ufunc, reduction in _REDUCTIONS.items()
    },
    **{(u, "accumulate"): _accumulate(reductions.FUNCTIONS[scan]) for u, scan in _SCANS.items()},
}
