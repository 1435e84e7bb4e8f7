"""Turning the recording of operations off and on, for one thread or task."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

from .._runtime.modes import RECORDING, Override

_F = TypeVar("_F", bound=Callable[..., Any])


class Recording(Override):
    """A context manager and a decorator. One may be nested in itself, and shared by threads."""

    __slots__ = ()

    def __init__(self, on: bool) -> None:
        super().__init__({RECORDING: bool(on)})

    def __reduce__(self) -> tuple[type[Self], tuple[bool]]:
        return type(self), (self.values[RECORDING],)

    def __call__(self, function: _F) -> _F:
        """While a generator is paused, its caller keeps its own mode."""
        if not callable(function):
            raise TypeError(f"no_grad: expected a function, not {type(function).__name__}")

        def call(*arguments: Any, **options: Any) -> Any:
            with self:
                return function(*arguments, **options)

        async def call_async(*arguments: Any, **options: Any) -> Any:
            with self:
                return await function(*arguments, **options)

        def generate(*arguments: Any, **options: Any) -> Generator[Any, Any, Any]:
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

        async def generate_async(*arguments: Any, **options: Any) -> AsyncGenerator[Any, Any]:
            generator = function(*arguments, **options)
            resume, sent = generator.asend, None
            while True:
                try:
                    with self:
                        item = await resume(sent)
                except StopAsyncIteration:
                    return
                try:
                    resume, sent = generator.asend, (yield item)
                except BaseException as error:
                    resume, sent = generator.athrow, error

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = call_async
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        elif inspect.isasyncgenfunction(function):
            wrapper = generate_async
        return cast(_F, functools.wraps(function)(wrapper))


@overload
def no_grad() -> Recording: ...
@overload
def no_grad(function: _F, /) -> _F: ...
def no_grad(function: Callable[..., Any] | None = None, /) -> Any:
    """Return a context manager and decorator under which this thread or task records nothing."""
    return Recording(False) if function is None else Recording(False)(function)
