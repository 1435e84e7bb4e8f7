"""Making arrays."""

from __future__ import annotations

from typing import Any

from ._operands import as_array, cast, our_dtype
from ._registry import implements


@implements("asarray")
def asarray(a: Any, dtype: Any = None) -> Any:
    x = as_array(a)
    return x if dtype is None else cast(x, our_dtype(dtype))


@implements("array")
def array(object: Any, dtype: Any = None) -> Any:
    return asarray(object, dtype).copy()
