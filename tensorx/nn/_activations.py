"""Elementwise activations. Integers give the default float."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from .._core import Elementwise, as_tensor
from .._ops import comparison
from .._ops.categories import ORDERED
from .._ops.comparison import where
from .._ops.derivatives import backward_kernel
from .._ops.moments import float_argument
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = _LINEAR * 0.044715


def _activation(
    name: str, functor: str, second_derivative: Callable[[Tensor], Tensor]
) -> Elementwise:
    """An activation whose VJP is a single kernel too."""
    backward = backward_kernel(name, functor, second_derivative)
    vjp = [lambda g, x: backward.binary(g, x, None)]
    return Elementwise(name, "to_floating", takes=ORDERED, functor=functor, vjp=vjp, widens=False)


def _gelu_second_derivative(x: Tensor) -> Tensor:
    square = x.clip(-40, 40) ** 2
    return (square / -2).exp() * (2 - square) / math.sqrt(2 * math.pi)


def _gated_second_derivative(x: Tensor, linear: float, cubic: float) -> Tensor:
    """The second derivative of x * sigmoid(linear * x + cubic * x**3)."""
    x = x.clip(-800, 800)
    inner, d_inner = x * (linear + cubic * x * x), linear + 3 * cubic * x * x
    sigmoid, complement = inner.sigmoid(), (-inner).sigmoid()
    return (
        sigmoid
        * complement
        * (2 * d_inner + x * ((complement - sigmoid) * d_inner * d_inner + 6 * cubic * x))
    )


_GELUS = {
    "none": _activation("gelu", "gelu", _gelu_second_derivative),
    "tanh": _activation(
        "gelu", "tanh_gelu", lambda x: _gated_second_derivative(x, _LINEAR, _CUBIC)
    ),
}
_SILU = _activation("silu", "silu", lambda x: _gated_second_derivative(x, 1, 0))
_LEAKY_RELU = Elementwise(
    "leaky_relu", "to_floating", takes=ORDERED, vjp=[lambda g, a, b: where(a > 0, g, g * b), None]
)
_ELU = Elementwise(
    "elu",
    "to_floating",
    takes=ORDERED,
    vjp=[lambda g, a, b: where(a > 0, g, g * b * a.clip(None, 0).exp()), None],
)
_SOFTPLUS = Elementwise(
    "softplus",
    "to_floating",
    takes=ORDERED,
    vjp=[lambda g, a, b, c: where(a * b > c, g, g * (a * b).sigmoid()), None, None],
)


def _output(x: Operand, inplace: bool, name: str) -> Tensor | None:
    return as_tensor(x, name) if inplace else None


@op(axis_rules.elementwise, module="nn")
def gelu(x: Operand, /, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    """Return x * Phi(x), where Phi is the standard normal CDF, or its "tanh" approximation."""
    if not isinstance(approximate, str) or approximate not in _GELUS:
        raise ValueError(f"gelu: approximate must be 'none' or 'tanh', not {approximate!r}")
    return _GELUS[approximate].unary(x, None)


@op(axis_rules.elementwise, module="nn")
def silu(x: Operand, /, inplace: bool = False) -> Tensor:
    """Return x * sigmoid(x)."""
    return _SILU.unary(x, _output(x, inplace, "silu"))


@op(axis_rules.elementwise, module="nn")
def relu(x: Operand, /, inplace: bool = False) -> Tensor:
    """Return maximum(x, 0)."""
    return comparison.relu(x, out=_output(x, inplace, "relu"))


@op(axis_rules.elementwise, module="nn")
def leaky_relu(x: Operand, /, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Return x where it is positive, and negative_slope * x elsewhere."""
    slope = float_argument(negative_slope, "negative_slope", "leaky_relu")
    return _LEAKY_RELU.binary(x, slope, _output(x, inplace, "leaky_relu"))


@op(axis_rules.elementwise, module="nn")
def elu(x: Operand, /, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Return x where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    return _ELU.binary(x, float_argument(alpha, "alpha", "elu"), _output(x, inplace, "elu"))


@op(axis_rules.elementwise, module="nn")
def softplus(x: Operand, /, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """Return log(1 + exp(beta * x)) / beta, or x where beta * x exceeds the threshold."""
    beta = float_argument(beta, "beta", "softplus")
    return _SOFTPLUS.ternary(x, beta, float_argument(threshold, "threshold", "softplus"), None)
