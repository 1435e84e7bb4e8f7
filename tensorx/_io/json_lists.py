"""JSON, for the command line: a number, nested lists of numbers, or an object of those."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, BinaryIO

from .._core import convert, is_beyond_double
from . import shards
from .contents import (
    UNNAMED,
    Contents,
    Entry,
    Foreign,
    FormatError,
    Keys,
    Member,
    ProgressCallback,
    entry_of,
    quoted,
    select_names,
)
from .json_text import exact_if_whole, parse_json
from .numbers import InexactError, exact_tensor, numbers_in
from .source import Source

if TYPE_CHECKING:
    from .._core import Tensor

_CHUNK_ELEMENTS = 1 << 16  # converted to Python numbers at a time
_MAX_EMPTY_LISTS = 1 << 24
_KINDS = {dict: "object", str: "text", type(None): "null", list: "list"}


def _read_member(name: str, data: object, what: str) -> Member:
    kind = _KINDS.get(type(data), "number")
    if kind not in ("list", "number"):
        found = "an object" if kind == "object" else kind
        return Foreign(name, kind, None, f"{what} is {found}, not a number or a list of them")
    try:
        x, problem = exact_tensor(data, what), None
    except (InexactError, OverflowError) as error:
        problem = str(error)
    except (TypeError, ValueError) as error:
        reason = (
            str(error).replace(", not None", ", not null").replace(", not dict", ", not an object")
        )
        return Foreign(name, kind, None, reason)
    if problem:
        try:
            x = convert(data, "float64", "cpu", None, what)
        except (TypeError, ValueError, OverflowError) as error:
            return Foreign(name, kind, None, str(error))
    if x.isinf().any() and any(type(v) is float and math.isinf(v) for v in numbers_in(data)):
        return Foreign(name, kind, x.shape, f"{what}: a number is too large even for float64")
    if problem:
        reason = f"{problem}; converting with --dtype float64 rounds it"
        return Foreign(name, kind, x.shape, reason, entry_of(name, x))
    return entry_of(name, x)


def read(source: Source, keys: Keys) -> Contents:
    text = source.file.read()
    document = parse_json(text, "the file")
    if shards.is_index(document):
        return shards.read_index(source, document, keys)
    contents = _read_document(document, keys)
    if any(isinstance(each, Entry) and is_beyond_double(each.read()) for each in contents.members):
        # A whole number may have been rounded. That is rare, and this parser is slower.
        return _read_document(parse_json(text, "the file", parse_float=exact_if_whole), keys)
    return contents


def _read_document(document: object, keys: Keys) -> Contents:
    if isinstance(document, dict):
        names = select_names(document, keys)
        return Contents([_read_member(name, document[name], quoted(name)) for name in names])
    if keys is not None:
        raise FormatError("it is not a JSON object, so it has no names to choose from")
    member = _read_member(UNNAMED, document, "the data")
    if isinstance(member, Foreign) and member.rounded is None:
        raise FormatError(member.reason)
    return Contents([member], is_named=False)


def _leaf_count(shape: tuple[int, ...]) -> int:
    """Return how many numbers the nested lists hold, or how many empty lists if a size is 0."""
    return math.prod(shape[: shape.index(0)] if 0 in shape else shape)


def _write_lists(file: BinaryIO, x: Tensor, advance: ProgressCallback) -> None:
    if _leaf_count(x.shape) <= _CHUNK_ELEMENTS:
        file.write(json.dumps(x.tolist()).encode())
        advance(x.nbytes)
        return
    step = _CHUNK_ELEMENTS // _leaf_count(x.shape[1:])
    for start in range(0, len(x), step or 1):
        file.write(b", " if start else b"[")
        if step:
            file.write(json.dumps(x[start : start + step].tolist())[1:-1].encode())
            advance(x[start : start + step].nbytes)
        else:
            _write_lists(file, x[start], advance)
    file.write(b"]")


def write(file: BinaryIO, contents: Contents, advance: ProgressCallback) -> None:
    for entry in contents.entries:
        if entry.dtype.kind == "c":
            raise FormatError(
                f"{quoted(entry.name)} is {entry.dtype}, and JSON has no complex numbers"
            )
        if entry.nbytes == 0 and _leaf_count(entry.shape) > _MAX_EMPTY_LISTS:
            raise FormatError(
                f"{quoted(entry.name)} would be over {_MAX_EMPTY_LISTS:,} empty lists"
            )
    if not contents.is_named:
        _write_lists(file, contents.entries[0].read(), advance)
        file.write(b"\n")
        return
    file.write(b"{")
    for number, entry in enumerate(contents.entries):
        file.write(f"{',' if number else ''}\n  {json.dumps(entry.name)}: ".encode())
        _write_lists(file, entry.read(), advance)
    file.write(b"\n}\n")
