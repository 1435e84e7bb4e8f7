"""Stand-ins for those classes of NumPy's that know an array, or a ufunc, only by its type."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import Ufunc, delegate


class StandIn(type):
    """The type of a class that takes the place of `_theirs`, whose instances count as its own."""

    def _kinds(cls) -> tuple[type, ...]:
        return (vars(cls)["_theirs"], *vars(cls).get("_ours", ())) if "_theirs" in vars(cls) else ()

    def __instancecheck__(cls, value: object) -> bool:
        return super().__instancecheck__(value) or isinstance(value, cls._kinds())

    def __subclasscheck__(cls, kind: type) -> bool:
        return super().__subclasscheck__(kind) or issubclass(kind, cls._kinds())


class _Constructor(StandIn):
    """A call makes an instance of NumPy's class, and a subclass is a subclass of that."""

    _theirs: type

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, members)
        return type(name, tuple(x._theirs if isinstance(x, cls) else x for x in bases), members)

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        return delegate(cls._theirs, cls.__name__, arguments, options, as_ndarrays=False)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls._theirs, name)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls._theirs

    def __hash__(cls) -> int:
        return hash(cls._theirs)


def stand_in(theirs: type, module: str, *ours: type) -> Any:
    """Return a class that gives NumPy's the memory of tensors. `ours` count as its kind too."""
    members = {"__module__": module, "__doc__": theirs.__doc__, "_theirs": theirs, "_ours": ours}
    return _Constructor(theirs.__name__, (), members)


ufunc = stand_in(np.ufunc, "tensorx.numpy", Ufunc)
nditer = stand_in(np.nditer, "tensorx.numpy")


class vectorize(np.vectorize, metaclass=StandIn):
    __doc__ = np.vectorize.__doc__
    __module__ = "tensorx.numpy"  # type: ignore[assignment]
    _theirs = np.vectorize

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return delegate(super().__call__, "vectorize", arguments, options)
