from typing import overload

from .._ops.annotations import DeviceLike, DTypeLike, Shape
from .._runtime.dtypes import DType
from .._runtime.names import Names
from .._sparse.layout import SparseLayout
from .._sparse.tensor import SparseTensor
from .._spec import Layout, TensorSpec
from .._tensor import Tensor

def new_tensor(
    shape: object, dtype: object, device: object, zeroed: bool, operation: str
) -> Tensor: ...
def empty(
    shape: Shape | TensorSpec,
    *,
    dtype: DTypeLike | None = ...,
    device: DeviceLike | None = ...,
    names: Names | None = ...,
    layout: Layout | None = ...,
    requires_grad: bool = ...,
) -> Tensor: ...
@overload
def zeros(  # type: ignore[overload-overlap]
    shape: Shape | TensorSpec,
    *,
    dtype: DTypeLike | None = ...,
    device: DeviceLike | None = ...,
    names: Names | None = ...,
    layout: SparseLayout,
    requires_grad: bool = ...,
) -> SparseTensor: ...
@overload
def zeros(
    shape: Shape | TensorSpec,
    *,
    dtype: DTypeLike | None = ...,
    device: DeviceLike | None = ...,
    names: Names | None = ...,
    layout: Layout | None = ...,
    requires_grad: bool = ...,
) -> Tensor: ...
def tracked_if(result: Tensor, wanted: bool, operation: str) -> Tensor: ...
def finished(
    result: Tensor, names: object, layout: object, requires_grad: bool, operation: str
) -> Tensor: ...
def copied(x: Tensor, dtype: DType, keep_order: bool, operation: str) -> Tensor: ...
def fill(target: Tensor, value: object, operation: str) -> Tensor: ...
def assigned(value: object, target: Tensor, operation: str) -> Tensor: ...
def fill_steps(vector: Tensor, start: float, step: float) -> Tensor: ...
