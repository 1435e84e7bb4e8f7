"""Draws from the default stream that take their shape, dtype and device from a tensor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core import as_tensor, fill, tracked_if
from .._runtime.names import axis_rules
from .._runtime.op import method, op
from . import _draws as draws
from ._generator import DEFAULT

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Operand, Tensor


def _like(
    x: Operand, dtype: DTypeLike | None, device: DeviceLike | None, name: str
) -> tuple[tuple[int, ...], Any, Any]:
    x = as_tensor(x, name)
    return x.shape, x.dtype if dtype is None else dtype, x.device if device is None else device


@op(axis_rules.like(0), result="new")
def rand_like(
    x: Operand,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `rand` with the shape of x, and its dtype and device unless others are given.

    The dtype must be floating or complex. `rand_like(x) < 0.1` masks about a tenth of x.
    """
    result = draws.uniform(DEFAULT, "rand_like", *_like(x, dtype, device, "rand_like"))
    return tracked_if(result, requires_grad, "rand_like")


@op(axis_rules.like(0), result="new")
def randn_like(
    x: Operand,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `randn` with the shape of x, and its dtype and device unless others are given.

    The dtype must be floating or complex. `x + 0.1 * randn_like(x)` adds noise to x.
    """
    result = draws.normal(DEFAULT, "randn_like", *_like(x, dtype, device, "randn_like"))
    return tracked_if(result, requires_grad, "randn_like")


@method(axis_rules.like(0))
def uniform_(x: Tensor, /, low: float = 0.0, high: float = 1.0) -> Tensor:
    """Set each element to a number drawn uniformly from [low, high), and return this tensor.

    For example, `tx.empty((8, 4)).uniform_(-0.5, 0.5)`. Write to a parameter under `no_grad`.
    """
    values = draws.uniform(DEFAULT, "uniform_", x.shape, x.dtype, x.device, low, high)
    return fill(x, values, "uniform_")


@method(axis_rules.like(0))
def normal_(x: Tensor, /, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Set each element to a normal draw of that mean and standard deviation. Return this tensor.

    For example, `tx.empty((8, 4)).normal_(std=0.02)`. Write to a parameter under `no_grad`.
    """
    values = draws.normal(DEFAULT, "normal_", x.shape, x.dtype, x.device, mean, std)
    return fill(x, values, "normal_")
