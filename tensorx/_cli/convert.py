"""`tensorx convert`."""

import argparse
import math
from contextlib import suppress

import tensorx as tx
from tensorx._bench.errors import BenchError
from tensorx._cli.exits import refusing
from tensorx._cli.formatting import count_of, format_bytes
from tensorx._cli.terminal import byte_progress, show
from tensorx._io.contents import Contents, Entry, quoted
from tensorx._io.files import ALL_FORMATS, blaming, format_of, reading, write
from tensorx._runtime.dtypes import DTYPES, DType

SUMMARY = "convert a file of tensors to another format or dtype"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help=f"one of {', '.join(ALL_FORMATS)}")
    parser.add_argument(
        "target", metavar="OUT", help="likewise; an old file is replaced at the end"
    )
    parser.add_argument(
        "--dtype",
        choices=list(DTYPES),
        metavar="DTYPE",
        help="cast to this dtype; a float one leaves other kinds alone if the file has floats",
    )


def run(options: argparse.Namespace) -> int:
    dtype = DTYPES.get(options.dtype)
    # Numbers in JSON that are to be cast are rounded only once.
    with refusing(), tx.defaults(dtype=tx.float32 if dtype is None else tx.float64):
        reader = format_of(options.source, ALL_FORMATS, "convert")
        writer = format_of(options.target, ALL_FORMATS, "convert")
        with reading(options.source, reader, False, "convert") as given:
            dtypes = _target_dtypes(given, dtype)
            entries = [
                _converted(entry, to, options.source)
                for entry, to in zip(given.entries, dtypes, strict=True)
            ]
            total = sum(entry.nbytes for entry in entries)
            with byte_progress(total) as advance:
                write(options.target, writer, given._replace(entries=entries), advance, "convert")
    show(f"{options.target}: {count_of(len(entries), 'tensor')}, {format_bytes(total)}")
    if dtype is not None and (kept := sum(each is not dtype for each in dtypes)):
        show(f"{count_of(kept, 'tensor')} of another kind than {dtype} kept the old dtype")
    if given.metadata and not writer.__name__.endswith("safetensors"):
        show("The metadata is left out, because only .safetensors has any")
    return 0


def _target_dtypes(contents: Contents, dtype: DType | None) -> list[DType]:
    own = [entry.dtype for entry in contents.entries]
    if dtype is None:
        return own
    # A checkpoint's indices and masks would be ruined by a cast that is meant for its weights.
    only_floats = dtype.kind == "f" and any(each.kind == "f" for each in own)
    return [each if only_floats and each.kind != "f" else dtype for each in own]


def _converted(entry: Entry, dtype: DType, path: str) -> Entry:
    if entry.dtype.kind == "c" and dtype.kind != "c":
        raise BenchError(f"convert: {quoted(entry.name)} as {dtype} would lose its imaginary part")

    def read() -> tx.Tensor:
        tx.empty_cache()  # of the tensor before, whose size is seldom this one's
        with blaming(path, "convert"):
            x = entry.read()
        if entry.literal is not None and dtype.kind in "iu":  # integers among floats stay exact
            with suppress(OverflowError, ValueError):  # which the next check reports
                return tx.tensor(entry.literal, dtype=dtype)
        result = x.astype(dtype, copy=False)
        if result is not x and x.size and not _fits(x, result):
            raise BenchError(f"convert: {quoted(entry.name)} has a value that {dtype} cannot hold")
        return result

    return entry._replace(dtype=dtype, read=read)


def _fits(x: tx.Tensor, result: tx.Tensor) -> bool:
    if result.dtype.kind in "iu":
        limits, ends = tx.iinfo(result.dtype), (x.min().item(), x.max().item())
        return all(math.isfinite(end) and limits.min <= int(end) <= limits.max for end in ends)
    if result.dtype.kind == "b" or math.isfinite(tx.normall(result, math.inf)):
        return True
    return not (result.isinf() & x.isfinite()).any()
