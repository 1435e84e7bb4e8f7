from .._tensor import Tensor
from .device import Device

def convert(
    data: object, dtype: object, device: object, copy: bool | None, operation: str
) -> Tensor: ...
def as_tensor(data: object, operation: str, device: Device | None = ...) -> Tensor: ...
