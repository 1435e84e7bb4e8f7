"""Two places where Dask takes NumPy's dtype rules for granted, and has no hook for another's.

Each is wrapped, and the wrapper leaves arrays without tensors alone.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from dask.array import Array, reductions
from dask.array.core import elemwise

import tensorx as tx

_UFUNCS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
}


def _has_tensors(x: object) -> bool:
    return isinstance(x._meta if isinstance(x, Array) else x, tx.Tensor)


def _has_integers(x: Any) -> bool:
    if isinstance(x, list | tuple):  # of which Dask makes an array
        x = np.asarray(x)
    return hasattr(x, "dtype") and x.dtype.kind in "biu"


def _wrap_operator(name: str, ufunc: np.ufunc, reflected: bool) -> None:
    """Dask announces NumPy's dtype, and where integers are divided or meet floats ours is narrower.

    NumPy's ufunc computes on tensors in the dtype that was announced.
    """
    theirs: Callable[[Array, Any], Any] = getattr(Array, name)

    @functools.wraps(theirs)
    def operator(self: Array, other: Any) -> Any:
        result, operands = theirs(self, other), (other, self) if reflected else (self, other)
        differs = (
            isinstance(result, Array)
            and any(map(_has_tensors, operands))
            and any(map(_has_integers, operands))
            and result.dtype.kind in "fc"
        )
        return elemwise(ufunc, *operands) if differs else result

    setattr(Array, name, operator)


def _wrap_reduction() -> None:
    """Dask describes a complex `var` by casting a complex sample to real, which tensors refuse.

    So it is given a real sample of the same chunks.
    """
    theirs: Callable[..., Any] = vars(reductions)["reduction"]

    @functools.wraps(theirs)
    def reduction(x: Any, *arguments: Any, **options: Any) -> Any:
        is_complex = isinstance(x, Array) and _has_tensors(x) and x.dtype.kind == "c"
        if is_complex and np.dtype(options.get("dtype") or x.dtype).kind == "f":
            x = Array(x.dask, x.name, x.chunks, meta=x._meta.real)
        return theirs(x, *arguments, **options)

    vars(reductions)["reduction"] = reduction


def adapt_dtype_rules() -> None:
    _wrap_reduction()
    for name, ufunc in _UFUNCS.items():
        _wrap_operator(f"__{name}__", ufunc, False)
        _wrap_operator(f"__r{name}__", ufunc, True)
