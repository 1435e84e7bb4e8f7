"""The safetensors format: a length, a JSON header, and little-endian elements with no gaps."""

from __future__ import annotations

import json
import re
from functools import partial
from typing import Any, BinaryIO

from .._core import DTYPES
from .contents import (
    Contents,
    DataLocation,
    Entry,
    Foreign,
    FormatError,
    Keys,
    Member,
    ProgressCallback,
    checked_shape,
    dtype_or_foreign,
    quoted,
    select_names,
    write_elements,
)
from .json_text import parse_json
from .source import Source

HEADER_LIMIT = 100_000_000  # as in the reference implementation

_METADATA = "__metadata__"
_SURROGATE = re.compile("[\ud800-\udfff]")  # which a JSON escape can spell
_CODES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    **{
        name: f"{dtype.kind.upper()}{8 * dtype.itemsize}"
        for name, dtype in DTYPES.items()
        if name not in ("bool", "bfloat16", "complex128")
    },
}
_DTYPES = {code: DTYPES[name] for name, code in _CODES.items()}


def _read_header(source: Source) -> tuple[dict[str, Any], int]:
    """Return the header, and where the data begins."""
    length = int.from_bytes(source.file.read(8), "little")
    if length > source.size - 8:
        raise FormatError(
            f"the header is said to take {length:,} bytes, and the file has {source.size:,}; "
            "it is cut short, or is not safetensors"
        )
    if length > HEADER_LIMIT:
        raise FormatError(f"the header has {length:,} bytes; the limit is {HEADER_LIMIT:,}")
    header = parse_json(source.file.read(length), "the header", strict=True)
    if not isinstance(header, dict):
        raise FormatError("the header is not a JSON object")
    return header, 8 + length


def _read_member(source: Source, data: int, name: str, fields: Any) -> tuple[int, int, Member]:
    if not isinstance(fields, dict) or not fields.keys() >= {"dtype", "shape", "data_offsets"}:
        raise FormatError(f"{quoted(name)} lacks its dtype, shape or data_offsets")
    code, offsets = fields["dtype"], fields["data_offsets"]
    if not isinstance(code, str):
        raise FormatError(f"{quoted(name)} has the impossible dtype {quoted(code)}")
    is_pair = isinstance(offsets, list) and [type(each) for each in offsets] == [int, int]
    if not is_pair or offsets[0] > offsets[1]:
        raise FormatError(f"{quoted(name)} has the impossible data_offsets {quoted(offsets)}")
    start, end, shape = data + offsets[0], data + offsets[1], checked_shape(fields["shape"], name)
    dtype = dtype_or_foreign(name, code, _DTYPES.get(code), shape)
    member: Member
    if isinstance(dtype, Foreign):
        member = dtype
    else:
        read = partial(source.tensor_at, start, end, dtype, shape, name)
        member = Entry(name, dtype, shape, read, source.stamp, DataLocation(start))
        if end - start != member.nbytes:
            raise FormatError(
                f"{quoted(name)} needs {member.nbytes:,} bytes for {shape} of {dtype}, "
                f"and its data_offsets are {quoted(offsets)}"
            )
    if end > source.size:
        raise FormatError(
            f"the file is cut short: its {source.size:,} bytes end before {quoted(name)} does"
        )
    return start, end, member


def read(source: Source, keys: Keys) -> Contents:
    header, offset = _read_header(source)
    if (metadata := header.pop(_METADATA, None)) is None:
        metadata = {}
    if not isinstance(metadata, dict) or not all(isinstance(v, str) for v in metadata.values()):
        raise FormatError(f"{_METADATA} does not map names to text")
    if _SURROGATE.search("".join([*header, *metadata, *metadata.values()])):
        raise FormatError("the header has a lone surrogate, which is not text")
    spans = [_read_member(source, offset, name, fields) for name, fields in header.items()]
    for start, end, member in sorted(spans, key=lambda span: span[:2]):
        if start != offset:
            problem = "overlaps what comes before it" if start < offset else "follows a gap"
            raise FormatError(f"the data of {quoted(member.name)} {problem}")
        offset = end
    if offset != source.size:
        raise FormatError(f"{source.size - offset:,} bytes at the end belong to no tensor")
    members = {member.name: member for _, _, member in spans}
    return Contents([members[name] for name in select_names(members, keys)], metadata)


def write(file: BinaryIO, contents: Contents, advance: ProgressCallback) -> None:
    header: dict[str, object] = {_METADATA: dict(contents.metadata)} if contents.metadata else {}
    header |= dict.fromkeys(entry.name for entry in contents.entries)
    # With the widest first, every tensor is aligned and can be mapped.
    entries, offset = sorted(contents.entries, key=lambda entry: -entry.dtype.itemsize), 0
    for entry in entries:
        if entry.name == _METADATA:
            raise FormatError(f"safetensors reserves the name {_METADATA}")
        if entry.dtype.name not in _CODES:
            raise FormatError(
                f"{quoted(entry.name)} is {entry.dtype}, which safetensors lacks; use .npz"
            )
        span = [offset, offset := offset + entry.nbytes]
        header[entry.name] = {
            "dtype": _CODES[entry.dtype.name],
            "shape": entry.shape,
            "data_offsets": span,
        }
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % 64)
    if len(text) > HEADER_LIMIT:
        raise FormatError(
            f"the header would have {len(text):,} bytes; the limit is {HEADER_LIMIT:,}"
        )
    file.write(len(text).to_bytes(8, "little") + text)
    for entry in entries:
        write_elements(file, entry, advance)
