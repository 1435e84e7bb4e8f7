"""Turning the recording of operations off and on, for one thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast, overload

from .switch import Switch

_F = TypeVar("_F", bound=Callable[..., Any])


class Recording(Switch):
    """A context manager and a decorator. One may be nested in itself, and shared by threads."""

    __slots__ = ()

    def __call__(self, function: _F) -> _F:
        if not callable(function):
            raise TypeError(f"no_grad: expected a function, not {type(function).__name__}")
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                "no_grad: the mode belongs to a thread; use a with block between awaits"
            )

        def call(*arguments: Any, **options: Any) -> Any:
            with self:
                return function(*arguments, **options)

        def generate(*arguments: Any, **options: Any) -> Generator[Any, Any, Any]:
            """The caller keeps its own mode while the generator is paused."""
            generator = function(*arguments, **options)
            resume, sent = generator.send, None
            while True:
                try:
                    with self:
                        item = resume(sent)
                except StopIteration as end:
                    return end.value
                try:
                    resume, sent = generator.send, (yield item)
                except BaseException as error:
                    resume, sent = generator.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(_F, functools.wraps(function)(wrapper))


@overload
def no_grad() -> Recording: ...
@overload
def no_grad(function: _F, /) -> _F: ...
def no_grad(function: Callable[..., Any] | None = None, /) -> Any:
    """Return a context manager and decorator under which this thread records no operations."""
    return Recording(False) if function is None else Recording(False)(function)
