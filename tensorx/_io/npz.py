"""NumPy's format for named arrays: a zip archive of .npy files."""

from __future__ import annotations

import lzma
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from numpy.lib.format import MAGIC_PREFIX

from . import npy
from .contents import (
    Contents,
    Foreign,
    FormatError,
    Keys,
    Member,
    ProgressCallback,
    quoted,
    read_elements,
    select_names,
)
from .source import Source

if TYPE_CHECKING:
    from .._core import Tensor

_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra fields
_MAX_END_RECORD_BYTES = 22 + 0xFFFF  # with the longest comment
_ZIP64_FIELD = 20
_PADDING_FIELD = struct.Struct("<HH")
_PADDING_ID = 0xD935  # as Android's zipalign uses
_MAX_EXPANSION = {ZIP_STORED: 1, ZIP_DEFLATED: 1032}
_FORMAT_CODECS = {"|S3": "ascii", "<U3": "utf-32-le", ">U3": "utf-32-be"}
_SPARSE_INDICES = ("indptr", "indices", "row", "col", "coords", "offsets")


@contextmanager
def _unzipping(what: str) -> Iterator[None]:
    try:
        yield
    except FormatError:
        raise
    except (
        BadZipFile,
        EOFError,
        ValueError,
        RuntimeError,
        OSError,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise FormatError(f"{what} is damaged or cut short: {quoted(str(error))}") from None


def _read_member(source: Source, archive: ZipFile, member: ZipInfo, name: str) -> Member:
    if member.file_size > member.compress_size * _MAX_EXPANSION.get(member.compress_type, 2**63):
        raise FormatError(f"{quoted(name)} is said to be larger than its bytes allow")
    with _unzipping(quoted(name)), archive.open(member) as file:
        if file.read(len(MAGIC_PREFIX)) != MAGIC_PREFIX:
            return Foreign(
                name, "file", None, f"{quoted(name)} is a file with no valid .npy header"
            )
        file.seek(0)
        header = npy.read_header(file, member.file_size, name)
    if isinstance(header, Foreign):
        return header
    start = None
    if member.compress_type == ZIP_STORED:
        source.file.seek(member.header_offset)
        lengths = _LOCAL_HEADER.unpack(source.file.read(_LOCAL_HEADER.size))
        start = member.header_offset + _LOCAL_HEADER.size + sum(lengths) + header.length
        if start + header.nbytes > source.size:
            raise FormatError(f"the file ends in the middle of {quoted(name)}")

    def read_stored() -> Tensor:
        if source.mapped is not None and start is not None:
            return source.tensor_at(
                start, start + header.nbytes, header.dtype, header.stored_shape, name
            )
        with _unzipping(quoted(name)), archive.open(member) as file:
            file.read(header.length)
            return read_elements(file, header.dtype, header.stored_shape, name)

    return header.entry(name, read_stored, source.stamp, start)


def _check_directory(source: Source, members: list[ZipInfo]) -> None:
    """Detect a damaged central directory, of which zipfile silently reads only a part."""
    source.file.seek(max(source.size - _MAX_END_RECORD_BYTES, 0))
    end_record = source.file.read().rpartition(b"PK\5\6")[2]
    count = int.from_bytes(end_record[6:8], "little")
    if count not in (min(len(members), 0xFFFF), len(members) & 0xFFFF, 0xFFFF):
        raise FormatError(f"the zip directory is damaged: it has {len(members)} of {count} members")
    if sum(member.compress_size for member in members) > source.size:
        raise FormatError("the zip archive's members are said to be larger than the file")


def _is_ignored(member: ZipInfo) -> bool:
    """Whether it is a folder, or what macOS adds to an archive."""
    path = member.filename
    return (path.endswith("/") and not member.file_size) or (
        path.startswith("__MACOSX/") and "/._" in path
    )


def _sparse_format(archive: ZipFile, stored: ZipInfo, member: Member) -> str | None:
    """Return the text of the member "format", if it is three letters as SciPy writes it."""
    codec = _FORMAT_CODECS.get(str(member.dtype))
    if codec is None or member.shape != () or stored.file_size > npy.HEADER_LIMIT:
        return None
    with _unzipping("'format'"), archive.open(stored) as file:
        return file.read(stored.file_size)[-len("csr".encode(codec)) :].decode(codec, "replace")


def read(source: Source, keys: Keys) -> Contents:
    with _unzipping("the zip archive"):
        archive = ZipFile(source.file)
    _check_directory(source, archive.infolist())
    members = {  # the last duplicate of a name wins, as in NumPy
        member.filename.removesuffix(".npy"): member
        for member in archive.infolist()
        if not _is_ignored(member)
    }
    found = {
        name: _read_member(source, archive, members[name], name)
        for name in select_names(members, keys)
    }
    format = None
    if keys is None and "format" in found and not found.keys().isdisjoint(_SPARSE_INDICES):
        format = _sparse_format(archive, members["format"], found["format"])
    return Contents(list(found.values()), sparse_format=format)


def write(file: BinaryIO, contents: Contents, advance: ProgressCallback) -> None:
    for entry in contents.entries:
        npy.check_dtype(entry)
        if (
            "\0" in entry.name
            or _is_ignored(ZipInfo(f"{entry.name}.npy"))
            or len(entry.name.encode()) > 65_000
        ):
            raise FormatError(f"a zip archive cannot hold the name {quoted(entry.name)}")
    with ZipFile(file, "w") as archive:
        for entry in contents.entries:
            member = ZipInfo(f"{entry.name}.npy")
            # Padded, so that the elements are aligned and can be mapped.
            fixed = _LOCAL_HEADER.size + _PADDING_FIELD.size + _ZIP64_FIELD
            padding = -(file.tell() + fixed + len(member.filename.encode()) + 2) % 64 + 2
            member.extra = _PADDING_FIELD.pack(_PADDING_ID, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                npy.write_array(stream, entry, advance)
