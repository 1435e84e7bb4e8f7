from .._runtime.dtypes import DType
from .._tensor import Tensor

def reduce(
    operation: str,
    reducer: str,
    x: Tensor,
    axis: object,
    keepdims: bool,
    dtype: DType,
    result: DType,
    *,
    functor: str | None = ...,
    other: Tensor | None = ...,
    correction: float | None = ...,
    power: float = ...,
    root: bool = ...,
) -> Tensor: ...
def scan(
    operation: str, scanner: str, x: Tensor, axis: object, dtype: DType, initial: bool
) -> Tensor: ...
