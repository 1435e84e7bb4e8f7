"""Calls of ufuncs that the native path declines: those with keywords, lists or named axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import (
    ROUTINES,
    DType,
    Tensor,
    Ufunc,
    given_names,
    set_names,
    stripped,
    unify,
)
from ..._runtime.names.call import fitted
from .._arguments.casting import unsafe_cast
from .._arguments.memory_order import in_order, is_fortran
from .._arguments.operands import (
    WEAK,
    as_array,
    as_operand,
    can_cast,
    device_among,
    in_dtype,
    kind_of,
)
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import Function, require, ufunc
from .ufunc_loops import OPERATIONS, choose, loop_dtypes, loop_for
from .ufunc_operations import COMPOSED, LAST_RESORT

_SMALL = 100_000
_SMALL_IF_COSTLY = {"divmod": 1000, "modf": 500}


UFUNCS = [ufunc(name) for name in {**OPERATIONS, **COMPOSED, **LAST_RESORT}]
BINARY_UFUNCS = [each for each in UFUNCS if (each.theirs.nin, each.theirs.nout) == (2, 1)]


def _is_lossy(source: DType, target: DType) -> bool:
    """Whether NumPy may warn about the cast."""
    return source.kind in "fc" and target.kind != "b" and not can_cast(source, target, "safe")


def _masked(name: str, operands: list[Any], dtypes: Sequence[DType], mask: Tensor) -> list[Any]:
    """Where the mask is false, put in numbers that give no error and a finite gradient."""
    if dtypes[-1] is tx.bool:
        return operands
    harmless = {"arccosh": 2, "arcsin": 0, "arccos": 0, "arctanh": 0}.get(name, 1)
    pairs = zip(operands, dtypes, strict=False)
    return [tx.where(mask, in_dtype(x, dtype, mask.device), harmless) for x, dtype in pairs]


def _ordered(x: Tensor, order: Any, operands: list[Any]) -> Tensor:
    if order == "A":
        tensors = [each for each in operands if isinstance(each, Tensor)]
        order = "F" if all(map(is_fortran, tensors)) else "C"
    return x if order == "K" or x.ndim < 2 else in_order(x, order)


def _results(
    routine: Ufunc, operands: list[Any], dtypes: tuple[DType, ...], out: Tensor | None
) -> tuple[Tensor, ...]:
    """A loop writes to `out` itself."""
    name = routine.theirs.__name__
    if (loop := loop_for(name, dtypes)) is not None:
        return (routine.run_loop(loop, operands[0], operands[-1], out),)
    if name not in COMPOSED:
        prefer_numpy(*operands, out)
    device = device_among(operands)
    tensors = [in_dtype(x, dtype, device) for x, dtype in zip(operands, dtypes, strict=False)]
    found = (COMPOSED.get(name) or LAST_RESORT[name])(*tensors)
    return found if type(found) is tuple else (found,)


def _evaluate(
    routine: Ufunc,
    operands: list[Any],
    outs: tuple[Any, ...],
    mask: Tensor | None,
    signature: Any,
    casting: Any,
    order: Any,
) -> list[Tensor]:
    theirs, given = routine.theirs, (*operands, *outs, mask)
    dtypes = loop_dtypes(theirs, tuple(map(kind_of, operands)), signature, casting)
    for out, dtype in zip(outs, dtypes[theirs.nin :], strict=True):
        if out is not None and out.dtype is not dtype:
            require(can_cast(dtype, out.dtype, casting))
            if _is_lossy(dtype, out.dtype):
                prefer_numpy(*given)
    if signature is not None:
        for position, (x, dtype) in enumerate(zip(operands, dtypes, strict=False)):
            if not isinstance(x, Tensor) and casting == "unsafe":
                prefer_numpy(*given)
                x = as_array(x, device_among(given))
            if isinstance(x, Tensor) and not can_cast(x.dtype, dtype, "safe"):
                if _is_lossy(x.dtype, dtype):
                    prefer_numpy(*given)
                operands[position] = unsafe_cast(x, dtype)
    if mask is not None:
        operands = _masked(theirs.__name__, operands, dtypes, mask)
    is_direct = mask is None and outs[0] is not None and outs[0].dtype is dtypes[-1]
    results = list(_results(routine, operands, dtypes, outs[0] if is_direct else None))
    for position, (result, out) in enumerate(zip(results, outs, strict=True)):
        if out is None:
            result = result if mask is None else tx.where(mask, result, result.new_zeros(()))
            for other in outs:  # a given output takes part in broadcasting
                if other is not None and other.shape != result.shape:
                    result = result.broadcast_to(other.shape).copy()
            results[position] = _ordered(result, order, operands)
        elif result is not out:
            result = unsafe_cast(result, out.dtype)
            if mask is None:
                results[position] = tx.positive(result, out=out)
            else:
                results[position] = tx.where(mask, result, out, out=out)
    return results


def _with_names(call: Function, name: str, given: Sequence[Any], outs: Sequence[Any]) -> Any:
    names = unify(name, *filter(None, map(given_names, [*given, *outs])))
    results = call(list(map(stripped, given)), tuple(map(stripped, outs)))
    results = [result if out is None else out for result, out in zip(results, outs, strict=True)]
    return [set_names(x, fitted(names, x.ndim), name) for x in results]


def _call(
    routine: Ufunc,
    /,
    *arguments: Any,
    out: Any = None,
    where: Any = True,
    casting: Any = "same_kind",
    order: Any = "K",
    dtype: Any = None,
    subok: Any = True,
    signature: Any = None,
) -> Any:
    theirs = routine.theirs
    inputs, outs = arguments[: theirs.nin], arguments[theirs.nin :]
    require(len(inputs) == theirs.nin and len(outs) <= theirs.nout and type(subok) is bool)
    if out is not None:
        require(not outs)
        outs = () if out is ... else out if type(out) is tuple else (out,)
        require(out is ... or len(outs) == theirs.nout)
    outs += (None,) * (theirs.nout - len(outs))
    require(all(each is None or isinstance(each, Tensor) for each in outs))
    if dtype is not None:
        require(signature is None)
        signature = (None,) * theirs.nin + (dtype,) * theirs.nout
    device = device_among((*inputs, *outs, where))
    operands = [as_operand(x, device) for x in inputs]
    if all(type(x) in WEAK for x in operands):
        prefer_numpy(*outs, where)
    mask = None if where is True else as_array(where, device)
    if mask is not None or order != "K" or out is ... or casting in ("no", "equiv"):
        prefer_numpy(*operands, *outs, mask)
        order = "K" if order is None else str(order).upper()
        require(order in ("K", "C", "F", "A") and (mask is None or mask.dtype is tx.bool))

    if any(map(given_names, (*operands, *outs, mask))):

        def unnamed(given: list[Any], outs: tuple[Any, ...]) -> list[Tensor]:
            return _evaluate(routine, given[1:], outs, given[0], signature, casting, order)

        results = _with_names(unnamed, theirs.__name__, [mask, *operands], outs)
    else:
        results = _evaluate(routine, operands, outs, mask, signature, casting, order)
    return results[0] if theirs.nout == 1 else tuple(results)


for _routine in UFUNCS:
    _name = _routine.theirs.__name__
    _routine.ours, _routine.small = partial(_call, _routine), _SMALL_IF_COSTLY.get(_name, _SMALL)
    if _name in OPERATIONS:
        _routine.choose = partial(choose, _routine.theirs)
ROUTINES[np.divmod].checks = True
