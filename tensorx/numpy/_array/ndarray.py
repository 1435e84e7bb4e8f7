"""The class `ndarray`. Its operators and indexing are native, and most methods are routines."""

from __future__ import annotations

import math
import operator
import sys
from types import GenericAlias
from typing import Any, SupportsIndex

import numpy as np

import tensorx as tx

from ..._core import (
    NdarrayBase,
    Tensor,
    TensorBase,
    as_ndarray,
    delegate,
    is_leaf,
    memory_id,
    new_tensor,
    normalize_shape,
    numpy_can_take,
    plain,
    register_ndarray,
    reshaped,
    scalar_like,
    tracks,
)
from ..._io.exchange import duplicate, reduce_tensor
from ..._runtime.printing import format_repr, format_str
from ..._transforms.ndarrays import DIFFERENTIATING
from .._dispatch.registry import NUMPY_VERSION, routine_at
from . import clients
from . import flags as _flags
from .flat import FlatIterator
from .subclassing import ArrayType

_OPERATORS = (
    "add subtract multiply divide floor_divide remainder bitwise_and bitwise_or bitwise_xor "
    "left_shift right_shift equal not_equal less less_equal greater greater_equal negative "
    "positive absolute invert square power matmul"
)
_asarray: Any = routine_at("asarray")
_empty: Any = routine_at("empty")


def _readable(x: Tensor) -> Any:
    """NumPy's array of the values, for reading. It is a copy if they lie on a GPU."""
    return (x if numpy_can_take(x) else x.detach().to("cpu")).numpy()


def _protocol(name: str) -> property:
    """One that gives out the address. Without it, NumPy calls `__array__`, which says why not."""

    def describe(self: Tensor) -> Any:
        if not numpy_can_take(self):
            raise AttributeError(name)
        return getattr(self.numpy(), name)

    return property(describe)


def _check_constant(x: Tensor, name: str, remedy: str) -> None:
    """Outside a function that is being differentiated, `loss.item()` only reports a value."""
    if tracks(x) and DIFFERENTIATING.get():
        raise RuntimeError(
            f"{name}: the array has a gradient, which would be lost; use {remedy} to keep it, "
            f"or x.detach().{name}() for the value alone"
        )


def _restrided(array: Any, strides: Any) -> Any:
    array.strides = strides
    return array.view()


class ndarray(NdarrayBase, Tensor, metaclass=ArrayType):
    """A `Tensor` whose methods and operators mean what NumPy's do."""

    __slots__ = ()
    __module__ = "tensorx.numpy"
    __array_priority__ = 0.0

    def __new__(
        cls,
        shape: Any,
        dtype: Any = None,
        buffer: Any = None,
        offset: Any = 0,
        strides: Any = None,
        order: Any = None,
    ) -> Any:
        arguments = (shape, dtype, buffer, offset, strides, order)
        if cls is not ndarray:
            return np.ndarray.__new__(cls, *arguments)  # type: ignore[type-var]
        if buffer is None and strides is None:
            return _empty(shape, dtype, "F" if order in ("F", "f") else order or "C")
        return delegate(np.ndarray, "numpy.ndarray", arguments)

    def __init__(self, *_arguments: object, **_options: object) -> None:
        pass

    def __class_getitem__(cls, parameters: Any) -> GenericAlias:
        np.ndarray.__class_getitem__(parameters)  # which counts them
        return GenericAlias(cls, parameters)

    # Memory

    flags = property(_flags.Flags, doc="How the array lies in memory, and if it can be written.")
    data = property(memoryview, doc="A buffer on the elements.")
    setflags = _flags.setflags

    @property
    def ctypes(self) -> Any:
        """The address, shape and strides, for `ctypes`."""
        return self.numpy().ctypes

    def _set_shape(self, shape: Any) -> None:
        view = reshaped(self, shape, None, "shape")
        if memory_id(view) != memory_id(self):
            raise AttributeError(
                "Incompatible shape for in-place modification. "
                "Use `.reshape()` to make a copy with the desired shape."
            )
        self._take_view(view)

    def _set_strides(self, strides: Any) -> None:
        self._take_view(delegate(_restrided, "strides", (self, strides)))

    strides = property(vars(TensorBase)["strides"].__get__, _set_strides)

    def resize(self, /, *new_shape: Any, refcheck: bool = True) -> None:
        """Change the shape in place. The elements keep their order in memory; new ones are 0."""
        shape = new_shape[0] if len(new_shape) == 1 else new_shape
        if not new_shape or shape is None:
            return
        x, by_columns = plain(self), self.flags.fnc
        if not self.flags.forc:
            raise ValueError("resize only works on single-segment arrays")
        shape = normalize_shape(shape, "resize")
        old = (plain(self.T) if by_columns else x).view(-1)
        shape, size = shape[::-1] if by_columns else shape, math.prod(shape)
        if size == x.size:
            view = as_ndarray(old.view(shape))
            return self._take_view(view.T if by_columns else view)
        if self.base is not None:
            raise ValueError("cannot resize this array: it does not own its data")
        if refcheck and sys.getrefcount(self) > 3:  # the caller's, this call's and that one's
            raise ValueError(
                "cannot resize an array that references or is referenced\n"
                "by another object in this way.\nUse the np.resize function or refcheck=False"
            )
        new = new_tensor(shape, x.dtype, x.device, True, "resize")
        new.view(-1)[: old.size] = old[:size]
        self._become(as_ndarray(new).T if by_columns else new, "resize")

    def byteswap(self, /, inplace: bool = False) -> Any:
        """Return the elements with the bytes of each reversed."""
        arguments = (self, inplace)
        return delegate(np.ndarray.byteswap, "byteswap", arguments, writes=bool(inplace))

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + (self.nbytes if self.base is None else 0)

    # Parts

    @property
    def flat(self) -> FlatIterator:
        """The elements in row-major order, to iterate over, index or assign to."""
        return FlatIterator(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    @property
    def real(self) -> Any:
        """The real part, as a view."""
        return tx.real(self) if plain(self).dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        """The imaginary part, as a view. That of a real array is zeros, and read-only."""
        x = plain(self)
        if x.dtype.kind == "c":
            return tx.imag(self)
        zeros = as_ndarray(scalar_like(x.new_zeros(x.shape), x))
        zeros._set_readonly(True)
        return zeros

    @imag.setter
    def imag(self, value: Any) -> None:
        if plain(self).dtype.kind != "c":
            raise TypeError("array does not have imaginary part to set")
        self.imag[...] = value

    def item(self, /, *args: Any) -> Any:
        """Return an element as a Python number: the only one, or that at a flat or full index."""
        if not args:
            _check_constant(self, "item", "x.reshape(())")
            return Tensor.item(self)
        if len(args) == 1 == self.ndim and type(args[0]) is int and not tracks(self):
            return plain(self)[args[0]].item()
        key = args[0] if len(args) == 1 and isinstance(args[0], tuple) else args
        key = tuple(map(operator.index, key))
        if len(key) == self.ndim:
            return self[key].item()
        if len(key) > 1:
            raise ValueError("incorrect number of indices for array")
        return self.flat[key[0]].item() if key else self.item()

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python numbers."""
        _check_constant(self, "tolist", "list(x)")
        return Tensor.tolist(self)

    def __contains__(self, value: Any) -> bool:
        found = self == value
        return bool(found if isinstance(found, bool) else found.any())

    # Text

    def __repr__(self) -> str:
        if numpy_can_take(self):
            return repr(self.numpy())
        return format_repr(self if self._closed else plain(self), "array(")

    def __str__(self) -> str:
        x = plain(self)
        is_far = x.ndim and x.device != "cpu"  # only the elements that are shown need travel
        if x._traced or x._batched or x.dtype is tx.bfloat16 or is_far:
            return format_str(x)
        return str(_readable(x))

    def __format__(self, spec: str) -> str:
        if self.ndim or self._batched or (self._traced and not spec):
            return object.__format__(self, "" if self._batched else spec)
        return format(Tensor.item(self), spec)

    # Copies and pickles

    def __copy__(self, _memo: object = None, /) -> Any:
        return duplicate(self) if self.requires_grad else self.copy("K")  # type: ignore[call-arg]

    __deepcopy__ = __copy__

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> tuple[Any, ...]:
        by_columns, learns = self.flags.fnc, self.requires_grad and is_leaf(self)
        x = self.detach() if learns else self
        rebuild, state = reduce_tensor(plain(x.T if by_columns else x), protocol)
        return ndarray._rebuild, (rebuild, state, by_columns, learns)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__reduce_ex__(2)

    @staticmethod
    def _rebuild(rebuild: Any, state: Any, by_columns: bool, learns: bool) -> Any:
        """Stored pickles call this by its name, with the pickle of a tensor."""
        x = rebuild(*state)
        x = as_ndarray(x.permute(*reversed(range(x.ndim))) if by_columns else x)
        return x.requires_grad_() if learns else x

    def __setstate__(self, state: Any, /) -> None:
        """Take the state of a pickle of NumPy's."""
        array = np.empty(0)
        array.__setstate__(state)
        self._become(tx.asarray(array, device=self.device), "__setstate__")

    # Other libraries

    device = property(clients.device)
    __array_function__ = clients.array_function
    __array_namespace__ = clients.array_namespace
    __array_interface__ = _protocol("__array_interface__")
    __array_struct__ = _protocol("__array_struct__")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return Tensor.__array__(plain(self), dtype, copy)

    def __array_finalize__(self, _parent: object, /) -> None:
        pass

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: Any = True, /) -> Any:
        if not isinstance(array, ndarray):
            raise TypeError("__array_wrap__: expected an array")
        is_scalar = return_scalar and array.ndim == 0 and NUMPY_VERSION >= (2, 2)
        return array[()] if is_scalar else _asarray(array)


def _conversion(name: str, takes_any_rank: bool = False) -> Any:
    """Unless the array is one number, NumPy says whether it converts, and with what warning."""
    native, is_smooth = getattr(Tensor, name), name in ("__float__", "__complex__")

    def convert(self: Tensor) -> Any:
        if is_smooth and tracks(self):  # as in `math.sin(x)`, or an element of NumPy's own array
            raise RuntimeError(
                f"{name.strip('_')}: the array has a gradient, which would be lost; compute with "
                "the functions of tensorx.numpy, or call detach() for the value alone"
            )
        if self.ndim == 0 or (takes_any_rank and self.size == 1):
            return native(self)
        sample = _readable(self) if self.size == 1 else np.empty(min(self.size, 2))
        return getattr(sample, name)()

    return convert


# Each of NumPy's other methods is a routine, which `implements("ndarray.sum")` can fill.
for _name, _member in vars(np.ndarray).items():
    _is_ours = _name in vars(ndarray) or _name == "to_device"
    if _name[0] != "_" and callable(_member) and not _is_ours:
        _routine: Any = routine_at(f"ndarray.{_name}")
        _routine.writes |= _name == "setfield"
        setattr(ndarray, _name, _routine)

register_ndarray(ndarray, [routine_at(name) for name in _OPERATORS.split()])
# Afterwards, since that resets these along with the operators.
for _name in ("__bool__", "__int__", "__float__", "__complex__"):
    setattr(ndarray, _name, _conversion(_name, takes_any_rank=_name == "__bool__"))
