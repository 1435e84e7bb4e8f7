from collections.abc import Sequence

from .._tensor import Tensor
from .dtypes import DType

def bytes_of(array: Tensor, operation: str) -> memoryview: ...
def from_bytes(buffer: object, dtype: DType, shape: Sequence[int], operation: str) -> Tensor: ...
