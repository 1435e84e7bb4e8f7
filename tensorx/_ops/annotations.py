"""The types that signatures share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._core import Device, DType

if TYPE_CHECKING:
    from .._tensor import Tensor

Scalar: TypeAlias = bool | int | float | complex
Operand: TypeAlias = "Tensor | Scalar | np.ndarray[Any, Any] | np.generic | Sequence[Any]"
Shape: TypeAlias = int | Sequence[int]
Axis: TypeAlias = int | str  # a number or a name
Axes: TypeAlias = Axis | Sequence[Axis] | None
DTypeLike: TypeAlias = DType | str | type | np.dtype[Any]
DeviceLike: TypeAlias = Device | str
