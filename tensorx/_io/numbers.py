"""Converts Python numbers to tensors for saving, without changing any value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import DOUBLE_PRECISION, as_tensor, convert, reaches
from .contents import quoted

if TYPE_CHECKING:
    from .._core import Tensor

# Integers up to these magnitudes are exact.
_MAX_EXACT_INTEGER = {
    "bfloat16": 2**8,
    "float16": 2**11,
    "float32": 2**24,
    "complex64": 2**24,
    "float64": 2**53,
    "complex128": 2**53,
}


class InexactError(ValueError):
    """No single dtype can represent all the numbers exactly."""


def is_python_data(data: object) -> bool:
    """Whether the data has no dtype of its own."""
    if isinstance(data, np.ndarray | np.generic):
        return bool(data.dtype == object)
    return isinstance(data, int | float | complex | Sequence)


def numbers_in(data: Any) -> Iterator[Any]:
    """Yield the elements of nested sequences and arrays, in row-major order."""
    data = data.tolist() if hasattr(data, "tolist") else data
    for item in data if isinstance(data, Sequence) else [data]:
        if type(item) in (float, int):
            yield item
        elif isinstance(item, Sequence) or hasattr(item, "tolist"):
            yield from numbers_in(item)
        else:
            yield item


def exact_tensor(data: object, what: str) -> Tensor:
    """Convert to a tensor. Python numbers get a dtype that represents them exactly."""
    with DOUBLE_PRECISION:
        if not is_python_data(data):
            return as_tensor(data, what)
        x = convert(data, None, "cpu", None, what)
    if x.dtype.kind not in "fc" or not reaches(x, _MAX_EXACT_INTEGER[x.dtype.name]):
        return x
    if (rounded := _first_changed(data, x)) is None:
        return x
    wide = "complex128" if x.dtype.kind == "c" else "float64"
    for dtype in (wide,) if x.dtype.kind == "c" else (wide, "int64", "uint64"):
        with suppress(OverflowError, ValueError):
            other = convert(data, dtype, "cpu", None, what)
            if _first_changed(data, other) is None:
                return other
    raise InexactError(
        f"{what}: {wide} would round the integer {quoted(rounded)}, "
        "and no integer dtype holds all the numbers"
    )


def _first_changed(data: object, x: Tensor) -> object:
    """Return the first number in `data` that changed on conversion to `x`, or None."""
    checked = object if x.dtype.kind in "iu" else int
    pairs = zip(numbers_in(data), x.reshape(-1).tolist(), strict=True)
    return next((a for a, b in pairs if a != b and isinstance(a, checked)), None)
