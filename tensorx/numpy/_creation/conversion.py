"""Data to arrays, copies and casts: `array`, `asarray`, `astype`, `view` and their kin."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import (
    DType,
    NdarrayBase,
    Tensor,
    Unsupported,
    as_ndarray,
    convert,
    copied,
    current_trace,
    fill,
    given_names,
    import_tensor,
    is_scalar_tensor,
    join,
    new_tensor,
    numpy_can_take,
    refuse_if,
    retyped_view,
    scalar_like,
    set_names,
)
from .._arguments.casting import castable
from .._arguments.memory_order import copy_in_order, has_order, read_order
from .._arguments.nesting import NUMBERS, first_tensor
from .._arguments.operands import WIDEST, as_array, our_dtype, promoted
from .._dispatch.registry import implements, require


def device_like(like: Any, device: Any = None) -> Any:
    """Return the device that `like=` or `device=` asks for."""
    if like is None:
        return device
    require(isinstance(like, Tensor | np.ndarray))
    return like.device if device is None else device


def _copy(x: Tensor, dtype: DType, order: str) -> Tensor:
    source = x if dtype is x.dtype else castable(x, dtype)
    if order == "K" or order == "C":
        result = copied(source, dtype, order == "K", "copy")
    else:
        result = copy_in_order(source, dtype, order, "copy")
    names = given_names(x)
    return result if names is None else set_names(result, names, "copy")


def _stacked(item: Any, device: Any) -> Tensor:
    """Join nested lists of tensors and numbers, with their gradients."""
    if item.__class__ is float:  # filled, so that a trace can take another number in its place
        return fill(new_tensor((), tx.float64, device, False, "array"), item, "array")
    if not (isinstance(item, list | tuple) and item):
        return as_array(item, device)
    parts = [each if type(each) is Tensor else _stacked(each, device) for each in item]
    return join(promoted(parts, weak=False), 0, True, 0, "array")


def _read_lists(data: Any, dtype: DType | None, device: Any) -> Tensor:
    """Return new memory. If the lists hold tensors, it may yet have to be cast to `dtype`."""
    end = None if not data else data[0] if type(data[0]) is Tensor else data[-1]
    if type(end) is Tensor and not (numpy_can_take(end) and end.dtype in WIDEST):
        return _stacked(data, end.device)
    if current_trace() is None or first_tensor(data) is None:
        try:
            if dtype is not None and dtype.kind not in "iu":
                return convert(data, dtype, device, None, "array")
            x = convert(data, None, device, None, "array")
            if x.dtype is dtype or (dtype is None and x.dtype in WIDEST):
                return x
            if dtype is not None and x.dtype.kind in "biu":  # so that no float saturates
                return convert(data, dtype, device, None, "array")
        except (RuntimeError, TypeError):  # a tensor that the host cannot read, or no number
            pass
    if (found := first_tensor(data)) is None:
        raise Unsupported
    return _stacked(data, found.device)


def convert_array(
    data: Any, dtype: Any = None, order: Any = None, copy: Any = None, device: Any = None
) -> Tensor:
    """Return `numpy.array` of the data. `copy=None` copies only if need be."""
    if dtype is not None:
        dtype = our_dtype(dtype)
    if copy is not None and copy is not True:
        require(copy is False)
    if type(data) is Tensor:
        x = data
    elif isinstance(data, np.ndarray):
        x = convert(data, None, device, False if copy is False else None, "array")
    else:
        require(copy is not False)
        copy = None
        if isinstance(data, list | tuple):
            x = _read_lists(data, dtype, device)
        elif type(data) in NUMBERS:
            x = convert(data, dtype, device, None, "array")
        else:
            x = as_array(data)
    if device is not None and x.device != device:
        x, copy = convert(x, None, device, copy, "array"), None
    if dtype is None:
        dtype = x.dtype
    order = "K" if order is None or order == "K" else read_order(order, "K")
    fits = dtype is x.dtype and not is_scalar_tensor(x)  # an array can be written to
    if fits and not copy and (order in "KA" or has_order(x, order)):
        return x
    require(copy is not False)
    return _copy(x, dtype, order)


def _with_axes(x: Tensor, count: Any) -> Tensor:
    return x if x.ndim >= count else x.reshape((1,) * (count - x.ndim) + x.shape)


@implements("array", checks=True)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: Any = 0,
    ndmax: Any = 0,
    like: Any = None,
) -> Tensor:
    if like is None and ndmin == ndmax == 0:
        return convert_array(object, dtype, order, copy)
    require(ndmax == 0 and isinstance(ndmin, int | np.integer) and ndmin <= 64)
    return _with_axes(convert_array(object, dtype, order, copy, device_like(like)), ndmin)


@implements("asarray asanyarray", checks=True)
def asarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: Any = None,
    copy: Any = None,
    like: Any = None,
) -> Tensor:
    if type(a) is Tensor and dtype is order is device is copy is like is None and a.ndim:
        return a
    return convert_array(a, dtype, order, copy, device_like(like, device))


@implements("ascontiguousarray", checks=True)
def ascontiguousarray(a: Any, dtype: Any = None, *, like: Any = None) -> Tensor:
    return _with_axes(convert_array(a, dtype, "C", None, device_like(like)), 1)


@implements("asfortranarray", checks=True)
def asfortranarray(a: Any, dtype: Any = None, *, like: Any = None) -> Tensor:
    return _with_axes(convert_array(a, dtype, "F", None, device_like(like)), 1)


@implements("asarray_chkfinite")
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Tensor:
    x = convert_array(a, dtype, order)
    if x.dtype.kind in "fc":
        refuse_if(~x.isfinite().all(), "array must not contain infs or NaNs")
    return x


_FLAGS = ("ALIGNED", "CONTIGUOUS", "ENSUREARRAY", "FORTRAN", "OWNDATA", "WRITEABLE")
_REQUIREMENTS = {name: name[0] for name in (*_FLAGS, *"ACEFOW", "C_CONTIGUOUS", "F_CONTIGUOUS")}


@implements("require")
def require_array(a: Any, dtype: Any = None, requirements: Any = None, *, like: Any = None) -> Any:
    wanted = {_REQUIREMENTS.get(str(name).upper()) for name in requirements or ()}
    require(None not in wanted and not wanted >= {"C", "F"})
    order = "F" if "F" in wanted else "C" if "C" in wanted else "A" if wanted else "K"
    x = convert_array(a, dtype, order, True if "O" in wanted else None, device_like(like))
    return _copy(x, x.dtype, order) if "W" in wanted and x._readonly else x


@implements("from_dlpack")
def from_dlpack(x: Any, /, *, device: Any = None, copy: Any = None) -> Tensor:
    require(isinstance(x, Tensor) and not numpy_can_take(x))
    return import_tensor(x, device, copy)


@implements("copy")
def copy(a: Any, order: Any = "K", subok: Any = False) -> Tensor:
    if type(a) is Tensor and order == "K":
        return _copy(a, a.dtype, order)
    return convert_array(a, None, order, True)


@implements("ndarray.copy")
def copy_method(a: Any, /, order: Any = "C") -> Tensor:
    require(type(a) is Tensor)
    result = _copy(a, a.dtype, order if order == "C" else read_order(order, "C"))
    return result if a.ndim else scalar_like(result, a)


@implements("ndarray.astype", small=2000, checks=True)
def astype_method(
    a: Any,
    /,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: Any = True,
    copy: Any = True,
) -> Any:
    dtype, order = our_dtype(dtype), order if order == "K" else read_order(order, "K")
    if type(a) is not Tensor or casting != "unsafe" or copy is not True:
        require(type(a) is Tensor and type(copy) is bool and np.can_cast(a.dtype, dtype, casting))
        if not copy and dtype is a.dtype and has_order(a, order):
            return a
    result = _copy(a, dtype, order)
    return result if a.ndim else scalar_like(result, a)


@implements("astype", checks=True)
def astype(x: Any, dtype: Any, /, *, copy: Any = True, device: Any = None) -> Any:
    require(isinstance(x, Tensor | np.ndarray))
    return astype_method(as_array(x), dtype, copy=copy).to(device=device)


def _is_our_class(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, NdarrayBase)


@implements("ndarray.view")
def view(a: Any, /, dtype: Any = ..., type: Any = None) -> Any:
    if type is None and _is_our_class(dtype):
        dtype, type = ..., dtype
    require(isinstance(a, Tensor) and (type is None or _is_our_class(type)))
    if dtype is ...:
        return retyped_view(a, a.dtype, "view")
    if type is not None:  # a class that NumPy would refuse
        return as_ndarray(a).view(dtype)
    return retyped_view(a, our_dtype(dtype), "view")
