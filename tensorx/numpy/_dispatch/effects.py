"""The functions that do more than return a result: they write to an argument, or use a file."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ..._core import delegate
from .registry import routine_at, routine_for

FILE_FUNCTIONS = (
    "fromfile fromregex genfromtxt load loadtxt save savetxt savez savez_compressed ndarray.dump "
    "ndarray.tofile lib.format.open_memmap lib.format.read_array lib.format.write_array"
)


def mark_effects() -> None:
    for routine in filter(None, map(routine_at, FILE_FUNCTIONS.split())):
        routine.mark_effect()


class NpzFile(np.lib.npyio.NpzFile):
    __doc__ = np.lib.npyio.NpzFile.__doc__

    def __getitem__(self, key: str) -> Any:
        return delegate(super().__getitem__, "numpy.load", (key,))


_load = routine_for(np.load, "load")


@functools.wraps(np.load, assigned=("__name__", "__qualname__", "__doc__"))
def load(*arguments: Any, **options: Any) -> Any:
    loaded = _load(*arguments, **options)
    if type(loaded) is np.lib.npyio.NpzFile:
        loaded.__class__ = NpzFile
    return loaded
