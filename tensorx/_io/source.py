"""A file that is open for reading, and perhaps mapped into memory."""

from __future__ import annotations

import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

from .._core import DType, from_bytes
from .contents import FileStamp, FormatError, read_elements

if TYPE_CHECKING:
    from .._core import Tensor

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def refuse_lfs_pointer(content: bytes) -> None:
    if content.startswith(_LFS_POINTER):
        raise FormatError(
            "it is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`"
        )


class Source:
    def __init__(self, path: str, file: BinaryIO, use_mmap: bool) -> None:
        self.file, self.stamp = file, FileStamp.of(path, file)
        self.size = self.stamp.size
        if self.size == 0:
            raise FormatError("the file is empty")
        refuse_lfs_pointer(file.read(len(_LFS_POINTER)))
        file.seek(0)
        self.mapped = (
            memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)) if use_mmap else None
        )

    def tensor_at(
        self, start: int, end: int, dtype: DType, shape: tuple[int, ...], name: str
    ) -> Tensor:
        """Read the tensor in a byte range. A closed file, such as a shard, is reopened."""
        if self.mapped is not None:
            return from_bytes(self.mapped[start:end], dtype, shape, "load")
        if not self.file.closed:
            self.file.seek(start)
            return read_elements(self.file, dtype, shape, name)
        with self.stamp.reopened() as file:
            file.seek(start)
            return read_elements(file, dtype, shape, name)


@contextmanager
def opened(path: str, use_mmap: bool) -> Iterator[Source]:
    if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe could wait for ever
        raise FormatError("it is not a regular file")
    with open(path, "rb") as file:
        yield Source(path, file, use_mmap)
