from collections.abc import Callable, Iterable
from typing import Any, TypeVar

_T = TypeVar("_T")

class Setting:
    outside: Any
    def __init__(self, name: str, outside: object = ...) -> None: ...

class Override:
    def __init__(self, values: dict[Setting, Any]) -> None: ...
    @property
    def values(self) -> dict[Setting, Any]: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *_error: object) -> None: ...

RECORDING: Setting

def call_recording(
    on: bool, function: Callable[..., _T], arguments: Iterable[Any], options: dict[str, Any]
) -> _T: ...
