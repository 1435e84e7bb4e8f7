"""Derivatives of products, of any order, for factors of any size. They never divide.

Factors lie along axis 0. A derivative in the directions v, w, ... is the coefficient of s t ...
in the product of the factors x + s v + t w + ..., where s * s = t * t = 0. The gradient of such a
derivative is another, with one direction more or one replaced. So every order is computed in
`Wide` numbers, and none is left to a chain rule in which 0 could meet an overflow.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .._core import primitive
from .comparison import where
from .concat import concat
from .wide_range import Wide

if TYPE_CHECKING:
    from .._core import Tensor

Series = dict[int, Wide]  # coefficients, each under the bits of its directions; the rest are 0
Multiply = Callable[[Wide, Wide], Wide]


def _series(x: Tensor, directions: list[Tensor]) -> Series:
    return {0: Wide.of(x)} | {1 << i: Wide.of(v) for i, v in enumerate(directions)}


def _product(
    a: Series, b: Series, multiply: Multiply = Wide.times, plus: Series | None = None
) -> Series:
    terms = {key: [x] for key, x in (plus or {}).items()}
    for i, x in a.items():
        for j, y in b.items():
            if not i & j:
                terms.setdefault(i | j, []).append(multiply(x, y))
    return {key: Wide.total(each) for key, each in terms.items()}


def _shifted(a: Series, by: int, empty: int, groups: Tensor | None = None) -> Series:
    """Move on by so many places, or back. What comes from outside the group is `empty`."""

    def moved(x: Tensor, filler: Tensor) -> Tensor:
        fill = filler.broadcast_to(x[: abs(by)].shape)
        return concat([fill, x[:-by]] if by > 0 else [x[-by:], fill])

    same = None if groups is None else moved(groups, groups.new_ones(()) * -1) == groups
    result = {}
    for key, x in a.items():
        filler = Wide.of(x.mantissa.new_ones(()) * (0 if key else empty))
        parts = list(map(moved, x, filler))
        if same is not None:
            parts = [where(same, part, fill) for part, fill in zip(parts, filler, strict=True)]
        result[key] = Wide(*parts)
    return result


def _cumprod(a: Series, way: int, groups: Tensor | None = None) -> Series:
    """The products so far, from the start if `way` is 1 and from the end if it is -1."""
    reach = 1
    while reach < len(a[0].mantissa):
        a, reach = _product(a, _shifted(a, way * reach, 1, groups)), 2 * reach
    return a


def _derivative(a: Series, x: Tensor, directions: list[Tensor]) -> Wide:
    return a.get((1 << len(directions)) - 1) or Wide.of(x.new_zeros(x.shape))


def for_each_input(
    derive: Callable[[list[Tensor]], Tensor], directions: list[Tensor], needs: list[bool]
) -> list[Tensor | None]:
    """For x, `derive` of all the directions; and for each direction, of the others."""
    choices = [directions, *(directions[:i] + directions[i + 1 :] for i in range(len(directions)))]
    return [derive(rest) if need else None for rest, need in zip(choices, needs, strict=True)]


def _exclusive_prod_vjp(
    g: Tensor,
    weights: Tensor,
    x: Tensor,
    directions: list[Tensor],
    groups: Tensor | None,
    needs: list[bool],
) -> list[Tensor | None]:
    ones, along = x.new_ones(()), g * weights
    return [
        exclusive_prod(g, x, directions, groups) if needs[0] else None,
        *for_each_input(
            lambda v: exclusive_prod(ones, x, [*v, along], groups), directions, needs[1:]
        ),
    ]


@primitive(vjp=_exclusive_prod_vjp, variadic="directions", holomorphic=True)
def exclusive_prod(
    weights: Tensor, x: Tensor, directions: list[Tensor], groups: Tensor | None
) -> Tensor:
    """Return each factor's weight times the derivative of the product of the others.

    `groups`, if given, rises along axis 0 and has one number for the factors of each product.
    """
    factors = _series(x, directions)
    before, after = (_shifted(_cumprod(factors, way, groups), way, 1, groups) for way in (1, -1))
    others = _derivative(_product(before, after), x, directions)
    return others.weighted(Wide.of(weights)).value()


def _cumprod_grad_vjp(
    g: Tensor, weights: Tensor, x: Tensor, directions: list[Tensor], needs: list[bool]
) -> list[Tensor | None]:
    return [
        _cumprod_derivative(x, [*directions, g]) if needs[0] else None,
        *for_each_input(lambda v: cumprod_grad(weights, x, [*v, g]), directions, needs[1:]),
    ]


@primitive(vjp=_cumprod_grad_vjp, variadic="directions", holomorphic=True)
def cumprod_grad(weights: Tensor, x: Tensor, directions: list[Tensor]) -> Tensor:
    """Return the derivative of the gradient of sum(weights * cumulative_prod(x)).

    That is the product before i, times r[i] = weights[i] + x[i + 1] * r[i + 1].
    """
    factors = _series(x, directions)
    before = _shifted(_cumprod(factors, 1), 1, 1)
    links, totals, reach = _shifted(factors, -1, 1), _series(weights, []), 1
    while reach < len(x):
        totals = _product(links, _shifted(totals, -reach, 0), Wide.weighted, totals)
        links, reach = _product(links, _shifted(links, -reach, 1)), 2 * reach
    return _derivative(_product(before, totals, Wide.weighted), x, directions).value()


def _cumprod_derivative_vjp(
    g: Tensor, x: Tensor, directions: list[Tensor], needs: list[bool]
) -> list[Tensor | None]:
    return for_each_input(lambda v: cumprod_grad(g, x, v), directions, needs)


@primitive(vjp=_cumprod_derivative_vjp, variadic="directions", holomorphic=True)
def _cumprod_derivative(x: Tensor, directions: list[Tensor]) -> Tensor:
    """The derivative of cumulative_prod(x)."""
    return _derivative(_cumprod(_series(x, directions), 1), x, directions).value()
