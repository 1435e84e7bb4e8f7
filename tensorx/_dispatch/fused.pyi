from .._runtime.device import Device
from .._runtime.dtypes import DType
from .._tensor import Tensor

def has_kernel(kernel: str, dtype: DType, device: Device) -> bool: ...
def run_kernel(
    operation: str,
    kernel: str,
    dtype: DType,
    outputs: tuple[Tensor | None, ...],
    inputs: tuple[Tensor | None, ...],
    sizes: tuple[int, ...],
    numbers: tuple[float, ...] = ...,
) -> None: ...
