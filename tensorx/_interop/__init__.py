"""NumPy's functions on tensors: `__array_ufunc__` and `__array_function__`.

Where tensorx has the operation, it runs, with NumPy's result dtype. Otherwise NumPy runs on
converted arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np

from .._core import Tensor
from . import algebra, creation, manipulation, reductions, statistics, ufuncs
from .fallback import call_numpy, call_with_fallback
from .scipy_sparse import operate as operate_with_scipy  # noqa: F401

FUNCTIONS = manipulation.FUNCTIONS | creation.FUNCTIONS | reductions.FUNCTIONS | algebra.FUNCTIONS
FUNCTIONS |= statistics.FUNCTIONS

_PLAIN = frozenset({Tensor, np.ndarray, bool, int, float, complex, *np.sctypeDict.values()})
_ARITHMETIC: dict[np.ufunc, Callable[..., Tensor]] = {
    np.add: Tensor.add,
    np.subtract: Tensor.sub,
    np.multiply: Tensor.mul,
    np.divide: Tensor.div,
}
_DISPATCHER = type(np.sum)
_ANY_ARRAY = np.empty(0)


def _needs_ndarrays(value: object) -> bool:
    """Whether it is an ndarray subclass or a pandas object, which work only with ndarrays."""
    if isinstance(value, np.ndarray):
        return type(value) not in (np.ndarray, np.memmap)
    return hasattr(value, "__pandas_priority__")


def _overrides_ufuncs(value: object) -> bool:
    return hasattr(value, "__array_ufunc__") and not isinstance(value, Tensor | np.ndarray)


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    is_plain = method == "__call__" and not options and ufunc in _ARITHMETIC
    if is_plain and type(inputs[0]) is np.float64 and inputs[1].dtype.kind == "f":
        return _ARITHMETIC[ufunc](*inputs)  # as in `np.sqrt(2) * x`, where the promotions agree
    operands = (*inputs, *options.get("out", ()), options.get("where", 0)) if options else inputs
    if not _PLAIN.issuperset(map(type, operands)):
        if any(map(_needs_ndarrays, operands)):
            return call_numpy(ufunc, getattr(ufunc, method), inputs, options)
        if any(map(_overrides_ufuncs, operands)):
            return NotImplemented
    ours = ufuncs.METHODS.get((ufunc, method))
    if ours is None:
        return call_numpy(ufunc, getattr(ufunc, method), inputs, options)
    return call_with_fallback(ours, ufunc, getattr(ufunc, method), inputs, options)


def _without_dispatch(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Call NumPy's own implementation, bypassing `__array_function__` overrides."""
    return _ANY_ARRAY.__array_function__(function, (np.ndarray,), arguments, options)


def call_function(
    x: Tensor,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not isinstance(function, _DISPATCHER):  # it was called with like=x
        return creation.create_like(x, function, arguments, options)
    ours = FUNCTIONS.get(function)
    if not _PLAIN.issuperset(types):
        if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
            return NotImplemented
        if not all(issubclass(kind, Tensor | np.memmap) or kind is np.ndarray for kind in types):
            return call_numpy(function, function, arguments, options)
    theirs = partial(_without_dispatch, function)
    if ours is None:
        return call_numpy(function, theirs, arguments, options)
    return call_with_fallback(ours, function, theirs, arguments, options)
