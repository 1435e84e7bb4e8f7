"""Draws from the default stream."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core import (
    LINEAR,
    Kernel,
    as_tensor,
    batched,
    checked_names,
    fill,
    finished,
    new_tensor,
    normalize_shape,
    primitive,
    refuse_if,
    set_names,
    unbatched,
)
from .._ops.comparison import where
from .._ops.complexes import view_as_complex
from .._ops.concat import stack
from .._runtime.dtypes import float64
from .._runtime.names import axis_rules
from .._runtime.op import method, op
from . import _draws as draws
from ._generator import DEFAULT, STREAM_RECORDS, Draw

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Names, Operand, Shape, Tensor
    from .._runtime.spec import Layout, TensorSpec


def _check_ahead(name: str, shape: Any, names: Names | None, layout: Layout | None) -> None:
    """Refuse what `finished` would, while the stream is still untouched."""
    sizes = (0,) * len(normalize_shape(shape, name))
    finished(new_tensor(sizes, None, "cpu", False, name), names, layout, False, name)


@op(axis_rules.creating, result="new")
def rand(
    shape: Shape | TensorSpec,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Names | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return numbers drawn uniformly from [0, 1)."""
    if names is not None or layout is not None:
        _check_ahead("rand", shape, names, layout)
    x = draws.uniform(DEFAULT, "rand", shape, dtype, device)
    return finished(x, names, layout, requires_grad, "rand")


@op(axis_rules.creating, result="new")
def randn(
    shape: Shape | TensorSpec,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Names | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return numbers drawn from the standard normal distribution."""
    if names is not None or layout is not None:
        _check_ahead("randn", shape, names, layout)
    x = draws.normal(DEFAULT, "randn", shape, dtype, device)
    return finished(x, names, layout, requires_grad, "randn")


@op(axis_rules.creating, result="tensor")
def randint(
    low: int = 0,
    high: Shape | TensorSpec | None = None,
    shape: Shape | TensorSpec | None = None,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Names | None = None,
) -> Tensor:
    """Return integers below `high`, as randint(high, shape) or randint(low, high, shape)."""
    if shape is None and isinstance(high, tuple | list):
        shape, high = high, None
    if shape is None:
        raise TypeError("randint: expected (high, shape) or (low, high, shape), with a tuple shape")
    limits: tuple[Any, Any] = (0, low) if high is None else (low, high)
    if names is not None:
        _check_ahead("randint", shape, names, None)
    x = draws.integers(DEFAULT, "randint", shape, dtype, device, *limits)
    return x if names is None else set_names(x, names, "randint")


@op(axis_rules.creating, result="tensor")
def randperm(
    n: int | TensorSpec,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Names | None = None,
) -> Tensor:
    """Return a random permutation of the integers from 0 to n - 1."""
    names = checked_names(names, 1, "randperm")
    return set_names(draws.permutation(DEFAULT, "randperm", n, dtype, device), names, "randperm")


@method(axis_rules.elementwise)
def bernoulli_(x: Tensor, /, p: Operand = 0.5) -> Tensor:
    """Set each element to 1 with the probability p, and otherwise to 0. Return this tensor."""
    flags = draws.bernoulli(DEFAULT, "bernoulli_", x.shape, "bool", x.device, p)
    return fill(x, flags, "bernoulli_")


_DROPOUT = Kernel(
    "dropout",
    outputs=("out",),
    inputs=("x",),
    records=STREAM_RECORDS,
    integers=("count", "threshold"),
    reals=("scale",),
)


def dropout_terms(p: float) -> tuple[int, float]:
    """Return the threshold that a random word must reach to keep an element, and the scale."""
    return min(round(p * (1 << 32)), (1 << 32) - 1), 1 / (1 - p) if p < 1 else 0.0


def _dropout_vjp(g: Tensor, p: float, draw: Draw) -> Tensor:
    """Regenerate the same random bits, so that no mask is stored."""
    return dropped(g, p, draw)


@primitive(vjp=[_dropout_vjp], jvp=LINEAR)
def dropped(x: Tensor, p: float, draw: Draw) -> Tensor:
    if draw.levels:
        *outer, level = draw.levels
        return batched(dropped(unbatched(x, level), p, Draw(draw.stream, tuple(outer))), level)
    if x.dtype.kind == "c":
        return view_as_complex(stack([dropped(part, p, draw) for part in (x.real, x.imag)], -1))
    out = new_tensor(x.shape, x.dtype, x.device, False, "dropout")
    threshold, scale = dropout_terms(p)
    if out.size:
        _DROPOUT.launch(
            "dropout",
            x.dtype,
            out=out,
            x=x.contiguous(),
            stream=draw.stream,
            count=out.size,
            threshold=threshold,
            scale=scale,
        )
    return out


@op(axis_rules.elementwise, method=True, module="nn")
def dropout(x: Operand, /, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with the probability p, and divide the others by 1 - p.

    It returns x itself unless `training`, or if p is 0.
    """
    x, p = as_tensor(x, "dropout"), draws.probability(p, "dropout")
    if x.dtype.kind not in "fc":
        raise TypeError(f"dropout: not defined for {x.dtype}")
    if not training or p == 0:
        return x
    result = dropped(x[...], p, DEFAULT.draw(x.size))
    return fill(x, result, "dropout") if inplace else result


@method(axis_rules.elementwise)
def dropout_(x: Tensor, /, p: float = 0.5, training: bool = True) -> Tensor:
    """Apply `dropout` in place, and return this tensor."""
    return dropout(x, p, training, True)


@op(axis_rules.like(0), method=True)
def topp(x: Operand, /, p: float) -> Tensor:
    """Nucleus (top-p) sampling: draw an index from each row of probabilities.

    It draws from the most probable entries that together reach probability `p`: an entry is
    excluded if the more probable ones sum to more than `p` times the row's total. The result has a
    last axis of size 1.
    """
    x, p = as_tensor(x, "topp").detach(), draws.probability(p, "topp")
    if x.dtype.kind != "f":
        raise TypeError(f"topp: expected real floating probabilities, not {x.dtype}")
    if x.shape[-1:] in ((), (0,)):
        raise ValueError(f"topp: no probabilities on the last axis of {x.shape}")
    descending = x.sort(-1, descending=True)
    cumulative = descending.cumulative_sum(-1, dtype=float64)
    total = cumulative[..., -1:]
    valid = (descending[..., -1:] >= 0) & (total > 0) & total.isfinite()
    refuse_if(~valid, "topp: probabilities must be finite, 0 or more, and not all 0")
    cutoff = descending.take_along_axis((cumulative[..., :-1] <= p * total).sum(-1, keepdims=True))
    # A fraction of a subnormal total can round up to all of it, which is past the last position.
    weights = where(x >= cutoff, x / total if x.dtype is float64 else x, 0)
    return draws.by_weight(DEFAULT, "topp", weights, x.shape[:-1])[..., None]
