"""A file's table of contents. Tensors are read lazily, so only one need be in memory."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, BinaryIO, NamedTuple, TypeAlias

from .._core import RANK_LIMIT, DType, bytes_of, new_tensor

if TYPE_CHECKING:
    from .._core import Tensor

UNNAMED = "arr_0"  # NumPy's name for an unnamed array
ProgressCallback: TypeAlias = Callable[[int], object]  # takes the bytes just written
Keys: TypeAlias = Sequence[str] | None  # the names to read, or None for all

_CHUNK = 1 << 24
_MAX_LISTED = 8


class FormatError(ValueError):
    """A file is damaged, or a format cannot store a value. The caller adds the path."""


class UnknownNameError(FormatError):
    """A name was asked for that the file lacks."""


class FileStamp(NamedTuple):
    """A file's path, size and modification time, to detect a change after its header is read."""

    path: str
    size: int
    modified: int

    @classmethod
    def of(cls, path: str, file: BinaryIO) -> FileStamp:
        status = os.fstat(file.fileno())
        # Not abspath, which takes "link/.." for the folder that holds the link.
        path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        return cls(path, status.st_size, status.st_mtime_ns)

    @contextmanager
    def reopened(self) -> Iterator[BinaryIO]:
        with open(self.path, "rb") as file:
            if FileStamp.of(self.path, file) != self:
                raise ValueError(
                    f"load: {self.path} has changed since it was opened; load it again"
                )
            yield file


class DataLocation(NamedTuple):
    """The byte offset, axis order and byte order of a tensor's uncompressed data in a file."""

    start: int
    is_fortran: bool = False
    is_swapped: bool = False


class Entry(NamedTuple):
    """A tensor in a file. `read` loads it."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    read: Callable[[], Tensor]
    stamp: FileStamp | None = None
    location: DataLocation | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Foreign(NamedTuple):
    """A member that cannot be loaded as a tensor. It is listed, and does not block the others."""

    name: str
    dtype: str  # as the file format names it
    shape: tuple[int, ...] | None
    reason: str  # an error message that includes the name
    rounded: Entry | None = None  # the nearest tensor, if only precision is lacking


Member: TypeAlias = Entry | Foreign


class Contents(NamedTuple):
    members: Sequence[Member]
    metadata: Mapping[str, str] = {}
    is_named: bool = True  # False if the file is a single unnamed tensor
    sparse_format: str | None = None  # if the members are the arrays of one of SciPy's

    @property
    def entries(self) -> list[Entry]:
        return self.require_tensors("pass keys= to read the others")

    def require_tensors(self, remedy: str) -> list[Entry]:
        """Return all members as tensors, or raise, so that none is silently skipped."""
        entries = [member for member in self.members if isinstance(member, Entry)]
        foreign = [member for member in self.members if isinstance(member, Foreign)]
        if not foreign:
            return entries
        message = foreign[0].reason
        if len(foreign) > 1:
            message += f"; nor can {listed([each.name for each in foreign[1:]])} be read"
        if entries:
            message += f"; {remedy}: {listed([each.name for each in entries])}"
        raise FormatError(message)


def select_names(names: Collection[str], keys: Keys) -> Sequence[str]:
    """Return the names to read, in the order of `keys`."""
    if keys is None:
        return list(names)
    for key in keys:
        if key not in names:
            from difflib import get_close_matches

            close = get_close_matches(key, names, n=1)
            hint = f"did you mean {quoted(close[0])}?" if close else f"it has {listed(list(names))}"
            raise UnknownNameError(f"nothing in it is named {quoted(key)}; {hint}")
    return list(dict.fromkeys(keys))


def entry_of(name: str, x: Tensor) -> Entry:
    return Entry(name, x.dtype, x.shape, lambda: x)


def quoted(text: object) -> str:
    """Return the repr of text from a file, truncated for an error message."""
    shown = repr(text)
    return shown if len(shown) <= 120 else f"{shown[:117]}..."


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(map(quoted, names[:_MAX_LISTED])) + more if names else "no members"


def checked_shape(shape: object, name: str) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple) or any(type(n) is not int or n < 0 for n in shape):
        raise FormatError(f"{quoted(name)} has the impossible shape {quoted(shape)}")
    return tuple(shape)


def dtype_or_foreign(
    name: str, stored: str, dtype: DType | None, shape: tuple[int, ...]
) -> DType | Foreign:
    """Return `dtype`, or a `Foreign` if it or the rank is unsupported.

    `stored` is the file's name for the dtype.
    """
    if dtype is None:
        reason = f"{quoted(name)} has the dtype {quoted(stored)}, which tensorx lacks"
        return Foreign(name, stored, shape, reason)
    if len(shape) > RANK_LIMIT:
        reason = f"{quoted(name)} has more than {RANK_LIMIT} dimensions"
        return Foreign(name, dtype.name, shape, reason)
    if math.prod(filter(None, shape)) * dtype.itemsize >= 2**63:
        raise FormatError(f"{quoted(name)} has a shape that is too large to address")
    return dtype


def read_elements(file: IO[bytes], dtype: DType, shape: tuple[int, ...], name: str) -> Tensor:
    x = new_tensor(shape, dtype, "cpu", False, "load")
    buffer = bytes_of(x, "load")
    for start in range(0, len(buffer), _CHUNK):
        part = buffer[start : start + _CHUNK]
        if file.readinto(part) != len(part):  # type: ignore[attr-defined]
            raise FormatError(f"the file ends in the middle of {quoted(name)}")
    return x


def write_elements(file: IO[bytes], entry: Entry, advance: ProgressCallback) -> None:
    elements = bytes_of(entry.read(), "save")
    if len(elements) != entry.nbytes:
        raise FormatError(f"{quoted(entry.name)} changed while it was saved")
    for start in range(0, len(elements), _CHUNK):
        advance(file.write(elements[start : start + _CHUNK]))
