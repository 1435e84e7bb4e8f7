"""The `dask.sizeof` entry point, by which a worker comes to know of tensors when it meets one.

Every process that imports Dask loads this. It is outside the package so as not to load that too.
"""

from functools import partial
from importlib import import_module
from typing import Any


def register(sizeof: Any) -> None:
    sizeof.register_lazy("tensorx", partial(import_module, "tensorx.dask"))
