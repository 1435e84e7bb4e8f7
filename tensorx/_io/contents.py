"""What a file holds, in a form that lets one tensor at a time be in memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._dispatch.fill import new_tensor
from .._runtime.dtypes import DType
from .._runtime.layout import RANK_LIMIT
from .._runtime.raw import bytes_of

if TYPE_CHECKING:
    from .._tensor import Tensor

UNNAMED = "arr_0"  # as NumPy calls a lone array
Advance: TypeAlias = Callable[[int], object]  # is told how many more bytes of tensors are written

_CHUNK = 1 << 24


class FormatError(ValueError):
    """A file is damaged, or a format cannot hold something. The caller adds which file."""


class Place(NamedTuple):
    """Where and how a file holds a tensor's elements, if they are not compressed."""

    start: int
    is_fortran: bool = False
    is_swapped: bool = False


class Entry(NamedTuple):
    name: str
    dtype: DType
    shape: tuple[int, ...]
    read: Callable[[], Tensor]
    literal: Any = None  # the numbers as a text format gave them, before any was rounded
    place: Place | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Contents(NamedTuple):
    entries: Sequence[Entry]
    metadata: Mapping[str, str] = {}
    is_named: bool = True  # or else there is one tensor


def entry_of(name: str, x: Tensor) -> Entry:
    return Entry(name, x.dtype, x.shape, lambda: x)


def quoted(text: object) -> str:
    """Return text from a file as a message may show it."""
    shown = repr(text)
    return shown if len(shown) <= 120 else f"{shown[:117]}..."


def checked_shape(shape: object, dtype: DType, name: str) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple) or any(type(n) is not int or n < 0 for n in shape):
        raise FormatError(f"{quoted(name)} has the impossible shape {quoted(shape)}")
    if len(shape) > RANK_LIMIT:
        raise FormatError(f"{quoted(name)} has more than {RANK_LIMIT} dimensions")
    if math.prod(filter(None, shape)) * dtype.itemsize >= 2**63:
        raise FormatError(f"{quoted(name)} has a shape that is too large to address")
    return tuple(shape)


def read_elements(file: IO[bytes], dtype: DType, shape: tuple[int, ...], name: str) -> Tensor:
    x = new_tensor(shape, dtype, "cpu", False, "load")
    room = bytes_of(x, "load")
    for start in range(0, len(room), _CHUNK):
        part = room[start : start + _CHUNK]
        if file.readinto(part) != len(part):  # type: ignore[attr-defined]
            raise FormatError(f"the file ends in the middle of {quoted(name)}")
    return x


def write_elements(file: IO[bytes], entry: Entry, advance: Advance) -> None:
    elements = bytes_of(entry.read(), "save")
    if len(elements) != entry.nbytes:
        raise FormatError(f"{quoted(entry.name)} changed while it was saved")
    for start in range(0, len(elements), _CHUNK):
        advance(file.write(elements[start : start + _CHUNK]))
