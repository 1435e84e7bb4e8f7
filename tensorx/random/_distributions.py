"""Draws whose parameters may be tensors, and `choice`. They load on first use."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from .._core import as_tensor, convert, integer_argument, normalize_axis, normalize_shape
from .._ops.dtypes import astype, integer_range
from .._ops.gathering import take
from .._runtime.names import axis_rules
from .._runtime.op import op
from . import _families as families
from ._choice import positions
from ._generator import Cursor, Generator

if TYPE_CHECKING:
    from .._core import Axis, DeviceLike, DTypeLike, Operand, Shape
    from .._runtime.names.call import Call
    from .._runtime.spec import TensorSpec
    from ._functional import Drawn

_broadcasting = op(axis_rules.elementwise, module="random", result="tensor")


@_broadcasting
def gamma(
    generator: Generator,
    /,
    shape: Shape | TensorSpec | None = None,
    a: Operand = 1.0,
    scale: Operand = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw from the gamma distribution whose mean is a * scale. Both have gradients.

    Args:
        generator: The place in a stream to draw from.
        shape: That of the result: by default that of the parameters, which broadcast to it.
        a: The shape parameter, 0 or more.
        scale: The factor, 0 or more: the reciprocal of the rate.
        dtype: A real float: by default that of the parameters, or else the default float.
        device: By default that of the parameters.

    Example:
        >>> x, g = tx.random.gamma(tx.Generator(0), (10000,), 3.0, 2.0)
        >>> round(x.mean().item())
        6
    """
    cursor = Cursor(generator, "gamma")
    return families.gamma(cursor, shape, dtype, device, a, scale), cursor.generator


@_broadcasting
def beta(
    generator: Generator,
    /,
    shape: Shape | TensorSpec | None = None,
    a: Operand = 1.0,
    b: Operand = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw from the beta distribution whose mean is a / (a + b). Both have gradients.

    Args:
        generator: The place in a stream to draw from.
        shape: That of the result: by default that of the parameters, which broadcast to it.
        a: Positive. The density is proportional to x**(a - 1) * (1 - x)**(b - 1).
        b: Positive.
        dtype: A real float: by default that of the parameters, or else the default float.
        device: By default that of the parameters.

    Example:
        >>> x, g = tx.random.beta(tx.Generator(0), (10000,), 2.0, 8.0)
        >>> round(x.mean().item(), 1)
        0.2
    """
    cursor = Cursor(generator, "beta")
    return families.beta(cursor, shape, dtype, device, a, b), cursor.generator


@_broadcasting
def dirichlet(
    generator: Generator,
    /,
    alpha: Operand,
    shape: Shape | TensorSpec | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw rows of probabilities whose mean is proportional to alpha, which has a gradient.

    Args:
        generator: The place in a stream to draw from.
        alpha: The concentrations, along the last axis: 0 or more, and not all 0.
        shape: That of the result without its last axis. The other axes of alpha broadcast to it.
        dtype: A real float: by default that of the parameters, or else the default float.
        device: By default that of the parameters.

    Example:
        >>> x, g = tx.random.dirichlet(tx.Generator(0), [1.0, 2.0, 3.0], (5,))
        >>> x.shape
        (5, 3)
    """
    cursor = Cursor(generator, "dirichlet")
    return families.dirichlet(cursor, shape, dtype, device, alpha), cursor.generator


@_broadcasting
def truncated_normal(
    generator: Generator,
    /,
    shape: Shape | TensorSpec | None = None,
    low: Operand = -2.0,
    high: Operand = 2.0,
    mean: Operand = 0.0,
    std: Operand = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw from a normal distribution, limited to [low, high]. All four have gradients.

    Args:
        generator: The place in a stream to draw from.
        shape: That of the result: by default that of the parameters, which broadcast to it.
        low: The least value, which may be -inf. It is not counted in deviations.
        high: The greatest value, which may be inf.
        mean: That of the normal distribution before it is limited.
        std: Its standard deviation, which is positive.
        dtype: A real float: by default that of the parameters, or else the default float.
        device: By default that of the parameters.

    Example:
        >>> x, g = tx.random.truncated_normal(tx.Generator(0), (1000,), 50.0, tx.inf)
        >>> round(x.max().item())
        50
    """
    cursor = Cursor(generator, "truncated_normal")
    return families.truncated_normal(
        cursor, shape, dtype, device, low, high, mean, std
    ), cursor.generator


@_broadcasting
def poisson(
    generator: Generator,
    /,
    shape: Shape | TensorSpec | None = None,
    lam: Operand = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw counts from the Poisson distribution.

    Args:
        generator: The place in a stream to draw from.
        shape: That of the result: by default that of the parameters, which broadcast to it.
        lam: The mean, from 0 to 9.2e18.
        dtype: An integer or a real float: by default int64.
        device: By default that of the parameters.

    Example:
        >>> x, g = tx.random.poisson(tx.Generator(0), (10000,), 4.0)
        >>> round(x.sum().item() / 10000)
        4
    """
    cursor = Cursor(generator, "poisson")
    return families.poisson(cursor, shape, dtype, device, lam), cursor.generator


@_broadcasting
def binomial(
    generator: Generator,
    /,
    shape: Shape | TensorSpec | None = None,
    n: Operand = 1,
    p: Operand = 0.5,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw the number of successes in n trials.

    Args:
        generator: The place in a stream to draw from.
        shape: That of the result: by default that of the parameters, which broadcast to it.
        n: The number of trials: a whole number below 2**63.
        p: The probability that one succeeds.
        dtype: An integer or a real float: by default int64.
        device: By default that of the parameters.

    Example:
        >>> x, g = tx.random.binomial(tx.Generator(0), n=7, p=[0.0, 1.0])
        >>> x.tolist()
        [0, 7]
    """
    cursor = Cursor(generator, "binomial")
    return families.binomial(cursor, shape, dtype, device, n, p), cursor.generator


def _names_of_choice(call: Call) -> Any:
    """The axes of `shape` have no names, and replace one of x. A vector keeps that one's name."""
    names = call.names("x")
    if not names:
        return call.run()
    axis, count = call.axis(names), len(normalize_shape(call["shape"], call.name))
    return call.run(names if count == 1 else (*names[:axis], *[None] * count, *names[axis + 1 :]))


@op(_names_of_choice, module="random", result="tensor")
def choice(
    generator: Generator,
    x: Operand,
    /,
    shape: Shape | TensorSpec = (),
    replace: bool = True,
    p: Operand | None = None,
    *,
    axis: Axis = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw from range(x), or from the slices of a tensor along `axis`.

    Args:
        generator: The place in a stream to draw from.
        x: An integer, or a tensor, which gets the gradient.
        shape: That of the draws. In the result it replaces `axis`.
        replace: Whether an item may be drawn again.
        p: A probability for each item. They sum to 1. By default they are equal.
        axis: The axis of x that holds the items.
        dtype: By default that of x, or int64.
        device: By default that of x or p.

    Example:
        >>> x, g = tx.random.choice(tx.Generator(0), 4, (2,), False, [0.5, 0.0, 0.0, 0.5])
        >>> sorted(x.tolist())
        [0, 3]
    """
    name = "choice"
    cursor, sizes = Cursor(generator, name), normalize_shape(shape, name)
    if isinstance(replace, list | tuple) or getattr(replace, "shape", None):
        raise TypeError(f"{name}: replace must be a bool; give the probabilities as p=")
    is_list = isinstance(x, list | tuple | range)
    if not is_list and not getattr(x, "ndim", 0):
        integer_argument(x, "x", name)
        n = operator.index(x)  # type: ignore[arg-type]
        drawn = positions(cursor, n, sizes, replace, p, device)
        if dtype is not None:
            drawn = astype(drawn, dtype, copy=False)
            if drawn.dtype.kind not in "iu":
                raise TypeError(f"{name}: not defined for {drawn.dtype}")
            if n - 1 > integer_range(drawn.dtype)[1]:
                raise OverflowError(f"{name}: {n - 1} does not fit {drawn.dtype}")
        return drawn, cursor.generator
    if is_list:
        items = convert(x, dtype, device or getattr(p, "device", None), None, name)
    else:
        items = as_tensor(x, name).to(dtype=dtype, device=device)
    along = normalize_axis(axis, items.ndim, name)
    drawn = positions(cursor, items.shape[along], sizes, replace, p, items.device)
    return take(items, drawn, axis=along), cursor.generator
