"""JSON, for the command line: a number, nested lists of numbers, or an object of those."""

from __future__ import annotations

import json
import math
from collections import Counter
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

from .._runtime.convert import convert
from .contents import UNNAMED, Advance, Contents, Entry, FormatError, entry_of, quoted
from .source import Source

if TYPE_CHECKING:
    from .._tensor import Tensor

_AT_ONCE = 1 << 16  # elements, which are Python's numbers for a moment
_MOST_EMPTY_LISTS = 1 << 24


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    named = dict(pairs)
    if len(named) < len(pairs):
        name, _ = Counter(name for name, _ in pairs).most_common(1)[0]
        raise FormatError(f"the name {quoted(name)} occurs twice")
    return named


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def parse_json(text: bytes, what: str, *, strict: bool = False) -> Any:
    """Unless `strict`, take what Python adds to JSON: NaN, Infinity and other encodings."""
    try:
        if strict:
            return json.loads(
                text.decode(), object_pairs_hook=_without_repeats, parse_constant=_refuse_constant
            )
        return json.loads(text, object_pairs_hook=_without_repeats)
    except FormatError:
        raise
    except RecursionError:
        raise FormatError(f"{what} is nested too deeply") from None
    except ValueError as error:
        raise FormatError(f"{what} is not valid JSON: {error}") from None


def _read_entry(name: str, data: object, what: str, spells_infinity: bool) -> Entry:
    try:
        x = convert(data, None, "cpu", None, what)
    except (TypeError, ValueError, OverflowError) as error:
        raise FormatError(str(error).replace("dtype=tx.", "--dtype ")) from None
    if not spells_infinity and x.isinf().any():
        raise FormatError(f"{what}: a number is too large even for float64")
    return entry_of(name, x)._replace(literal=data)


def read(source: Source) -> Contents:
    text = source.file.read()
    document, infinite = parse_json(text, "the file"), b"Infinity" in text.replace(b"\0", b"")
    if not isinstance(document, dict):
        return Contents([_read_entry(UNNAMED, document, "the data", infinite)], is_named=False)
    return Contents(
        [_read_entry(name, data, quoted(name), infinite) for name, data in document.items()]
    )


def _leaves(shape: tuple[int, ...]) -> int:
    """Count the numbers, or the empty lists."""
    return math.prod(shape[: shape.index(0)] if 0 in shape else shape)


def _write_lists(file: BinaryIO, x: Tensor, advance: Advance) -> None:
    if _leaves(x.shape) <= _AT_ONCE:
        file.write(json.dumps(x.tolist()).encode())
        advance(x.nbytes)
        return
    step = _AT_ONCE // _leaves(x.shape[1:])
    for start in range(0, len(x), step or 1):
        file.write(b", " if start else b"[")
        if step:
            file.write(json.dumps(x[start : start + step].tolist())[1:-1].encode())
            advance(x[start : start + step].nbytes)
        else:
            _write_lists(file, x[start], advance)
    file.write(b"]")


def write(file: BinaryIO, contents: Contents, advance: Advance) -> None:
    for entry in contents.entries:
        if entry.dtype.kind == "c":
            raise FormatError(
                f"{quoted(entry.name)} is {entry.dtype}, and JSON has no complex numbers"
            )
        if entry.nbytes == 0 and _leaves(entry.shape) > _MOST_EMPTY_LISTS:
            raise FormatError(
                f"{quoted(entry.name)} would be over {_MOST_EMPTY_LISTS:,} empty lists"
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
