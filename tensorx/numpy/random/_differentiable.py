"""Draws whose parameters or population have a gradient. They use NumPy's numbers for the seed.

Each takes `source`, which is one of NumPy's generators or the module `numpy.random`.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Routine, Tensor, as_ndarray, plain
from .._arguments.operands import as_array, cast, device_among
from .._dispatch.handover import ANY_SIZE, is_lossless
from .._dispatch.registry import Function, require


def _standard(draw: Function, a: Any, b: Any, size: Any) -> tuple[Tensor, Tensor, Tensor]:
    """Return two parameters in float64, and a draw of the shape that they and `size` ask for."""
    require(not is_lossless((a, b)))
    device = device_among((a, b))
    a, b = as_array(a, device), as_array(b, device)
    require("c" not in (a.dtype.kind, b.dtype.kind))
    shape = np.broadcast_shapes(a.shape, b.shape, () if size is None else size)
    if size is not None and shape != np.broadcast_shapes(size):
        raise ValueError(f"the parameters of a draw need the size {shape}, not {size}")
    return cast(a, tx.float64), cast(b, tx.float64), tx.asarray(draw(size=shape), device=device)


def _scaled(draw: Function, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Tensor:
    loc, scale, numbers = _standard(draw, loc, scale, size)
    if (scale < 0).any():
        raise ValueError("scale < 0")
    return loc + scale * numbers  # type: ignore[no-any-return]


def _shifted(name: str, source: Any, *arguments: Any, **options: Any) -> Tensor:
    return _scaled(getattr(source, name), *arguments, **options)


def _stretched(name: str, source: Any, scale: Any = 1.0, size: Any = None) -> Tensor:
    return _scaled(getattr(source, name), 0.0, scale, size)


def _lognormal(source: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Tensor:
    return _scaled(source.normal, mean, sigma, size).exp()


def _uniform(source: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Tensor:
    low, high, numbers = _standard(source.uniform, low, high, size)
    if isinstance(source, np.random.Generator) and (high < low).any():
        raise ValueError("high - low < 0")
    return low + (high - low) * numbers  # type: ignore[no-any-return]


def _population(x: Any) -> Tensor:
    require(not is_lossless(x))
    population = as_array(x)
    require(population.ndim)
    return population


def _taken(x: Tensor, places: Any, axis: int) -> Any:
    return plain(np.take(as_ndarray(x), places, axis))


def permuted_copy(source: Any, x: Any, axis: int = 0) -> Any:
    x = _population(x)
    return _taken(x, source.permutation(x.shape[axis]), axis)


def _choice(
    source: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None, **options: Any
) -> Any:
    a, axis = _population(a), options.pop("axis", 0)
    require(isinstance(source, np.random.Generator) or (a.ndim == 1 and axis == 0))
    return _taken(a, source.choice(a.shape[axis], size, replace, p, **options), axis)


_DRAWS: dict[str, Function] = {
    **{name: partial(_shifted, name) for name in ("normal", "laplace", "logistic", "gumbel")},
    **{name: partial(_stretched, name) for name in ("exponential", "rayleigh")},
    "lognormal": _lognormal,
    "uniform": _uniform,
    "permutation": permuted_copy,
    "choice": _choice,
}


def keep_gradients(draw: Routine, name: str, source: Any) -> None:
    """Give the routine of a draw its implementation, if it has one."""
    if name in _DRAWS:
        draw.ours, draw.small = partial(_DRAWS[name], source), ANY_SIZE
