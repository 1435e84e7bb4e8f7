"""A file that is open for reading, and perhaps mapped into memory."""

from __future__ import annotations

import mmap
import os
from typing import TYPE_CHECKING, BinaryIO

from .._runtime.dtypes import DType
from .._runtime.raw import from_bytes
from .contents import FormatError, read_elements

if TYPE_CHECKING:
    from .._tensor import Tensor


class Source:
    def __init__(self, file: BinaryIO, maps: bool) -> None:
        self.file, self.size = file, os.fstat(file.fileno()).st_size
        if self.size == 0:
            raise FormatError("the file is empty")
        self.mapped = (
            memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)) if maps else None
        )

    def tensor_at(
        self, start: int, end: int, dtype: DType, shape: tuple[int, ...], name: str
    ) -> Tensor:
        if self.mapped is not None:
            return from_bytes(self.mapped[start:end], dtype, shape, "load")
        self.file.seek(start)
        return read_elements(self.file, dtype, shape, name)
