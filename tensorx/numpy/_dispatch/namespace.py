"""Gives `tensorx.numpy` every name of NumPy's, and a module for each of its modules."""

from __future__ import annotations

import inspect
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from ..._core import ROUTINES, Routine
from .registry import routine_for

_ROOT = "tensorx.numpy"
_MODULE_FIELDS = ("__file__", "__cached__")  # which a module without a source must lack
_replacements: dict[int, Any] = {}  # ours, by the identity of an object of NumPy's


def _original(name: str) -> ModuleType | None:
    """Return NumPy's module for one of ours, if it has a public one."""
    module = np
    for part in name.split(".")[2:]:
        if part.startswith("_"):
            return None
        found = vars(module).get(part)  # which has aliases too, such as `emath`
        if found is None and hasattr(module, "__path__") and find_spec(f"{module.__name__}.{part}"):
            found = import_module(f"{module.__name__}.{part}")
        if not isinstance(found, ModuleType) or not found.__name__.startswith("numpy."):
            return None
        module = found
    return module


def _home(function: Any) -> str | None:
    """Return the path below `numpy` that a public function names as its own."""
    name, module = getattr(function, "__name__", "_"), getattr(function, "__module__", None)
    for home in ("numpy", module or ""):
        path = f"{home}.{name}"
        is_public = path.startswith("numpy.") and "._" not in path
        if is_public and vars(sys.modules.get(home, np)).get(name) is function:
            return path.removeprefix("numpy.")
    return None


def public_routine(function: Any) -> Routine | None:
    """Return the routine for one of NumPy's public functions, and None for anything else."""
    if function in ROUTINES:
        return ROUTINES[function]
    path = _home(function)
    return None if path is None else routine_for(function, path)


def mirror(namespace: dict[str, Any]) -> None:
    """Give one of our modules the names of NumPy's, each when it is first used.

    What the module has already takes the place of NumPy's object, in the other modules too.
    """
    module = namespace["__name__"]
    theirs = _original(module)
    assert theirs is not None
    for name, value in namespace.items():
        if name[0] != "_" and name in vars(theirs):
            _replacements[id(vars(theirs)[name])] = value

    def ours(name: str, value: Any) -> Any:
        if id(value) in _replacements:
            return _replacements[id(value)]
        if name[0] == "_":
            return value
        if isinstance(value, ModuleType):
            return import_module(f"{module}.{name}") if _original(f"{module}.{name}") else value
        if inspect.isroutine(value) or isinstance(value, np.ufunc):
            path = f"{module}.{name}".removeprefix(f"{_ROOT}.")
            return routine_for(value, _home(value) or path)
        return value

    def __getattr__(name: str) -> Any:
        if name in _MODULE_FIELDS:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        namespace[name] = value = ours(name, getattr(theirs, name))
        return value

    public = getattr(theirs, "__all__", [name for name in dir(theirs) if name[0] != "_"])
    namespace.update(__all__=list(public), __getattr__=__getattr__, __dir__=lambda: dir(theirs))
    namespace.setdefault("__path__", [])  # or else Python would not look for its submodules


class _Importer:
    """Makes the submodules that have no file."""

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        if name.startswith(f"{_ROOT}.") and _original(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__doc__ = _original(module.__name__).__doc__
        mirror(vars(module))


sys.meta_path.append(_Importer())
