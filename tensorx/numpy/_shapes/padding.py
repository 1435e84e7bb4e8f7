"""`pad`. Thin borders of copies follow a cached plan, and wide ones are left to `tensorx.pad`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, given_names, new_tensor, numpy_can_take
from ..._ops.dtypes import double_dtype
from ..._ops.padding import pairs_for_axes
from .._arguments.casting import unsafe_cast
from .._arguments.memory_order import is_column_major
from .._arguments.operands import as_array, cast
from .._arguments.values import on_host, values_for
from .._dispatch.handover import is_lossless
from .._dispatch.registry import implements, require
from .views import BEFORE, plain_numbers, swapaxes

_KEYWORDS = {
    "constant": "constant_values",
    "linear_ramp": "end_values",
    **dict.fromkeys(("edge", "wrap", "empty")),
    **dict.fromkeys(("reflect", "symmetric"), "reflect_type"),
    **dict.fromkeys(("maximum", "minimum", "mean", "median"), "stat_length"),
}


# Each of these returns the border that follows the last position of the first axis.


def _ramp(line: Tensor, width: int, end: Any) -> Tensor:
    wide = double_dtype(line.dtype)
    end = cast(as_array(end, line.device), wide)
    steps = tx.arange(width - 1, -1, -1, dtype=tx.float64, device=line.device)
    steps, rise = steps.reshape(width, *[1] * (line.ndim - 1)), cast(line[-1:], wide) - end
    if line.dtype.kind in "fc":
        return unsafe_cast(steps * (rise / width) + end, line.dtype)
    # `linspace` rounds in another order if any ramp is level, which flooring makes visible.
    ramp = tx.where((rise == 0).any(), steps / width * rise, steps * (rise / width)) + end
    return tx.astype(ramp if line.dtype is tx.bool else ramp.floor(), line.dtype)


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
    pairs = zip(
        pairs_for_axes(widths, x.ndim, "pad_width"),
        pairs_for_axes(settings, x.ndim, "each"),
        strict=True,
    )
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
    require(widths.dtype.kind == "i" and widths.size and widths.ndim <= 2)
    listed = widths.tolist()  # as tuples, which a cache can hold
    return tuple(map(tuple, listed) if widths.ndim == 2 else listed) if widths.ndim else listed


def _sources(mode: str, start: int, stop: int, after: int) -> tuple[slice, slice]:
    """Return what the borders of an axis copy, if the data lies between `start` and `stop`."""
    if mode == "edge":
        return slice(start, start + 1), slice(stop - 1, stop)
    if mode == "wrap":
        return slice(stop - start, stop), slice(start, start + after)
    skip = mode == "reflect"
    last = -after - 1 - skip  # from the end, since -1 cannot mean "before the first"
    return slice(2 * start - 1 + skip, start - 1 + skip, -1), slice(last, last - after, -1)


@functools.lru_cache(maxsize=256)
def _plan(shape: tuple[int, ...], widths: Any, mode: str) -> Any:
    """Return the new shape, the key of the data, and the keys of each border and of its source.

    Stencils pad alike in every step. None means that one copy cannot fill a border.
    """
    pairs = pairs_for_axes(widths, len(shape), "pad_width")
    inner = tuple(slice(pair[0], pair[0] + size) for size, pair in zip(shape, pairs, strict=True))
    copies = []
    for axis, (part, (before, after)) in enumerate(zip(inner, pairs, strict=True)):
        if min(before, after) < 0 or (mode != "constant" and max(before, after) >= shape[axis]):
            return None
        borders = slice(before), slice(part.stop, None)
        sources = _sources(mode, before, part.stop, after)
        # Earlier axes are whole by now, so later ones fill the corners.
        for width, *ends in zip((before, after), borders, sources, strict=True):
            if width:
                copies.append([(*BEFORE[axis], end, *inner[axis + 1 :]) for end in ends])
    return [size + sum(pair) for size, pair in zip(shape, pairs, strict=True)], inner, copies


def _copying(x: Tensor, widths: Any, mode: Any, values: Any) -> Tensor:
    is_uniform = not getattr(values, "ndim", 0)
    if is_column_major(x) and is_uniform:
        widths = tuple(pairs_for_axes(widths, x.ndim, "pad_width")[::-1])
        return tx.transpose(_copying(tx.transpose(x), widths, mode, values))
    require(is_uniform or not (is_column_major(x) and is_lossless((x, values))))
    plan = _plan(x.shape, widths, mode) if is_uniform and given_names(x) is None else None
    if plan is None:
        return tx.pad(x, widths, mode, constant_values=values)
    shape, inner, copies = plan
    result = new_tensor(shape, x.dtype, x.device, False, "pad")
    result[inner] = x
    for border, source in copies:
        result[border] = values if mode == "constant" else result[source]
    return result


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
        return _bordered(x, widths, functools.partial(_odd_reflection, mode == "symmetric"), None)
    if mode == "linear_ramp":
        return _bordered(x, widths, _ramp, kwargs.get("end_values", 0))
    return _bordered(
        x, widths, functools.partial(_statistic, mode), plain_numbers(kwargs.get("stat_length"))
    )
