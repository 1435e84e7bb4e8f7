"""What `ndarray` means as a class: to `isinstance`, and as the base of a user's own."""

from __future__ import annotations

import functools
from types import MethodDescriptorType, WrapperDescriptorType
from typing import Any

import numpy as np

from ..._core import NdarrayBase, Routine

_METHODS = {
    name
    for name, member in vars(np.ndarray).items()
    if isinstance(member, MethodDescriptorType | WrapperDescriptorType)
}


class _UserArray(np.ndarray):
    """The base that a user's subclass gets. Its `view` knows `tensorx.numpy.ndarray`."""

    __slots__ = ()

    def view(self, *arguments: Any, **options: Any) -> Any:
        options = {key: _numpy_class(value) for key, value in options.items()}
        return super().view(*map(_numpy_class, arguments), **options)


def _numpy_class(value: Any) -> Any:
    return np.ndarray if isinstance(value, ArrayType) else value


@functools.cache
def _for_either_class(kind: type, name: str) -> Any:
    ours, theirs = type.__getattribute__(kind, name), getattr(_UserArray, name)
    if isinstance(ours, Routine) and name != "view":
        return ours

    @functools.wraps(theirs)
    def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
        chosen = ours if isinstance(self, NdarrayBase) else theirs
        return chosen(self, *arguments, **options)

    return method


def _find_attribute(cls: type, name: str) -> Any:
    """Let a subclass call `ndarray.__getitem__(self, key)`, although it is not really one."""
    return _for_either_class(cls, name) if name in _METHODS else type.__getattribute__(cls, name)


class ArrayType(type):
    """NumPy's own arrays count as instances too, and a subclass is a subclass of NumPy's class."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], members: dict[str, Any], **options: Any
    ) -> Any:
        if not any(isinstance(base, cls) for base in bases):
            return super().__new__(cls, name, bases, members)
        # Only now, since it slows NumPy's search for `__array_ufunc__`.
        cls.__getattribute__ = _find_attribute  # type: ignore[method-assign, assignment]
        bases = tuple(_UserArray if isinstance(base, cls) else base for base in bases)
        return type(name, bases, members, **options)

    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is cls or isinstance(value, np.ndarray)

    def __subclasscheck__(cls, kind: type) -> bool:
        return kind is cls or issubclass(kind, np.ndarray)
