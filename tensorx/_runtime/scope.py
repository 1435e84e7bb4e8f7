"""Releasing the tensors that a block of code makes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self, TypeVar

from .._core import Array, Intercepting, Region

_T = TypeVar("_T")


class Scope:
    """What `tensorx.scope` returns."""

    __slots__ = ("_region",)

    def __init__(self) -> None:
        self._region = Region()

    def __enter__(self) -> Self:
        self._region.enter()
        return self

    def __exit__(self, *_error: object) -> None:
        self._region.leave()

    def keep(self, x: _T, /) -> _T:
        """Let a tensor, or those in tuples, lists and dicts, outlive this scope, and return `x`.

        They pass to the enclosing scope, if there is one.
        """
        pending: list[object] = [x]
        seen, tensors = {}, []
        while pending:
            item = pending.pop()
            if isinstance(item, Array):
                tensors.append(item)
            elif isinstance(item, Intercepting) and hasattr(item, "values"):  # a sparse tensor
                tensors.append(item.values)
            elif not isinstance(item, (tuple, list, Mapping)):
                if item is x:  # containers may hold other things beside tensors
                    raise TypeError(f"keep: expected tensors, not {type(x).__name__}")
            elif id(item) not in seen:
                seen[id(item)] = item
                pending.extend(item.values() if isinstance(item, Mapping) else item)
        self._region.keep(tensors)
        return x


def scope() -> Scope:
    """Return a context manager that closes, on exit, the tensors that this thread or task made.

    Its method `keep(x)` lets a tensor, or those in tuples, lists and dicts, outlive it, and returns
    x. Memory is freed once nothing else uses it.
    """
    return Scope()
