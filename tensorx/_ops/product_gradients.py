"""The VJPs of products, each by the cheapest method that stays accurate.

A first derivative of real factors is a product over one factor. Otherwise the other factors are
multiplied: as floats if their partial products stay in range, and if not by `product_series`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._core import across_batch, is_recording
from . import product_series
from .axis_gradients import reverse_cumsum
from .comparison import where
from .concat import concat
from .dtypes import astype, computing_dtype, double_dtype, finfo, result_type
from .ranges import arange

if TYPE_CHECKING:
    from .._core import DType, Tensor

# A product of doubles is raised by so many bits, so that one that underflows is too small to count.
_HEADROOM = 256


def _min(x: Tensor) -> float:
    return float(across_batch(x).min())


def _max(x: Tensor) -> float:
    return float(across_batch(x).max())


def _any(x: Tensor) -> bool:
    return bool(across_batch(x).any())


def _has_finite_sum(x: Tensor) -> bool:
    return bool(across_batch(x).sum().isfinite())


def _widened(x: Tensor, g: Tensor) -> Tensor:
    return astype(x, computing_dtype(result_type(x, g)), copy=False)


def _plain_dtype(g: Tensor, x: Tensor) -> DType | None:
    """Return a dtype in which no partial product along axis 0 loses what a result needs, if any."""
    sizes = x.detach().abs()
    max_growth = 1.0 if _max(sizes) <= 1 else _max(sizes.clip(1).prod(0, dtype="float64"))
    max_growth *= max(_max(g.detach().abs()), 1)  # now a bound on what can magnify an underflow
    own, wide = finfo(x.dtype), finfo(double_dtype(x.dtype))
    if max_growth < own.eps**-0.5:
        return x.dtype
    min_product = _min(where(sizes == 0, 1, sizes.clip(None, 1)).prod(0, dtype="float64"))
    for limits, dtype in ((own, x.dtype), (wide, double_dtype(x.dtype))):
        unseen = max_growth * limits.smallest_normal < own.smallest_normal * own.eps
        if max_growth < limits.max**0.75 and (min_product > limits.smallest_normal**0.75 or unseen):
            return dtype
    return None


def _lies_within(x: Tensor, least: float, greatest: float) -> bool:
    sizes = x.detach().abs()
    return _min(sizes) >= least and _max(sizes) <= greatest


def _by_division(g: Tensor, x: Tensor, cumulative: bool) -> Tensor | None:
    """Return the VJP of prod or cumprod along axis 0 by division, or None if that is unsafe."""
    if x.dtype.kind == "c" or is_recording():
        return None
    zero, wide = x == 0, double_dtype(x.dtype)
    zeros = (zero.cumulative_sum(0) if cumulative else zero.sum(0)) if _any(zero) else None
    factors = raised = x if zeros is None else where(zero, 1, x)
    headroom = _HEADROOM if x.dtype is wide else 0
    if headroom:
        raised = astype(factors, wide)
        raised[:1] *= 2.0**headroom
    products = raised.cumulative_prod(0, dtype=wide) if cumulative else raised.prod(0, dtype=wide)
    if not _underflow_is_harmless(g, factors, products if cumulative else None, headroom):
        return None
    terms = g * products

    def totals(count: int) -> Tensor:
        """Of the products that hold so many zeros."""
        chosen = terms if zeros is None else where(zeros == count, terms, 0)
        return reverse_cumsum(chosen, 0) if cumulative else chosen

    if not _has_finite_sum(terms):
        return None
    found = totals(0) / factors
    if zeros is not None:
        found = where(zero, where(zeros == 1, totals(1), 0), found)
    if headroom:
        found *= 2.0**-headroom
        return found if _has_finite_sum(found) else None
    return found


def _underflow_is_harmless(
    g: Tensor, factors: Tensor, cumulative: Tensor | None, headroom: int
) -> bool:
    """Return whether a product that is no normal double has a gradient that rounds to 0."""
    own, tiny = finfo(factors.dtype), finfo("float64").smallest_normal
    # These two are exponents: of the least subnormal number, and of the greatest lost product.
    least = math.log2(own.smallest_normal) + math.log2(own.eps)
    greatest = math.log2(tiny) - headroom
    if cumulative is not None and _min(cumulative.abs()) < tiny:  # it may rise again later
        lost = (cumulative.abs() < tiny).cumulative_sum(0) > 0
        logs = where(lost, factors.abs().log2().cumulative_sum(0), -math.inf)
        greatest = max(_max(logs), greatest)
    if not headroom:
        return greatest + math.log2(own.max) - least < least
    gain = max(_max(g.abs()), 1) / _min(factors.abs())
    return gain > 0 and greatest + math.log2(gain) < least


def prod_vjp(g: Tensor, x: Tensor, axes: Sequence[int], kept: tuple[int, ...]) -> Tensor:
    """Return g times, for each element, the product of the others."""
    g, x = g.reshape(kept), _widened(x, g)
    if not x.size:
        return x
    order = [*axes, *(axis for axis in range(x.ndim) if axis not in axes)]
    moved = x.permute(order)
    lines = moved.reshape(math.prod(x.shape[axis] for axis in axes), *moved.shape[len(axes) :])
    found = _prod_vjp_axis0(g.reshape(lines.shape[1:]), lines)
    return found.reshape(moved.shape).permute([order.index(axis) for axis in range(x.ndim)])


def _prod_vjp_axis0(g: Tensor, x: Tensor) -> Tensor:
    if (found := _by_division(g, x, False)) is not None:
        return found
    if (dtype := _plain_dtype(g, x)) is None:
        return product_series.exclusive_prod(g, x, [], None)
    x = astype(x, dtype, copy=False)
    before, after = (each.cumulative_prod(0, include_initial=True)[:-1] for each in (x, x.flip(0)))
    return before * after.flip(0) * g


def cumprod_vjp(g: Tensor, x: Tensor, axis: int) -> Tensor:
    if not x.size:
        return g
    x, g = _widened(x, g).transpose(axis, 0), _widened(g, x).transpose(axis, 0)
    return _cumprod_vjp_axis0(g, x).transpose(0, axis)


def _cumprod_vjp_axis0(g: Tensor, x: Tensor) -> Tensor:
    """The product before i, times r[i] = g[i] + x[i + 1] * r[i + 1], which is found by doubling."""
    if (found := _by_division(g, x, True)) is not None:
        return found
    if (dtype := _plain_dtype(g, x)) is None:
        return product_series.cumprod_grad(g, x, [])
    x, totals = astype(x, dtype, copy=False), astype(g, dtype)
    factors, reach = x[1:], 1
    while reach < len(x):
        totals[:-reach] += factors * totals[reach:].copy()
        factors, reach = factors[:-reach] * factors[reach:], 2 * reach
    return x.cumulative_prod(0, include_initial=True)[:-1] * totals


def _scattered_by_division(
    g: Tensor, own: Tensor, given: Tensor, index: Tensor, axis: int
) -> tuple[Tensor, Tensor] | None:
    zero, wide = (own == 0, given == 0), finfo("float64")
    if has_zeros := _any(zero[0]) or _any(zero[1]):
        own, given = where(zero[0], 1, own), where(zero[1], 1, given)
    whole = astype(own, double_dtype(own.dtype)).scatter_reduce_(axis, index, given, "prod")
    # A partial product may underflow where the whole does not. Small factors alone go lowest.
    least, below = (x.detach().abs().clip(None, 1) for x in (own, given))
    if _min(least) * _min(below) ** index.shape[axis] < wide.smallest_normal:
        least = astype(least, "float64").scatter_reduce_(axis, index, below, "prod")
        if not _min(least) >= wide.smallest_normal:
            return None
    scaled = g * whole
    if not _lies_within(where(g == 0, whole, scaled), wide.smallest_normal, wide.max):
        return None
    grad_target, grad_source = scaled / own, scaled.gather(axis, index) / given
    if not has_zeros:
        return grad_target, grad_source
    zeros = zero[0].astype("int64").scatter_reduce_(axis, index, zero[1], "sum")
    return (
        where(zeros == zero[0], grad_target, 0),
        where(zeros.gather(axis, index) == zero[1], grad_source, 0),
    )


def scatter_prod_vjp(
    g: Tensor, target: Tensor, source: Tensor, index: Tensor, axis: int
) -> tuple[Tensor, Tensor]:
    """Return the gradients of the target and of the source, which has the shape of the index."""
    if not source.size:
        return g, source
    own, given = (astype(x, computing_dtype(x.dtype), copy=False) for x in (target, source))
    # The second derivatives of a quotient cancel, by as much as the factors differ in size.
    if not is_recording() or all(_lies_within(x, 2**-8, 2**8) for x in (own, given)):
        divided = _scattered_by_division(g, own, given, index, axis)
        if divided is not None:
            return divided
    g, own, given, index = (x.transpose(axis, 0) for x in (g, own, given, index))
    count = len(own)
    places = arange(count, device=g.device).reshape(-1, *[1] * (g.ndim - 1))
    places = concat([places.broadcast_to(own.shape), where(index < 0, index + count, index)])
    order = places.argsort(axis=0)
    groups, factors = places.gather(0, order), concat([own, given]).gather(0, order)
    found = product_series.exclusive_prod(g.gather(0, groups), factors, [], groups)
    found = found.gather(0, order.argsort(axis=0))
    return found[:count].transpose(0, axis), found[count:].transpose(0, axis)
