from collections.abc import Callable, Sequence
from typing import Any

from .._tensor import Tensor

class Elementwise:
    def __init__(
        self,
        name: str,
        rule: str = ...,
        *,
        takes: Sequence[str] = ...,
        functor: str | dict[str, str] | None = ...,
        guard: str | None = ...,
        selects: bool = ...,
        grads: Sequence[Callable[..., Any] | None] | None = ...,
        holomorphic: bool = ...,
        widens: bool | None = ...,
    ) -> None: ...
    @property
    def name(self) -> str: ...
    def unary(self, x: object, out: Tensor | None) -> Tensor: ...
    def binary(self, a: object, b: object, out: Tensor | None) -> Tensor: ...
    def ternary(self, a: object, b: object, c: object, out: Tensor | None) -> Tensor: ...
