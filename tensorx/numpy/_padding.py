"""`pad`. The modes that copy elements are `tensorx.pad`'s, and the others are composed here."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from .._core import Tensor, numpy_can_take
from .._ops.dtypes import double_dtype
from .._ops.padding import _pairs
from ._axis_order import is_column_major
from ._operands import as_array, cast
from ._protocols import is_lossless
from ._registry import implements, require
from ._values import as_dtype, on_host, values_for
from ._views import plain_numbers, swapaxes

_KEYWORDS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("edge", "wrap", "empty")),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("maximum", "minimum", "mean", "median"), "stat_length"),
}


# Each of these returns the border that follows the last position of the first axis.


def _ramp(line: Tensor, width: int, end: Any) -> Tensor:
    wide = double_dtype(line.dtype) if line.dtype.kind in "fc" else tx.float64
    end = cast(as_array(end, line.device), wide)
    steps = tx.arange(width - 1, -1, -1, dtype=tx.float64, device=line.device)
    steps, rise = steps.reshape(width, *[1] * (line.ndim - 1)), cast(line[-1:], wide) - end
    if line.dtype.kind in "fc":
        return as_dtype(steps * (rise / width) + end, line.dtype)
    # `linspace` rounds in another order if any ramp is level, which flooring makes visible.
    ramp = tx.where((rise == 0).any(), steps / width * rise, steps * (rise / width)) + end
    return (ramp if line.dtype is tx.bool else ramp.floor()).astype(line.dtype)


def _statistic(mode: str, line: Tensor, width: int, length: Any) -> Tensor:
    require(length is None or round(length) > 0)
    near = line if length is None else line[-round(length) :]
    if mode in ("maximum", "minimum"):
        value = near.max(0) if mode == "maximum" else near.min(0)
    else:
        near = near if line.dtype.kind in "fc" else near.astype(tx.float64)
        value = near.mean(0) if mode == "mean" else tx.median(near, 0)
        value = cast(value.round() if line.dtype.kind in "iu" else value, line.dtype)
    return value.broadcast_to((width, *line.shape[1:]))


def _odd_reflection(repeats_edge: bool, line: Tensor, width: int, _: None) -> Tensor:
    size = len(line)
    require(line.dtype is not tx.bool)
    if size == 1:
        return line.broadcast_to((width, *line.shape[1:]))
    while (left := size + width - len(line)) > 0:
        mirrored = (line[::-1] if repeats_edge else line[-2::-1])[:left]
        line = tx.concat([line, 2 * line[-1:] - mirrored])
    return line[size:]


def _bordered(
    x: Tensor, widths: Any, border: Callable[[Tensor, int, Any], Tensor], settings: Any
) -> Tensor:
    pairs = zip(_pairs(widths, x.ndim, "pad_width"), _pairs(settings, x.ndim, "each"), strict=True)
    for axis, ((before, after), (first, last)) in enumerate(pairs):
        require(before >= 0 and after >= 0)
        line = swapaxes(x, 0, axis)
        pieces = [border(line[::-1], before, first)[::-1]] if before else []
        pieces += [line, border(line, after, last)] if after else [line]
        x = tx.concat([swapaxes(each, 0, axis) for each in pieces], axis)
    return x


def _read_widths(pad_width: Any, ndim: int) -> Any:
    if isinstance(pad_width, dict):
        listed: list[Any] = [(0, 0)] * ndim
        for axis, width in pad_width.items():
            require(isinstance(width, int) or (isinstance(width, tuple) and len(width) == 2))
            listed[axis] = (width, width) if isinstance(width, int) else width
        pad_width = listed
    widths = np.asarray(on_host(pad_width))
    require(widths.dtype.kind == "i" and widths.size)
    return widths.tolist()


def _copying(x: Tensor, widths: Any, mode: Any, values: Any) -> Tensor:
    if not is_column_major(x):
        return tx.pad(x, widths, mode, constant_values=values)
    if np.ndim(values):  # the last axis decides the corners
        require(not numpy_can_take(x))
        return tx.pad(x, widths, mode, constant_values=values)
    widths = _pairs(widths, x.ndim, "pad_width")[::-1]
    return tx.transpose(tx.pad(tx.transpose(x), widths, mode, constant_values=values))


@implements("pad")
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Tensor:
    x = as_array(array)
    require(type(mode) is str and mode in _KEYWORDS and x.ndim)
    keyword = _KEYWORDS[mode]
    require(not kwargs or list(kwargs) == [keyword])
    widths = pad_width if type(pad_width) is int else _read_widths(pad_width, x.ndim)
    if mode in ("constant", "empty"):
        values = kwargs.get("constant_values", 0)
        if not (type(values) in (int, float) and x.dtype.kind in "fc") and kwargs:
            values = values_for(x, values)
        return _copying(x, widths, "constant", values)
    is_odd = kwargs.get("reflect_type") == "odd"
    if keyword in (None, "reflect_type") and not is_odd:
        return _copying(x, widths, mode, 0)
    require(x.size and not (numpy_can_take(x) and is_lossless(list(kwargs.values()))))
    if is_odd:
        return _bordered(x, widths, partial(_odd_reflection, mode == "symmetric"), None)
    if mode == "linear_ramp":
        return _bordered(x, widths, _ramp, kwargs.get("end_values", 0))
    return _bordered(x, widths, partial(_statistic, mode), plain_numbers(kwargs.get("stat_length")))
