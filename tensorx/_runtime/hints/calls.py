"""Adds the spelling to the error of a call that has already failed."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..._core import DTYPES, DType, Tensor
from .table import CALLS, DEVICES, KEYWORDS, LOOSE_SIZES, OTHER_KEYWORDS, advice

if TYPE_CHECKING:
    from ..._core import Op

Parameters = Mapping[str, inspect.Parameter]


@functools.cache
def _parameters(op: Op) -> Parameters:
    """Most in-place methods pass all that they get to the function that they apply."""
    return inspect.signature(getattr(op.__wrapped__, "applies", op)).parameters


def _by_position(key: str, parameter: inspect.Parameter) -> str | None:
    takes_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    return None if takes_keyword else f"pass {key} by position"


def _keyword(name: str, key: str, parameters: Parameters) -> str | None:
    if key in parameters:
        return _by_position(key, parameters[key])
    if hint := advice(OTHER_KEYWORDS, f"{name}:{key}"):
        return f"for {key}=, {hint}"
    for own in (advice(KEYWORDS, key) or "").split():
        if own in parameters:
            return _by_position(key, parameters[own]) or f"for {key}=, use {own}="
    hint = advice(OTHER_KEYWORDS, key)
    return hint and f"for {key}=, {hint}"


def _is_array(value: object) -> bool:
    return isinstance(value, Tensor) or bool(getattr(type(value), "__array_function__", None))


def _is_other_call(name: str, arguments: tuple[Any, ...], extra: tuple[Any, ...]) -> bool:
    """Return whether the arguments are those that the function of this name takes elsewhere."""
    first, second, *_ = (*arguments, None, None)
    match name:
        case "repeat":
            return bool(extra) or (len(arguments) == 2 and isinstance(second, tuple | list))
        case "max" | "min":
            return _is_array(second) or isinstance(second, float)
        case "std" | "std_" | "var" | "var_":
            return bool(extra) or isinstance(second, bool)
        case "concat" | "stack" | "hstack" | "vstack":
            return _is_array(first) and _is_array(second)
        case "layer_norm" | "rms_norm":
            sizes: Any = second if isinstance(second, tuple | list) else [second]
            return all(type(size) is int for size in sizes)
        case "normal" | "uniform" | "permutation":
            return not hasattr(first, "fold_in")  # which is to say, no Generator
        case "save":
            return isinstance(second, str | os.PathLike)
    return bool(extra)


def _positions(name: str, arguments: tuple[Any, ...], parameters: Parameters) -> str | None:
    kinds = [each.kind for each in parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return None
    count = sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)
    extra = arguments[count:]
    if (hint := advice(CALLS, name)) and _is_other_call(name, arguments, extra):
        return hint
    if not extra:
        return None
    if name in LOOSE_SIZES.split() and all(type(each) is int for each in arguments[count - 1 :]):
        return f"use one tuple, as in {name}({'x, ' * (count - 1)}{arguments[count - 1 :]})"
    keywords = list(parameters)[count:]
    if isinstance(extra[0], bool):
        keywords = [key for key in keywords if isinstance(parameters[key].default, bool)]
    elif isinstance(extra[0], Tensor) and "out" in keywords:
        keywords = ["out"]
    elif isinstance(extra[0], DType | type) and "dtype" in keywords:
        keywords = ["dtype"]
    return f"use a keyword: {', '.join(f'{key}=' for key in keywords)}" if keywords else None


def _value(value: object) -> str | None:
    """Return the spelling of another library's dtype or device."""
    if isinstance(value, str):
        hint = advice(DEVICES, value.partition(":")[0])
        return hint and f"for the device {value!r}, {hint}"
    if type(value).__module__ == "torch" and type(value).__name__ == "device":
        return f"use the name {str(value)!r}"
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        name = str(value).removeprefix("torch.")
        return f"use tx.{name}" if name in DTYPES else None
    return None


def _hints(op: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> Iterator[str | None]:
    name, parameters = op.__name__, _parameters(op)
    yield _positions(name, arguments, parameters)
    yield from (_keyword(name, key, parameters) for key in options)
    yield from (_value(options.get(key)) for key in ("dtype", "device"))
    if name in ("astype", "to", "to_device"):
        yield from map(_value, arguments)


def explain(op: Op, arguments: tuple[Any, ...], options: dict[str, Any], error: Exception) -> None:
    """Python's own words stay at the start, since Dask and others look for them."""
    if len(error.args) == 1 and isinstance(message := error.args[0], str):
        for hint in _hints(op, arguments, options):
            if hint and hint not in message:  # as it is when ops are nested
                message += f"; {hint}"
        error.args = (message,)
