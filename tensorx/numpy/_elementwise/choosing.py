"""Choosing elements by conditions."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, as_ndarray
from .._arguments.operands import (
    as_array,
    as_operand,
    cast,
    device_among,
    in_dtype,
    not_scalar,
    promoted,
    result_type,
)
from .._dispatch.registry import implements, require

_PLAIN = (Tensor, int, float, complex)


@implements("where", small=0)
def where(condition: Any, /, *choices: Any) -> Any:
    if type(condition) is not Tensor:
        condition = as_array(condition, device_among(choices))
    if not choices:
        return tx.nonzero(condition)
    x, y = choices
    first, second = type(x), type(y)
    # Our promotion is NumPy's, except between two dtypes.
    if not (
        x.dtype is y.dtype if first is second is Tensor else first in _PLAIN and second in _PLAIN
    ):
        x, y = promoted([as_operand(each, condition.device) for each in choices])
    return not_scalar(tx.where(condition, x, y))


@implements("select")
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    require(len(condlist) == len(choicelist) > 0)
    device = device_among([*condlist, *choicelist, default])
    conditions = [as_array(condition, device) for condition in condlist]
    require(all(condition.dtype is tx.bool for condition in conditions))
    operands = [as_operand(choice, device) for choice in (*choicelist, default)]
    dtype = result_type(*operands)
    *choices, last = [in_dtype(operand, dtype, device) for operand in operands]
    shape = tx.broadcast_shapes(*[x.shape for x in (*conditions, *choices, last)])
    result = tx.empty(shape, dtype=dtype, device=device)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        last = tx.where(condition, choice, last, out=result)
    return last


@implements("piecewise")
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    x = as_array(x)
    require(isinstance(condlist, list | tuple | Tensor | np.ndarray) and len(condlist) and x.ndim)
    first = condlist[0]
    is_nested = isinstance(first, list) or (isinstance(first, Tensor | np.ndarray) and first.ndim)
    conditions = [
        cast(as_array(c, x.device), tx.bool) for c in (condlist if is_nested else [condlist])
    ]
    require(all(condition.shape == x.shape for condition in conditions))
    if len(funclist) == len(conditions) + 1:
        conditions.append(~tx.stack(conditions).any(0))
    require(len(funclist) == len(conditions))
    result = tx.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        if callable(piece):
            chosen = x[condition]
            if not chosen.size:
                continue
            piece = piece(
                as_ndarray(chosen),
                *map(as_ndarray, args),
                **{k: as_ndarray(v) for k, v in kw.items()},
            )
        as_ndarray(result)[condition] = piece
    return result
