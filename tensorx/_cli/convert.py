"""`tensorx convert`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import tensorx as tx
from tensorx._cli.arguments import add_force, add_keys
from tensorx._cli.casts import checked_cast
from tensorx._cli.dtypes import parse_dtype
from tensorx._cli.errors import CommandError
from tensorx._cli.exits import as_command_errors
from tensorx._cli.files import require_writable
from tensorx._cli.formatting import count_of, format_bytes
from tensorx._cli.terminal import byte_progress, show
from tensorx._core import DTYPES, DType
from tensorx._io.contents import Contents, Entry, Foreign, listed, quoted
from tensorx._io.files import (
    ALL_FORMATS,
    error_context,
    expand_path,
    format_of,
    keeps_metadata,
    reading,
    write,
)

SUMMARY = "convert a file of tensors to another format or dtype"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="IN", help=f"one of {', '.join(ALL_FORMATS)}, or an index of shards"
    )
    parser.add_argument("target", metavar="OUT", help="a new file with one of those suffixes")
    parser.add_argument(
        "--dtype",
        type=parse_dtype,
        metavar="DTYPE",
        help="cast to this dtype (bfloat16 or bf16); "
        "a float one leaves other kinds alone if the file has floats",
    )
    add_keys(parser)
    parser.add_argument(
        "--skip-foreign", action="store_true", help="leave out the members that no tensor can hold"
    )
    add_force(parser)


def run(options: argparse.Namespace) -> int:
    source, target = expand_path(options.source, "convert"), expand_path(options.target, "convert")
    dtype = DTYPES.get(options.dtype)
    with as_command_errors():
        reader = format_of(source, ALL_FORMATS, "convert")
        writer = format_of(target, ALL_FORMATS, "convert")
        if target.lower().endswith(".index.json"):
            raise CommandError(f"convert: {target}: shards are not written; name one .safetensors")
        require_writable(Path(target), options.force)
        with reading(source, reader, False, "convert", options.keys) as given:
            if given.sparse_format is not None:
                raise CommandError(
                    f"convert: {source} holds a SciPy sparse array, and tensorx writes only dense "
                    "tensors; read it with tensorx.load, or pass --keys to convert its parts"
                )
            own, skipped = _entries(given, dtype, options.skip_foreign)
            entries = [
                _converted(entry, to, source)
                for entry, to in zip(own, _target_dtypes(own, dtype), strict=True)
            ]
            total = sum(entry.nbytes for entry in entries)
            with byte_progress(total) as advance:
                contents = given._replace(members=entries)
                write(target, writer, contents, advance, "convert", overwrite=options.force)
    show(f"{target}: {count_of(len(entries), 'tensor')}, {format_bytes(total)}")
    if skipped:
        show(f"Left out: {listed(skipped)}")
    if dtype is not None and (kept := sum(entry.dtype is not dtype for entry in entries)):
        show(f"{count_of(kept, 'tensor')} of another kind than {dtype} kept the old dtype")
    if given.metadata and not keeps_metadata(writer):
        show("The metadata is left out, because only .safetensors has any")
    return 0


def _entries(given: Contents, dtype: DType | None, skips: bool) -> tuple[list[Entry], list[str]]:
    """Return the tensors to convert, and the names that are left out."""
    rounds = dtype is not None and dtype.kind in "fc"
    members = [
        each.rounded if rounds and isinstance(each, Foreign) and each.rounded else each
        for each in given.members
    ]
    entries = [each for each in members if isinstance(each, Entry)]
    if skips and entries:
        return entries, [each.name for each in members if isinstance(each, Foreign)]
    remedy = "pass --skip-foreign or --keys to convert the others"
    return given._replace(members=members).require_tensors(remedy), []


def _target_dtypes(entries: Sequence[Entry], dtype: DType | None) -> list[DType]:
    own = [entry.dtype for entry in entries]
    if dtype is None:
        return own
    # A checkpoint's indices and masks would be ruined by a cast that is meant for its weights.
    only_floats = dtype.kind == "f" and any(each.kind == "f" for each in own)
    return [each if only_floats and each.kind != "f" else dtype for each in own]


def _converted(entry: Entry, dtype: DType, path: str) -> Entry:
    if entry.dtype.kind == "c" and dtype.kind != "c":
        raise CommandError(
            f"convert: {quoted(entry.name)} as {dtype} would lose its imaginary part"
        )

    def read() -> tx.Tensor:
        tx.empty_cache()  # the previous tensor's block is unlikely to be reused
        with error_context(path, "convert"):
            return checked_cast(entry.read(), dtype, entry.name)

    return entry._replace(dtype=dtype, read=read)
