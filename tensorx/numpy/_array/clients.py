"""How an ndarray looks to other libraries: as one of NumPy's, wherever that loses nothing."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from ..._core import Tensor, numpy_can_take, plain
from .._dispatch.handover import is_lossless

_COMPAT_USERS = ("scipy", "sklearn", "array_api_compat", "array_api_extra")
_COMPAT_HELPERS = "array_api_compat.common._helpers"
# Libraries call these in place of `asarray`, and hand the result to compiled code.
_CONVERSIONS = (np.atleast_1d, np.atleast_2d, np.atleast_3d)


def device(x: Tensor) -> Any:
    """Where the elements lie. Those who hand it to NumPy's functions get the text "cpu"."""
    caller = sys._getframe().f_back
    package = caller.f_globals.get("__name__", "").partition(".")[0] if caller else ""
    return "cpu" if package in _COMPAT_USERS and numpy_can_take(x) else plain(x).device


def array_function(x: Tensor, function: Any, types: Any, arguments: Any, options: Any, /) -> Any:
    if function in _CONVERSIONS and is_lossless(arguments):
        return function(*(np.asarray(y) if isinstance(y, Tensor) else y for y in arguments))
    return Tensor.__array_function__(x, function, types, arguments, options)  # type: ignore[attr-defined]


def array_namespace(x: Tensor, /, *, api_version: Any = None) -> ModuleType:
    """Return `tensorx.numpy`.

    SciPy and scikit-learn refuse to mix two namespaces, and NumPy's arrays and scalars turn up in
    any program. So their `array_api_compat` gets its own namespace for NumPy, unless one of the
    arrays that it asks about has a gradient, is traced, or lies on a GPU.
    """
    np.empty(0).__array_namespace__(api_version=api_version)  # which checks the version
    caller = sys._getframe().f_back
    module = caller.f_globals.get("__name__", "") if caller else ""
    is_compat = module.endswith(_COMPAT_HELPERS)
    if caller and is_compat and is_lossless([x, *caller.f_locals.get("xs", ())]):
        return import_module(module.replace("common._helpers", "numpy"))
    return sys.modules["tensorx.numpy"]
