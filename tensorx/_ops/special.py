"""Special functions of real numbers, with SciPy's meanings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._runtime.names import axis_rules
from .._runtime.op import op
from . import special_kernels as kernels
from .exponential import sigmoid

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_special = op(axis_rules.elementwise, module="special")


@_special
def gammaln(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm of the magnitude of the gamma function.

    Args:
        x: Real numbers. At 0 and the negative integers the result is infinity.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.gammaln([1.0, 0.5, 100.0]).tolist()]
        [0.0, 0.572, 359.134]
    """
    return kernels.GAMMALN.unary(x, out)


@_special
def digamma(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the derivative of `gammaln`.

    Args:
        x: Real numbers. A negative integer gives NaN, and 0 gives minus infinity.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.digamma([1.0, 10.0]).tolist()]
        [-0.577, 2.252]
    """
    return kernels.DIGAMMA.unary(x, out)


@_special
def erfc(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return 1 - erf(x), with all its digits where that is small.

    Args:
        x: Real numbers.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.erfc([-1.0, 0.0, 1.0]).tolist()]
        [1.843, 1.0, 0.157]
    """
    return kernels.ERFC.unary(x, out)


@_special
def erfcx(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return exp(x**2) * erfc(x), which does not underflow for a large x.

    Args:
        x: Real numbers.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.erfcx([0.0, 100.0]).tolist()]
        [1.0, 0.006]
    """
    return kernels.ERFCX.unary(x, out)


@_special
def erfinv(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of `erf`.

    Args:
        x: Numbers from -1 to 1, where the result is infinite. Others give NaN.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.erfinv([-0.5, 0.0, 1.0]).tolist()]
        [-0.477, 0.0, inf]
    """
    return kernels.ERFINV.unary(x, out)


@_special
def ndtr(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the probability that a standard normal variable is below x.

    Args:
        x: Real numbers.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.ndtr([0.0, 1.96]).tolist()]
        [0.5, 0.975]
    """
    return kernels.NDTR.unary(x, out)


@_special
def log_ndtr(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the logarithm of `ndtr`, with all its digits in both tails.

    Args:
        x: Real numbers.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.log_ndtr([-40.0, 0.0]).tolist()]
        [-804.608, -0.693]
    """
    return kernels.LOG_NDTR.unary(x, out)


@_special
def ndtri(p: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the inverse of `ndtr`: the quantiles of the standard normal distribution.

    Args:
        p: Probabilities. 0 and 1 give infinities, and numbers beyond them NaN.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.ndtri([0.5, 0.975]).tolist()]
        [0.0, 1.96]
    """
    return kernels.NDTRI.unary(p, out)


@_special
def logit(p: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return log(p / (1 - p)), the inverse of `expit`.

    Args:
        p: Probabilities. 0 and 1 give infinities, and numbers beyond them NaN.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.logit([0.25, 0.5]).tolist()]
        [-1.099, 0.0]
    """
    return kernels.LOGIT.unary(p, out)


@_special
def expit(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return 1 / (1 + exp(-x)). This is SciPy's name for `tx.sigmoid`.

    Args:
        x: The log-odds.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.expit([0.0, 2.0]).tolist()]
        [0.5, 0.881]
    """
    return sigmoid(x, out=out)


@_special
def i0(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind, of order 0.

    Args:
        x: Real numbers. Infinities give infinity.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.i0([0.0, 1.0]).tolist()]
        [1.0, 1.266]
    """
    return kernels.I0.unary(x, out)


@_special
def i1(x: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind, of order 1.

    Args:
        x: Real numbers. Infinities give themselves.
        out: A tensor to write the result into.

    Example:
        >>> [round(y, 3) for y in tx.special.i1([0.0, -1.0]).tolist()]
        [0.0, -0.565]
    """
    return kernels.I1.unary(x, out)


@_special
def xlogy(x: Operand, y: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """Return x * log(y), but 0 where x is 0 and y is not NaN.

    Args:
        x: The factors.
        y: The numbers whose logarithms are taken. They broadcast with x.
        out: A tensor to write the result into.

    Example:
        >>> [round(z, 3) for z in tx.special.xlogy([0.0, 2.0], [0.0, 3.0]).tolist()]
        [0.0, 2.197]
    """
    return kernels.XLOGY.binary(x, y, out)
