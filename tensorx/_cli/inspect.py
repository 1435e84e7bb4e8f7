"""`tensorx inspect`."""

import argparse
import json
import math
from typing import Any

import tensorx as tx
from tensorx._cli.arguments import add_keys
from tensorx._cli.exits import as_command_errors
from tensorx._cli.formatting import NOTHING, count_of, format_bytes
from tensorx._cli.terminal import byte_progress, show, show_table
from tensorx._core import RANK_LIMIT
from tensorx._io.contents import Contents, Entry, Foreign, Member
from tensorx._io.files import ALL_FORMATS, expand_path, format_of, reading

SUMMARY = "list the names, shapes, dtypes and statistics of the tensors in a file"

_STATISTICS = ("min", "max", "mean", "std", "nan", "inf")
_MAX_REASONS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=f"one of {', '.join(ALL_FORMATS)}")
    add_keys(parser)
    parser.add_argument("--no-stats", action="store_true", help="read only the header")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(options: argparse.Namespace) -> int:
    path = expand_path(options.file, "inspect")
    with as_command_errors(), tx.defaults(dtype=tx.float64):
        reader = format_of(path, ALL_FORMATS, "inspect")
        with reading(path, reader, False, "inspect", options.keys) as contents:
            entries = [member for member in contents.members if isinstance(member, Entry)]
            total, rows = sum(entry.nbytes for entry in entries), []
            with byte_progress(0 if options.no_stats else total) as advance:
                for member in contents.members:
                    rows.append(_describe(member, not options.no_stats))
                    advance(member.nbytes if isinstance(member, Entry) else 0)
            sparse = _describe_sparse(contents)
    if options.json:
        found = {"tensors": rows, "metadata": dict(contents.metadata)}
        print(json.dumps(found | ({"sparse": sparse} if sparse else {}), indent=2))
        return 0
    columns = ("name", "shape", "dtype", *(() if options.no_stats else _STATISTICS))
    show_table(columns, [[_cell(row[column]) for column in columns] for row in rows])
    elements = sum(math.prod(entry.shape) for entry in entries)
    show(f"{count_of(len(entries), 'tensor')}, {elements:,} elements, {format_bytes(total)}")
    foreign = [member for member in contents.members if isinstance(member, Foreign)]
    if sparse:
        shape = f" of the shape {sparse['shape']}" if sparse["shape"] else ""
        show(f"These are the parts of a SciPy sparse {sparse['format']} array{shape}")
    reasons = [member.reason for member in foreign if not (sparse and member.name == "format")]
    for reason in reasons[:_MAX_REASONS]:
        show(f"Not read: {reason}")
    if len(reasons) > _MAX_REASONS:
        show(f"Not read: {len(reasons) - _MAX_REASONS:,} more; --json says why")
    for key, value in contents.metadata.items():
        show(f"{key}: {value}")
    return 0


def _describe(member: Member, with_statistics: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"name": member.name, "shape": member.shape, "dtype": str(member.dtype)}
    if isinstance(member, Foreign):
        row |= dict.fromkeys(_STATISTICS if with_statistics else ()) | {"foreign": member.reason}
    elif with_statistics:
        row |= _statistics(member.read())
        tx.empty_cache()
    return row


def _describe_sparse(contents: Contents) -> dict[str, Any] | None:
    """The shape is None if the file lacks a plausible one."""
    if contents.sparse_format is None:
        return None
    shape = None
    for member in contents.members:
        if member.name == "shape" and isinstance(member, Entry) and len(member.shape) == 1:
            is_plausible = member.dtype.kind in "iu" and member.shape[0] <= RANK_LIMIT
            shape = tuple(member.read().tolist()) if is_plausible else None
    return {"format": contents.sparse_format, "shape": shape}


def _statistics(x: tx.Tensor) -> dict[str, Any]:
    """Return statistics of the finite elements, using magnitudes for complex numbers."""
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
