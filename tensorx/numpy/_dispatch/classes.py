"""Stand-ins for those classes of NumPy's that know an array, or a ufunc, only by its type."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core import Tensor, Ufunc, as_ndarray, delegate, numpy_can_take, tracks
from ..._transforms.ndarrays import is_transforming
from .._arguments.nesting import tensors_in
from .registry import routine_at

_asarray: Any = routine_at("asarray")
_broadcast_arrays: Any = routine_at("broadcast_arrays")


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
        needs_us = is_transforming() or tracks(*tensors_in((*arguments, *options.values())))
        if self.signature is None and callable(self.pyfunc) and needs_us:
            given: dict[Any, Any] = {**dict(enumerate(arguments)), **options}
            arrays = {key: _asarray(x) for key, x in given.items() if key not in self.excluded}
            if arrays and all(isinstance(x, Tensor) and x.size for x in arrays.values()):
                return self._loop(given, arrays, len(arguments))
        return delegate(super().__call__, "vectorize", arguments, options)

    def _loop(self, given: dict[Any, Any], arrays: dict[Any, Any], count: int) -> Any:
        """NumPy's loop would drop a gradient, even one that the function brings in itself."""
        spread, found = _broadcast_arrays(*arrays.values()), []
        for row in zip(*(as_ndarray(x).flat for x in spread), strict=True):
            elements = (x.item() if isinstance(x, np.generic) else x for x in row)
            values = given | dict(zip(arrays, elements, strict=True))
            arguments = [values.pop(i) for i in range(count)]
            found.append(self.pyfunc(*arguments, **values))
        columns = list(zip(*found, strict=True)) if isinstance(found[0], tuple) else [found]
        kinds = self.otypes or [_asarray(column[0]).dtype.char for column in columns]
        pairs = zip(columns, kinds, strict=True)
        results = [_asarray(column, kind).reshape(spread[0].shape) for column, kind in pairs]
        return results[0] if len(results) == 1 else tuple(results)


class ndenumerate(np.ndenumerate, metaclass=StandIn):
    __doc__ = np.ndenumerate.__doc__
    __module__ = "tensorx.numpy"
    _theirs = np.ndenumerate

    def __init__(self, arr: Any) -> None:
        array = _asarray(arr)
        is_plain = isinstance(array, Tensor) and numpy_can_take(array)
        self.iter = (array.numpy() if is_plain else array).flat
