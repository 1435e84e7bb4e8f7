"""Differences, derivatives, integrals and interpolation of sampled functions."""

from __future__ import annotations

import math
from typing import Any

import tensorx as tx

from ..._core import Tensor, normalize_axis, numpy_can_take
from ..._ops.dtypes import double_dtype
from .._arguments.operands import (
    as_array,
    as_floating,
    can_cast,
    cast,
    device_among,
    is_weak,
    promoted,
    result_type,
)
from .._dispatch.handover import finite, prefer_numpy
from .._dispatch.registry import ABSENT, implements, require
from .._shapes.views import axis_number

_ALL = slice(None)


@implements("diff", checks=True)
def diff(a: Any, n: int = 1, axis: Any = -1, prepend: Any = ABSENT, append: Any = ABSENT) -> Any:
    if n == 0:
        require(isinstance(a, Tensor))
        return a
    if prepend is ABSENT and append is ABSENT:
        return tx.diff(a if type(a) is Tensor else as_array(a), n, axis)
    pieces = promoted([each for each in (prepend, a, append) if each is not ABSENT], weak=False)
    x = pieces[prepend is not ABSENT]
    shape = list(x.shape)
    shape[axis_number(x, axis, "diff")] = 1
    pieces = [each if each.ndim else each.broadcast_to(shape) for each in pieces]
    return tx.diff(tx.concat(pieces, axis=axis), n, axis)


@implements("ediff1d", checks=True)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    x = as_array(ary, device_among((to_end, to_begin)))
    x = x.reshape(x.size)

    def piece(given: Any) -> list[Tensor]:
        if given is None:
            return []
        end = as_array(given, x.device)
        require(can_cast(end.dtype, x.dtype, "same_kind"))
        return [cast(end, x.dtype).reshape(end.size)]

    require(x.dtype is not tx.bool)
    pieces = [*piece(to_begin), x[1:] - x[:-1], *piece(to_end)]
    return tx.concat(pieces) if len(pieces) > 1 else pieces[0]


def _floating(x: Tensor) -> Tensor:
    require(x.dtype is not tx.bool)
    return as_floating(x)


def _even_slopes(f: Tensor, out: Tensor, step: Any, edge_order: int) -> None:
    """Fill `out` with the derivative along the first axis."""
    inner = out[1:-1]
    if numpy_can_take(f) and type(step) in (int, float):
        tx.subtract(f[2:], f[:-2], out=inner).div_(2.0 * step)
    else:
        inner[...] = (f[2:] - f[:-2]) / (2.0 * step)
    if edge_order == 1:
        out[0], out[-1] = (f[1] - f[0]) / step, (f[-1] - f[-2]) / step
    else:
        out[0] = -1.5 / step * f[0] + 2.0 / step * f[1] - 0.5 / step * f[2]
        out[-1] = 0.5 / step * f[-3] - 2.0 / step * f[-2] + 1.5 / step * f[-1]


def _uneven_slopes(f: Tensor, out: Tensor, steps: Tensor, edge_order: int) -> None:
    """The same, from the parabola through each three points, which lie `steps` apart."""
    steps = steps.reshape(steps.size, *[1] * (f.ndim - 1))
    slopes = (f[1:] - f[:-1]) / steps
    bends = (slopes[1:] - slopes[:-1]) / (steps[1:] + steps[:-1])
    out[1:-1] = bends.fma(steps[:-1], slopes[:-1])
    if edge_order == 1:
        out[0], out[-1] = slopes[0], slopes[-1]
    else:
        out[0], out[-1] = slopes[0] - bends[0] * steps[0], slopes[-1] + bends[-1] * steps[-1]


def _derivative(x: Tensor, axis: int, spacing: Any, edge_order: int) -> Tensor:
    require(x.shape[axis] > edge_order)
    result = tx.empty_like(x, requires_grad=False)
    f, out = x.swapaxes(0, axis), result.swapaxes(0, axis)
    if not is_weak(spacing):
        spacing = _floating(as_array(spacing, x.device))
    require(result_type(x, spacing).kind == x.dtype.kind)
    if is_weak(spacing) or not spacing.ndim:
        _even_slopes(f, out, spacing, edge_order)
        return result
    require(spacing.shape == f.shape[:1])
    steps = spacing.diff()
    if not numpy_can_take(steps) or not (steps == steps[0]).all():
        _uneven_slopes(f, out, steps, edge_order)
        return finite(result)  # NumPy weights the points, which spreads an infinity differently
    _even_slopes(f, out, steps[0], edge_order)
    return result


@implements("gradient", checks=True)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    x = _floating(as_array(f, device_among(varargs)))
    named = range(x.ndim) if axis is None else axis if isinstance(axis, tuple | list) else [axis]
    axes = [normalize_axis(each, x.ndim, "gradient") for each in named]
    require(axes and len(set(axes)) == len(axes) and edge_order in (1, 2))
    if len(varargs) < 2 and len(varargs) != len(axes):
        (spacing,) = varargs or (1.0,)
        require(is_weak(spacing) or as_array(spacing).ndim == 0)
        varargs = (spacing,) * len(axes)
    found = [_derivative(x, *each, edge_order) for each in zip(axes, varargs, strict=True)]
    return found[0] if len(found) == 1 else tuple(found)


@implements("trapezoid", small=2000, checks=True)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = as_array(y, device_among((x, dx)))
    along = axis_number(y, axis, "trapezoid")
    if x is not None:
        x = as_array(x, y.device)
        dx = x.diff(1, axis) if x.ndim != 1 else x.diff()[(_ALL, *[None] * (y.ndim - 1 - along))]
    leading = (_ALL,) * along
    require(y.dtype is not tx.bool)
    areas = tx.multiply(*promoted((y[(*leading, slice(1, None))] + y[(*leading, slice(-1))], dx)))
    return _floating(areas).sum(axis) / 2


@implements("interp", small=800, query=0)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    device = device_among((x, xp, fp))
    x, xp, fp = as_array(x, device), as_array(xp, device), as_array(fp, device)
    # With one point NumPy ignores NaN in x, and it has rules of its own for an infinite end.
    has_ends = xp.ndim == 1 and xp.size > 1 and numpy_can_take(xp)
    if xp.size == 1 or (has_ends and not math.isfinite(abs(xp[0].item() - xp[-1].item()))):
        prefer_numpy(x, xp, fp, left, right, period)
    fp = cast(fp, double_dtype(fp.dtype))
    found = tx.interp(x, xp, fp, left, right, period)
    return found if found.ndim else found[()]
