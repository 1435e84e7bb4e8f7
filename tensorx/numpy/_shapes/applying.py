"""Calling a function on each line of an array, or over one axis after another.

Even a plain array is ours to walk, since the function may bring in a gradient of its own.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Tensor, Unsupported, as_ndarray, delegate, new_tensor, normalize_axis, plain
from .._arguments.operands import as_array
from .._dispatch.registry import Function, implements, require
from .views import expand_dims, moveaxis, plain_numbers

_WRITTEN = (Tensor, float, np.generic)  # as they are


def _for_user(value: Any) -> Any:
    if type(value) in (list, tuple) and any(isinstance(each, Tensor) for each in value):
        return type(value)(map(as_ndarray, value))
    return as_ndarray(value)


def _as_numbers(value: Any) -> Tensor | None:
    """None for what only NumPy's arrays hold: text, objects, or a subclass's meaning."""
    if issubclass(type(value), np.ndarray) and type(value) is not np.ndarray:
        return None
    try:
        return as_array(value)
    except Unsupported:
        return None


@implements("apply_along_axis")
def apply_along_axis(func1d: Function, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    x = as_array(arr)
    axis = normalize_axis(axis, x.ndim, "apply_along_axis")
    lines = as_ndarray(moveaxis(x, axis, -1))
    outer = lines.shape[:-1]
    require(all(outer))
    args = tuple(map(_for_user, args))
    kwargs = {key: _for_user(value) for key, value in kwargs.items()}
    places = list(itertools.product(*map(range, outer)))
    results: Iterator[Any] = (func1d(lines[place], *args, **kwargs) for place in places)
    first = next(results)
    sample = _as_numbers(first)
    results = itertools.chain([first], results)
    if sample is None:
        arguments = (lambda _: next(results), axis, np.broadcast_to(False, x.shape))
        return delegate(np.apply_along_axis, "numpy.apply_along_axis", arguments)
    whole = new_tensor(outer + sample.shape, sample.dtype, x.device, False, "apply_along_axis")
    target = as_ndarray(whole)
    for place, result in zip(places, results, strict=True):
        target[place] = result if isinstance(result, _WRITTEN) else as_array(result, x.device)
    added = range(len(outer), whole.ndim)
    return tx.permute_dims(plain(target), [*range(axis), *added, *range(axis, len(outer))])


@implements("apply_over_axes")
def apply_over_axes(func: Function, a: Any, axes: Any) -> Any:
    require(isinstance(a, Tensor) and a.ndim)
    x, axes = a, plain_numbers(axes)
    for axis in axes if np.iterable(axes) else [axes]:
        axis = axis + a.ndim if axis < 0 else axis
        result = as_array(func(as_ndarray(x), axis), a.device)
        x = result if result.ndim == a.ndim else expand_dims(result, axis)
        if x.ndim != a.ndim:
            raise ValueError("apply_over_axes: the function may remove only the axis that it gets")
    return x
