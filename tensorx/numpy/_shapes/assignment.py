"""Writing over a whole array: `copyto` and `fill`."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Symbolic, Tensor, as_ndarray, delegate, fill
from .._arguments.casting import castable
from .._arguments.nesting import NUMBERS
from .._arguments.operands import as_array, is_weak, result_type
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import implements, require

_LIMITS = {tx.float16: 65504, tx.float32: 3.4e38, tx.complex64: 3.4e38}


def assign(target: Tensor, value: Any) -> Tensor:
    """Write a value over all of `target`, with any cast, and return that."""
    if type(value) not in NUMBERS and not is_weak(value):
        value = castable(as_array(value, target.device), target.dtype, target)
    return fill(target, value, "copyto")


def _may_overflow(target: Tensor, value: Any) -> bool:
    """Whether it can be too large for the target's floats. `fill` would not report that."""
    if (limit := _LIMITS.get(target.dtype)) is None:
        return False
    if isinstance(value, Tensor):
        return result_type(target, value) is not target.dtype
    return type(value) in NUMBERS and max(abs(value.real), abs(value.imag)) > limit


@implements("copyto", writes=True)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Tensor):  # so that no tensor counts as written
        delegate(np.copyto, "numpy.copyto", (dst, src, casting, where))
        return
    if is_weak(src):
        require(casting in ("same_kind", "safe", "unsafe"))
        dtype = result_type(dst, src)
    else:
        src = as_array(src, dst.device)
        dtype = src.dtype
    if dtype is not dst.dtype or casting != "same_kind":
        require(np.can_cast(dtype, dst.dtype, casting))
    if _may_overflow(dst, src):
        prefer_numpy(dst, src, where)
    if where is True:
        assign(dst, src)
        return
    mask = as_array(where, dst.device)
    require(mask.dtype is tx.bool and mask.ndim <= dst.ndim)
    if not (isinstance(src, Tensor) and dtype is dst.dtype and src.ndim <= dst.ndim):
        shape = src.shape if isinstance(src, Tensor) else ()
        src = assign(dst.new_zeros(shape[max(len(shape) - dst.ndim, 0) :]), src)
    tx.where(mask, src, dst, out=dst)


@implements("ndarray.fill", writes=True)
def fill_method(a: Any, /, value: Any) -> None:
    require(type(a) is Tensor)
    if type(value) in NUMBERS:
        if _may_overflow(a, value):
            prefer_numpy(a)
        fill(a, value, "fill")
    else:
        require(isinstance(value, Tensor | np.number | Symbolic) and not getattr(value, "ndim", 0))
        as_ndarray(a)[...] = value
