"""The kernels that sample distributions with parameters, and the gradients of their samples.

Parameters are float64, or int64 for a number of trials, and broadcast to the result. A gradient
says how a sample moves with a parameter while its quantile stays the same.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from .._core import DType, Elementwise, Kernel, Primitive, new_tensor, primitive
from .._ops.comparison import where
from .._runtime.dtypes import float64
from ._generator import STREAM_RECORDS

if TYPE_CHECKING:
    from .._core import Tensor

_KERNELS = {
    name: Kernel(
        name,
        outputs=("out",),
        inputs=("blocks", *"abcd"),
        records=STREAM_RECORDS,
        integers=("rows", "count"),
        batch=("rows",),
    )
    for name in ("gamma", "log_gamma", "truncated_normal", "poisson", "binomial")
}
_LOG_GAMMA_SLOPE = Elementwise("gamma", functor="log_gamma_slope")
_REACH = 40  # deviations from the mode, beyond which a bound of a truncated normal has no effect


class Blocks(NamedTuple):
    """The blocks of a stream that the elements of a result take, as `Cursor.block_each` gives."""

    name: str
    shape: tuple[int, ...]
    stream: tuple[int, ...]
    offsets: Tensor | None


def sample(kernel: str, dtype: DType, blocks: Blocks, *parameters: Tensor) -> Tensor:
    out = new_tensor(blocks.shape, dtype, parameters[0].device, False, blocks.name)
    if out.size:
        rows = [x.broadcast_to(blocks.shape).reshape(1, -1) for x in parameters]
        _KERNELS[kernel].launch(
            blocks.name,
            dtype,
            out=out.reshape(1, -1),
            blocks=blocks.offsets,
            **dict(zip("abcd", [*rows, None, None, None], strict=False)),
            stream=blocks.stream,
            rows=1,
            count=out.size,
        )
    return out


def _elementwise(rule: Callable[..., Tensor]) -> Callable[[Callable[..., Tensor]], Primitive]:
    """Declare a primitive of one input, whose VJP is its JVP too."""
    return primitive(vjp=[rule], jvp=[rule])


def _no_third_derivative(_g: Tensor) -> NoReturn:
    raise RuntimeError("gamma: its samples, and those of beta and dirichlet, have two derivatives")


@_elementwise(_no_third_derivative)
def _log_gamma_curvature(a: Tensor, logs: Tensor) -> Tensor:
    """A central difference of the slope along the quantile, which is good to about 8 digits."""
    step = a * 2.0**-17
    rise = step * _LOG_GAMMA_SLOPE.binary(a, logs, None)
    ahead = _LOG_GAMMA_SLOPE.binary(a + step, logs + rise, None)
    behind = _LOG_GAMMA_SLOPE.binary(a - step, logs - rise, None)
    return where(ahead == behind, 0, (ahead - behind) / (2 * step))


@_elementwise(lambda g, a, logs: g * _log_gamma_curvature(a, logs))
def _log_gamma_slope(a: Tensor, logs: Tensor) -> Tensor:
    """The logarithms of the samples are detached: the gradient by `a` includes their change."""
    return _LOG_GAMMA_SLOPE.binary(a, logs, None)


@_elementwise(lambda g, a, out: g * _log_gamma_slope(a, out.detach()))
def log_gamma(a: Tensor, blocks: Blocks) -> Tensor:
    return sample("log_gamma", float64, blocks, a)


@_elementwise(lambda g, a, out: g * (out * _log_gamma_slope(a, out.detach().log())))
def gamma(a: Tensor, blocks: Blocks) -> Tensor:
    return sample("gamma", float64, blocks, a)


def _truncated_normal_vjp(
    g: Tensor, low: Tensor, high: Tensor, mean: Tensor, std: Tensor, blocks: Blocks
) -> list[Tensor]:
    """Draw again, in deviations from the mode, so that a far tail keeps its digits."""
    zero, one = std.new_zeros(()), std.new_ones(())
    quantile = truncated_normal(zero, one, zero, one * 1e100, blocks)  # from a flat density
    mode = where(mean < low, low, where(mean > high, high, mean))
    centre, reach = (mode - mean) / std, _REACH * std
    start, end = (
        where(x.abs() < reach, x, x.sign() * reach) / std for x in (low - mode, high - mode)
    )
    x = truncated_normal(start, end, -centre, one, blocks)
    by_low = (1 - quantile) * ((x - start) * (centre + (x + start) / 2)).exp()
    by_high = quantile * ((x - end) * (centre + (x + end) / 2)).exp()
    by_mean = 1 - by_low - by_high
    by_std = centre * by_mean + x - start * by_low - end * by_high
    return [g * by_low, g * by_high, g * by_mean, g * by_std]


@primitive(vjp=_truncated_normal_vjp)
def truncated_normal(
    low: Tensor, high: Tensor, mean: Tensor, std: Tensor, blocks: Blocks
) -> Tensor:
    return sample("truncated_normal", float64, blocks, low, high, mean, std)
