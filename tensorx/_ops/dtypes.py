"""Questions about dtypes, and casts between them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

from .._core import (
    DTYPES,
    DType,
    Tensor,
    are_alike,
    as_device,
    as_dtype,
    as_tensor,
    convert,
    copied,
    detached,
    operands_together,
    promote_scalar,
    promote_types,
    scalar_like,
    tensor_beside,
)
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Operand, Scalar

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def real_dtype(dtype: DType) -> DType:
    return DTYPES[f"float{4 * dtype.itemsize}"] if dtype.kind == "c" else dtype


def complex_dtype(dtype: DType) -> DType:
    """Return the complex dtype that holds a floating one."""
    return promote_scalar(dtype, 1j)


def double_dtype(dtype: DType) -> DType:
    return DTYPES["complex128" if dtype.kind == "c" else "float64"]


def computing_dtype(dtype: DType) -> DType:
    """Return float32 for the 16-bit floats, and other dtypes as they are."""
    return DTYPES["float32"] if dtype.kind == "f" and dtype.itemsize == 2 else dtype


def integer_range(dtype: DType) -> tuple[int, int]:
    count = 1 << 8 * dtype.itemsize
    lowest = -count // 2 if dtype.kind == "i" else 0
    return lowest, lowest + count - 1


def _dtype_of(value: object, operation: str) -> DType:
    holds_data = isinstance(value, Tensor) or (
        hasattr(value, "shape") and not isinstance(value, type) and hasattr(value, "dtype")
    )
    return as_dtype(value.dtype if holds_data else value, operation)  # type: ignore[attr-defined]


@op(axis_rules.elementwise, method=True, result="tensor")
def astype(
    x: Operand, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Tensor:
    """Return x in another dtype; x itself if `copy` is false and it has that dtype.

    Floats round once, to nearest even. Float to integer truncates and saturates, and NaN gives 0.
    Integer to integer wraps. Complex to real is a TypeError.
    """
    x, dtype = as_tensor(x, "astype", precise=True), as_dtype(dtype, "astype")
    if device is not None and as_device(device, "astype") is not x.device:
        return scalar_like(convert(x, dtype, device, None, "astype"), x)
    return x if not copy and dtype is x.dtype else scalar_like(copied(x, dtype, True, "astype"), x)


def is_python_scalar(value: object) -> TypeGuard[Scalar]:
    """NumPy's float64 and complex128 derive from Python's numbers, but have a dtype."""
    return isinstance(value, int | float | complex) and not hasattr(value, "dtype")


def common_dtype(operands: Sequence[object], operation: str) -> DType:
    dtypes = [_dtype_of(x, operation) for x in operands if not is_python_scalar(x)]
    if not dtypes:
        raise ValueError(f"{operation}: expected at least one tensor or dtype")
    # Floats first, so that the order of the operands cannot decide whether integers clash.
    dtypes.sort(key=lambda dtype: dtype.kind not in "fc")
    common = reduce(lambda a, b: promote_types(a, b, operation), dtypes)
    return reduce(promote_scalar, filter(is_python_scalar, operands), common)


def promoted_pair(x1: Operand, x2: Operand, operation: str) -> tuple[Tensor, Tensor, DType]:
    """Return two operands as tensors on one device, and the dtype that they promote to."""
    first, second = operands_together((x1, x2), operation)
    if is_python_scalar(second):
        first = as_tensor(first, operation)
        return first, operand_like(second, first, operation), promote_scalar(first.dtype, second)
    if is_python_scalar(first):
        return operand_like(first, second, operation), second, promote_scalar(second.dtype, first)
    second = as_tensor(second, operation, first.device)
    return first, second, promote_types(first.dtype, second.dtype, operation)


def exact_pair(x1: Operand, x2: Operand, operation: str) -> tuple[Tensor, Tensor]:
    """Return two operands as tensors on one device, in which Python's numbers keep their values."""
    # Beyond 64 bits an integer is beyond every integer dtype, as its float is.
    given = [float(x) if type(x) is int and not -(2**63) <= x < 2**64 else x for x in (x1, x2)]
    first, second = operands_together(given, operation, numbers=True, precise=True)
    return detached(first), detached(as_tensor(second, operation, first.device))


def promoted(name: str, *operands: Operand | None, required: int = 1) -> list[Any]:
    """Return the operands as tensors of one dtype on one device. Later ones may be None."""
    first = operands[0]
    if isinstance(first, Tensor) and are_alike(first, operands, required):
        return list(operands)
    present = [x for i, x in enumerate(operands) if x is not None or i < required]
    tensors = operands_together(present, name, numbers=True)
    dtype, device = tensors[0].dtype, tensors[0].device
    for x in tensors:
        if x.dtype is not dtype or x.device is not device:
            dtype = promote_types(dtype, as_tensor(x, name, device).dtype, name)
    cast = iter([x if x.dtype is dtype else astype(x, dtype) for x in tensors])
    return [x if x is None else next(cast) for x in operands]


def operand_like(value: Operand, sibling: Tensor, operation: str) -> Tensor:
    """Return `value` as a tensor for use with `sibling`. A Python float has 32 bits or more."""
    if not is_python_scalar(value):
        return tensor_beside(value, sibling, operation)
    dtype = computing_dtype(promote_scalar(sibling.dtype, value))
    return convert(value, dtype, sibling.device, None, operation)


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | Scalar) -> DType:
    """Return the dtype that promotion gives. Python scalars are weak."""
    return common_dtype(arrays_and_dtypes, "result_type")


def can_cast(from_: Tensor | DTypeLike, to: DTypeLike, /) -> bool:
    """Return whether `to` can represent every value of `from_`."""
    source, to = _dtype_of(from_, "can_cast"), as_dtype(to, "can_cast")
    if source.kind in "iu" and to.kind in "iu":
        (low, high), (lowest, highest) = integer_range(source), integer_range(to)
        return lowest <= low and high <= highest
    if source.kind in "iu" and to.kind in "fc":
        return integer_range(source)[1] <= 2 / finfo(to).eps
    return promote_types(source, to, "can_cast") is to


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Return whether `dtype` is that dtype, is of that kind, or matches any in a tuple.

    The kinds are "bool", "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" and "numeric".
    """
    dtype = as_dtype(dtype, "isdtype")
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return dtype is as_dtype(kind, "isdtype")
    if kind not in _KINDS:
        raise ValueError(f"isdtype: {kind!r} is not one of the kinds {', '.join(_KINDS)}")
    return dtype.kind in _KINDS[kind]


def finfo(type: Tensor | DTypeLike, /) -> FloatInfo:
    """Return the limits of a floating dtype, or of the parts of a complex one.

    They are the fields `bits`, `eps`, `max`, `min`, `smallest_normal` and `dtype`.
    """
    dtype = real_dtype(_dtype_of(type, "finfo"))
    if dtype.kind != "f":
        raise TypeError(f"finfo: {dtype} is not a floating dtype")
    bits, mantissa = 8 * dtype.itemsize, _MANTISSA_BITS[dtype.name]
    eps, bias = 2.0**-mantissa, 2 ** (bits - mantissa - 2) - 1
    largest = math.ldexp(2 - eps, bias)
    return FloatInfo(bits, eps, largest, -largest, math.ldexp(1, 1 - bias), dtype)


def iinfo(type: Tensor | DTypeLike, /) -> IntegerInfo:
    """Return the limits of an integer dtype, as the fields `bits`, `max`, `min` and `dtype`."""
    dtype = _dtype_of(type, "iinfo")
    if dtype.kind not in "iu":
        raise TypeError(f"iinfo: {dtype} is not an integer dtype")
    lowest, highest = integer_range(dtype)
    return IntegerInfo(8 * dtype.itemsize, highest, lowest, dtype)
