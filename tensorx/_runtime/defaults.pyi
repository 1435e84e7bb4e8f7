from .device import Device
from .dtypes import DType
from .modes import Override, Setting

DTYPE: Setting
DEVICE: Setting
LAYOUT: Setting
REQUIRES_GRAD: Setting
DOUBLE_PRECISION: Override

def floating_default(dtype: object, operation: str) -> DType: ...
def default_device() -> Device: ...
def default_float() -> DType: ...
def promote_scalar(dtype: DType, scalar: complex) -> DType: ...
