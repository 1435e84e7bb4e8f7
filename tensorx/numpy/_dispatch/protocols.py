"""The rare cases of `__array_ufunc__`, `__array_function__` and the operators.

The native code in `_runtime/numpy/` takes the common ones, and finds these here by name.
"""

from __future__ import annotations

import inspect
from collections.abc import Collection
from typing import Any

import numpy as np

from ..._core import (
    Intercepting,
    Tensor,
    as_ndarray,
    delegate,
    is_numpy_array,
    plain,
)
from .._arguments.nesting import map_leaves
from .._arguments.operands import as_array as as_array
from .cupy import call_cupy as call_cupy
from .float_errors import UNEXPLAINED as UNEXPLAINED
from .float_errors import check_later as check_later
from .float_errors import find_errors as find_errors
from .float_errors import is_suspect as is_suspect
from .handover import is_lossless as is_lossless
from .namespace import public_routine
from .registry import Function, routine_for
from .scipy_sparse import operate as operate_with_scipy  # noqa: F401


def accepts(function: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError:
        return False
    return True


def open_wrappers(error: ValueError, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """NumPy refuses an object whose `__array__` returns one of our arrays.

    If that is the error, return the arguments and options with those arrays in their place.
    """
    if "__array__ method not producing an array" not in str(error):
        return None
    arrays = []

    def opened(value: Any) -> Any:
        if isinstance(value, Tensor | np.ndarray) or not hasattr(type(value), "__array__"):
            return value
        if not isinstance(array := value.__array__(), Tensor):
            return value
        arrays.append(array)
        return array

    given = map_leaves((arguments, options), opened)
    return given if arrays else None


def _takes_over(value: object) -> bool:
    """Whether it is another library's array that can hold ours, as Dask's and xarray's can."""
    if isinstance(value, Tensor | np.ndarray) or hasattr(value, "__pandas_priority__"):
        return False
    return hasattr(value, "__array_ufunc__")


def _run(
    theirs: Any, arguments: tuple[Any, ...], options: dict[str, Any], as_ndarrays: bool
) -> Any:
    routine = public_routine(theirs)
    if routine is None:  # another library's, or one that is not public
        name = getattr(theirs, "__name__", "function")
        return delegate(theirs, name, arguments, options, as_ndarrays=as_ndarrays)
    return (routine if as_ndarrays else routine.on_tensors)(*arguments, **options)


def call_ufunc(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    operands = (*inputs, *options.get("out", ()), options.get("where"))
    if any(map(_takes_over, operands)):
        return NotImplemented
    is_numpys = public_routine(ufunc) is not None  # which registers its methods too
    theirs = ufunc if method == "__call__" else getattr(ufunc, method)
    if method == "at" and not is_numpys:
        return delegate(theirs, f"{ufunc.__name__}.at", inputs, options, writes=True)
    return _run(theirs, inputs, options, any(map(is_numpy_array, operands)))


def call_function(
    x: Tensor,
    function: Any,
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not hasattr(function, "_implementation"):  # it was called with like=x
        routine = routine_for(function, function.__name__)
        is_ours = routine.ours is not None and not is_numpy_array(x)
        made = (routine.on_tensors if is_ours else routine)(*arguments, **options)
        if not isinstance(made, Tensor):
            return made
        return (made if is_numpy_array(x) else plain(made)).to_device(x.device)
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return NotImplemented
    return _run(
        function,
        arguments,
        options,
        any(kind is not Tensor for kind in types if issubclass(kind, Tensor)),
    )


def operate(function: Function, a: Any, b: Any) -> Any:
    """Apply a function of `operator` to an ndarray and an object that is no array of numbers."""
    other = b if isinstance(a, Tensor) else a
    if isinstance(other, Intercepting):  # a sparse tensor
        result = function(first := plain(a), plain(b))
        return a if result is first else as_ndarray(result)
    if _takes_over(other) or not is_lossless((a, b)):
        return NotImplemented
    writes = function.__name__[0] == "i"
    return delegate(function, function.__name__, (a, b), writes=writes)


def divide_with_remainder(a: Any, b: Any) -> Any:
    if _takes_over(a) or _takes_over(b):
        return NotImplemented
    return routine_for(np.divmod, "divmod")(a, b)
