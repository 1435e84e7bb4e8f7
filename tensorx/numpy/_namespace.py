"""Gives a module every public name of one of NumPy's."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ._registry import routine_for


def mirror(namespace: dict[str, Any], theirs: ModuleType) -> None:
    prefix = f"{theirs.__name__}.".removeprefix("numpy.")

    def __getattr__(name: str) -> Any:
        value = getattr(theirs, name)
        if name in ("linalg", "fft", "random", "testing") and not prefix:
            module = ModuleType(f"tensorx.numpy.{name}")
            mirror(vars(module), value)
            value = module
        elif callable(value) and not isinstance(value, type):
            value = routine_for(value, prefix + name)
        namespace[name] = value
        return value

    namespace.update(__all__=list(theirs.__all__), __getattr__=__getattr__)
