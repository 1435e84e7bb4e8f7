"""Random Dask arrays, with the same values as `tensorx.random` however they are chunked."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from dask.array import Array

import tensorx as tx

from .._core import integer_argument, normalize_shape
from .._ops.moments import float_argument
from ..random import _draws as draws
from ..random import _families as families
from ..random._window import WindowCursor
from ._chunks import Chunks, ChunkSlices, from_chunk_function

if TYPE_CHECKING:
    from .._core import DTypeLike, Shape

Drawn: TypeAlias = tuple[Array, tx.Generator]
_Draw: TypeAlias = Callable[..., tx.Tensor]


def _draw_chunk(
    name: str, draw: _Draw, generator: tx.Generator, shape: tuple[int, ...], slices: ChunkSlices
) -> tx.Tensor:
    cursor = WindowCursor(generator, name, shape, slices)
    return draw(cursor, shape=cursor.shape, device="cpu")


def _numbers(name: str, **given: float) -> dict[str, Any]:
    return {what: float_argument(value, what, name) for what, value in given.items()}


def _lazy_array(
    name: str,
    draw: _Draw,
    generator: tx.Generator,
    shape: Shape,
    dtype: DTypeLike | None,
    chunks: Chunks,
) -> Drawn:
    shape = normalize_shape(shape, name)
    if math.prod(shape) >= 2**62:
        raise ValueError(f"{name}: the shape {shape} has too many elements to number")
    # An empty draw checks the arguments, and gives the default dtype and the next generator.
    cursor = WindowCursor(generator, name, shape, (slice(0, 0),) * len(shape))
    dtype = draw(cursor, shape=cursor.shape, dtype=dtype, device="cpu").dtype
    make = partial(_draw_chunk, name, partial(draw, dtype=dtype), generator, shape)
    return from_chunk_function(name, make, shape, dtype, chunks), cursor.generator


def uniform(
    generator: tx.Generator,
    /,
    shape: Shape,
    low: float = 0.0,
    high: float = 1.0,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.uniform` as a Dask array, and the generator to use next."""
    draw = partial(draws.uniform, name="uniform", low=low, high=high)
    return _lazy_array("uniform", draw, generator, shape, dtype, chunks)


def normal(
    generator: tx.Generator,
    /,
    shape: Shape,
    mean: float = 0.0,
    std: float = 1.0,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.normal` as a Dask array, and the generator to use next."""
    draw = partial(draws.normal, name="normal", mean=mean, std=std)
    return _lazy_array("normal", draw, generator, shape, dtype, chunks)


def exponential(
    generator: tx.Generator,
    /,
    shape: Shape,
    rate: float = 1.0,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.exponential` as a Dask array, and the generator to use next."""
    draw = partial(draws.exponential, rate=rate)
    return _lazy_array("exponential", draw, generator, shape, dtype, chunks)


def gumbel(
    generator: tx.Generator,
    /,
    shape: Shape,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.gumbel` as a Dask array, and the generator to use next."""
    return _lazy_array("gumbel", draws.gumbel, generator, shape, dtype, chunks)


def integers(
    generator: tx.Generator,
    /,
    shape: Shape,
    low: int = 0,
    high: int | None = None,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.integers` as a Dask array, and the generator to use next."""
    low, high = (0, low) if high is None else (low, high)
    draw = partial(draws.integers, name="integers", low=low, high=high)
    return _lazy_array("integers", draw, generator, shape, dtype, chunks)


def bernoulli(
    generator: tx.Generator,
    /,
    shape: Shape,
    p: float = 0.5,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike = "bool",
) -> Drawn:
    """Return `tensorx.random.bernoulli` as a Dask array, and the generator to use next."""
    draw = partial(draws.bernoulli, name="bernoulli", p=draws.probability(p, "bernoulli"))
    return _lazy_array("bernoulli", draw, generator, shape, dtype, chunks)


def gamma(
    generator: tx.Generator,
    /,
    shape: Shape,
    a: float = 1.0,
    scale: float = 1.0,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.gamma` as a Dask array, and the generator to use next."""
    draw = partial(families.gamma, **_numbers("gamma", a=a, scale=scale))
    return _lazy_array("gamma", draw, generator, shape, dtype, chunks)


def beta(
    generator: tx.Generator,
    /,
    shape: Shape,
    a: float = 1.0,
    b: float = 1.0,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.beta` as a Dask array, and the generator to use next."""
    draw = partial(families.beta, **_numbers("beta", a=a, b=b))
    return _lazy_array("beta", draw, generator, shape, dtype, chunks)


def truncated_normal(
    generator: tx.Generator,
    /,
    shape: Shape,
    low: float = -2.0,
    high: float = 2.0,
    mean: float = 0.0,
    std: float = 1.0,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.truncated_normal` as a Dask array, and the generator to use next."""
    draw = partial(
        families.truncated_normal,
        **_numbers("truncated_normal", low=low, high=high, mean=mean, std=std),
    )
    return _lazy_array("truncated_normal", draw, generator, shape, dtype, chunks)


def poisson(
    generator: tx.Generator,
    /,
    shape: Shape,
    lam: float = 1.0,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.poisson` as a Dask array, and the generator to use next."""
    draw = partial(families.poisson, **_numbers("poisson", lam=lam))
    return _lazy_array("poisson", draw, generator, shape, dtype, chunks)


def binomial(
    generator: tx.Generator,
    /,
    shape: Shape,
    n: int = 1,
    p: float = 0.5,
    *,
    chunks: Chunks = "auto",
    dtype: DTypeLike | None = None,
) -> Drawn:
    """Return `tensorx.random.binomial` as a Dask array, and the generator to use next."""
    draw = partial(
        families.binomial, n=integer_argument(n, "n", "binomial"), **_numbers("binomial", p=p)
    )
    return _lazy_array("binomial", draw, generator, shape, dtype, chunks)
