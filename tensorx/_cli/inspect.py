"""`tensorx inspect`."""

import argparse
import json
import math
from typing import Any

import tensorx as tx
from tensorx._cli.exits import refusing
from tensorx._cli.formatting import NOTHING, count_of, format_bytes
from tensorx._cli.terminal import byte_progress, show, show_table
from tensorx._io.contents import Entry
from tensorx._io.files import ALL_FORMATS, format_of, reading

SUMMARY = "list the names, shapes, dtypes and statistics of the tensors in a file"

_STATISTICS = ("min", "max", "mean", "std", "nan", "inf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=f"one of {', '.join(ALL_FORMATS)}")
    parser.add_argument("--no-stats", action="store_true", help="read only the header")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(options: argparse.Namespace) -> int:
    with refusing(), tx.defaults(dtype=tx.float64):
        reader = format_of(options.file, ALL_FORMATS, "inspect")
        with reading(options.file, reader, False, "inspect") as contents:
            total, rows = sum(entry.nbytes for entry in contents.entries), []
            with byte_progress(0 if options.no_stats else total) as advance:
                for entry in contents.entries:
                    rows.append(_describe(entry, not options.no_stats))
                    advance(entry.nbytes)
    if options.json:
        print(json.dumps({"tensors": rows, "metadata": dict(contents.metadata)}, indent=2))
        return 0
    columns = ("name", "shape", "dtype", *(() if options.no_stats else _STATISTICS))
    show_table(columns, [[_cell(row[column]) for column in columns] for row in rows])
    elements = sum(math.prod(row["shape"]) for row in rows)
    show(f"{count_of(len(rows), 'tensor')}, {elements:,} elements, {format_bytes(total)}")
    for key, value in contents.metadata.items():
        show(f"{key}: {value}")
    return 0


def _describe(entry: Entry, with_statistics: bool) -> dict[str, Any]:
    row = {"name": entry.name, "shape": entry.shape, "dtype": entry.dtype.name}
    if with_statistics:
        row |= _statistics(entry.read())
        tx.empty_cache()
    return row


def _statistics(x: tx.Tensor) -> dict[str, Any]:
    """Those of the finite elements, and of the magnitudes of complex ones."""
    found: dict[str, Any] = dict.fromkeys(_STATISTICS) | {"nan": 0, "inf": 0}
    if x.dtype.kind in "fc" and x.size and not (finite := x.isfinite()).all():
        found["nan"] = int(x.isnan().count_nonzero())
        found["inf"] = x.size - int(finite.count_nonzero()) - found["nan"]
        x = x[finite]
    if x.size:
        x = abs(x) if x.dtype.kind == "c" else x
        measured = x.min().item(), x.max().item(), x.meanall().real, x.stdall(biased=True)
        found |= {key: v for key, v in zip(_STATISTICS, measured, strict=False) if math.isfinite(v)}
    return found


def _cell(value: object) -> str:
    return NOTHING if value is None else f"{value:.5g}" if isinstance(value, float) else str(value)
