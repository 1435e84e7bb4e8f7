"""Medians and quantiles, with the sample quantiles of Hyndman and Fan as NumPy names them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ..._core import DType, Tensor, as_tensor, normalize_axes, refuse_if
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..dtypes import astype, computing_dtype, is_python_scalar
from ..moments import floating_result, mean
from .operands import FLOAT64, check_real
from .selection import at_positions

if TYPE_CHECKING:
    from ..._core import Axes, Operand
    from ..._runtime.names.call import Call

# Each method's alpha and beta.
_CONTINUOUS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
CHOOSING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")  # one element
_STEPWISE = (*CHOOSING, "averaged_inverted_cdf", "midpoint")
METHODS = ("linear", *_CONTINUOUS, *_STEPWISE)


def position_of(q: Any, count: int, method: str) -> Any:
    """Return where the quantile q, a float or a tensor, lies among so many sorted elements."""
    if method == "linear":
        return (count - 1) * q
    if method in _CONTINUOUS:
        alpha, beta = _CONTINUOUS[method]
        return count * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "closest_observation":
        exact = count * q - 1 - 0.5
        return exact // 1 + (exact % 2 != 1)
    exact = count * q - 1 if method.endswith("inverted_cdf") else (count - 1) * q
    floor, ceiling = exact // 1, -(-exact // 1)
    if method == "nearest":  # ties go to the even rank
        return floor + ((exact - floor > 0.5) | (exact % 2 == 1.5))
    if method == "midpoint":
        return (floor + ceiling) / 2
    if method == "averaged_inverted_cdf":
        return (floor + 1 + ceiling) / 2
    return floor if method == "lower" else ceiling


def _refuse_quantiles(q: Tensor) -> None:
    wrong = q[~((q >= 0) & (q <= 1))]
    raise ValueError(f"quantile: q must be from 0 to 1, not {wrong[0].item()}")


def _positions(q: Tensor, count: int, method: str) -> Tensor:
    check_real("quantile", "q", q)
    q = q.reshape(q.size)
    refuse_if(~((q >= 0) & (q <= 1)), _refuse_quantiles, q)
    # In double precision a float32 0.1 would lie past the step at a tenth.
    is_narrow = method in _STEPWISE and q.dtype.kind == "f" and count <= 1 << 23
    q = astype(q, computing_dtype(q.dtype) if is_narrow else FLOAT64, copy=False)
    positions: Tensor = position_of(q, count, method)
    return astype(positions, FLOAT64, copy=False).clip(0, max(count - 1, 0))


def merged_last(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """Make one last axis of these. Their order is free, so follow that in memory."""
    if axes == (x.ndim - 1,):
        return x
    shape, strides = x.shape, x.strides
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    moved = x.permute([*kept, *sorted(axes, key=lambda axis: -abs(strides[axis]))])
    return moved.reshape([*(shape[axis] for axis in kept), math.prod(shape[i] for i in axes)])


def _select(name: str, lines: Tensor, positions: Tensor | float, dtype: DType) -> Tensor:
    check_real(name, "x", lines)
    if lines.shape[-1]:
        return at_positions(lines, positions, dtype)
    if dtype.kind != "f":
        raise ValueError(f"{name}: there is no element to choose, and {dtype} has no NaN")
    front = positions.shape if isinstance(positions, Tensor) else ()
    return mean(lines.broadcast_to(front + lines.shape), -1)


def _kept_shape(x: Tensor, axes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))


@op(axis_rules.reduction)
def median(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """Return the middle element, or the mean of the middle two.

    Args:
        x: The values. NaN among them, or none at all, gives NaN. Integers give the default float.
        axis: An axis, several, or None for all.
        keepdims: Whether those axes stay, with size 1.

    Example:
        >>> tx.median(tx.tensor([[1.0, 5.0, 2.0], [4.0, 0.0, 9.0]]), 1).tolist()
        [2.0, 4.0]
    """
    x = as_tensor(x, "median")
    axes = normalize_axes(axis, x.ndim, "median")
    lines = merged_last(x, axes)
    result = _select("median", lines, (lines.shape[-1] - 1) / 2, floating_result(x.dtype))
    return result.reshape(_kept_shape(x, axes)) if keepdims else result


def _quantile_names(call: Call) -> Any:
    names = call.names()
    axes = call.axes(names)
    kept = names if call["keepdims"] else axis_rules.without(names, axes)
    return call.run(call.names("q") + kept)


@op(_quantile_names)
def quantile(
    x: Operand, /, q: Operand, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> Tensor:
    """Return the values below which the shares `q` of the elements lie.

    Args:
        x: The values. NaN among them, or none at all, gives NaN.
        q: One or more numbers from 0 to 1. Their axes come first in the result.
        axis: An axis, several, or None for all.
        method: "lower", "higher", "nearest", "inverted_cdf" and "closest_observation" choose an
            element, and keep the dtype. "linear", "midpoint", "averaged_inverted_cdf",
            "interpolated_inverted_cdf", "hazen", "weibull", "median_unbiased" and
            "normal_unbiased" blend two, and give the default float for integers.
        keepdims: Whether the reduced axes stay, with size 1.

    Example:
        >>> tx.quantile(tx.tensor([1.0, 2.0, 3.0, 5.0]), [0.5, 0.75]).tolist()
        [2.5, 3.5]
    """
    return quantile_as(None, x, q, axis, method, keepdims)


def quantile_as(
    dtype: DType | None, x: Operand, q: Operand, axis: Axes, method: str, keepdims: bool
) -> Tensor:
    """Return `quantile`, in a given floating dtype if any, without a cast of x."""
    name = "quantile"
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"{name}: method must be one of {', '.join(METHODS)}, not {method!r}")
    x = as_tensor(x, name, q.device if isinstance(q, Tensor) else None)
    axes = normalize_axes(axis, x.ndim, name)
    lines = merged_last(x, axes)
    count = lines.shape[-1]
    dtype = dtype or (x.dtype if method in CHOOSING else floating_result(x.dtype))
    if is_python_scalar(q) and not isinstance(q, complex):
        if not 0 <= q <= 1:
            raise ValueError(f"{name}: q must be from 0 to 1, not {q}")
        position = float(max(0, min(position_of(float(q), count, method), count - 1)))
        result = _select(name, lines, position, dtype)
        return result.reshape(_kept_shape(x, axes)) if keepdims else result
    q = as_tensor(q, name, x.device, precise=True)
    result = _select(name, lines, _positions(q, count, method), dtype)
    return result.reshape(q.shape + (_kept_shape(x, axes) if keepdims else lines.shape[:-1]))
