from .._tensor import Tensor

def sort_along(
    x: Tensor,
    axis: object,
    kept: int,
    descending: bool,
    values: bool,
    indices: bool,
    operation: str,
) -> list[Tensor]: ...
def search(table: Tensor, wanted: Tensor, right: bool, operation: str) -> Tensor: ...
