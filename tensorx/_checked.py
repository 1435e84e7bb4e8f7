"""Checking a function's tensors against the specs in its annotations."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

from ._spec import TensorSpec

_F = TypeVar("_F", bound=Callable[..., Any])
_UNIONS = (typing.Union, types.UnionType)


def _has_spec(hint: Any) -> bool:
    return isinstance(hint, TensorSpec) or any(map(_has_spec, get_args(hint)))


class _Sizes:
    """The sizes that names have had in one call, and where each was first seen."""

    def __init__(self, function: str) -> None:
        self.function = function
        self.seen: dict[str, tuple[int, str]] = {}

    def check_tensor(self, spec: TensorSpec, x: Any, where: str) -> None:
        spec._check(x, f"{self.function}: {where}")
        for name, wanted, size in zip(spec.names or (), spec.shape or (), x.shape, strict=False):
            if name is not None and wanted is None:
                first, origin = self.seen.setdefault(name, (size, where))
                if first != size:
                    raise ValueError(
                        f"{self.function}: {name!r} is {first} in {origin}, but {size} in {where}"
                    )

    def check_any(self, hints: tuple[Any, ...], value: Any, where: str) -> None:
        """One of a union's members must fit."""
        plain = [get_origin(hint) or hint for hint in hints if not _has_spec(hint)]
        if any(isinstance(kind, type) and isinstance(value, kind) for kind in plain):
            return
        errors, before = [], dict(self.seen)
        for hint in filter(_has_spec, hints):
            try:
                return self.check(hint, value, where)
            except (TypeError, ValueError) as error:
                errors.append(error)
                self.seen = dict(before)
        raise errors[0]

    def check(self, hint: Any, value: Any, where: str) -> None:
        origin, parts = get_origin(hint), get_args(hint)
        if not _has_spec(hint):
            return
        if origin is Annotated:
            if value is None and type(None) in get_args(parts[0]):
                return
            self.check(parts[0], value, where)
            for spec in parts[1:]:
                if isinstance(spec, TensorSpec):
                    self.check_tensor(spec, value, where)
        elif origin in _UNIONS:
            self.check_any(parts, value, where)
        elif origin is tuple and ... not in parts:
            if not isinstance(value, tuple | list) or len(value) != len(parts):
                raise TypeError(f"{self.function}: {where} must be a tuple of {len(parts)}")
            for i, (part, item) in enumerate(zip(parts, value, strict=True)):
                self.check(part, item, f"{where}[{i}]")
        elif isinstance(value, Mapping):
            for key, item in value.items():
                self.check(parts[-1], item, f"{where}[{key!r}]")
        elif isinstance(value, tuple | list):
            for i, item in enumerate(value):
                self.check(parts[0], item, f"{where}[{i}]")
        elif origin in (tuple, list, dict):
            raise TypeError(f"{self.function}: {where} must be a {origin.__name__}")


def _specified_hints(function: Callable[..., Any], names: dict[str, Any]) -> dict[str, Any]:
    """Annotations that are text are evaluated; those that cannot be must not mention a spec."""
    hints = {}
    for key, hint in inspect.get_annotations(function).items():
        if isinstance(hint, str):
            try:
                hint = eval(hint, getattr(inspect.unwrap(function), "__globals__", {}), names)
            except NameError:
                if "Annotated" in hint:
                    raise
        if _has_spec(hint):
            hints[key] = hint
    return hints


def checked(function: _F, /) -> _F:
    """Check the arguments and the result that are annotated `Annotated[Tensor, TensorSpec(...)]`.

    Sizes that the specs leave unchecked must agree wherever they have the same name. Such
    annotations may lie within tuples, lists, dicts and unions.
    """
    if not callable(function):
        raise TypeError(f"checked: expected a function, not {type(function).__name__}")
    signature, name = inspect.signature(function), getattr(function, "__name__", "checked")
    written = " ".join(h for h in inspect.get_annotations(function).values() if isinstance(h, str))
    nearby = {key: value for key, value in sys._getframe(1).f_locals.items() if key in written}
    hints = functools.cache(lambda: _specified_hints(function, nearby))  # names may come later

    def check_arguments(arguments: tuple[Any, ...], options: dict[str, Any]) -> _Sizes:
        sizes = _Sizes(name)
        for key, value in signature.bind(*arguments, **options).arguments.items():
            parameter = signature.parameters[key]
            if key in hints() and not (value is None and parameter.default is None):
                several = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
                sizes.check(
                    list[hints()[key]] if several else hints()[key], value, f"argument {key}"
                )  # type: ignore[misc]
        return sizes

    def call(*arguments: Any, **options: Any) -> Any:
        sizes = check_arguments(arguments, options)
        result = function(*arguments, **options)
        sizes.check(hints().get("return"), result, "the result")
        return result

    async def wait(*arguments: Any, **options: Any) -> Any:
        sizes = check_arguments(arguments, options)
        result = await function(*arguments, **options)
        sizes.check(hints().get("return"), result, "the result")
        return result

    wrapper = wait if inspect.iscoroutinefunction(function) else call
    return cast(_F, functools.wraps(function)(wrapper))
