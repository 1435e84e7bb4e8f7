from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

Grads: TypeAlias = Sequence[Callable[..., Any] | None] | Callable[..., Sequence[Any]]
_F = TypeVar("_F", bound=Callable[..., Any])
_T = TypeVar("_T")

class SparseGradient:
    def __init__(self, add_to: Callable[[Any], object]) -> None: ...

class Rule:
    def __init__(
        self,
        name: str,
        arguments: Sequence[str],
        grads: Grads,
        *,
        holomorphic: bool = ...,
        widens: bool = ...,
        key: str | None = ...,
    ) -> None: ...
    def record(
        self, result: _T, arguments: tuple[object, ...], inputs: Sequence[object] | None = ...
    ) -> _T: ...
    def record_write(
        self, write: Callable[[], object], target: Any, source: Any, arguments: tuple[object, ...]
    ) -> None: ...

def differentiable(grads: Grads, *, holomorphic: bool = ...) -> Callable[[_F], _F]: ...
