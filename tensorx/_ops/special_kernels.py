"""The primitives of the special functions, with derivatives of every order.

Each first derivative is one kernel. Higher ones are written so that nothing cancels in the tails.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._core import Elementwise
from .categories import ORDERED
from .comparison import where
from .derivatives import backward_kernel
from .dtypes import finfo

if TYPE_CHECKING:
    from .._core import Tensor

_BACKWARD: dict[str, Elementwise] = {}


def _function(name: str, second_derivative: Callable[[Tensor], Tensor]) -> Elementwise:
    backward = _BACKWARD[name] = backward_kernel(name, name, second_derivative)
    return Elementwise(
        name, "to_floating", takes=ORDERED, vjp=[lambda g, x: backward.binary(g, x, None)]
    )


def _slope(name: str, x: Tensor) -> Tensor:
    return _BACKWARD[name].binary(1, x, None)


def _derivatives(name: str) -> Callable[[Tensor, int], Tensor]:
    """Return the function of x and an order that gives that derivative."""

    def derivative(x: Tensor, order: int) -> Tensor:
        return kernel.binary(x, order, None)

    kernel: Elementwise = Elementwise(
        name,
        "to_floating",
        functor=f"{name}_derivative",
        vjp=[lambda g, a, b: g * derivative(a, b + 1), None],
    )
    return derivative


_digamma_derivative = _derivatives("digamma")
_erfcx_derivative = _derivatives("erfcx")
_i0_derivative = _derivatives("i0")


def _finite(x: Tensor) -> Tensor:
    """Return x, limited so that its product with a density of 0 is 0."""
    limit = math.sqrt(finfo(x).max)
    return x.clip(-limit, limit)


def _log_ndtr_curvature(x: Tensor) -> Tensor:
    """With h the slope, -h (x + h) cancels below 0. There log_ndtr is log(erfcx(t) / 2) - t**2."""
    x, negative = _finite(x), x < 0
    t, right = where(negative, x, 0) * -math.sqrt(0.5), where(negative, 0, x)
    value, h = ERFCX.unary(t, None), _slope("log_ndtr", right)
    left = (_erfcx_derivative(t, 2) / value - (_slope("erfcx", t) / value).square()) / 2 - 1
    return where(negative, left, -h * (right + h))


def _xlogy_vjp_rhs(g: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """The function is 0 along a = 0, at the origin too."""
    return g * (a / where((b == 0) & (a == 0), 1, b))


GAMMALN = _function("gammaln", lambda x: _slope("digamma", x))
DIGAMMA = _function("digamma", lambda x: _digamma_derivative(x, 2))
ERFC = _function("erfc", lambda x: -2 * _finite(x) * _slope("erfc", x))
ERFCX = _function("erfcx", lambda x: _erfcx_derivative(x, 2))
ERFINV: Elementwise = _function(
    "erfinv", lambda x: 2 * ERFINV.unary(x, None) * _slope("erfinv", x).square()
)
NDTR = _function("ndtr", lambda x: -_finite(x) * _slope("ndtr", x))
LOG_NDTR = _function("log_ndtr", _log_ndtr_curvature)
NDTRI: Elementwise = _function(
    "ndtri", lambda p: NDTRI.unary(p, None) * _slope("ndtri", p).square()
)
I0 = _function("i0", lambda x: _slope("i1", x))
I1 = _function("i1", lambda x: _i0_derivative(x, 3))
LOGIT = Elementwise("logit", "to_floating", takes=ORDERED, vjp=[lambda g, x: g / x / (1 - x)])
XLOGY: Elementwise = Elementwise(
    "xlogy",
    "to_floating",
    takes=ORDERED,
    vjp=[lambda g, b: XLOGY.binary(g, b, None), _xlogy_vjp_rhs],
)
