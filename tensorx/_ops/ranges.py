"""Evenly spaced values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from .._core import (
    DTYPES,
    as_dtype,
    check_detached,
    convert,
    default_float,
    fill_steps,
    finished,
    integer_argument,
    new_tensor,
    promote_scalar,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .arithmetic import pow
from .dtypes import astype
from .rounding import imag, real

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Names, Tensor
    from .._runtime.spec import Layout, TensorSpec

_BLOCK = 1 << 16  # elements; so few that the sums of their fractions fit 64 bits


def _number(value: Any, operation: str) -> Any:
    """Return a Python number for one, or for a NumPy scalar or a 0-d tensor."""
    if getattr(value, "shape", None) == ():
        check_detached(value, operation)
        value = value.item()
    if not isinstance(value, int | float | complex):
        raise TypeError(f"{operation}: expected a number, not {type(value).__name__}")
    return value


def _is_integer(dtype: DTypeLike | None, operation: str) -> bool:
    return dtype is not None and as_dtype(dtype, operation).kind in "iu"


def _is_whole(value: complex) -> bool:
    return isinstance(value, int) or (isinstance(value, float) and value.is_integer())


@op(axis_rules.creating, result="new")
def arange(
    start: float | TensorSpec,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Names | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return evenly spaced values in [start, stop), or in [0, start) if `stop` is None."""
    given = (0, start, step) if stop is None else (start, stop, step)
    first, end, stride = (_number(value, "arange") for value in given)
    if _is_integer(dtype, "arange") and _is_whole(first) and _is_whole(stride):
        first, stride = int(first), int(stride)
        if isinstance(end, float) and math.isfinite(end):
            end = math.ceil(end) if stride > 0 else math.floor(end)
    whole = all(isinstance(value, int) for value in (first, end, stride))
    if isinstance(first + end + stride, complex):
        raise TypeError("arange: expected real numbers, not complex ones")
    if stride == 0:
        raise ValueError("arange: the step is 0")
    if not whole and not math.isfinite((end - first) / stride + first):
        raise ValueError(f"arange: cannot count from {first} to {end} in steps of {stride}")
    count = max(0, -((first - end) // stride) if whole else math.ceil((end - first) / stride))
    if not count and (first < end if stride > 0 else first > end):
        count, stride = 1, 0  # the quotient underflowed, and the step may be infinite
    ends = [first, first + (count - 1) * stride] if count else []
    if dtype is None and not (whole and count):
        dtype = DTYPES["int64"] if whole else default_float()
    dtype = convert(ends, dtype, "cpu", None, "arange").dtype  # refuses values that do not fit
    if not whole or (dtype.kind not in "iu" and max(map(abs, ends), default=0) >= 2**63):
        first, stride = float(first), float(stride)
    result = fill_steps(new_tensor(count, dtype, device, False, "arange"), first, stride)
    return finished(result, names, layout, requires_grad, "arange")


def _fill_evenly(vector: Tensor, start: float, stop: float, endpoint: bool) -> None:
    """Each half counts from its own end, so that both ends are exact and no product overflows."""
    intervals = max(vector.size - endpoint, 1)
    half = intervals // 2 + 1
    step = (stop - start) / intervals
    if math.isinf(step):
        step = stop / intervals - start / intervals
    fill_steps(vector[:half], float(start), step)
    if endpoint:
        fill_steps(vector[half:][::-1], float(stop), -step)
    else:  # the same bits as if the end were there
        later = new_tensor(intervals + 1 - half, vector.dtype, vector.device, False, "linspace")
        vector[half:] = fill_steps(later, float(stop), -step)[:0:-1]
    vector[:1] = start
    if endpoint and vector.size > 1:
        vector[-1] = stop


def _fill_exactly(vector: Tensor, start: int, stop: int, endpoint: bool) -> None:
    """Write start + i * (stop - start) / intervals, truncated, in integer arithmetic that wraps."""
    intervals = max(vector.size - endpoint, 1)
    step, rest = divmod(stop - start, intervals)
    for first in range(0, vector.size, _BLOCK):
        part = vector[first : first + _BLOCK]
        whole, fraction = divmod(start * intervals + first * (stop - start), intervals)
        fill_steps(part, whole, step)
        if rest:
            fractions = new_tensor(part.size, "int64", part.device, False, "linspace")
            carries, left = divmod(fill_steps(fractions, fraction, rest), intervals)
            part += astype(carries, part.dtype, copy=False)
            part += (part < 0) & (left != 0)  # towards zero


def _spaced(
    start: complex,
    stop: complex,
    num: int,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    endpoint: bool,
    operation: str,
) -> Tensor:
    start, stop = _number(start, operation), _number(stop, operation)
    dtype = promote_scalar(default_float(), start + stop) if dtype is None else dtype
    convert([start, stop], dtype, "cpu", None, operation)  # refuses values that do not fit
    result = new_tensor(integer_argument(num, "num", operation), dtype, device, False, operation)
    if result.dtype.kind in "iu" and _is_whole(start) and _is_whole(stop):
        _fill_exactly(result, int(start.real), int(stop.real), bool(endpoint))
        return result
    _fill_evenly(real(result), start.real, stop.real, bool(endpoint))
    if result.dtype.kind == "c":
        _fill_evenly(imag(result), start.imag, stop.imag, bool(endpoint))
    return result


@op(axis_rules.creating, result="new")
def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
    names: Names | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `num` evenly spaced values from `start` to `stop`, including `stop` if `endpoint`."""
    result = _spaced(start, stop, num, dtype, device, endpoint, "linspace")
    return finished(result, names, layout, requires_grad, "linspace")


@op(axis_rules.creating, result="new")
def logspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
    names: Names | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `base` to the powers that `linspace` gives, computed in double precision."""
    sample = _number(start, "logspace") + _number(stop, "logspace")
    dtype = (
        promote_scalar(default_float(), sample) if dtype is None else as_dtype(dtype, "logspace")
    )
    wide = promote_scalar(DTYPES["float64"], sample)
    powers = _spaced(start, stop, num, wide, device, endpoint, "logspace")
    result = astype(pow(_number(base, "logspace"), powers, out=powers), dtype, copy=False)
    return finished(result, names, layout, requires_grad, "logspace")
