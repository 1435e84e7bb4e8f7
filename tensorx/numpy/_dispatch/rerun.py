"""Functions that NumPy writes in Python with its own public names, and so can run on ours.

That serves only gradients, traces and GPUs: plain arrays take NumPy's function as it is.
"""

from __future__ import annotations

import functools
import inspect
import sys
from types import FunctionType
from typing import Any

import numpy as np

from ..._core import ROUTINES, as_ndarray, plain
from .._arguments.nesting import map_leaves
from .handover import ANY_SIZE, is_lossless
from .namespace import public_routine
from .registry import Function, implements, require, routine_at

_SERIES = {
    "polynomial": "poly",
    "chebyshev": "cheb",
    "legendre": "leg",
    "laguerre": "lag",
    "hermite": "herm",
    "hermite_e": "herme",
}
_PATHS = [
    *("poly", "polydiv", "roots", "kaiser"),
    *(f"lib.scimath.{name}" for name in np.lib.scimath.__all__),
    *(
        f"polynomial.{module}.{prefix}{job}"
        for module, prefix in _SERIES.items()
        for job in ("val", "vander", "der")
    ),
]


@functools.cache
def _variables_of(module: str) -> dict[str, Any]:
    """Return the globals of one of NumPy's modules, with ours in place of what it imports."""
    theirs, variables = vars(sys.modules[module]), dict[str, Any]()
    for name, value in theirs.items():
        if value is np or value is sys.modules["numpy._core.numeric"]:
            value = sys.modules["tensorx.numpy"]
        elif isinstance(value, FunctionType) and name[0] == "_" and value.__globals__ is theirs:
            value = _with_variables(value, variables)
        elif inspect.isroutine(value) or isinstance(value, np.ufunc):
            value = ROUTINES.get(value) or public_routine(value) or value
        variables[name] = value
    return variables


def _with_variables(f: FunctionType, variables: dict[str, Any]) -> Function:
    copy = FunctionType(f.__code__, variables, f.__name__, f.__defaults__, f.__closure__)
    copy.__kwdefaults__ = f.__kwdefaults__
    return copy


def _on_our_names(theirs: Function) -> Function:
    source = inspect.unwrap(theirs)

    def run(*arguments: Any, **options: Any) -> Any:
        require(
            isinstance(source, FunctionType) and not is_lossless((*arguments, *options.values()))
        )
        arguments, options = map_leaves((arguments, options), as_ndarray)
        f = _with_variables(source, _variables_of(source.__globals__["__name__"]))
        return map_leaves(f(*arguments, **options), plain)

    return run


for _routine in filter(None, map(routine_at, _PATHS)):
    implements(_routine.path, small=ANY_SIZE)(_on_our_names(_routine.theirs))
