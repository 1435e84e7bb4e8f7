from collections.abc import Callable
from typing import Any

class Intercepting:
    def _intercept(
        self, gate: Gate, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> Any: ...

class Gate:
    __name__: str
    __wrapped__: Callable[..., Any]
    def __init__(
        self,
        function: Callable[..., Any],
        path: str,
        with_names: Callable[[Gate, tuple[Any, ...], dict[str, Any]], Any] | None,
        opens_lists: bool,
        creates: bool,
        computes: bool,
    ) -> None: ...
    def __call__(self, *arguments: Any, **options: Any) -> Any: ...

def bind_gates(
    explainer: Callable[[Gate, tuple[Any, ...], dict[str, Any], Exception], None],
    creator: Callable[[Gate, tuple[Any, ...], dict[str, Any], dict[str, Any]], Any],
) -> None: ...
