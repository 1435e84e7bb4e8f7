"""Reading arguments as NumPy reads them, and its promotion, which is wider than ours."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import (
    DTYPES,
    Device,
    DType,
    Symbolic,
    Tensor,
    Unsupported,
    as_tensor,
    current_trace,
    fill,
    new_tensor,
    plain,
)
from ..._runtime.symbol import pinned
from .._dispatch.registry import require
from .nesting import first_tensor

WEAK = (int, float, complex)
NUMPY_DTYPES = {dtype: np.dtype(name) for name, dtype in DTYPES.items() if name != "bfloat16"}
_OUR_DTYPES = {theirs: ours for ours, theirs in NUMPY_DTYPES.items()}
_USUAL_SPELLINGS = {  # by identity, since a dtype with metadata equals the one without
    **{id(kind): _OUR_DTYPES[np.dtype(kind)] for kind in (bool, *WEAK)},
    **{id(each): ours for theirs, ours in _OUR_DTYPES.items() for each in (theirs, theirs.type)},
}
WIDEST = (tx.bool, tx.int64, tx.float64, tx.complex128)  # which both promotions agree on


def is_weak(value: object) -> bool:
    """Whether it is a Python number other than a bool, or stands for one under `jit`."""
    return type(value) in WEAK or isinstance(value, Symbolic)


def our_dtype(dtype: Any) -> DType:
    """Read any spelling of a dtype. One that no tensor has is `Unsupported`."""
    if type(dtype) is DType:
        return dtype
    if ours := _USUAL_SPELLINGS.get(id(dtype)):
        return ours
    require(not isinstance(dtype, Tensor))  # which an older NumPy would read as its dtype
    theirs = np.dtype(dtype)
    if theirs.metadata is None and (ours := _OUR_DTYPES.get(theirs)):
        return ours
    require(theirs.kind == "V" and theirs.name == "bfloat16")
    return tx.bfloat16


def as_array(value: Any, device: Device | None = None) -> Tensor:
    """Return a Tensor of what `numpy.asarray` would make of it. Python's data goes to `device`."""
    if isinstance(value, Tensor):
        return plain(value)  # type: ignore[no-any-return]
    if isinstance(value, Symbolic):
        return in_dtype(value, our_dtype(type(value.value)), device)
    if isinstance(value, list | tuple):
        # A trace forgives no failed read.
        if current_trace() is not None and first_tensor(value) is not None:
            return tx.stack(promoted(value, weak=False))
        try:
            x = as_tensor(value, "asarray", device)
            if x.dtype in WIDEST:
                return x
        except (TypeError, OverflowError, RuntimeError):  # the last, for a gradient
            pass
        if first_tensor(value) is not None:
            return tx.stack(promoted(value, weak=False))
    elif type(value) in WEAK and type(value) is not int:
        return as_tensor(value, "asarray", device)
    array = np.asarray(value)
    if array.dtype not in _OUR_DTYPES and array.dtype.name != "bfloat16":
        raise Unsupported
    return as_tensor(array if isinstance(value, np.ndarray) else array[()], "asarray", device)


def device_among(values: Iterable[Any]) -> Device | None:
    return next((each.device for each in values if isinstance(each, Tensor)), None)


def as_pair(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    """Read two arrays. If one is a tensor, the other goes to its device."""
    device = device_among((a, b))
    return as_array(a, device), as_array(b, device)


@functools.cache
def _promote(*kinds: Any) -> DType:
    samples = [kind() if type(kind) is type else kind for kind in kinds]
    if any(kind is tx.bfloat16 for kind in kinds):  # which NumPy lacks
        return tx.result_type(*samples)
    return _OUR_DTYPES[np.result_type(*samples)]


def kind_of(operand: Any) -> Any:
    """The dtype of a Tensor, or the type of a weak number."""
    return operand.dtype if isinstance(operand, Tensor) else operand.__class__


def result_type(*operands: Any) -> DType:
    """Return NumPy's common dtype of Tensors, our dtypes and weak numbers."""
    kinds = [each if type(each) is DType else kind_of(each) for each in operands]
    return _promote(*{id(kind): kind for kind in kinds}.values())


def cast(operand: Any, dtype: DType) -> Any:
    """Cast a Tensor if it has another dtype. A weak number stays as it is."""
    if isinstance(operand, Tensor) and operand.dtype is not dtype:
        return operand.astype(dtype)
    return operand


def can_cast(source: DType, target: DType, casting: Any) -> bool:
    single = NUMPY_DTYPES[tx.float32]  # which stands for bfloat16
    return source is target or np.can_cast(
        NUMPY_DTYPES.get(source, single), NUMPY_DTYPES.get(target, single), casting
    )


def as_operand(value: Any, device: Device | None) -> Any:
    """Return a Tensor or a weak number. Under `jit`, only floats may change between calls."""
    if isinstance(value, Symbolic) and type(value.value) is not float:
        value = pinned(value)
    return value if is_weak(value) else as_array(value, device)


def in_dtype(operand: Any, dtype: DType, device: Device | None) -> Tensor:
    """Cast a Tensor, or make one of a weak number."""
    if isinstance(operand, Tensor):
        return operand.astype(dtype, copy=False)
    return fill(new_tensor((), dtype, device, False, "numpy"), operand, "numpy")


def as_floating(x: Tensor) -> Tensor:
    return x if x.dtype.kind in "fc" else x.astype(tx.float64)


def as_vector(x: Tensor) -> Tensor:
    return x if x.ndim == 1 else x.reshape(x.size)


def not_scalar(x: Tensor) -> Tensor:
    """Return a result that stays an array even if it has no axes."""
    return x if x.ndim else x[None].copy().reshape(())


def promoted(values: Iterable[Any], *, weak: bool = True) -> list[Any]:
    """Return Tensors of NumPy's common dtype. With `weak`, Python's numbers stay as they are."""
    values = list(values)
    first = values[0] if values else None
    if type(first) is Tensor and all(type(x) is Tensor and x.dtype is first.dtype for x in values):
        return values
    device = device_among(values)
    operands = [x if weak and is_weak(x) else as_array(x, device) for x in values]
    dtype = result_type(*operands)
    return [cast(operand, dtype) for operand in operands]


def store(result: Tensor, out: Any, casting: Any = "same_kind") -> Any:
    """Return the result, or `out` once it holds that. `out` must have the same shape."""
    if out is None:
        return result
    require(isinstance(out, Tensor) and out.shape == result.shape)
    require(can_cast(result.dtype, out.dtype, casting))
    return out.copy_(result)


def single(out: Any) -> Any:
    """A ufunc takes its `out`, and some other arguments, in a tuple of one too."""
    return out[0] if type(out) is tuple and len(out) == 1 else out
