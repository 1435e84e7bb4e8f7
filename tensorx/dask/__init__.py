"""Dask arrays whose chunks are tensors. It needs the extra `dask`."""

from . import _registration  # noqa: F401
from ._chunks import from_tensor
from ._draws import (
    bernoulli,
    beta,
    binomial,
    exponential,
    gamma,
    gumbel,
    integers,
    normal,
    poisson,
    truncated_normal,
    uniform,
)
from ._loading import load

__all__ = [
    "bernoulli",
    "beta",
    "binomial",
    "exponential",
    "from_tensor",
    "gamma",
    "gumbel",
    "integers",
    "load",
    "normal",
    "poisson",
    "truncated_normal",
    "uniform",
]
