"""Patches for the places where Dask assumes NumPy's dtype rules and offers no hook.

Arrays whose chunks are not tensors are not affected.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import dask.array
import numpy as np
from dask.array import Array, reductions
from dask.array.core import elemwise

import tensorx as tx

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _has_tensors(x: object) -> bool:
    """Not the arrays of `tensorx.numpy`, which have NumPy's rules already."""
    return type(x._meta if isinstance(x, Array) else x) is tx.Tensor


def _wrap_operator(name: str, ufunc: np.ufunc, reflected: bool = False) -> None:
    """Make an operator compute as NumPy does, whose dtype Dask declares for the result."""
    original: Callable[[Array, Any], Any] = getattr(Array, name)

    @functools.wraps(original)
    def operator(self: Array, other: Any) -> Any:
        declared, operands = original(self, other), (other, self) if reflected else (self, other)
        if not isinstance(declared, Array) or not any(map(_has_tensors, operands)):
            return declared
        result = elemwise(ufunc, *operands)
        if result is NotImplemented:  # as `x == "text"` is, which only the operator takes
            return declared
        return result if result.dtype == declared.dtype else result.astype(declared.dtype)

    setattr(Array, name, operator)


def _wrap_percentile() -> None:
    """Dask finds the result's dtype by dividing the `meta` array, which must promote as NumPy's."""
    original: Callable[..., Any] = dask.array.percentile

    @functools.wraps(original)
    def percentile(a: Any, *arguments: Any, **options: Any) -> Any:
        result = original(a, *arguments, **options)
        if _has_tensors(a) and a.dtype.kind in "iu" and result.dtype.kind == "f":
            meta = result._meta.astype("float64")
            return Array(result.dask, result.name, result.chunks, meta=meta)
        return result

    dask.array.percentile = percentile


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
    _wrap_percentile()
    for name, ufunc in (_ARITHMETIC | _COMPARISONS).items():
        _wrap_operator(f"__{name}__", ufunc)
    for name, ufunc in _ARITHMETIC.items():
        _wrap_operator(f"__r{name}__", ufunc, reflected=True)
