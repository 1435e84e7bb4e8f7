"""Draws from a generator. Each returns the values and the generator to use next."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from .._core import as_tensor, convert
from .._runtime.names import axis_rules
from .._runtime.op import op
from . import _draws as draws
from ._generator import Cursor, Generator

if TYPE_CHECKING:
    from .._core import Axis, DeviceLike, DTypeLike, Operand, Shape, Tensor
    from .._runtime.spec import TensorSpec

Drawn: TypeAlias = "tuple[Tensor, Generator]"


@op(axis_rules.creating, module="random", result="tensor")
def uniform(
    generator: Generator,
    /,
    shape: Shape | TensorSpec = (),
    low: float = 0.0,
    high: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw uniformly from [low, high)."""
    cursor = Cursor(generator, "uniform")
    return draws.uniform(cursor, "uniform", shape, dtype, device, low, high), cursor.generator


@op(axis_rules.creating, module="random", result="tensor")
def normal(
    generator: Generator,
    /,
    shape: Shape | TensorSpec = (),
    mean: float = 0.0,
    std: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw from a normal distribution. The parts of a complex one have half the variance each."""
    cursor = Cursor(generator, "normal")
    return draws.normal(cursor, "normal", shape, dtype, device, mean, std), cursor.generator


@op(axis_rules.creating, module="random", result="tensor")
def exponential(
    generator: Generator,
    /,
    shape: Shape | TensorSpec = (),
    rate: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw from the exponential distribution whose mean is 1 / rate."""
    cursor = Cursor(generator, "exponential")
    return draws.exponential(cursor, shape, dtype, device, rate), cursor.generator


@op(axis_rules.creating, module="random", result="tensor")
def gumbel(
    generator: Generator,
    /,
    shape: Shape | TensorSpec = (),
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw from the standard Gumbel distribution. Every value is finite."""
    cursor = Cursor(generator, "gumbel")
    return draws.gumbel(cursor, shape, dtype, device), cursor.generator


@op(axis_rules.creating, module="random", result="tensor")
def integers(
    generator: Generator,
    /,
    shape: Shape | TensorSpec = (),
    low: int = 0,
    high: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw integers uniformly from [low, high), or from [0, low) if `high` is None."""
    cursor, limits = Cursor(generator, "integers"), (0, low) if high is None else (low, high)
    return draws.integers(cursor, "integers", shape, dtype, device, *limits), cursor.generator


@op(axis_rules.elementwise, module="random", result="tensor")
def bernoulli(
    generator: Generator,
    /,
    shape: Shape | TensorSpec | None = None,
    p: Operand = 0.5,
    *,
    dtype: DTypeLike = "bool",
    device: DeviceLike | None = None,
) -> Drawn:
    """Draw 1 with the probability p, and otherwise 0. The shape is by default that of p."""
    cursor = Cursor(generator, "bernoulli")
    return draws.bernoulli(cursor, "bernoulli", shape, dtype, device, p), cursor.generator


@op(axis_rules.choosing, module="random")
def categorical(
    generator: Generator,
    /,
    logits: Operand,
    shape: Shape | TensorSpec | None = None,
    *,
    axis: Axis = -1,
) -> Drawn:
    """Draw indices along `axis` with the probabilities softmax(logits).

    The other axes broadcast to `shape`.
    """
    cursor = Cursor(generator, "categorical")
    return draws.categorical(cursor, logits, shape, axis), cursor.generator


@op(axis_rules.like(1), module="random")
def permutation(
    generator: Generator,
    x: Operand | TensorSpec,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Drawn:
    """Return a random permutation of range(x), or a copy of a tensor shuffled along axis 0."""
    name = "permutation"
    cursor = Cursor(generator, name)
    is_list = isinstance(x, list | tuple | range)
    if not is_list and not getattr(x, "ndim", 0):
        order = draws.permutation(cursor, name, x, dtype, device)
        return order, cursor.generator
    x = (
        convert(x, dtype, device, None, name)
        if is_list
        else as_tensor(x, name).to(dtype=dtype, device=device)
    )
    return x[draws.permutation(cursor, name, len(x), None, x.device)], cursor.generator
