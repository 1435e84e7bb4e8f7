"""Changing settings for the calls of a function, as well as for a block."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from .._core import DEVICE, DTYPE, Override, default_device, default_float

_F = TypeVar("_F", bound=Callable[..., Any])


def current_defaults() -> dict[Any, Any]:
    """Return the settings for a `Mode` that brings back this default dtype and device."""
    return {DTYPE: default_float(), DEVICE: default_device()}


class Mode(Override):
    """A context manager, and a decorator for functions, coroutine functions and generators."""

    __slots__ = ()

    def __call__(self, function: _F) -> _F:
        """While a generator is paused, its caller keeps its own settings."""
        if not callable(function):
            raise TypeError(f"expected a function to decorate, not {type(function).__name__}")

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
