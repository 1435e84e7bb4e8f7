import builtins
from typing import Any

import numpy as np

class DType:
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def type(self) -> builtins.type[np.generic]: ...
    @property
    def char(self) -> str: ...
    @property
    def hasobject(self) -> builtins.bool: ...
    def __eq__(self, other: object) -> builtins.bool: ...
    def __hash__(self) -> int: ...

DTYPES: dict[str, DType]
bool: DType
int8: DType
int16: DType
int32: DType
int64: DType
uint8: DType
uint16: DType
uint32: DType
uint64: DType
float16: DType
bfloat16: DType
float32: DType
float64: DType
complex64: DType
complex128: DType

def as_dtype(dtype: object, operation: str) -> DType: ...
def promote_types(a: DType, b: DType, operation: str) -> DType: ...
