"""Questions about dtypes, which need none of an array's values."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Symbolic, Tensor
from .._arguments.operands import NUMPY_DTYPES, as_array
from .._dispatch.registry import implements, require


def _dtype_of(value: Any) -> Any:
    """What stands for an argument in NumPy's own query."""
    if isinstance(value, Tensor):
        return NUMPY_DTYPES.get(value.dtype, value.dtype)
    return value.value if isinstance(value, Symbolic) else value


@implements("result_type")
def result_type(*arrays_and_dtypes: Any) -> Any:
    given = list(map(_dtype_of, arrays_and_dtypes))
    for each in given:
        if each is tx.bfloat16:  # which NumPy lacks
            return tx.result_type(*given)
    return np.result_type(*given)


@implements("can_cast")
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> Any:
    return np.can_cast(_dtype_of(from_), to, casting)


@implements("min_scalar_type")
def min_scalar_type(a: Any, /) -> Any:
    require(isinstance(a, Tensor))
    return np.dtype(a.dtype) if a.ndim else np.min_scalar_type(a.detach().to("cpu").numpy())


@implements("common_type")
def common_type(*arrays: Any) -> Any:
    return np.common_type(*[np.empty(0, x.dtype) if isinstance(x, Tensor) else x for x in arrays])


@implements("iscomplexobj", small=0)
def iscomplexobj(x: Any) -> bool:
    return (x if type(x) is Tensor else as_array(x)).dtype.kind == "c"


@implements("isrealobj", small=0)
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)
