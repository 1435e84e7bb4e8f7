"""What a sparse tensor holds. The operations are written against this class."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Self

from ..._core import Intercepting, checked_names

if TYPE_CHECKING:
    from ..._core import Device, DType, Names, Tensor
    from .positions import Positions


def unsupported(operation: str, what: str = "a sparse tensor") -> TypeError:
    return TypeError(f"{operation}: not supported for {what}; call to_dense() first")


class SparseBase(Intercepting):
    __slots__ = ("__weakref__", "_names", "_positions", "_values")
    _names: Names | None
    _positions: Positions
    _values: Tensor

    def _hold(self, positions: Positions, values: Tensor, names: object, operation: str) -> Self:
        self._names = checked_names(names, len(positions.shape), operation)
        self._positions, self._values = positions, values
        return self

    @classmethod
    def _of(cls, positions: Positions, values: Tensor, names: object, operation: str) -> Self:
        return cls.__new__(cls)._hold(positions, values, names, operation)

    def _holding(self, values: Tensor) -> Self:
        return self._of(self._positions, values, self._names, "SparseTensor")

    @property
    def indices(self) -> Tensor:
        """The positions, as read-only int64: a row for each axis and a column for each entry."""
        return self._positions.matrix()

    @property
    def values(self) -> Tensor:
        """The vector of stored values. It may be written to, and takes their gradient."""
        if self._values.shape != (self._positions.count,):  # as after values.mean_()
            raise ValueError(f"values: {self.nnz} entries now have the shape {self._values.shape}")
        return self._values

    @values.setter
    def values(self, values: Tensor) -> None:
        if values is not self._values:  # as it is at the end of x.values *= 2
            raise AttributeError("values: write into values[...], or call with_values()")

    @property
    def nnz(self) -> int:
        """The number of stored entries, of which some may be zero."""
        return self._positions.count

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return self._positions.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements, stored or not."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self._values.dtype

    @property
    def device(self) -> Device:
        """Where the values and the indices are."""
        return self._values.device

    @property
    def names(self) -> Names:
        """The name of each axis, or None for one that has none."""
        return self._names or (None,) * self.ndim

    @property
    def requires_grad(self) -> bool:
        """Whether the values require a gradient."""
        return self._values.requires_grad

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set whether the values are a leaf that accumulates a gradient. Return self."""
        self._values.requires_grad_(requires_grad)
        return self
