"""Speed against size, from one element to main memory, beside the peers and the limits."""

import math
import sys
from pathlib import Path

from tensorx._cli.arguments import Parser, add_force, user_path
from tensorx._cli.bench import arguments, figures, report
from tensorx._cli.bench.command import exit_status_of, measure
from tensorx._cli.bench.figures import COLOURS, MARKERS
from tensorx._cli.bench.labels import machine_line
from tensorx._cli.bench.results import Row, Run, Settings
from tensorx._cli.bench.selection import select_cases
from tensorx._cli.exits import exit_status

OPERATIONS = [
    *("elementwise/add", "add.transposed", "add.strided", "elementwise/exp"),
    *("reduce/sum", "sum.columns", "var.rows", "cumsum.rows"),
    *("arrange/sort", "mask", "matmul/matmul", "matmul.vector"),
]
# Squares of powers of two, and of odd numbers between them.
SIZES = [str(side**2) for side in (1, 4, 11, 32, 91, 128, 181, 256, 363, 512, 1024, 1449, 4096)]
COLUMNS = 4
MAX_PRODUCT = 1 << 22  # elements of a square matrix that is multiplied by another


def plot(run: Run, path: Path) -> None:
    curves: dict[str, list[Row]] = {}
    for row in run.rows:
        key = row.case.key
        curves.setdefault(f"{key.group}/{key.operation} {key.dtype}", []).append(row)
    columns = min(len(curves), COLUMNS)
    lines = math.ceil(len(curves) / columns)
    figure = figures.new_figure(1 + 4 * columns, 0.5 + 3.5 * lines, machine_line(run.machine))
    for number, (title, rows) in enumerate(curves.items(), 1):
        panel = figure.add_subplot(lines, columns, number)
        sizes = [row.case.size for row in rows]
        for name in run.versions:
            speeds = [speed(row, name) for row in rows]
            panel.plot(sizes, speeds, label=name, c=COLOURS[name], marker=MARKERS[name], ms=4)
        limits = [row.work / row.limit_seconds if row.limit_seconds else math.nan for row in rows]
        if not all(map(math.isnan, limits)):
            panel.plot(sizes, limits, label="measured limit", c="#999999", ls="--")
        panel.set(xscale="log", yscale="log", title=title, xlabel="elements")
        panel.set_ylabel(rows[0].case.group.unit or "calls/s")
        panel.grid(color="#ececec")
        panel.legend(frameon=False)
    figures.save(figure, path)


def speed(row: Row, library: str) -> float:
    """Return the library's speed, or NaN for a gap in its curve."""
    seconds = row.seconds_of(library)
    return (row.work or 1) / seconds if seconds and not row.failed else math.nan


def main() -> int:
    parser = Parser(description=__doc__)
    arguments.add_filters(parser)
    arguments.add_threads(parser)
    arguments.add_peers(parser)
    parser.add_argument("--plot", type=user_path, metavar="FILE", help="draw the curves")
    add_force(parser)
    options = parser.parse_args()
    cases = select_cases(options.op or OPERATIONS, options.dtype, options.size or SIZES, quick=True)
    if not options.size:
        cases = [c for c in cases if c.operation.name != "matmul" or c.size <= MAX_PRODUCT]
    if options.plot:
        figures.require_plottable(options.plot, options.force)
    run = measure(cases, Settings(options.peers, options.threads))
    report.show_run(run)
    if options.plot:
        plot(run, options.plot)
    return exit_status_of(run)


if __name__ == "__main__":
    sys.exit(exit_status(main))
