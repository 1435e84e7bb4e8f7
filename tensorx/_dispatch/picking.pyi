from .._tensor import Tensor

def take_along(
    x: Tensor, index: Tensor, axis: object, operation: str, checked: bool = ...
) -> Tensor: ...
def gather(x: Tensor, index: Tensor, axis: object, operation: str) -> Tensor: ...
def scatter(
    x: Tensor,
    index: Tensor,
    axis: object,
    source: Tensor,
    functor: str,
    operation: str,
    checked: bool = ...,
) -> None: ...
