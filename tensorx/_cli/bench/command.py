"""`tensorx bench`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from tensorx._cli import exits, files
from tensorx._cli.arguments import add_force, user_path
from tensorx._cli.bench import arguments, figures, report
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.chart import draw_run
from tensorx._cli.bench.comparison import Comparison, compare, require_overlap
from tensorx._cli.bench.progress import progress
from tensorx._cli.bench.results import Run, Settings
from tensorx._cli.bench.runner import run_cases
from tensorx._cli.bench.selection import require_memory, select_cases
from tensorx._cli.bench.storage import read_run, to_document
from tensorx._cli.errors import CommandError
from tensorx._cli.formatting import count_of
from tensorx._core import as_device

SUMMARY = "time tensorx beside NumPy, PyTorch, JAX or CuPy, and check that the results agree"

_STDOUT = Path("-")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_filters(parser)
    parser.add_argument("--quick", action="store_true", help="fewer cases and shorter timings")
    parser.add_argument("--list", action="store_true", help="show the chosen cases and stop")
    arguments.add_threads(parser)
    arguments.add_device_and_peers(parser)
    output = parser.add_argument_group("output")
    output.add_argument(
        "--json",
        nargs="?",
        type=user_path,
        const=_STDOUT,
        metavar="FILE",
        help="save the run in FILE; with no FILE, print it instead of the table",
    )
    output.add_argument(
        "--plot", type=user_path, metavar="FILE", help="draw a chart (.png, .svg, .pdf)"
    )
    output.add_argument(
        "--compare", type=user_path, metavar="FILE", help="compare with a saved run"
    )
    add_force(output)


def run(options: argparse.Namespace) -> int:
    peers = arguments.peers_on(options.device, options.peers)
    settings = Settings(peers, options.threads, options.quick, device=options.device)
    cases = select_cases(
        options.op, options.dtype, options.size, quick=options.quick, on_cuda=settings.on_cuda
    )
    if options.list:
        if options.json or options.plot or options.compare:
            raise CommandError("--list runs nothing, so it takes no --json, --plot or --compare")
        report.show_cases(cases)
        return 0
    saved = read_run(options.compare) if options.compare else None
    if saved:
        require_overlap(saved, cases)
    _check_outputs(options)
    _require_device(options.device)

    result = measure(cases, settings)
    _write_outputs(result, compare(result, saved) if saved else None, options)
    return exit_status_of(result)


def measure(cases: Sequence[Case], settings: Settings) -> Run:
    """Run `cases`, showing progress."""
    require_memory(cases, 1 + len(settings.peers))
    with progress(cases) as tracked:
        return run_cases(tracked, settings)


def exit_status_of(*runs: Run) -> int:
    """Return the exit status, and say on stderr if tensorx failed anywhere."""
    failures = [row for result in runs for row in result.failures]
    if not failures:
        return 0
    exits.print_error(
        f"{count_of(len(failures), 'case')} failed or gave a wrong result, "
        f"starting with {failures[0].case.key}"
    )
    return exits.FAILED


def _require_device(device: str) -> None:
    try:
        as_device(device, f"--device {device}")
    except (ImportError, RuntimeError, ValueError) as error:
        raise CommandError(" ".join(str(error).split())) from error


def _check_outputs(options: argparse.Namespace) -> None:
    if options.json not in (None, _STDOUT):
        # Passing one file to --compare and --json updates it, so --force is not needed.
        updates = files.is_same(options.json, options.compare)
        files.require_writable(options.json, options.force or updates)
    if options.plot:
        for flag, other in (("--json", options.json), ("--compare", options.compare)):
            if files.is_same(options.plot, other):
                raise CommandError(f"--plot and {flag} name the same file, {other}")
        figures.require_plottable(options.plot, options.force)


def _write_outputs(result: Run, comparison: Comparison | None, options: argparse.Namespace) -> None:
    document = to_document(result)
    if comparison:
        document["comparison"] = comparison.to_document()
    text = json.dumps(document, indent=2)
    # Write files first and print regardless, so a closed pipe or a full disk loses only one.
    try:
        if options.json not in (None, _STDOUT):
            files.write_atomically(options.json, f"{text}\n".encode())
        if options.plot:
            figures.save(draw_run(result, comparison), options.plot)
    finally:
        if options.json == _STDOUT:
            print(text)
        else:
            report.show_run(result)
            if comparison:
                report.show_comparison(comparison, len(result.rows))
