"""The real and imaginary parts of arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor
from .._arguments.operands import as_array
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import implements, require, ufunc

_ARCTAN2, _CONJUGATE, _MULTIPLY = ufunc("arctan2"), ufunc("conjugate"), ufunc("multiply")


def _array(value: Any) -> Tensor:
    require(not np.isscalar(value))  # whose parts are of its own type
    return as_array(value)


@implements("real", small=0)
def real(val: Any) -> Any:
    x = val if type(val) is Tensor else _array(val)
    return x.real if x.dtype.kind == "c" else x


@implements("imag", small=0)
def imag(val: Any) -> Any:
    x = val if type(val) is Tensor else _array(val)
    if not x.ndim:  # for a real one, ours would be a scalar
        prefer_numpy(x)
    return x.imag


@implements("ndarray.conj ndarray.conjugate")
def conjugate(a: Any, out: Any = None, /) -> Any:
    x = as_array(a)
    if x.dtype.kind == "c":
        return _CONJUGATE.compute(x, None, out)
    require(out is None or isinstance(out, Tensor))
    return x if out is None else out.copy_(x)


@implements("real_if_close")
def real_if_close(a: Any, tol: Any = 100) -> Any:
    x = as_array(a)
    if x.dtype.kind != "c":
        return x
    limit = tol * tx.finfo(x.dtype).eps if tol > 1 else tol
    return x.real if ufunc("less").compute(x.imag.abs(), limit).all() else x


@implements("iscomplex", small=0)
def iscomplex(x: Any) -> Any:
    x = as_array(x)
    if x.dtype.kind != "c":
        prefer_numpy(x)
    return x.imag != 0


@implements("isreal", small=0)
def isreal(x: Any) -> Any:
    return _array(x).imag == 0


@implements("angle", small=0)
def angle(z: Any, deg: Any = False) -> Any:
    z = as_array(z)
    found = _ARCTAN2.compute(z.imag, z.real) if z.dtype.kind == "c" else _ARCTAN2.compute(0, z)
    return _MULTIPLY.compute(found, 180 / math.pi) if deg else found
