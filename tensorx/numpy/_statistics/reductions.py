"""Sums, products, extremes and truth over axes, and cumulative sums and products."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import DType, Symbolic, Tensor, numpy_can_take
from .._arguments.memory_order import along_keeping_order
from .._arguments.operands import NUMPY_DTYPES, as_array, cast, our_dtype, result_type, store
from .._dispatch.handover import finite, prefer_numpy
from .._dispatch.registry import ABSENT, NUMPY_VERSION, Function, implements, require


def reduced(a: Any, axis: Any) -> Tensor:
    """Read the operand of a reduction. Its axes are never a list, which tensorx would take."""
    require(type(axis) is not list)
    return a if type(a) is Tensor else as_array(a)


def selection(where: Any, x: Tensor) -> Tensor:
    """Read `where` as a mask of the shape of x."""
    mask = as_array(where, x.device)
    require(mask.dtype is tx.bool)
    return mask if mask.shape == x.shape else mask.broadcast_to(x.shape)


def total_dtype(x: Tensor, dtype: Any, out: Any) -> DType | None:
    """The dtype to accumulate in, if `dtype` or `out` has a say."""
    require(out is None or isinstance(out, Tensor))
    if dtype is None:
        return None if out is None else result_type(x, out)
    ours = our_dtype(dtype)
    if x.dtype.kind == "f" and ours.kind in "iu":  # our cast saturates
        prefer_numpy(x, out)
    return ours


def store_checked(result: Tensor, out: Any) -> Any:
    """`store`. Once `out` is written, it is too late to run NumPy for its warnings."""
    return result if out is None else store(finite(result), out)


def _start(initial: Any, dtype: DType, x: Tensor) -> Tensor:
    if not isinstance(initial, Tensor | Symbolic):
        initial = np.array(initial, NUMPY_DTYPES.get(dtype, float))
    start = as_array(initial, x.device)
    require(start.ndim == 0)
    return start.astype(dtype, copy=False)


def totalling(reducer: Function, combine: Function, identity: int) -> Function:
    """Return NumPy's form of a sum or a product."""

    def total(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = ABSENT,
        where: Any = True,
    ) -> Any:
        if type(a) is not Tensor or type(axis) is list:
            a = reduced(a, axis)
        if dtype is None and out is None and initial is ABSENT and where is True:
            return reducer(a, axis, keepdims=keepdims)
        require(initial is not None or (a.size and where is True))
        if initial is None or (isinstance(initial, float | complex | np.inexact) and not initial):
            prefer_numpy(a, out, where)  # our sums start from 0.0, and so never give -0.0
        dtype = total_dtype(a, dtype, out)
        if where is not True:
            a = tx.where(selection(where, a), a, bool(identity))
        result = reducer(a, axis, dtype=dtype, keepdims=keepdims)
        if initial is not ABSENT and initial is not None:
            result = combine(result, _start(initial, result.dtype, a))
        return store_checked(result, out)

    return total


def extreme(reducer: Function, combine: Function) -> Function:
    """Return NumPy's form of a maximum or a minimum."""

    def find(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = ABSENT,
        where: Any = True,
    ) -> Any:
        if type(a) is not Tensor or type(axis) is list:
            a = reduced(a, axis)
        if initial is ABSENT or initial is None:
            if where is True and out is None:
                return reducer(a, axis, keepdims=keepdims)
            require(where is True)
            return store(reducer(a, axis, keepdims=keepdims), out, "safe")
        a = cast(a, total_dtype(a, None, out) or a.dtype)
        start = _start(initial, a.dtype, a)
        if where is not True:
            a = tx.where(selection(where, a), a, start)
        if not a.size:
            return store(cast(a.sum(axis, keepdims=keepdims), a.dtype) + start, out)
        return store(combine(reducer(a, axis, keepdims=keepdims), start), out)

    return find


def locating(reducer: Function) -> Function:
    """Return NumPy's form of `argmax` or its like."""

    def locate(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        if axis is not None:
            require(not isinstance(axis, tuple | list))
        result = reducer(a if type(a) is Tensor else as_array(a), axis, keepdims=keepdims)
        return result if out is None else store(result, out, "no")

    return locate


def _testing(reducer: Function, identity: bool) -> Function:
    def test(
        a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
    ) -> Any:
        if type(a) is not Tensor or type(axis) is list:
            a = reduced(a, axis)
        if where is not True:
            a = tx.where(selection(where, a), a, identity)
        result = reducer(a, axis, keepdims=keepdims)
        return result if out is None else store(result, out)

    return test


def _testing_method(reducer: Function, identity: bool) -> Function:
    """Unlike the function, and its own documentation, the method takes a dtype before `out`."""
    test = _testing(reducer, identity)

    def method(
        a: Any,
        /,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Any:
        require(dtype is None or our_dtype(dtype) is tx.bool)
        return test(a, axis, out, keepdims, where=where)

    return method


def running(scanner: Function) -> Function:
    """Return NumPy's form of `cumsum` or its like."""

    def run(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        x = a if type(a) is Tensor else as_array(a)
        if dtype is None and out is None:
            return scanner(x, axis) if axis is None else along_keeping_order(scanner, x, axis)
        return store_checked(scanner(x, axis, dtype=total_dtype(x, dtype, out)), out)

    return run


def _cumulative(scanner: Function) -> Function:
    def run(
        x: Any,
        /,
        *,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> Any:
        x = as_array(x)
        dtype = total_dtype(x, dtype, out)
        return store_checked(scanner(x, axis, dtype=dtype, include_initial=include_initial), out)

    return run


implements("sum ndarray.sum", checks=True)(totalling(tx.sum, tx.add, 0))
implements("prod ndarray.prod", checks=True)(totalling(tx.prod, tx.multiply, 1))
implements("max amax ndarray.max")(extreme(tx.max, tx.maximum))
implements("min amin ndarray.min")(extreme(tx.min, tx.minimum))
implements("argmax ndarray.argmax", small=100_000)(locating(tx.argmax))
implements("argmin ndarray.argmin", small=100_000)(locating(tx.argmin))
implements("any")(_testing(tx.any, False))
implements("all")(_testing(tx.all, True))
implements("ndarray.any")(_testing_method(tx.any, False))
implements("ndarray.all")(_testing_method(tx.all, True))
implements("cumsum ndarray.cumsum", checks=True)(running(tx.cumsum))
implements("cumprod ndarray.cumprod", checks=True)(running(tx.cumprod))
implements("cumulative_sum", checks=True)(_cumulative(tx.cumulative_sum))
implements("cumulative_prod", checks=True)(_cumulative(tx.cumulative_prod))


@implements("ptp", checks=True)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    x = reduced(a, axis)
    require(x.dtype is not tx.bool)
    require(total_dtype(x, None, out) is None or out.dtype is x.dtype)
    return store_checked(x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims), out)


@implements("count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    x = reduced(a, axis)
    if axis is None and x.dtype is tx.bool:  # which NumPy counts twice as fast
        prefer_numpy(x)
    count = tx.count_nonzero(x, axis, keepdims=keepdims)
    is_int = NUMPY_VERSION < (2, 3) and axis is None and not keepdims and numpy_can_take(count)
    return int(count) if is_int else count
