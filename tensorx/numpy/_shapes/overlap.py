"""Whether arrays share memory, which NumPy works out from their addresses and strides alone."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from ..._core import Tensor, address_of
from .._dispatch.handover import prefer_numpy
from .._dispatch.registry import Function, implements


def _outline(value: Any) -> Any:
    """An array of NumPy's that lies where a tensor does. Its elements must not be read."""
    if not isinstance(value, Tensor):
        return value
    if value.size == 0:
        return np.empty(0)
    interface = {
        "version": 3,
        "data": (address_of(value), True),
        "shape": value.shape,
        "strides": value.strides,
        "typestr": f"|V{value.itemsize}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _on_outlines(theirs: Function) -> Function:
    def overlap(a: Any, b: Any, /, *work: Any, **options: Any) -> Any:
        prefer_numpy(a, b)
        return theirs(_outline(a), _outline(b), *work, **options)

    return overlap


implements("shares_memory")(_on_outlines(np.shares_memory))
implements("may_share_memory")(_on_outlines(np.may_share_memory))
