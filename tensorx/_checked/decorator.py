"""`@checked`: which of a call's values each check gets."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .checks import Check, Reader, Seen
from .hints import Surroundings

_F = TypeVar("_F", bound=Callable[..., Any])


def _argument_check(
    parameter: inspect.Parameter, place: int, keywords: set[str], check: Check
) -> Callable[[tuple[Any, ...], dict[str, Any], Seen], None]:
    key, default, where = parameter.name, parameter.default, f"argument {parameter.name}"
    by_position, by_keyword = parameter.kind < parameter.VAR_POSITIONAL, key in keywords

    def one(arguments: tuple[Any, ...], options: dict[str, Any], seen: Seen) -> None:
        if by_position and place < len(arguments):
            value = arguments[place]
        else:
            value = options.get(key, default) if by_keyword else default
        # The function itself refuses a call that lacks an argument.
        if value is not parameter.empty and not (value is None and default is None):
            check(value, where, seen)

    def further(arguments: tuple[Any, ...], _options: dict[str, Any], seen: Seen) -> None:
        for i, value in enumerate(arguments[place:]):
            check(value, f"{where}[{i}]", seen)

    def other(_arguments: tuple[Any, ...], options: dict[str, Any], seen: Seen) -> None:
        for name, value in options.items():
            if name not in keywords:
                check(value, f"argument {name}", seen)

    if parameter.kind == parameter.VAR_POSITIONAL:
        return further
    return other if parameter.kind == parameter.VAR_KEYWORD else one


def checked(function: _F, /) -> _F:
    """Check the arguments and the result that are annotated `Annotated[Tensor, TensorSpec(...)]`.

    Sizes that the specs leave unchecked must agree wherever they have the same name. Such
    annotations may lie within tuples, lists, dicts and unions.
    """
    if isinstance(function, staticmethod | classmethod):
        return cast(_F, type(function)(checked(function.__func__)))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"checked: expected a function, not {type(function).__name__}")
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    annotations = [signature.return_annotation, *(each.annotation for each in parameters)]
    surroundings = Surroundings(function, sys._getframe(1), annotations)
    keywords = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}

    @functools.cache  # at the first call, since text may mention what is defined later
    def plan() -> tuple[list[Callable[..., None]], Check | None]:
        read = Reader(surroundings).read
        checks = [
            _argument_check(parameter, place, keywords, check)
            for place, parameter in enumerate(parameters)
            if (check := read(parameter.annotation))
        ]
        return checks, read(signature.return_annotation)

    def before(arguments: tuple[Any, ...], options: dict[str, Any]) -> Seen:
        seen: Seen = {}
        for check in plan()[0]:
            check(arguments, options, seen)
        return seen

    def after(seen: Seen, result: Any) -> Any:
        if check := plan()[1]:
            check(result, "the result", seen)
        return result

    def call(*arguments: Any, **options: Any) -> Any:
        return after(before(arguments, options), function(*arguments, **options))

    async def wait(*arguments: Any, **options: Any) -> Any:
        return after(before(arguments, options), await function(*arguments, **options))

    wrapper = wait if inspect.iscoroutinefunction(function) else call
    return cast(_F, functools.wraps(function)(wrapper))
