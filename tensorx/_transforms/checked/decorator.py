"""The `@checked` decorator, which matches a call's arguments and result to their checks."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .checks import Check, CheckBuilder, SizeBindings
from .hints import AnnotationScope

_F = TypeVar("_F", bound=Callable[..., Any])


def _argument_check(
    parameter: inspect.Parameter, position: int, keywords: set[str], check: Check
) -> Callable[[tuple[Any, ...], dict[str, Any], SizeBindings], None]:
    key, default, where = parameter.name, parameter.default, f"argument {parameter.name}"
    by_position, by_keyword = parameter.kind < parameter.VAR_POSITIONAL, key in keywords

    def single(arguments: tuple[Any, ...], options: dict[str, Any], bindings: SizeBindings) -> None:
        if by_position and position < len(arguments):
            value = arguments[position]
        else:
            value = options.get(key, default) if by_keyword else default
        # A missing argument is left for the function itself to report.
        if value is not parameter.empty and not (value is None and default is None):
            check(value, where, bindings)

    def var_positional(
        arguments: tuple[Any, ...], _options: dict[str, Any], bindings: SizeBindings
    ) -> None:
        for i, value in enumerate(arguments[position:]):
            check(value, f"{where}[{i}]", bindings)

    def var_keyword(
        _arguments: tuple[Any, ...], options: dict[str, Any], bindings: SizeBindings
    ) -> None:
        for name, value in options.items():
            if name not in keywords:
                check(value, f"argument {name}", bindings)

    if parameter.kind == parameter.VAR_POSITIONAL:
        return var_positional
    return var_keyword if parameter.kind == parameter.VAR_KEYWORD else single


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
    scope = AnnotationScope(function, sys._getframe(1), annotations)
    keywords = {p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}

    @functools.cache  # built on the first call, so that forward references resolve
    def plan() -> tuple[list[Callable[..., None]], Check | None]:
        read = CheckBuilder(scope).read
        checks = [
            _argument_check(parameter, position, keywords, check)
            for position, parameter in enumerate(parameters)
            if (check := read(parameter.annotation))
        ]
        return checks, read(signature.return_annotation)

    def before(arguments: tuple[Any, ...], options: dict[str, Any]) -> SizeBindings:
        bindings: SizeBindings = {}
        for check in plan()[0]:
            check(arguments, options, bindings)
        return bindings

    def after(bindings: SizeBindings, result: Any) -> Any:
        if check := plan()[1]:
            check(result, "the result", bindings)
        return result

    def call(*arguments: Any, **options: Any) -> Any:
        return after(before(arguments, options), function(*arguments, **options))

    async def wait(*arguments: Any, **options: Any) -> Any:
        return after(before(arguments, options), await function(*arguments, **options))

    wrapper = wait if inspect.iscoroutinefunction(function) else call
    return cast(_F, functools.wraps(function)(wrapper))
