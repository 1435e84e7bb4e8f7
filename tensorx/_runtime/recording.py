"""Turning the recording of operations off and on, for one thread or task."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVar, overload

from .._core import RECORDING
from .decorator import Mode

_F = TypeVar("_F", bound=Callable[..., Any])


class Recording(Mode):
    __slots__ = ()

    def __init__(self, on: bool) -> None:
        super().__init__({RECORDING: bool(on)})

    def __reduce__(self) -> tuple[type[Self], tuple[bool]]:
        return type(self), (self.values[RECORDING],)


@overload
def no_grad() -> Recording: ...
@overload
def no_grad(function: _F, /) -> _F: ...
def no_grad(function: Callable[..., Any] | None = None, /) -> Any:
    """Return a context manager and decorator under which this thread or task records nothing."""
    return Recording(False) if function is None else Recording(False)(function)


@overload
def enable_grad() -> Recording: ...
@overload
def enable_grad(function: _F, /) -> _F: ...
def enable_grad(function: Callable[..., Any] | None = None, /) -> Any:
    """Return a context manager and decorator that records again within `no_grad`.

    For example, `with tx.enable_grad(): loss = model(x)`.
    """
    return Recording(True) if function is None else Recording(True)(function)
