"""`fuse`: a function that runs as it is, with its large elementwise work put off and fused."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar, cast

from .._transforms.transforms import check_function
from .native import call_fused

_F = TypeVar("_F", bound=Callable[..., Any])


def fuse(f: _F, /) -> _F:
    """Return `f` with its elementwise operations and their reductions fused into few passes.

    The Python of `f` runs on every call, so the results are always those of `f`. Large work is put
    off until `f` returns or reads a value, and its gradient is fused too. For example,
    `tx.fuse(lambda a, b: ((a - b) ** 2).sum())` makes one pass over memory, and no temporary.
    """
    check_function("fuse", f)
    if isinstance(f, MethodType):  # so that a deep copy of its object gets its own
        return cast(_F, MethodType(fuse(f.__func__), f.__self__))

    def fused(*arguments: Any, **options: Any) -> Any:
        return call_fused(f, arguments, options)

    return cast(_F, functools.wraps(f)(fused))
