"""The fallback: convert tensors to NumPy arrays and let NumPy run the call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .._core import (
    DOUBLE_PRECISION,
    DTYPES,
    Tensor,
    check_detached,
    convert,
    note_outside_write,
    tracks,
)

Function: TypeAlias = Callable[..., Any]
Table: TypeAlias = dict[Any, Function]  # NumPy's function: ours, with NumPy's signature

_FALLBACK_ERRORS = (TypeError, ValueError, IndexError, ArithmeticError)
_IN_PLACE = {np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask}


class Unsupported(Exception):
    """This use of a NumPy function has no counterpart in tensorx."""


def require(condition: object) -> None:
    """Fall back to NumPy unless `condition` holds."""
    if not condition:
        raise Unsupported


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)


def _converts_losslessly(x: Tensor) -> bool:
    """Whether it is a CPU tensor with no gradient, tracing or names for NumPy to lose."""
    return not (tracks(x) or x._traced or any(x.names)) and x.device.type == "cpu"


def _arrays(value: Any, operation: str, sources: dict[int, Tensor]) -> Any:
    """Replace the tensors in `value` with arrays, and map each array's id to its tensor."""
    if isinstance(value, Tensor):
        check_detached(value, operation)
        if value.device.type != "cpu":
            raise TypeError(
                f"{operation}: this call runs in NumPy, and the tensor is on {value.device}; "
                'move it with to("cpu")'
            )
        array = value.numpy()
        sources[id(array)] = value
        return array
    if isinstance(value, list | tuple) and any(True for _ in _tensors_in(value)):
        arrays = [_arrays(item, operation, sources) for item in value]
        return arrays if isinstance(value, list) else tuple(arrays)
    return value


def as_tensors(result: Any) -> Any:
    """Convert the arrays in NumPy's result to tensors, except those of dtypes that we lack."""
    if isinstance(result, list | tuple):
        return getattr(result, "_make", type(result))(map(as_tensors, result))
    if (type(result) is np.ndarray or isinstance(result, np.generic)) and (
        result.dtype.name in DTYPES
    ):
        return convert(result, None, "cpu", None, "asarray")
    return result


def call_numpy(
    called: Function, theirs: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Call NumPy's function `theirs` on converted arguments. `called` names it in errors."""
    operation, sources = f"numpy.{called.__name__}", dict[int, Tensor]()
    arrays = _arrays(arguments, operation, sources)
    keywords = {name: _arrays(value, operation, sources) for name, value in options.items()}
    result = theirs(*arrays, **keywords)
    if called in _IN_PLACE or getattr(theirs, "__name__", None) == "at":
        for x in _tensors_in((*arguments, *options.values())[:1]):
            note_outside_write(x)

    def returned(array: Any) -> Any:
        """Map a returned input array (`out`, or an unchanged argument) back to its tensor."""
        x = sources.get(id(array))
        if x is not None and ("out" in options or array is not next(iter(arrays), array)):
            note_outside_write(x)
        return array if x is None else x

    is_many = isinstance(result, tuple) and "out" in options
    return tuple(map(returned, result)) if is_many else returned(result)


def _accepts(function: Function, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError:
        return False
    return True


def call_with_fallback(
    ours: Function,
    called: Function,
    theirs: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Call `ours`. If it rejects the arguments, call NumPy and convert the result to tensors."""
    try:
        with DOUBLE_PRECISION:
            return ours(*arguments, **options)
    except Unsupported:
        pass
    except _FALLBACK_ERRORS:
        tensors = _tensors_in((arguments, tuple(options.values())))
        if not all(map(_converts_losslessly, tensors)) and _accepts(ours, arguments, options):
            raise
    result = call_numpy(called, theirs, arguments, options)
    is_given = any(result is each for each in (*arguments, *options.values()))
    return result if is_given or options.get("out") is not None else as_tensors(result)
