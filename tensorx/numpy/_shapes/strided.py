"""`as_strided`, whose result from NumPy does not tell whose memory it lies in."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core import Tensor, delegate
from .._dispatch.registry import implements, require


def _view(x: Any, shape: Any, strides: Any, writeable: bool) -> Any:
    """NumPy refuses this unless x is contiguous and holds the whole view."""
    view = np.ndarray(shape, x.dtype, x, 0, strides)
    view.flags.writeable &= bool(writeable)
    return view


@implements("lib.stride_tricks.as_strided")
def as_strided(
    x: Any,
    shape: Any = None,
    strides: Any = None,
    subok: bool = False,
    writeable: bool = True,
    *,
    check_bounds: Any = None,
) -> Any:
    """The view shares the tensor's history, and so sees a later write that has a gradient.

    Its bounds are always checked. Where they do not hold, NumPy takes the call.
    """
    require(isinstance(x, Tensor) and strides is not None and x.device == "cpu")
    arguments = (x, x.shape if shape is None else tuple(shape), tuple(strides), writeable)
    return delegate(_view, "numpy.lib.stride_tricks.as_strided", arguments)
