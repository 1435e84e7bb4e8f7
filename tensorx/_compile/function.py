"""The public `fuse` decorator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])


def fuse(f: _F, /) -> _F:
    """Return `f` with its elementwise operations and their reductions fused into one pass.

    It is traced once for each signature: the layouts of the tensors, and the values of the other
    arguments. So its Python code does not run on later calls, and cannot branch on a tensor.
    """
    if not callable(f):
        raise TypeError(f"fuse: expected a function, not {type(f).__name__}")
    from .fused import with_traces  # here, to keep `import tensorx` quick

    return cast(_F, functools.wraps(f)(with_traces(f)))
