"""Patches for the places where Dask assumes NumPy's dtype rules and offers no hook.

Arrays whose chunks are not tensors are not affected.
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
    if isinstance(x, list | tuple):  # Dask converts these to arrays
        x = np.asarray(x)
    return hasattr(x, "dtype") and x.dtype.kind in "biu"


def _wrap_operator(name: str, ufunc: np.ufunc, reflected: bool) -> None:
    """Make an operator compute in the dtype that Dask declares for its result.

    Dask declares NumPy's dtype. Ours is narrower when integers are divided or mixed with floats, so
    those cases go through NumPy's ufunc, which promotes tensors as NumPy does.
    """
    original: Callable[[Array, Any], Any] = getattr(Array, name)

    @functools.wraps(original)
    def operator(self: Array, other: Any) -> Any:
        result, operands = original(self, other), (other, self) if reflected else (self, other)
        differs = (
            isinstance(result, Array)
            and any(map(_has_tensors, operands))
            and any(map(_has_integers, operands))
            and result.dtype.kind in "fc"
        )
        return elemwise(ufunc, *operands) if differs else result

    setattr(Array, name, operator)


def _wrap_reduction() -> None:
    """Make `var` and `std` of complex tensors work.

    Dask infers the result's type by casting a complex `meta` array to real, which tensors reject.
    So it gets the same chunks with a real `meta`.
    """
    original: Callable[..., Any] = vars(reductions)["reduction"]

    @functools.wraps(original)
    def reduction(x: Any, *arguments: Any, **options: Any) -> Any:
        is_complex = isinstance(x, Array) and _has_tensors(x) and x.dtype.kind == "c"
        if is_complex and np.dtype(options.get("dtype") or x.dtype).kind == "f":
            x = Array(x.dask, x.name, x.chunks, meta=x._meta.real)
        return original(x, *arguments, **options)

    vars(reductions)["reduction"] = reduction


def _wrap_dtype() -> None:
    """Make `Array.dtype` a NumPy dtype, except for bfloat16, which NumPy lacks.

    Libraries such as xarray pass it to `numpy.isdtype`, which from NumPy 2.6 takes no other.
    """
    original = vars(Array)["dtype"]

    def dtype(self: Array) -> Any:
        found = original.__get__(self, Array)
        return found.dtype if isinstance(found, tx.DType) and found is not tx.bfloat16 else found

    setattr(Array, "dtype", property(dtype))  # noqa: B010


def adapt_dtype_rules() -> None:
    _wrap_dtype()
    _wrap_reduction()
    for name, ufunc in _UFUNCS.items():
        _wrap_operator(f"__{name}__", ufunc, False)
        _wrap_operator(f"__r{name}__", ufunc, True)
