"""How the statistics read their operands, and hand them to kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._core import DTYPES, DType, Tensor, batch_levels, default_float, promote_types
from ..dtypes import complex_dtype, is_python_scalar

if TYPE_CHECKING:
    from ..._core import Operand

BOOL, INT64 = DTYPES["bool"], DTYPES["int64"]
FLOAT32, FLOAT64 = DTYPES["float32"], DTYPES["float64"]
CODES = {name: code for code, name in enumerate(DTYPES)}  # as in _backends/scalar/dtypes.h
MAX_INTERVALS = 2**31 - 2  # kernels number them in 32 bits


def as_rows(*vectors: Tensor | None) -> tuple[Any, ...]:
    """Return a kernel's `axis` and its vectors. Under vmap each gets an axis for the examples."""
    if not batch_levels(*vectors):
        return 0, *vectors
    return 1, *(x if x is None else x[None] for x in vectors)


def check_real(name: str, what: str, x: Tensor) -> None:
    if x.dtype.kind == "c":
        raise TypeError(f"{name}: {what} must be real, not {x.dtype}")


def floating_dtype(name: str, given: Sequence[Operand], read: Sequence[Tensor]) -> DType:
    """Return the dtype of a result. Python's floats, though read in double, do not widen it."""
    dtype, is_complex = None, False
    for each, x in zip(given, read, strict=True):
        kind = x.dtype.kind
        is_complex |= kind == "c"
        if kind in "fc" and not (isinstance(each, list | tuple) or is_python_scalar(each)):
            dtype = x.dtype if dtype is None else promote_types(dtype, x.dtype, name)
    dtype = dtype or default_float()
    return complex_dtype(dtype) if is_complex else dtype
