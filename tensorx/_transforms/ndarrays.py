"""How the transforms take and give the ndarrays of `tensorx.numpy`.

A transform computes with plain Tensors. Its function sees an ndarray wherever one was given, and
each result goes back in the class that it had, which a *model* shows.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .._core import (
    Routine,
    Tensor,
    as_ndarray,
    as_numpy_result,
    as_tensor,
    copied,
    current_levels,
    current_trace,
    default_device,
    fill,
    given_names,
    is_numpy_array,
    is_scalar_tensor,
    memory_id,
    new_tensor,
    set_names,
)
from .._runtime import tree

_MODULE = "tensorx.numpy"
_PLAIN = {Tensor}
_LEAVES = {Tensor, ModuleType, bool, int, float, str, list, tuple, np.float64, np.ndarray}
_DATA = (int, float, complex, np.ndarray, np.number, np.bool)

DIFFERENTIATING = ContextVar("tensorx_differentiating", default=False)


def differentiating(f: Callable[..., Any], arguments: Iterable[Any], options: Any) -> Any:
    """Call a function whose derivative is being taken."""
    token = DIFFERENTIATING.set(True)
    try:
        return f(*arguments, **options)
    finally:
        DIFFERENTIATING.reset(token)


def is_transforming() -> bool:
    """Return whether a function might bring in a gradient, a batch or a trace by its closure."""
    return DIFFERENTIATING.get() or bool(current_levels()) or current_trace() is not None


def are_plain(values: list[Any]) -> bool:
    """Return whether all are plain Tensors, for which there is nothing to do."""
    return _PLAIN.issuperset(map(type, values))


def like(x: Tensor, model: object) -> Any:
    """Return x in the class of the model."""
    return as_ndarray(x) if is_numpy_array(model) else x


def result_like(x: Tensor, model: object) -> Any:
    """Return `like`, or NumPy's scalar where a function of `tensorx.numpy` would give one."""
    return as_numpy_result(x) if is_numpy_array(model) else x


def _is_writable_array(value: Any) -> bool:
    return is_numpy_array(value) and not (value._readonly or is_scalar_tensor(value))


def unshared_arrays(values: list[Any]) -> list[int]:
    """Return the positions of the writable ndarrays whose memory no other value has a part in."""
    if are_plain(values):
        return []
    users = Counter(memory_id(x) for x in values if isinstance(x, Tensor) and not x._closed)
    return [i for i, x in enumerate(values) if _is_writable_array(x) and users[memory_id(x)] == 1]


def argument_like(point: Tensor, model: object, name: str) -> Any:
    """Return what a function gets for a point. NumPy code may overwrite it, so that gets a copy."""
    if type(model) is Tensor:
        return point[...]  # a view, which the function is free to close
    if not _is_writable_array(model):
        return like(point[...], model)
    return as_ndarray(set_names(copied(point, point.dtype, True, name), given_names(point), name))


def _is_from_numpy(value: object) -> bool:
    if type(value) is ModuleType:
        return f"{value.__name__}.".startswith(f"{_MODULE}.")
    return issubclass(type(value), Routine)


def _is_library(variables: dict[str, Any]) -> bool:
    return str(variables.get("__name__")).partition(".")[0] in ("tensorx", "numpy")


def _imports(variables: dict[str, Any]) -> Iterable[Any]:
    """What a user's module has taken from `tensorx.numpy`."""
    return () if _is_library(variables) else filter(_is_from_numpy, [*variables.values()])


def _imports_of_class(value: object) -> Iterable[Any]:
    """Of the module that has this class, or the class of this instance."""
    cls = value if isinstance(value, type) else type(value)
    return _imports(getattr(sys.modules.get(cls.__module__), "__dict__", {}))


def _held_by(f: FunctionType) -> Iterable[Any]:
    yield getattr(f, "__wrapped__", None)
    yield from f.__defaults__ or ()
    for cell in f.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # it is empty
            continue


def _parts_of(f: FunctionType) -> Iterable[Any]:
    """What a function names. Of another module, only the imports count."""
    yield from _held_by(f)
    if _is_library(f.__globals__):
        return
    yield from _imports(f.__globals__)
    names = f.__code__.co_names
    if _MODULE in names or ("numpy" in names and "tensorx" in names):
        yield sys.modules[_MODULE]
    for value in map(f.__globals__.get, names):
        if type(value) is FunctionType and value.__globals__ is not f.__globals__:
            yield getattr(value, "__wrapped__", None)
            yield from _imports(value.__globals__)
        else:
            yield value
            yield from _imports(vars(value)) if type(value) is ModuleType else ()


def is_numpy_code(f: object, arguments: Any = ()) -> bool:
    """Return whether a call has an ndarray in it, or its function uses `tensorx.numpy`."""
    if _MODULE not in sys.modules:
        return False
    pending, seen = [f, *tree.leaves(arguments)], dict[int, object]()
    while pending:
        value = pending.pop()
        if is_numpy_array(value) or _is_from_numpy(value):
            return True
        if not callable(value) or isinstance(value, type) or id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, FunctionType):
            pending += _parts_of(value)
        elif isinstance(value, MethodType):
            pending += [value.__func__, *_imports_of_class(value.__self__)]
        elif isinstance(value, partial):
            pending += [value.func, *value.args, *value.keywords.values()]
        else:
            pending += [getattr(value, "__wrapped__", None), *_imports_of_class(value)]
    return False


def constant_arrays(values: Iterable[Any]) -> list[Any]:
    """Return the ndarrays without history that a call with this function and arguments may fill.

    It looks in what functions name, in dicts, and in the objects of modules of NumPy code.
    """
    pending, seen, found = list(values), set[int](), list[Any]()
    while pending:
        value = pending.pop()
        kind = type(value)
        if value is None or kind in _LEAVES or id(value) in seen:
            continue
        seen.add(id(value))
        if is_numpy_array(value):
            found += () if value._closed or value.requires_grad else (value,)
        elif kind is FunctionType:
            pending += _held_by(value)
            if not _is_library(value.__globals__):
                pending += map(value.__globals__.get, value.__code__.co_names)
        elif kind is MethodType:
            pending += value.__func__, value.__self__
        elif kind is partial:
            pending += value.func, value.keywords, *value.args
        elif kind is dict:
            pending += value.values()
        elif kind is SimpleNamespace or (
            not issubclass(kind, type) and any(_imports_of_class(value))
        ):
            pending += getattr(value, "__dict__", {}).values()
    return found


def is_numpy_data(value: object) -> bool:
    return isinstance(value, _DATA) and not is_numpy_array(value)


def as_numpy_would(value: Any, name: str) -> Any:
    """Return a number or one of NumPy's own arrays as an ndarray. Python's floats are float64."""
    if isinstance(value, np.ndarray):
        return as_ndarray(as_tensor(value, name))
    if isinstance(value, float):  # which may be a symbol
        return as_ndarray(fill(new_tensor((), "float64", None, False, name), value, name)[()])
    return as_ndarray(as_tensor(value, name, precise=True)[()])


def adopted(values: list[Any], name: str, f: object, arguments: Any = ()) -> list[Any]:
    """Return the values, with ndarrays for numbers and NumPy's own arrays if `f` is NumPy code."""
    if are_plain(values) or not any(map(is_numpy_data, values)) or not is_numpy_code(f, arguments):
        return values
    return [as_numpy_would(x, name) if is_numpy_data(x) else x for x in values]


def _can_share(value: Any) -> bool:
    is_numeric = type(value) is np.ndarray and value.dtype.char in "?bBhHiIlLqQefdFD"
    return is_numeric and value.dtype.isnative and value.flags.aligned and default_device() == "cpu"


def with_shared_arrays(values: list[Any], name: str, f: object) -> list[Any]:
    """Return a call's arguments, with ndarrays on the memory of NumPy's own arrays in NumPy code.

    Those could hold no gradient or batch, nor could their copies. Views of one array stay as they
    are, since they would not share a history.
    """
    if np.ndarray not in map(type, values) or _MODULE not in sys.modules:
        return values
    owners = {i: id(x if x.base is None else x.base) for i, x in enumerate(values) if _can_share(x)}
    if not (owners and is_numpy_code(f, values)):
        return values
    users = Counter(owners.values())
    lone = {i for i, owner in owners.items() if users[owner] == 1}
    return [as_numpy_would(x, name) if i in lone else x for i, x in enumerate(values)]
