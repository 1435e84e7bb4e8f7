"""The class `ndarray`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import NdarrayBase, Tensor, delegate, register_ndarray
from ._registry import routine_at

_OPERATORS = (
    "add subtract multiply divide floor_divide remainder bitwise_and bitwise_or bitwise_xor "
    "left_shift right_shift equal not_equal less less_equal greater greater_equal negative "
    "positive absolute invert square power matmul"
)


class _ArrayType(type):
    """NumPy's own arrays count as instances too, and a subclass is a subclass of NumPy's class."""

    def __new__(
        cls, name: str, bases: tuple[type, ...], members: dict[str, Any], **options: Any
    ) -> Any:
        if not any(isinstance(base, cls) for base in bases):
            return super().__new__(cls, name, bases, members)
        bases = tuple(np.ndarray if isinstance(base, cls) else base for base in bases)
        return type(name, bases, members, **options)

    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is cls or isinstance(value, np.ndarray)

    def __subclasscheck__(cls, kind: type) -> bool:
        return kind is cls or issubclass(kind, np.ndarray)


class ndarray(NdarrayBase, Tensor, metaclass=_ArrayType):
    """A `Tensor` whose methods and operators mean what NumPy's do."""

    __slots__ = ()
    __module__ = "tensorx.numpy"

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        if cls is not ndarray:
            return np.ndarray.__new__(cls, *arguments, **options)
        return delegate(np.ndarray, "numpy.ndarray", arguments, options)

    def __init__(self, *_arguments: object, **_options: object) -> None:
        pass

    def __repr__(self) -> str:
        return repr(self.detach().to("cpu").numpy())

    def __str__(self) -> str:
        return str(self.detach().to("cpu").numpy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.numpy(), dtype, copy=copy)

    def _set_shape(self, shape: Any) -> None:
        self._take_view(self.reshape(shape, copy=False))


# Each of NumPy's methods is a routine, which `implements("ndarray.sum")` can fill.
for _name, _member in vars(np.ndarray).items():
    if _name[0] != "_" and callable(_member) and _name not in ("item", "tolist"):
        setattr(ndarray, _name, routine_at(f"ndarray.{_name}"))

register_ndarray(ndarray, [routine_at(name) for name in _OPERATORS.split()])
