from .._ops.annotations import DeviceLike, DTypeLike, Shape
from .._runtime.dtypes import DType
from .._runtime.names import Names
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
