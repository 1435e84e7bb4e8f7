"""Errors for the attributes that tensors and the public modules lack."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any, NoReturn

import numpy as np

from .table import MODULES, TENSOR, advice


def _missing(owner: str, name: str, hint: str) -> AttributeError:
    # With `name` set, Python adds no "Did you mean" of its own, which offers close for clone.
    return AttributeError(f"{owner} has no attribute {name!r}; {hint}", name=None)


class _Guess:
    """A missing attribute. Unlike a `__getattr__`, it does not slow the lookup of the others."""

    __slots__ = ("name", "owner")

    def __init__(self, owner: str, name: str) -> None:
        self.owner, self.name = owner, name

    def __get__(self, instance: object, _owner: object = None) -> NoReturn:
        if type(instance).__module__ == "tensorx.numpy":  # where the advice would not hold
            raise AttributeError(f"'ndarray' object has no attribute {self.name!r}")
        raise _missing(f"{self.owner!r} object", self.name, advice(TENSOR, self.name) or "")

    __set__ = __get__


class _Unlisted(type):
    """`dir`, `help` and `inspect` read a class's `__dict__`, but attribute lookup does not."""

    __dict__ = property(lambda _: {})  # type: ignore[misc]


def add_guesses(tensor: type, names: str | None) -> None:
    guesses = {name: _Guess(tensor.__name__, name) for name in (names or " ".join(TENSOR)).split()}
    # Added afterwards, so that the class does not inherit a metaclass, which slows `isinstance`.
    tensor.__bases__ += (_Unlisted("Guesses", (), {"__slots__": (), **guesses}),)


def _elsewhere(module: str, name: str) -> str | None:
    """Find a function of that name in another module, among the methods, or in NumPy."""
    for other in MODULES:
        if name in import_module(other).__all__:
            return f"use {other.replace('tensorx', 'tx')}.{name}"
    if module == "tensorx" and (member := getattr(sys.modules[module].Tensor, name, None)):
        return f"use x.{name}{'(...)' * callable(member)}"
    path = module.replace("tensorx", "numpy")
    function = getattr(sys.modules.get(path), "__dict__", {}).get(name)
    if isinstance(function, np.ufunc | type(np.concatenate)):  # those that dispatch to tensors
        return f"use {path}.{name}, which takes tensors"
    return None


def explain_module(namespace: dict[str, Any]) -> None:
    """Set from outside, since type checkers accept any name in a module with a `__getattr__`."""
    module = namespace["__name__"]

    def __getattr__(name: str) -> Any:
        if (module, name) == ("tensorx", "lib"):  # where xarray looks for `sliding_window_view`
            return np.lib
        if name[:1] != "_" and (
            hint := advice(MODULES.get(module, {}), name) or _elsewhere(module, name)
        ):
            raise _missing(f"module {module!r}", name, hint)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    namespace["__getattr__"] = __getattr__
