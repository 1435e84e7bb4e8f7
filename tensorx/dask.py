"""Dask arrays whose chunks are tensors. It needs the extra `dask`."""

from ._dask.chunks import from_tensor
from ._dask.draws import bernoulli, exponential, gumbel, integers, normal, uniform
from ._dask.loading import load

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
