"""`ndarray.flags`, and making an array read-only or writable."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core import Storage, Tensor, is_scalar_tensor, plain

_LISTED = ("c_contiguous", "f_contiguous", "owndata", "writeable", "aligned", "writebackifcopy")
_BITS = (0x1, 0x2, 0x4, 0x400, 0x100, 0x2000)
_COMBINED = ("contiguous", "fortran", "behaved", "carray", "farray", "fnc", "forc")
_KEYS = {name.upper(): name for name in _LISTED + _COMBINED}
_KEYS |= dict(zip("CFOWAX", _LISTED, strict=True), B="behaved", CA="carray", FA="farray")


def _may_be_written(x: Any) -> bool:
    if is_scalar_tensor(x) or x._overlaps or (x.base is not None and x.base._readonly):
        return False
    owner = plain(x).base
    if isinstance(owner, np.ndarray):
        return owner.flags.writeable
    if isinstance(owner, memoryview):
        return not owner.readonly
    return owner is None or isinstance(owner, Storage)


def setflags(x: Any, /, write: Any = None, align: Any = None, uic: Any = None) -> None:
    """Make the array writable or read-only. Its elements are always aligned."""
    if uic:
        raise ValueError("cannot set WRITEBACKIFCOPY flag to True")
    if write is None or bool(write) != x._readonly:
        return
    if write and not _may_be_written(x):
        raise ValueError("cannot set WRITEABLE flag to True of this array")
    x._set_readonly(not write)


class Flags:
    """How an array lies in memory, by attribute or by key, as in `flags["C"]`."""

    __slots__ = ("_array",)

    def __init__(self, array: Tensor) -> None:
        self._array = array

    @property
    def c_contiguous(self) -> bool:
        return self._array.is_contiguous()

    @property
    def f_contiguous(self) -> bool:
        return self._array.T.is_contiguous()

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return not self._array._readonly

    @writeable.setter
    def writeable(self, value: object) -> None:
        setflags(self._array, write=bool(value))

    aligned = property(lambda _: True, lambda self, value: setflags(self._array, align=value))
    writebackifcopy = property(
        lambda _: False, lambda self, value: setflags(self._array, uic=value)
    )
    contiguous, fortran = c_contiguous, f_contiguous
    behaved = property(lambda self: self.writeable)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: self.writeable and self.fnc)
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    forc = property(lambda self: self.c_contiguous or self.f_contiguous)

    @property
    def num(self) -> int:
        return sum(bit for name, bit in zip(_LISTED, _BITS, strict=True) if getattr(self, name))

    def __getitem__(self, key: str | bytes) -> Any:
        return getattr(self, _name_of(key))

    def __setitem__(self, key: str | bytes, value: object) -> None:
        name = _name_of(key)
        if name not in ("writeable", "aligned", "writebackifcopy"):
            raise KeyError("Unknown flag")
        setattr(self, name, value)

    def __eq__(self, other: Any) -> bool:
        return self.num == other.num if hasattr(other, "writebackifcopy") else NotImplemented

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in _LISTED)


def _name_of(key: str | bytes) -> str:
    name = _KEYS.get(key.decode() if isinstance(key, bytes) else key)
    if name is None:
        raise KeyError("Unknown flag")
    return name
