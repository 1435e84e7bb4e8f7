from typing import Any

from .._runtime.chain import Chain
from .._runtime.device import Device
from .._tensor import Tensor
from .launches import Window

class Executable:
    def __init__(
        self,
        device: Device,
        sizes: list[int | None],
        passes: list[tuple[Chain, list[tuple[int, int]]]],
        results: list[tuple[int, Window | None, Tensor, bool] | None],
    ) -> None: ...
    @property
    def tracked(self) -> list[int]: ...
    def run(self, tensors: list[Tensor]) -> list[Any]: ...
