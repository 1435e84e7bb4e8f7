"""Builds, from a type annotation, the function that checks a value against it."""

from __future__ import annotations

import types
import typing
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, get_args, get_origin

from ..._runtime.spec import TensorSpec, is_tensor

if TYPE_CHECKING:
    from .hints import AnnotationScope

SizeBindings: TypeAlias = dict[str, tuple[int, str]]  # axis name: (size, where first seen)
Check: TypeAlias = Callable[[Any, str, SizeBindings], None]  # takes a value and its description
_NUMERIC_TOWER: dict[type, tuple[type, ...]] = {float: (int, float), complex: (int, float, complex)}


def _is_class(kind: object) -> bool:
    """Return whether `kind` can be the second argument of `isinstance`."""
    return (
        isinstance(kind, type)
        and kind is not Any
        and not (getattr(kind, "_is_protocol", False) or typing.is_typeddict(kind))
    )


def _holds_items(value: object, keyed: bool) -> bool:
    return isinstance(value, Mapping if keyed else Collection) and not is_tensor(value)


class CheckBuilder:
    """Turns one function's annotations into checks. An annotation with no spec gives None."""

    def __init__(self, scope: AnnotationScope) -> None:
        self.name, self.resolve = scope.name, scope.resolve
        self.reading: list[object] = []  # stops a recursive alias from looping

    def read(self, hint: Any) -> Check | None:
        if any(type(each) is type(hint) and each == hint for each in self.reading):
            return None
        if (meaning := self.resolve(hint)) is not hint:
            self.reading.append(hint)
            try:
                return self.read(meaning)
            finally:
                self.reading.pop()
        origin, parts = get_origin(hint), get_args(hint)
        if origin is Annotated:
            specs = [part for part in parts[1:] if isinstance(part, TensorSpec)]
            if not specs:
                return self.read(parts[0])
            return self.union(self.members(parts[0]), [self.tensor(specs)])
        if origin in (typing.Union, types.UnionType):
            checks = [self.read(part) for part in parts]
            plain = [part for part, check in zip(parts, checks, strict=True) if check is None]
            return self.union(plain, list(filter(None, checks))) if any(checks) else None
        if origin is tuple and ... not in parts:
            checks = [self.read(part) for part in parts]
            return self.fixed_tuple(checks) if any(checks) else None
        if parts and isinstance(origin, type) and issubclass(origin, Collection):
            keyed = issubclass(origin, Mapping)
            check = self.read(parts[-1 if keyed else 0])
            return check and self.collection(check, keyed)
        return None

    def members(self, hint: Any) -> list[Any]:
        """Return the non-tensor types in a union, such as None in `Tensor | None`."""
        hint = self.resolve(hint)
        if get_origin(hint) not in (typing.Union, types.UnionType):
            return []
        return [kind for kind in get_args(hint) if _is_class(kind) and not hasattr(kind, "spec")]

    def tensor(self, specs: list[TensorSpec]) -> Check:
        named_axes = [
            (axis, name)
            for spec in specs
            for axis, (name, size) in enumerate(
                zip(spec.names or (), spec.shape or (), strict=False)
            )
            if name is not None and size is None
        ]

        def check(x: Any, where: str, bindings: SizeBindings) -> None:
            for spec in specs:
                spec._check(x, f"{self.name}: {where}")
            shape = x.shape
            for axis, name in named_axes:
                size, origin = bindings.setdefault(name, (shape[axis], where))
                if size != shape[axis]:
                    raise ValueError(
                        f"{self.name}: {name!r} is {size} in {origin}, but {shape[axis]} in {where}"
                    )

        return check

    def union(self, plain: list[Any], checks: list[Check]) -> Check:
        """Return a check that accepts any of the `plain` types, or what passes any of `checks`."""
        if not plain and len(checks) == 1:
            return checks[0]
        kinds = [get_origin(hint) or hint for hint in map(self.resolve, plain)]
        known = list(filter(_is_class, kinds))
        classes = tuple(_NUMERIC_TOWER.get(kind, kind) for kind in known)

        def check(value: Any, where: str, bindings: SizeBindings) -> None:
            if isinstance(value, classes):
                return
            errors = []
            for each in checks:
                trial = dict(bindings)
                try:
                    each(value, where, trial)
                    return bindings.update(trial)
                except (TypeError, ValueError) as error:
                    errors.append(error)
            wrong = [error for error in errors if isinstance(error, ValueError)]
            if wrong or len(known) == len(kinds):  # an unresolved type might match
                raise (wrong or errors)[0]

        return check

    def fixed_tuple(self, checks: list[Check | None]) -> Check:
        def check(value: Any, where: str, bindings: SizeBindings) -> None:
            if not isinstance(value, tuple | list) or len(value) != len(checks):
                raise TypeError(f"{self.name}: {where} must be a tuple of {len(checks)}")
            for i, each in enumerate(checks):
                if each is not None:
                    each(value[i], f"{where}[{i}]", bindings)

        return check

    def collection(self, item_check: Check, keyed: bool) -> Check:
        def check(value: Any, where: str, bindings: SizeBindings) -> None:
            if not _holds_items(value, keyed):
                kind = "mapping" if keyed else "sequence"
                raise TypeError(
                    f"{self.name}: {where} must be a {kind}, not {type(value).__name__}"
                )
            for key, item in value.items() if keyed else enumerate(value):
                item_check(item, f"{where}[{key!r}]", bindings)

        return check
