"""The routine that stands for each of NumPy's functions, and how one is given an implementation."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ..._core import ROUTINES, NumpyFunction, Routine, Ufunc, Unsupported

Function: TypeAlias = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

ABSENT: Any = vars(np)["_NoValue"]  # NumPy's default for an argument that may be None
NUMPY_VERSION = tuple(map(int, np.__version__.split(".")[:2]))

_DESCRIPTIONS = ("__name__", "__qualname__", "__doc__", "__module__")
_UFUNC_FIELDS = (
    *_DESCRIPTIONS,
    *("identity", "nargs", "nin", "nout", "ntypes", "resolve_dtypes", "signature", "types"),
    "__signature__",
)
_UFUNC_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")


def require(condition: object) -> None:
    """Leave the call to NumPy unless `condition` holds."""
    if not condition:
        raise Unsupported


def routine_for(theirs: Any, path: str) -> Routine:
    """Return the routine for a function of NumPy's. Until it is implemented, it delegates."""
    if (known := ROUTINES.get(theirs)) is not None:
        return known
    is_ufunc = isinstance(theirs, np.ufunc)
    binds = hasattr(theirs, "__get__") and not isinstance(theirs, MethodType)
    kind = Ufunc if is_ufunc else NumpyFunction if binds else Routine
    routine = ROUTINES[theirs] = kind(theirs, path)
    fields = vars(routine)
    for name in _UFUNC_FIELDS if is_ufunc else _DESCRIPTIONS:
        if (value := getattr(theirs, name, ABSENT)) is not ABSENT:
            fields[name] = value
    fields["__wrapped__"] = theirs
    for name in _UFUNC_METHODS if is_ufunc else ():
        fields[name] = method = routine_for(getattr(theirs, name), f"{path}.{name}")
        method.writes = name == "at"
    return routine


def routine_at(path: str) -> Routine | None:
    """Return the routine for a path below `numpy`, or None if this NumPy has no such function."""
    theirs: Any = np
    for name in path.split("."):
        theirs = getattr(theirs, name, None)
    return None if theirs is None else routine_for(theirs, path)


def implements(
    paths: str, *, small: int = -1, query: int = -1, checks: bool = False, writes: bool = False
) -> Callable[[_F], _F]:
    """Return a decorator that makes a function the implementation of NumPy's at these paths.

    The function has NumPy's signature. It gets plain Tensors in place of ndarrays, and all else as
    it was given. It runs with float64 as the default dtype, and returns Tensors. If it raises
    `Unsupported`, NumPy takes the call. So it does after any other refusal, unless a gradient or
    the like would be lost, so that the error is NumPy's own. It must write nothing before either.

    Args:
        paths: Below `numpy`, as in "max amax ndarray.max" or "add.reduce".
        small: Up to so many elements in all, NumPy's own code is quicker, and takes the call.
        query: The position of what is searched for. If that is one number, the call is small.
        checks: Whether it can overflow, divide by zero or give NaN, which `errstate` governs.
        writes: Whether it changes its first argument.
    """

    def register(function: _F) -> _F:
        for routine in filter(None, map(routine_at, paths.split())):
            routine.ours, routine.small, routine.query = function, small, query
            routine.checks, routine.writes = checks, writes
        return function

    return register


def ufunc(name: str) -> Ufunc:
    routine = routine_for(getattr(np, name), name)
    assert isinstance(routine, Ufunc)
    return routine
