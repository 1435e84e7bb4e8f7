"""Handing a call to NumPy, on converted arrays."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .._core import DOUBLE_PRECISION, DTYPES, check_detached, convert, note_outside_write, tracks
from .._tensor import Tensor

Function: TypeAlias = Callable[..., Any]
Table: TypeAlias = dict[Any, Function]  # NumPy's function, and ours with its parameters

_REFUSALS = (TypeError, ValueError, IndexError, ArithmeticError)
_IN_PLACE = {np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask}


class Declined(Exception):
    """This use of a NumPy function has no counterpart in tensorx."""


def require(condition: object) -> None:
    if not condition:
        raise Declined


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _tensors_in(item)


def _is_only_data(x: Tensor) -> bool:
    """Whether NumPy's array says all that the tensor does."""
    return not (tracks(x) or x._traced or any(x.names)) and x.device.type == "cpu"


def _arrays(value: Any, operation: str, sources: dict[int, Tensor]) -> Any:
    """Return the value with arrays for its tensors. `sources` gets each by its array's id."""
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
    """Return NumPy's result with tensors for its arrays, where we have their dtype."""
    if isinstance(result, list | tuple):
        return getattr(result, "_make", type(result))(map(as_tensors, result))
    if (type(result) is np.ndarray or isinstance(result, np.generic)) and (
        result.dtype.name in DTYPES
    ):
        return convert(result, None, "cpu", None, "asarray")
    return result


def on_arrays(
    called: Function, theirs: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Return `theirs` of the converted arguments. `called` is what the user called."""
    operation, sources = f"numpy.{called.__name__}", dict[int, Tensor]()
    arrays = _arrays(arguments, operation, sources)
    keywords = {name: _arrays(value, operation, sources) for name, value in options.items()}
    result = theirs(*arrays, **keywords)
    if called in _IN_PLACE or getattr(theirs, "__name__", None) == "at":
        for x in _tensors_in((*arguments, *options.values())[:1]):
            note_outside_write(x)

    def returned(array: Any) -> Any:
        """An array that comes back was given as `out`, or is unchanged."""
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


def attempt(
    ours: Function,
    called: Function,
    theirs: Function,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Return `ours`; where that refuses, NumPy's error, or its result as tensors."""
    try:
        with DOUBLE_PRECISION:
            return ours(*arguments, **options)
    except Declined:
        pass
    except _REFUSALS:
        tensors = _tensors_in((arguments, tuple(options.values())))
        if not all(map(_is_only_data, tensors)) and _accepts(ours, arguments, options):
            raise
    result = on_arrays(called, theirs, arguments, options)
    is_given = any(result is each for each in (*arguments, *options.values()))
    return result if is_given or options.get("out") is not None else as_tensors(result)
