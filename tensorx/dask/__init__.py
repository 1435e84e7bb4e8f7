"""Dask arrays whose chunks are tensors. It needs the extra `dask`."""

from . import _registration  # noqa: F401
from ._chunks import from_tensor
from ._draws import bernoulli, exponential, gumbel, integers, normal, uniform
from ._loading import load

__all__ = [
    "bernoulli",
    "exponential",
    "from_tensor",
    "gumbel",
    "integers",
    "load",
    "normal",
    "uniform",
]
