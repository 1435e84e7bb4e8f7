from typing import Any

from .._tensor import Tensor

def describe_interface(array: Tensor) -> dict[str, Any]: ...
