"""The table of the studies that run the same cases in several configurations."""

from collections.abc import Mapping

from tensorx._cli.arguments import Parser
from tensorx._cli.bench import arguments
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.command import exit_status_of
from tensorx._cli.bench.results import Run
from tensorx._cli.bench.selection import select_cases
from tensorx._cli.formatting import format_ratio, format_seconds
from tensorx._cli.terminal import show_table

KERNEL_GROUPS = ["elementwise", "reduce", "matmul"]


def chosen_cases(description: str | None) -> list[Case]:
    """Return the cases that the command line asks for: by default, the quick kernels."""
    parser = Parser(description=description)
    arguments.add_filters(parser)
    options = parser.parse_args()
    cases = select_cases(options.op or KERNEL_GROUPS, options.dtype, options.size, quick=True)
    return [case for case in cases if options.op or case.operation.quick]


def show_runs(runs: Mapping[str, Run]) -> int:
    """Print each time with its speed-up over the first run, and return the exit status."""
    table = []
    for first, *others in zip(*(run.rows for run in runs.values()), strict=True):
        cells = [str(first.case.key), format_seconds(first.seconds)]
        for row in others:
            gain = first.seconds / row.seconds if first.seconds and row.seconds else None
            cells.append(f"{format_seconds(row.seconds)} {format_ratio(gain)}")
        table.append(cells)
    show_table(["case", *runs], table)
    return exit_status_of(*runs.values())
