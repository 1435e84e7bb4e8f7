"""NumPy's format for one array. NumPy reads and writes the header."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib import format as numpy_format

from .._core import DTYPES, DType, convert
from .contents import (
    UNNAMED,
    Contents,
    DataLocation,
    Entry,
    FileStamp,
    Foreign,
    FormatError,
    Keys,
    ProgressCallback,
    checked_shape,
    dtype_or_foreign,
    quoted,
    write_elements,
)
from .source import Source

if TYPE_CHECKING:
    from .._core import Tensor

HEADER_LIMIT = 10_000  # bytes, as in NumPy, which applies it only after reading them all


class Header(NamedTuple):
    dtype: DType
    stored_shape: tuple[int, ...]  # reversed, for Fortran's order
    is_fortran: bool
    is_swapped: bool
    length: int  # in bytes

    @property
    def nbytes(self) -> int:
        return math.prod(self.stored_shape) * self.dtype.itemsize

    def entry(
        self, name: str, read_stored: Callable[[], Tensor], stamp: FileStamp, start: int | None
    ) -> Entry:
        def read() -> Tensor:
            x = read_stored()
            if self.is_swapped:
                x = x if x.numpy().flags.writeable else convert(x, None, None, True, "load")
                x.numpy().byteswap(inplace=True)
            return x.permute(range(x.ndim)[::-1]) if self.is_fortran else x

        shape = self.stored_shape[:: -1 if self.is_fortran else 1]
        location = None if start is None else DataLocation(start, self.is_fortran, self.is_swapped)
        return Entry(name, self.dtype, shape, read, stamp, location)


def read_header(file: IO[bytes], size: int, name: str) -> Header | Foreign:
    """Read the header of a .npy stream of `size` bytes, and check the length of its data."""
    try:
        major, minor = numpy_format.read_magic(file)
        if major not in (1, 2, 3) or minor:
            raise ValueError(f"version {major}.{minor} of the format is unknown")
        parse = (
            numpy_format.read_array_header_1_0 if major == 1 else numpy_format.read_array_header_2_0
        )
        prefix = file.read(2 if major == 1 else 4)
        if (length := int.from_bytes(prefix, "little")) > HEADER_LIMIT:
            excess = f"has {length:,} bytes; the limit is {HEADER_LIMIT:,}"
            if length > size:
                raise ValueError(f"it {excess}")
            # A structured dtype with hundreds of fields can have a valid header this long.
            return Foreign(name, "unknown", None, f"the header of {quoted(name)} {excess}")
        with warnings.catch_warnings(action="ignore"):  # about headers that Python 2 wrote
            shape, is_fortran, stored = parse(io.BytesIO(prefix + file.read(length)))
        if any(abs(size) >> 64 for size in shape):  # a hex literal can be too long to print
            raise ValueError("a size does not fit 64 bits")
    except OSError:
        raise
    except Exception as error:  # the header is a Python literal, whose parser fails in many ways
        cause = quoted(str(error).partition("\n")[0])
        raise FormatError(f"{quoted(name)} has no valid .npy header: {cause}") from None
    shape = checked_shape(shape, name)
    if stored.hasobject:
        reason = f"{quoted(name)} holds pickled objects, which are never loaded"
        return Foreign(name, "object", shape, reason)
    kind = "record" if stored.names else str(stored)
    dtype = dtype_or_foreign(name, kind, DTYPES.get(stored.name), shape)
    if isinstance(dtype, Foreign):
        return dtype
    shape = shape[:: -1 if is_fortran else 1]
    header = Header(dtype, shape, is_fortran, not stored.isnative, file.tell())
    if header.nbytes != size - header.length:
        problem = "is cut short" if header.nbytes > size - header.length else "is followed by more"
        raise FormatError(
            f"{quoted(name)} {problem}: it needs {header.nbytes:,} bytes, "
            f"and there are {size - header.length:,}"
        )
    return header


def read(source: Source, keys: Keys) -> Contents:
    if keys is not None:
        raise FormatError(".npy holds one tensor and no names to choose from")
    header = read_header(source.file, source.size, UNNAMED)
    if isinstance(header, Foreign):
        return Contents([header], is_named=False)
    span = (header.length, source.size, header.dtype, header.stored_shape, UNNAMED)
    entry = header.entry(UNNAMED, lambda: source.tensor_at(*span), source.stamp, header.length)
    return Contents([entry], is_named=False)


def check_dtype(entry: Entry) -> None:
    if entry.dtype.name == "bfloat16":
        raise FormatError(
            f"{quoted(entry.name)} is bfloat16, which NumPy's formats lack; "
            "use .safetensors, or cast to float32"
        )


def write_array(file: IO[bytes], entry: Entry, advance: ProgressCallback) -> None:
    fields = {"descr": np.dtype(entry.dtype.name).str, "fortran_order": False, "shape": entry.shape}
    numpy_format.write_array_header_1_0(file, fields)
    write_elements(file, entry, advance)


def write(file: IO[bytes], contents: Contents, advance: ProgressCallback) -> None:
    if len(contents.entries) != 1:
        raise FormatError(
            f".npy holds one tensor, not {len(contents.entries)}; use .npz or .safetensors"
        )
    check_dtype(contents.entries[0])
    write_array(file, contents.entries[0], advance)
