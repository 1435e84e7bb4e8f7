"""The SparseTensor class: what is stored, with the operations as methods."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, overload

import numpy as np

from ..._core import Tensor, as_ndarray, explain_attributes, is_numpy_array, plain
from ..._runtime.hints.table import SPARSE
from ..._runtime.spec import Layout, TensorSpec, spec_of
from ..dtypes import astype
from . import arithmetic, axes, calls, products, scipy_arrays, selection
from .base import SparseBase, unsupported
from .entries import check_entries, checked_shape, read_entries, to_dense, unnamed
from .positions import Positions, has_repeats, merged

if TYPE_CHECKING:
    from ..._core import DeviceLike, DTypeLike, Names, Operand, Shape

PICKLE_VERSION = 1
_OPERANDS = (
    SparseBase,
    Tensor,
    int,
    float,
    complex,
    np.ndarray,
    np.generic,
    list,
    tuple,
    range,
)


def _operate(function: Callable[[Any, Any], Any], a: object, b: object) -> Any:
    fits = isinstance(a, _OPERANDS) and isinstance(b, _OPERANDS)
    if fits and (is_numpy_array(a) or is_numpy_array(b)):
        return as_ndarray(function(plain(a), plain(b)))
    return function(a, b) if fits else NotImplemented


def _listed(items: tuple[Any, ...]) -> Any:
    """Accept both f((a, b)) and f(a, b)."""
    return items[0] if len(items) == 1 and isinstance(items[0], list | tuple | range) else items


class SparseTensor(SparseBase):
    """A sparse tensor in coordinate (COO) format. Elements that are not stored are zero.

    `indices` has a row for each axis and a column for each of the `values`. Both are copied into
    row-major order, and values at one position are summed. With `requires_grad` the values are a
    new leaf; without, they keep their history.
    """

    __slots__ = ()
    __module__ = "tensorx"
    __array_ufunc__ = None  # so that `ndarray @ x` comes here
    __array_priority__ = 1001

    def __init__(
        self,
        indices: Operand,
        values: Operand,
        shape: Shape,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        names: Names | None = None,
        requires_grad: bool = False,
    ) -> None:
        name = "SparseTensor"
        sizes = checked_shape(shape, name)
        matrix, vector = read_entries(indices, values, dtype, device, name)
        check_entries(matrix, vector, sizes, name)
        vector = vector.detach() if requires_grad else vector
        self._hold(*merged(matrix, vector, sizes, name), names, name)
        if requires_grad:
            self.requires_grad_()

    @classmethod
    def from_scipy(
        cls,
        array: object,
        /,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        names: Names | None = None,
        requires_grad: bool = False,
    ) -> Self:
        """Return a copy of a SciPy sparse array or matrix in any format. Duplicates are summed."""
        entries = scipy_arrays.scipy_entries(array, dtype, device, "from_scipy")
        return cls._of(*entries, names, "from_scipy").requires_grad_(requires_grad)

    _intercept = calls.intercept
    to_dense = to_dense
    to_scipy = scipy_arrays.to_scipy
    sum = axes.sum

    _layout: ClassVar[Layout]  # set beside that layout, which makes these tensors

    @property
    def layout(self) -> Layout:
        """`tensorx.sparse`."""
        return self._layout

    @property
    def spec(self) -> TensorSpec:
        """This tensor's properties, as a `TensorSpec`."""
        return spec_of(self)

    def to_sparse(self) -> Self:
        """Return this tensor."""
        return self

    def with_values(self, values: Operand, /) -> Self:
        """Return a tensor with these positions and other values, whose memory it shares."""
        vector = arithmetic.dense_beside(self, values, "with_values")
        if vector.shape != (self.nnz,):
            raise ValueError(f"with_values: expected the shape {(self.nnz,)}, not {vector.shape}")
        return self._holding(unnamed(vector))

    def with_names(self, *names: str | Sequence[str | None] | None) -> Self:
        """Return a view with a name or None for each axis. A lone None removes all names."""
        given = None if len(names) == 1 and names[0] is None else _listed(names)
        return self._of(self._positions, self.values, given, "with_names")

    def detach(self) -> Self:
        """Return a view of the same values that has no history and requires no gradient."""
        return self._holding(self.values.detach())

    def copy(self) -> Self:
        """Return a tensor with a copy of the values."""
        return self._holding(self.values.copy())

    def _converted(self, values: Tensor) -> Self:
        if values is self._values:
            return self
        if values.device is self.device:
            return self._holding(values)
        return self._of(
            Positions(self.indices.to(values.device), self.shape), values, self._names, "to"
        )

    def to(
        self,
        *targets: DTypeLike | DeviceLike,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        copy: bool = False,
    ) -> Self:
        """Return the tensor with that dtype and device; itself if it has them, unless `copy`."""
        return self._converted(self.values.to(*targets, dtype=dtype, device=device, copy=copy))

    def astype(
        self, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike | None = None
    ) -> Self:
        """Return the tensor with its values in another dtype, as `tensorx.astype` casts them."""
        return self._converted(astype(self.values, dtype, copy=copy, device=device))

    @property
    def T(self) -> Self:
        """The transpose of a matrix, which has the same `values`."""
        if self.ndim != 2:
            raise ValueError(f"T: expected a matrix, not the shape {self.shape}; see mT")
        return axes.swapped(self, 0, 1, "T")

    @property
    def mT(self) -> Self:
        """A view with the last two axes swapped."""
        return axes.swapped(self, -2, -1, "mT")

    def transpose(self, first: int | str, second: int | str, /) -> Self:
        """Return a view with two axes swapped."""
        return axes.swapped(self, first, second, "transpose")

    def permute(self, *order: int | str | Sequence[int | str]) -> Self:
        """Return a view whose axis i is axis `order[i]` of this tensor."""
        return axes.permuted(self, _listed(order), "permute")

    def __neg__(self) -> Self:
        return self._holding(-self.values)

    def __pos__(self) -> Self:
        return self._holding(+self.values)

    @overload
    def __add__(self, other: SparseTensor) -> SparseTensor: ...
    @overload
    def __add__(self, other: Operand) -> Tensor: ...
    def __add__(self, other: object) -> Any:
        return _operate(arithmetic.add, self, other)

    @overload
    def __sub__(self, other: SparseTensor) -> SparseTensor: ...
    @overload
    def __sub__(self, other: Operand) -> Tensor: ...
    def __sub__(self, other: object) -> Any:
        return _operate(arithmetic.subtract, self, other)

    def __radd__(self, other: Operand) -> Any:
        return _operate(arithmetic.add, other, self)

    def __rsub__(self, other: Operand) -> Any:
        return _operate(arithmetic.subtract, other, self)

    def __mul__(self, other: Operand) -> Self:
        result: Self = _operate(arithmetic.multiply, self, other)
        return result

    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> Self:
        result: Self = _operate(arithmetic.divide, self, other)
        return result

    def __rtruediv__(self, other: object) -> Any:
        return _operate(arithmetic.divide, other, self)

    @overload
    def __matmul__(self, other: SparseTensor) -> SparseTensor: ...
    @overload
    def __matmul__(self, other: Operand) -> Tensor: ...
    def __matmul__(self, other: object) -> Any:
        if type(other) is Tensor:
            return products.matmul(self, other)
        return _operate(products.matmul, self, other)

    def __rmatmul__(self, other: Operand) -> Tensor:
        result: Tensor = _operate(products.matmul, other, self)
        return result

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _OPERANDS):  # or Python would compare identities
            raise unsupported("equal")
        return NotImplemented

    def __bool__(self) -> NoReturn:
        raise unsupported("bool")

    def __getitem__(self, key: object) -> Any:
        return selection.select(self, key)

    def __iter__(self) -> NoReturn:
        raise unsupported("iter")

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("a sparse tensor is never made dense unasked; call to_dense() first")

    def __repr__(self) -> str:
        if self._values._closed:
            return "SparseTensor(<released>)"
        lines = [
            f"{field}={x!r}".replace("\n", "\n" + " " * (5 + len(field)))
            for field, x in (("indices", self.indices), ("values", self._values))
        ]
        lines += [f"shape={self.shape}", *([f"names={self._names}"] if self._names else [])]
        return "SparseTensor(\n" + "".join(f"    {line},\n" for line in lines) + ")"

    def __copy__(self) -> Self:
        return self._holding(copy.copy(self.values))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._holding(copy.deepcopy(self.values, memo))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild_sparse, (PICKLE_VERSION, self.shape, self.indices, self.values, self._names)


explain_attributes(SparseTensor, SPARSE)


def _rebuild_sparse(version: int, *state: Any) -> SparseTensor:
    """Stored pickles call this as `tensorx._rebuild_sparse`, so it must read every version."""
    if version != PICKLE_VERSION:
        raise ValueError(
            f"pickle: the sparse tensor is in format version {version!r}, and this tensorx reads "
            f"up to version {PICKLE_VERSION}; upgrade tensorx"
        )
    shape, indices, values, names = state
    shape = checked_shape(shape, "pickle")
    matrix, values = read_entries(indices, values, None, None, "pickle")
    check_entries(matrix, values, shape, "pickle")
    if has_repeats(matrix, shape, "pickle"):
        raise ValueError("pickle: the sparse tensor is damaged: a position is repeated")
    # Not sorted, since an optimizer's state may follow the order of the values.
    return SparseTensor._of(Positions(matrix.copy(), shape), values, names, "pickle")


_rebuild_sparse.__module__ = "tensorx"
