"""`tensorx info`."""

import argparse
import json

from tensorx._cli.terminal import aligned, show
from tensorx._config import describe

SUMMARY = "show the build, instruction set, threads and devices"

_LABELS = {
    "version": "tensorx",
    "python": "Python",
    "numpy": "NumPy",
    "openmp": "OpenMP",
    "instruction_sets": "Available sets",
    "cache_limit_bytes": "Block cache limit",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(options: argparse.Namespace) -> int:
    facts = describe()
    if options.json:
        print(json.dumps(facts, indent=2))
        return 0
    rows = [
        [_LABELS.get(key, key.replace("_", " ").capitalize()), _format_fact(key, value)]
        for key, value in facts.items()
    ]
    for line in aligned(rows, left=(0, 1), gap=2):
        show(line)
    return 0


def _format_fact(key: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, int) and key.endswith("_bytes"):
        return f"{value / 2**20:.0f} MiB"
    return str(value)
